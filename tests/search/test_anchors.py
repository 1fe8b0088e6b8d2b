"""Entries that rest on code, and the audit of what agents cite."""

from datetime import UTC, datetime, timedelta

import pytest

from lorebook import Lorebook, LorebookError

from support.helpers import RETRY, claude_turn, commit, converse, distill, found, git, write_lines

CHANGED = RETRY.replace("60", "90")


@pytest.fixture
def book(repo):
    with Lorebook.open() as book:
        yield book


@pytest.fixture
def entry(book):
    return book.remember("Webhook retries wait a minute at most", cite=["src/retry.py:6-9"]).id


def anchors(book, entry):
    return [(anchor.reference, anchor.state) for anchor in book.why(entry).anchors]


def test_an_anchor_follows_moved_lines_renamed_files_and_moved_functions(book, repo, entry):
    commit(repo, {"src/retry.py": "import os\n\n" + RETRY.replace("= 5", "= 6")})
    assert anchors(book, entry) == [("src/retry.py:8-11", "holds")]
    commit(repo, {"src/retry.py": None, "src/hooks/again.py": RETRY})
    assert anchors(book, entry) == [("src/hooks/again.py:6-9", "holds")]
    function = "\n".join(RETRY.split("\n")[5:9])
    commit(
        repo,
        {
            "src/hooks/again.py": RETRY.replace(function, ""),
            "src/waits.py": "class Waits:\n    " + function.replace("\n", "\n    "),
        },
    )
    assert (anchors(book, entry), book.get(entry).needs_check) == ([("src/waits.py:2-5", "holds")], None)
    culprit = commit(repo, {"src/waits.py": None})
    assert (book.get(entry).needs_check, "(removed)" in book.why(entry).anchors[0].diff) == (culprit, True)


def test_every_door_names_the_commit_that_changed_the_code(cli, book, repo, entry):
    commit(repo, {"other.md": "Before"})
    culprit = commit(repo, {"src/retry.py": CHANGED})
    commit(repo, {"src/retry.py": "# After\n" + CHANGED})
    prompt = "How long do webhook retries wait at most?"
    told = [
        cli(*command).stdout
        for command in (["search", "webhook"], ["get", entry], ["log"], ["brief"], ["context", "webhook"], ["review"])
    ]
    told += [cli.hook("claude", "SessionStart", source="startup")]
    told += [cli.hook("claude", "SessionStart", source="startup", session="s2", env={"LOREBOOK_WORKER": "on"})]
    assert [f"NEEDS A CHECK since commit {culprit[:12]}" in text for text in told] == [True] * 8
    assert book.search(prompt).hits[0].needs_check == culprit
    assert "-    return min(delay, 60)\n  +    return min(delay, 90)" in cli("why", entry).stdout
    book.index(rebuild=True)
    assert book.get(entry).needs_check == culprit


def test_a_change_on_one_branch_is_no_news_on_another_until_it_is_merged(book, repo, entry):
    git(repo, "worktree", "add", "-b", "feature", tree := repo.parent / "feature")
    there = Lorebook.open(folder=tree)
    culprit = commit(tree, {"src/retry.py": CHANGED})
    newer = there.remember("They wait 90 seconds", cite=["src/retry.py:9"]).id
    assert [replica.get(id).needs_check for id in (entry, newer) for replica in (book, there)] == [
        None,
        culprit,
        None,
        None,
    ]
    assert anchors(book, newer) == [("src/retry.py:9-9", "absent")]
    commit(repo, {"other.md": "Meanwhile"})
    git(repo, "merge", "--no-edit", "feature")
    assert [book.get(id).needs_check for id in (entry, newer)] == [culprit, None]


def test_uncommitted_lines_can_be_cited_and_are_watched_after_a_squash_and_a_force_push(book, repo):
    commit(repo, {"draft.md": "Soon gone"})
    (repo / "src/retry.py").write_text(CHANGED)
    entry = book.remember("They wait 90 seconds", cite=["src/retry.py:9"]).id
    assert book.get(entry).needs_check is None
    git(repo, "reset", "--soft", "HEAD~")
    commit(repo, {})
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--prune=now")
    assert anchors(book, entry) == [("src/retry.py:9-9", "holds")]
    assert commit(repo, {"src/retry.py": RETRY}) == book.get(entry).needs_check


def test_a_line_that_stands_twice_is_not_taken_for_its_twin(book, repo):
    commit(repo, {"a.py": "def one():\n    return None\n\ndef two():\n    return None\n"})
    entry = book.remember("Two returns nothing", cite=["a.py:5"]).id
    assert (
        commit(repo, {"a.py": "def one():\n    return None\n\ndef two():\n    return 2\n"})
        == book.get(entry).needs_check
    )


def test_review_confirms_rewords_or_retires(cli, book, repo, entry):
    git(repo, "branch", "old")
    commit(repo, {"src/retry.py": "# Moved\n" + CHANGED})
    cli("review", "confirm", entry)
    assert (book.candidates(), anchors(book, entry)) == ([], [("src/retry.py:7-10", "holds")])
    git(repo, "checkout", "old")
    assert anchors(book, entry) == [("src/retry.py:6-9", "holds")]
    git(repo, "checkout", "main")
    assert commit(repo, {"src/retry.py": RETRY.replace("60", "120")}) == book.get(entry).needs_check
    reworded = book.review(entry, "edit", "Webhook retries wait two minutes at most")
    assert (reworded.needs_check, anchors(book, reworded.id)) == (None, [("src/retry.py:6-9", "holds")])
    commit(repo, {"src/retry.py": None})
    assert "retired" in cli("review", "retire", reworded.id).stdout
    assert (book.get(reworded.id).state, found(book, "webhook")) == ("stale", [])


