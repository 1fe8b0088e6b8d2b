"""Repositories as sources, with real Git."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebook import InvalidInput, Lorebook, LorebookError, NotFound
from lorebook.base.values.search import Request
from lorebook.search.sources.chunking import cut

from support.helpers import GUIDE, RETRY, commit, eventually, files_holding, git, repository, write_lines
from support.systems import MAKES_SYMLINKS


@pytest.fixture
def book(repo):
    with Lorebook.open() as book:
        book.add_source(".")
        yield book


def ask(book, query):
    return book.search(query, scope="repository").repository


def paths(citations):
    return [citation.path for citation in citations]


def shown(repo, citation):
    lines = git(repo, "show", f"{citation.commit}:{citation.path}").replace("\r\n", "\n").split("\n")
    return "\n".join(lines[citation.line_start - 1 : citation.line_end])


def test_code_and_docs_answer_with_lines_that_get_reads_at_their_commit(cli, book, repo):
    book.remember("The backoff delay was doubled in March")
    result = cli.json("search", "backoff delay")
    (best, *_), hits = result["repository"]["answerable"], result["hits"]
    assert (best["path"], best["line_start"], best["line_end"], best["support"]) == ("src/retry.py", 6, 9, "direct")
    assert ([hit["kind"] for hit in hits], result["repository"]["abstain"]) == (["entry"], False)
    assert ask(book, "how does the pipeline publish a wheel?").answerable[0].title == "Guide > Releasing"
    assert paths(ask(book, "guide.md").answerable)[0] == "docs/guide.md"
    assert (book.search("backoff", scope="memory").repository, book.search("backoff", scope="repository").hits) == (
        None,
        [],
    )

    commit(repo, {"src/retry.py": None})
    assert ask(book, "backoff delay").verified == []
    assert cli.json("get", best["id"])["text"] == best["excerpt"]
    assert book.get(best["id"].replace(":6-9", ":3")).text == "MOST_ATTEMPTS = 5"
    assert book.get("docs/guide.md").text == GUIDE.strip()


def test_it_abstains_where_the_repository_only_shares_a_word(book):
    found = ask(book, "how are kafka consumer offsets stored after a failure?")
    assert (found.abstain, found.answerable, [hit.support for hit in found.verified][:1]) == (True, [], ["partial"])


def test_meaning_finds_what_words_do_not(repo, semantic):
    with Lorebook.open() as book:
        book.add_source(".")
        assert paths(ask(book, "exponential pause between tries").verified)[0] == "src/retry.py"


@MAKES_SYMLINKS
def test_uncommitted_text_is_only_a_candidate_and_nothing_is_written_to_the_repository(book, repo):
    (repo / "src/retry.py").write_text(RETRY + "\n\ndef jitter_window():\n    return 3\n")
    (repo / "notes.md").write_text("The jitter window is three seconds.\n")
    (repo / "outside.md").symlink_to(shutil.copy(repo / "notes.md", repo.parent / "private.md"))
    git(repo, "config", "filter.noisy.clean", ": > .git/filtered")
    (repo / ".gitattributes").write_text("*.md filter=noisy\n")
    (repo / "docs/guide.md").touch()
    before = {path: path.stat().st_mtime_ns for path in repo.rglob("*")}
    found = ask(book, "jitter window")
    assert (found.abstain, found.verified) == (True, [])
    assert sorted((hit.path, hit.reason) for hit in found.candidates) == [
        ("notes.md", "uncommitted"),
        ("src/retry.py", "uncommitted"),
    ]
    assert [hit.dirty for hit in ask(book, "backoff_delay").answerable] == [True]
    book.sync_sources(), book.doctor(), book.remember("Five", cite=["src/retry.py:3"])
    assert {path: path.stat().st_mtime_ns for path in repo.rglob("*")} == before


def test_an_index_that_is_behind_or_wrong_verifies_only_what_the_commit_confirms(book, repo):
    commit(repo, {"src/retry.py": RETRY.replace("60", "90"), **{f"{number}.md": "More" for number in range(101)}})
    core = book._core()
    result = core.search(book.view, Request("backoff delay", scope="repository"), defer_large=True)
    assert ([hit.reason for hit in result.repository.candidates], result.repository.verified) == (["stale index"], [])
    assert "behind" in result.warnings[0]
    assert "90" in ask(book, "backoff delay").answerable[0].excerpt
    next(iter(core.library._indexes.values())).contents.database.run("UPDATE passages SET text = text || ' forged'")
    assert ask(book, "backoff delay").verified == []


def test_a_commit_or_a_branch_costs_only_what_changed_and_each_worktree_is_asked_about_itself(book, repo):
    git(repo, "worktree", "add", "-b", "feature", tree := repo.parent / "feature")
    commit(tree, {"src/retry.py": RETRY.replace("backoff_delay", "pause_length")})
    there = Lorebook.open(folder=tree)
    assert [status.read for status in (*there.sync_sources(), *book.sync_sources(), *there.sync_sources())] == [1, 0, 0]
    assert [bool(ask(caller, "pause_length").verified) for caller in (book, there)] == [False, True]
    assert book.add_source(".", branch="feature").name == "project-feature"
    assert [hit.source for hit in ask(book, "pause_length").verified] == ["project-feature"]


def test_the_worker_follows_head(cli, repo, worker):
    cli("source", "add", ".")
    head = commit(repo, {"new.md": "Herons"})
    eventually(lambda: cli.json("source", "list")["sources"][0]["commit"] == head)
    assert cli.json("search", "herons")["repository"]["verified"][0]["commit"] == head


@MAKES_SYMLINKS
def test_what_is_skipped_is_named_and_odd_files_work(book, repo, home):
    key = "ghp_" + "a1B2c3" * 6
    (repo / "link.md").symlink_to("/etc/passwd")
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    (repo / "module").mkdir()
    odd = {
        "a b/-é 'q' [x]*:1.md": "Heron one\n",
        "windows.txt": b"First\r\n\r\nHeron two\r\n",
        "old.txt": "Heron café".encode("cp1252"),
        "setup.md": f'# Heron setup\n\nInstall the heron.\nDB_PASSWORD="{"hunter2xyz"}"\nToken {key}\nThen run it.\n',
    }
    skipped = {
        "secret": {".env": "Heron=1", "secrets/db.txt": "heron", "prod.env": "Heron=1"},
        "vendored": {"node_modules/heron/index.js": "heron"},
        "generated": {"heron_api.py": "# Code generated by protoc. DO NOT EDIT.\nheron = 1\n"},
        "binary": {"heron.dat": b"heron\0\1"},
        "oversized": {"big.txt": "heron\n" * 200_000},
        "Git LFS pointer": {"model.txt": "version https://git-lfs.github.com/spec/v1\noid sha256:heron\n"},
        "UTF-16 text": {"wide.txt": "heron".encode("utf-16")},
        "name that is not printable text": {"new\nline.md": "heron", os.fsdecode(b"\xff.md"): "heron"},
    }
    commit(repo, odd | {path: text for files in skipped.values() for path, text in files.items()})
    (status,) = book.sync_sources()
    assert status.skipped == {reason: len(files) for reason, files in skipped.items()} | {
        "symbolic link": 1,
        "submodule": 1,
    }
    found = book.search("heron", scope="repository", limit=20).repository
    assert (sorted(paths(found.verified)), status.redacted_lines) == (sorted(odd), 2)
    assert [(hit.path, hit.reason) for hit in found.candidates] == [("heron_api.py", "generated")]
    for citation in found.verified:
        assert book.get(citation.id).text == citation.excerpt
        assert citation.excerpt == ("Heron café" if citation.path == "old.txt" else shown(repo, citation))
    assert [hit.reason for hit in ask(book, "DB_PASSWORD").candidates] == ["redacted"]
    assert book.get("setup.md").redacted == [4, 5]
    assert (files_holding(home, key), files_holding(home, "hunter2xyz")) == ([], [])
    for path in (".env", "link.md", "module", "heron.dat", "model.txt"):
        with pytest.raises(LorebookError, match=r"secrets|cannot be cited"):
            book.get(f"{path}:1")


@pytest.mark.parametrize(
    "id",
    [
        "../private.md:1",
        "/etc/passwd:1-2",
        "src/../../private.md",
        ".git/config:1",
        "src:1",
        "docs/guide.md:0",
        "docs/guide.md:99",
        "docs/guide.md:5-2",
        "project@abcdef1:docs/guide.md:1",
        "other@abcdef1:docs/guide.md:1",
        ":(glob)**:1",
    ],
)
def test_no_id_reads_outside_the_tree_or_the_file(book, repo, id):
    (repo.parent / "private.md").write_text("Private")
    with pytest.raises((InvalidInput, NotFound)):
        book.get(id)


def test_a_source_keeps_to_its_project_until_it_is_shared(cli, book, repo):
    citation = ask(book, "backoff").verified[0]
    for domain in ("project:other", "personal", "group:chat:1"):
        assert Lorebook.open(domain=domain).search("backoff").repository is None
        with pytest.raises(NotFound):
            Lorebook.open(domain=domain).get(citation.id)
    assert len(cli.json("source", "list", "--all", cwd=repo.parent)["sources"]) == 1
    cli("source", "add", repo, "--share", "personal", cwd=repo.parent)
    assert [
        bool(Lorebook.open(domain=domain).search("backoff").repository) for domain in ("project:other", "group:chat:1")
    ] == [True, False]
    cli("source", "remove", "project")
    assert (book.sources(), list(book.home.rglob("contents.db"))) == ([], [])


def test_a_url_is_cloned_follows_a_force_push_and_keeps_old_citations(cli, home, tmp_path):
    upstream = repository(tmp_path / "upstream")
    commit(upstream, {"a.md": "Herons nest here"})
    cli("source", "add", f"file://{upstream}")
    (old,) = cli.json("search", "herons")["repository"]["verified"]
    git(upstream, "reset", "--hard", "HEAD~")
    commit(upstream, {"a.md": "Egrets nest here"})
    assert cli.json("search", "egrets")["repository"]["verified"] == []
    cli("source", "sync")
    assert cli.json("search", "egrets")["repository"]["abstain"] is False
    assert cli.json("get", old["id"])["text"] == "Herons nest here"
    shutil.rmtree(upstream)
    assert "Git says" in cli("source", "sync", status=1).stderr
    assert cli.json("search", "egrets")["repository"]["abstain"] is False


@pytest.mark.parametrize("hash", ["sha1", "sha256"])
def test_a_url_is_cloned_whatever_its_hash_and_gits_settings(cli, home, tmp_path, hash):
    git(upstream := tmp_path / "upstream", "init", f"--object-format={hash}")
    commit(upstream, {"a.md": "Herons nest here"})
    (home.parent / ".gitconfig").write_text("[safe]\n\tbareRepository = explicit\n")
    cli("source", "add", f"file://{upstream}")
    (found,) = cli.json("search", "herons")["repository"]["verified"]
    assert cli.json("get", found["id"])["text"] == "Herons nest here"


def test_credentials_in_a_url_are_used_and_never_stored(cli, home, tmp_path):
    commit(upstream := repository(tmp_path / "upstream"), {"a.md": "Herons"})
    url = "https://sam:" + "opensesame@git.example/birds.git"
    (home.parent / ".gitconfig").write_text(f'[url "file://{upstream}"]\n\tinsteadOf = {url}\n')
    assert cli.json("source", "add", url)["location"] == "https://git.example/birds.git"
    assert files_holding(home, "opensesame") == []


@pytest.mark.parametrize("kind", ["shallow", "detached", "bare", "partial"])
def test_unusual_clones_work(repo, kind):
    commit(repo, {"docs/guide.md": GUIDE + "More\n"})
    git(repo, "config", "uploadpack.allowFilter", "true")
    options = {"shallow": ["--depth=1"], "bare": ["--bare"], "partial": ["--filter=blob:none", "--no-checkout"]}
    git(repo.parent, "clone", *options.get(kind, []), f"file://{repo}", clone := repo.parent / "clone")
    if kind == "detached":
        git(clone, "checkout", "HEAD~")
    book = Lorebook.open(folder=clone)
    if kind == "shallow":
        assert book.add_source(f"file://{clone}").files == 2
    status = book.add_source(clone)
    if kind == "partial":
        assert status.skipped == {"not fetched by this partial clone": 2}
    else:
        assert ask(book, "backoff").verified[0].commit == git(clone, "rev-parse", "HEAD").strip()


def test_what_cannot_be_a_source_is_refused_with_its_cause(cli, repo, tmp_path):
    git(tmp_path / "empty", "init")
    for arguments, cause in (
        ([tmp_path / "bin", "--branch", "main"], "no branches"),
        ([tmp_path / "nowhere"], "no folder"),
        ([tmp_path / "empty"], "no commits"),
        ([".", "--branch", "nope"], "no branch"),
        ([".", "--branch=--upload-pack=x y"], "not the name of a branch"),
        ([f"file://{tmp_path}/nowhere"], "Git says"),
    ):
        assert cause in cli("source", "add", *arguments, status=1).stderr
    assert cli.json("source", "list", "--all") == {"sources": []}


def test_a_source_that_has_gone_is_a_warning_and_memory_is_still_searched(home, tmp_path):
    commit(other := repository(tmp_path / "other"), {"a.md": "Herons"})
    book = Lorebook.open(domain="personal")
    book.add_source(other)
    book.remember("Herons are grey")
    shutil.rmtree(other)
    result = book.search("herons")
    assert (len(result.hits), result.repository.abstain, "no longer in" in result.warnings[0]) == (1, True, True)


def test_init_tries_a_search_on_its_source(cli, repo):
    assert cli.json("init", "--source", ".")["probe"]["source"] == "project"
    assert "Git confirmed it" in cli("install", "codex", "--source", ".").stdout


def test_a_context_labels_each_kind_and_keeps_to_its_budget(cli, book):
    cli.turn("Why is the backoff delay capped?", "Because of the load balancer.")
    book.remember("The backoff delay must stay under a minute", type="decision")
    packed = cli.json("context", "backoff delay")
    assert [line.partition(":")[0] for line in packed["text"].splitlines() if line.startswith("## ")] == [
        *("## Entries", "## Conversation and notes", "## Repository")
    ]
    small = book.context("backoff delay", budget=500)
    assert (len(small.text.encode()) <= 500, small.left_out > 0, bool(small.citations)) == (True, True, True)


@pytest.mark.parametrize(
    ("task", "title"),
    [
        ("add a circuit breaker to the retry sender", "Sender"),
        (
            "add decorrelated jitter to backoff_delay, seeded by the tenant's shard, region, plan and queue depth",
            "backoff_delay",
        ),
        ("give Sender a prometheus histogram, labelled by tenant and region", "Sender"),
    ],
)
def test_a_context_has_the_code_that_a_task_will_change_although_that_answers_no_question(book, task, title):
    best = book.context(task).citations[0]
    assert (best.path, best.title.split(" > ")[0], best.support) == ("src/retry.py", title, "partial")
    assert book.context(f"{task}?").citations == []


@pytest.mark.parametrize(
    "task", ["migrate the invoices to postgres", "add a retry to the payroll export job", "run the tests and commit"]
)
def test_a_context_has_no_code_for_an_unrelated_task(book, task):
    assert book.context(task).text == "Nothing in the repository was found to bear on this."


def test_a_context_prefers_code_to_the_pages_and_tests_about_it(book, repo):
    task, about = "have the sender gzip each payload", "The sender does not gzip a payload. Each payload is signed."
    commit(repo, {"docs/delivery.md": f"# Delivery\n\n{about}\n", "tests/test_gzip.py": f"# {about}\n"})
    assert paths(book.context(task).citations)[0] == "src/retry.py"
    assert paths(ask(book, task).verified)[0] == "docs/delivery.md"


def test_a_default_result_is_small(cli, book, repo):
    commit(
        repo,
        {
            f"docs/{'long-name-' * 5}{number}.md": f"# Heron {number}\n" + "Heron 鷺鷺鷺鷺 wades.\n" * 200
            for number in range(9)
        },
    )
    output = cli("search", "heron", "--json").stdout
    assert (len(output.encode()) < 8000, len(json.loads(output)["repository"]["verified"])) == (True, 5)


def test_bench_scores_questions_about_a_repository(cli, repo, tmp_path):
    span = {"path": "src/retry.py", "line_start": 6, "line_end": 9}
    rows = [
        {"text": "backoff delay", "evidence": [span]},
        {"text": "releasing", "evidence": [span]},
        {"text": "kafka", "evidence": []},
    ]
    report = cli.json("bench", write_lines(tmp_path / "questions.jsonl", rows), "--source", ".")
    assert (report["hit_at_5"], report["wrongly_abstained"], report["rightly_abstained"]) == (0.5, 0, 1)


@pytest.mark.parametrize(
    ("path", "text", "titles"),
    [
        ("a.rst", "Top\n===\n\nx\n\nSub\n~~~\n\ny\n\nNext\n~~~~\nz", ["Top", "Top > Sub", "Top > Next"]),
        ("a.md", "# Top\n```\n# a comment\n```\n## Sub\n", ["Top", "Top > Sub"]),
        ("a.go", "package a\n\n// Run runs.\nfunc (s *Server) Run() {\n}\n", ["", "Run"]),
        (
            "a.ts",
            "export const load = async () => {\n}\nexport class A {\n  save(x: X): void {\n  }\n}",
            ["load", "A", "A > save"],
        ),
        (
            "a.rs",
            "pub struct Pool {\n}\nimpl Pool {\n    pub async fn get(&self) {}\n}",
            ["Pool", "Pool", "Pool > get"],
        ),
        ("a.java", "public class A {\n    public static int size(int x) {\n        if (x) {\n", ["A", "A > size"]),
    ],
)
def test_files_are_cut_at_headings_and_definitions(path, text, titles):
    assert [span.title for span in cut(path, text.split("\n"))] == titles


LINES = st.sampled_from(
    [
        "",
        "# heron",
        "def heron():",
        "    return egret",
        "heron " * 70,
        "crane\r",
        "\x0cheron\u2028é",
        f'password = "{"hunter2xyz"}"',
        "=====",
    ]
)
FILES = st.dictionaries(
    st.sampled_from(["a.py", "b.md", "c d/e.rst"]), st.lists(LINES, max_size=14).map("\n".join), min_size=1
)
STEPS = st.lists(
    st.tuples(st.sampled_from(["commit", "commit", "dirty", "branch", "back", "rewrite"]), FILES),
    min_size=2,
    max_size=5,
)


@settings(max_examples=15)
@given(STEPS)
def test_every_verified_excerpt_is_what_git_shows(home, steps):
    with tempfile.TemporaryDirectory() as folder:
        repo = repository(Path(folder, "repo"))
        commit(repo, {"kept.md": "heron"})
        with Lorebook.open(Path(folder, "home"), folder=repo) as book:
            book.configure("embedder", "off")
            book.add_source(repo)
            for number, (step, files) in enumerate(steps):
                moves = {
                    "branch": ["checkout", "-b", f"b{number}"],
                    "back": ["checkout", "-f", "main"],
                    "rewrite": ["reset", "--soft", "HEAD~"],
                }
                git(repo, *moves.get(step, ["status"]))
                commit(repo, files)
                if step == "dirty":
                    (repo / next(iter(files))).write_text("egret\nheron\n")
                verified = [hit for query in ("heron", "egret crane") for hit in ask(book, query).verified]
                assert verified
                for citation in verified:
                    assert (citation.excerpt, "hunter2xyz" in citation.excerpt) == (shown(repo, citation), False)


def test_a_word_that_is_everywhere_in_a_small_repository_answers_nothing(book, repo):
    sections = "".join(
        f"## {name}\n\nTally: tally the {name} with tally.\n\n" for name in ("Usage", "Install", "Licence")
    )
    commit(repo, {"src/retry.py": None, "docs/guide.md": f"# Tally\n\n{sections}"})
    fresh = Lorebook.open(repo.parent / "fresh")
    fresh.configure("embedder", "off")
    fresh.add_source(".")
    assert [ask(fresh, f"what {word} does tally have?").abstain for word in ("database", "licence")] == [True, False]
