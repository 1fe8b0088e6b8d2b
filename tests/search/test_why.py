"""`why` for lines of code, in real repositories."""

import os
from itertools import count
from pathlib import Path
from random import Random

import pytest

from lorebook import InvalidInput, NotFound

from support.helpers import commit, git
from support.mcp_client import Mcp
from support.sessions import Call, commit_as, edit, run, work

JITTER = "JITTER_SECONDS = 0.25"


def append(path, *lines):
    with open(path, "a") as file:
        file.write("".join(f"{line}\n" for line in lines))
    return edit(path, "\n".join(lines))


def found(book, place):
    return [(turn.session, turn.matched_by) for turn in book.blame(place).turns]


@pytest.fixture
def written(repo, book):
    step = append("src/retry.py", JITTER)
    made = commit(repo, {}, "Add jitter")[:7]
    work(
        book,
        ("Spread the retries out", step, "They have jitter now."),
        ("commit", commit_as(made, "Add jitter"), "OK."),
    )
    return made


def test_a_line_gives_its_request_its_conclusion_its_commit_and_its_entries(request, cli, book, written):
    entry = book.remember("Jitter avoids a stampede", cite=["src/retry.py:15"])
    book.remember("Five attempts are enough", cite=["src/retry.py:3"])
    answer = cli.json("why", "retry.py:15", cwd="src")
    (turn,) = answer["turns"]
    wanted = {"session": "s1", "prompt": "Spread the retries out", "conclusion": "They have jitter now."}
    wanted |= {"commits": [f"{written} Add jitter"], "lines": [15], "matched_by": "lines"}
    assert ({name: turn[name] for name in wanted}, [it["id"] for it in answer["entries"]]) == (wanted, [entry.id])
    assert "its edits wrote line 15" in cli("why", "src/retry.py:15").stdout
    assert "Spread the retries out" in Mcp(request, book.view.domain)("get", "why:src/retry.py:15")


def test_a_line_that_a_person_wrote_is_not_claimed_though_an_agent_committed_it(repo, book):
    append("src/retry.py", "BY_HAND = True")
    step = append("src/retry.py", JITTER)
    work(book, ("Spread the retries out", step, commit_as(commit(repo, {}, "Both")[:7], "Both"), "Done."))
    answer = book.blame("src/retry.py:15")
    assert answer.turns == ()
    assert "No recorded edit wrote line 15" in answer.note


def test_of_two_equal_lines_only_the_one_among_an_edits_lines_is_claimed(repo, book):
    step = append("src/retry.py", "def capped(delay):", "    return min(delay, 60)")
    work(book, ("Cap the delays", step, "Done."))
    assert (found(book, "src/retry.py:9"), found(book, "src/retry.py:16")) == ([], [("s1", "lines")])


def test_a_line_that_a_command_wrote_is_found_by_its_commit_also_after_a_rebase(repo, book):
    append("src/retry.py", JITTER)
    made = commit_as(commit(repo, {}, "Add jitter")[:7], "Add jitter")
    work(book, ("Spread the retries out", run("sed -i '$a J' src/retry.py"), "Done."), ("commit", made, "OK."))
    git(repo, "commit", "--amend", "--no-edit", "--date", "2026-01-01T00:00:00")
    (turn,) = book.blame("src/retry.py:15").turns
    assert (turn.prompt, turn.matched_by) == ("Spread the retries out", "commit")


def test_a_turn_whose_lines_are_unknown_is_found_by_the_path(repo, book):
    book.configure("capture-actions", "off")
    work(book, ("Spread the retries out", append("src/retry.py", JITTER), "Done."))
    assert found(book, "src/retry.py:15") == found(book, "src/retry.py") == [("s1", "path")]


def test_after_mere_assent_the_earlier_request_is_given(repo, book):
    work(book, ("Should the retries have jitter?", "Yes."), ("do it", append("src/retry.py", JITTER), "Done."))
    assert book.blame("src/retry.py:15").turns[0].prompt == "do it\n\n(After: Should the retries have jitter?)"


def test_a_namesake_and_a_forgotten_turn_are_not_claimed(repo, book, written):
    commit(repo, {"docs/retry.py": f"{JITTER}\n"})
    assert found(book, "docs/retry.py") == []
    book.forget(book.blame("src/retry.py:15").turns[0].id)
    assert "jitter now" not in str(book.blame("src/retry.py:15"))


def test_a_session_in_a_subfolder_and_a_deleted_file_are_known(repo, book, monkeypatch):
    monkeypatch.chdir("src")
    work(book, ("Spread the retries out", append("retry.py", JITTER), "Done."))
    assert found(book, "src/retry.py:15") == [("s1", "lines")]
    assert [session.id for session in book.sessions(file="src/retry.py")] == ["s1"]
    os.remove("retry.py")
    assert found(book, "src/retry.py") == [("s1", "path")]