@pytest.mark.parametrize(
    "cite",
    ["src/retry.py", "src/retry.py:99", "src/retry.py:2", "../outside.py:1", "/etc/passwd:1", ".env:1", "nope.py:1"],
)
def test_what_cannot_be_cited_stores_nothing(book, repo, cite):
    (repo.parent / "outside.py").write_text("x = 1")
    (repo / ".env").write_text("A=1")
    with pytest.raises(LorebookError):
        book.remember("Something", cite=[cite])
    assert found(book, "something") == []


def test_a_citation_of_a_source_can_be_cited_from_anywhere(repo):
    book = Lorebook.open(folder=repo.parent)
    book.add_source(repo, share=["personal"])
    id = book.search("backoff delay").repository.answerable[0].id
    entry = book.remember("Capped", cite=[id]).id
    assert (book.remember("Capped", cite=[id]).id, len(book.why(entry).anchors)) == (entry, 1)
    assert commit(repo, {"src/retry.py": CHANGED}) == book.get(entry).needs_check


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("In src/retry.py:8-9 the wait is capped.", ["src/retry.py:8-9"]),
        ("In lines 8 to 9 of src/retry.py the wait is capped.", ["src/retry.py:8-9"]),
        ("In `backoff_delay` the wait is capped. Also see MOST_ATTEMPTS.", ["src/retry.py:6-9"]),
        ("In no_such_thing and ../x.py:1 the wait is capped.", []),
    ],
)
def test_distilling_anchors_an_entry_to_the_code_that_its_turn_names(book, said, expected):
    converse(book, said)
    (entry,) = distill(book, {"quote": "the wait is capped", "type": "fact"}).receipt.entries
    assert [reference for reference, _ in anchors(book, entry)] == expected


def test_the_audit_finds_doubtful_citations_and_turns_that_did_not_ask(cli, book, repo, home, clock):
    book.add_source(".")
    unseen = book.remember("Zebras").id
    given = cli.json("search", "backoff delay")["repository"]["answerable"][0]["id"]
    read = {"type": "tool_use", "input": {"file_path": f"{repo}/docs/guide.md"}}
    doubtful = {
        given.replace("6-9", "13-14"): "was never returned",
        unseen: "was never returned",
        given.replace("retry", "nope"): "does not resolve",
        "k3v9q2m7x4ab": "does not resolve",
        "src/retry.py:500-500": "does not resolve",
    }
    now, elsewhere = (
        datetime.now(UTC),
        f"/usr/lib/os.py:12 docker.io/library/redis.io:7 {repo}/docs/guide.md:5 guide.md:5",
    )
    rows = claude_turn(
        "t1", "Why?", read, f"See [{given}] and ./docs/guide.md:5, at example.com:8080 {elsewhere}.", cwd=repo, at=now
    )
    rows[0]["timestamp"] = (now - timedelta(minutes=5)).isoformat()
    later = now + timedelta(minutes=1)
    rows += claude_turn("t2", "And?", read, " ".join(f"[{cited}]" for cited in doubtful), cwd=repo, at=later)
    book.import_paths(write_lines(home.parent / "s1.jsonl", rows))
    report = cli.json("audit")
    assert {doubt["citation"]: doubt["problem"] for doubt in report["doubts"]} == doubtful
    counts = {"calls": {"search": 1}, "citations": 7, "turns_with_files": 2, "turns_without_asking": 1}
    assert report.items() >= counts.items()
    assert "backoff" not in next((home / "audit").iterdir()).read_text()


@pytest.mark.parametrize("was_committed", [True, False])
def test_lines_that_are_changed_by_an_amend_or_before_their_commit_are_flagged(book, repo, was_committed):
    commit(repo, {"src/retry.py": CHANGED if was_committed else RETRY})
    (repo / "src/retry.py").write_text(CHANGED)
    entry = book.remember("They wait 90 seconds", cite=["src/retry.py:9"]).id
    if was_committed:
        git(repo, "reset", "--soft", "HEAD~")
    assert commit(repo, {"src/retry.py": RETRY.replace("60", "45")}) == book.get(entry).needs_check
    assert ("+    return min(delay, 45)" in book.why(entry).anchors[0].diff) == was_committed
    assert book.review(entry, "accept").needs_check is None


def test_a_revert_and_a_change_of_nesting_are_changes(book, repo, entry):
    commit(repo, {"src/retry.py": CHANGED})
    reworded = book.review(entry, "edit", "They wait 90 seconds").id
    assert commit(repo, {"src/retry.py": RETRY}) == book.get(reworded).needs_check
    commit(repo, {"a.py": "if admin:\n    log()\n    wipe()\n"})
    guarded = book.remember("Only admins wipe", cite=["a.py:1-3"]).id
    assert commit(repo, {"a.py": "if admin:\n    log()\nwipe()\n"}) == book.get(guarded).needs_check


def test_another_project_sees_the_mark_and_not_the_code(book, repo):
    entry = book.remember("I like capped waits", type="preference", cite=["src/retry.py:9"]).id
    culprit = commit(repo, {"src/retry.py": CHANGED})
    (anchor,) = Lorebook.open(folder=repo.parent).why(entry).anchors
    assert (anchor.commit, anchor.diff) == (culprit, None)