def test_a_file_of_another_project_is_not_said_to_have_no_history(cli, repo, written):
    answer = cli.json("why", Path.cwd() / "src/retry.py:15", cwd=Path.cwd().parent)
    assert (answer["turns"], "belongs to the project in" in answer["note"]) == ([], True)


@pytest.mark.parametrize(
    ("place", "error", "message"),
    [
        ("../elsewhere.py", InvalidInput, "outside this project"),
        ("/etc/passwd:1", InvalidInput, "outside this project"),
        ("src", InvalidInput, "is a folder"),
        ("src/retry.py:99", InvalidInput, "has lines 1 to 14"),
        ("src/retry.py:5-2", InvalidInput, "has lines 1 to 14"),
        ("src/nonesuch.py", NotFound, "no file src/nonesuch.py"),
        ("retry.py:3", NotFound, "Did you mean src/retry.py"),
    ],
)
def test_a_wrong_place_gets_a_plain_answer(repo, book, place, error, message):
    with pytest.raises(error, match=message):
        book.blame(place)


@pytest.mark.parametrize("seed", range(8))
def test_each_line_is_traced_to_its_writer_through_squashes_rebases_and_renames(repo, book, seed):
    chance, numbers, writers, files = Random(seed), count(), {}, [Path("a.py"), Path("src/b.py")]
    base = commit(repo, dict.fromkeys(map(str, files), ""))

    def insert(file, writer):
        lines, new = (
            file.read_text().splitlines(),
            [f"value_{next(numbers)} = load()" for _ in range(chance.randint(1, 3))],
        )
        at = chance.randint(0, len(lines))
        lines[at : at + chance.randint(0, 1)] = new
        file.write_text("".join(f"{line}\n" for line in lines))
        writers.update(dict.fromkeys(new, writer))
        return Call("Edit", {"file_path": os.path.abspath(file), "old_string": "", "new_string": "\n".join(new)})

    for step in range(14):
        file, kind = (
            chance.choice(files),
            chance.choice(["agent"] * 4 + ["person"] * 2 + ["rename", "squash", "rebase"]),
        )
        if kind == "agent":
            call = insert(file, f"s{step}x")
            made = [commit_as(commit(repo, {}, f"Step {step}")[:7], f"Step {step}")] * (chance.random() < 0.6)
            work(book, (f"Write part {step}", call, *made, "Done."), session=f"s{step}x", day=f"2026-03-{step + 1:02}")
        elif kind == "person":
            insert(file, None)
        elif kind == "rename":
            files[files.index(file)] = file.rename(chance.choice(["", "src/"]) + f"named{step}.py")
            commit(repo, {})
        elif kind == "squash":
            git(repo, "reset", "--soft", base)
            commit(repo, {}, "Squashed")
        else:
            commit(repo, {})
            git(repo, "switch", "--detach", base)
            onto = commit(repo, {f"upstream{step}.txt": "x"})
            git(repo, "rebase", "--onto", onto, base, "main")
            base = onto

    named = {}
    for file in files:
        for number, line in enumerate(file.read_text().splitlines(), 1):
            named[line] = [turn.session for turn in book.blame(f"{file}:{number}").turns]
    assert named == {line: [writers[line]] if writers[line] else [] for line in named}
    assert any(named.values())


@pytest.mark.parametrize("steps", [[], [run("pytest tests/test_retry.py")], [run("cat src/retry.py > /tmp/copy")]])
def test_committing_or_testing_a_persons_line_is_not_writing_it(repo, book, steps):
    append("src/retry.py", JITTER)
    made = commit_as(commit(repo, {}, "By hand")[:7], "By hand")
    work(book, ("Look at what I wrote", *steps, "Fine."), ("commit", made, "OK."))
    assert found(book, "src/retry.py:15") == []


def test_a_generated_line_is_found_by_its_commits_hash_but_not_by_a_common_subject(repo, book):
    made = commit(repo, {"api.py": "GENERATED = True\n"}, "Fix typo")[:7]
    work(book, ("Regenerate it", run("python generate.py"), commit_as(made, "Fix typo"), "Done."))
    commit(repo, {"mine.py": "BY_HAND = True\n"}, "Fix typo")
    assert (found(book, "api.py:1:7"), found(book, "mine.py:1")) == ([("s1", "commit")], [])


def test_a_deleted_file_or_one_elsewhere_with_common_lines_is_no_former_name(repo, book):
    imports = "from __future__ import annotations\nimport requests\n"
    steps = edit("scratch.py", imports), edit("/srv/elsewhere/README.md", "## Installation")
    work(book, ("Try something out", *steps, "Done."))
    commit(repo, {"mine.py": f"{imports}A = 1\nB = 2\nC = 3\n", "README.md": "## Installation\n"})
    assert found(book, "mine.py:1-2") == found(book, "README.md:1") == []


def test_a_file_that_a_command_wrote_is_found_before_it_is_committed(repo, book):
    append("made.py", JITTER)
    work(book, ("Write it with cat", run("cat > made.py <<EOF\nx\nEOF"), "Done."))
    assert found(book, "made.py:1") == [("s1", "path")]
