"""Transcripts and events from Windows and from POSIX systems, whichever of them this is. Git is not needed."""

import os
from pathlib import Path

import pytest

from lorebook import Lorebook
from lorebook.base.home import Home
from lorebook.base.settings import checked
from lorebook.capture import pause_check
from lorebook.core import Core
from lorebook.personas.projections.pages import file_name
from lorebook.replication.team import files as team_files
from lorebook.replication.team.records import validate
from lorebook.search import file_recall
from lorebook.store.kinds.declarations import SOURCE_ADDED
from lorebook.store.memory.project_keys import keys_of, keys_of_remote, normalise_remote

from support.environment import IS_WINDOWS
from support.helpers import claude_turn, texts, write_lines

FOLDERS = {r"C:\work\api": "\\", r"\\nas\team\api": "\\", "/srv/work/api": "/"}
JITTER = "JITTER_SECONDS = 0.25"


def clone_of(url, folder=None):
    """Git's own files, as far as they identify a project."""
    git = (folder or Path.cwd()) / ".git"
    git.mkdir(parents=True)
    (git / "HEAD").write_text("ref: refs/heads/main\n")
    escaped = url.replace("\\", "\\\\")
    (git / "config").write_text(f'[remote "origin"]\n\turl = {escaped}\n')
    return str(git.parent)


def transcript(home, folder, reply="They have jitter now."):
    file = FOLDERS[folder].join((folder, "src", "retry.py"))
    call = {"type": "tool_use", "id": "c1", "name": "Write", "input": {"file_path": file, "content": JITTER}}
    rows = claude_turn("t1", "Spread the retries out", call, reply, cwd=folder)
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "Written"}
    rows.insert(2, rows[0] | {"uuid": "r1", "message": {"content": [result]}})
    return write_lines(home.parent / "s1.jsonl", rows)


@pytest.mark.parametrize(
    ("folder", "domain"),
    [
        (r"C:\work\api", "project:api-6e8ts6"),
        (r"\\nas\team\api", "project:api-7tebqf"),
        ("/srv/work/api", "project:api-81k574"),
    ],
)
def test_a_transcript_gives_the_same_project_and_files_everywhere(home, folder, domain):
    clone_of("git@example.com:acme/unrelated.git")
    with Lorebook.open() as book:
        book.import_paths(transcript(home, folder))
    with Lorebook.open(domain="project:api") as book:
        reply = book.timeline()[-1]
    assert (reply.domain, reply.files) == (domain, ("src/retry.py",))


@pytest.mark.parametrize("folder", FOLDERS)
def test_why_and_the_file_filter_find_an_edit_from_any_system(home, book, folder):
    Path("src").mkdir()
    Path("src/retry.py").write_bytes(f"{JITTER}\r\n".encode())
    with Lorebook.open(domain=book.view.domain) as importer:
        importer.import_paths(transcript(home, folder))
    for typed in ("src/retry.py", os.path.join("src", "retry.py"), os.path.abspath("src/retry.py")):
        answer = book.blame(f"{typed}:1")
        assert (answer.path, [turn.matched_by for turn in answer.turns]) == ("src/retry.py", ["lines"])
        assert book.search("jitter", file=typed).hits


@pytest.mark.parametrize("written", [r"src\retry.py", r"C:\work\api\src\retry.py"])
def test_file_recall_reads_a_mention_with_backslashes(book, written):
    entry = book.remember(f"Never sleep in {written} while the lock is held", type="decision")

    def told(path):
        return [remark.item.id for remark in file_recall.recall(Core(Home()).index, book.view, path, "now")]

    assert told("src/retry.py") == [entry.id]
    assert told("lib/retry.py") == []


@pytest.mark.parametrize("folder", [r"C:\work\api", "/srv/work/api"])
def test_cursors_folder_name_is_matched_to_a_path_of_any_system(home, book, folder):
    call = {"type": "tool_use", "name": "Write", "input": {"path": FOLDERS[folder].join((folder, "a.py"))}}
    rows = [
        {"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>Add it</user_query>"}]}},
        {"role": "assistant", "message": {"content": [{"type": "text", "text": "Added."}, call]}},
    ]
    name = "c-work-api" if folder.startswith("C") else "srv-work-api"
    book.import_paths(write_lines(home.parent / name / "agent-transcripts" / "s1.jsonl", rows))
    with Lorebook.open(domain="project:api") as there:
        assert there.timeline()[-1].files == ("a.py",)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_pause_covers_every_drive(home, book, folder):
    book.pause()
    assert not pause_check.is_capturing(Home(), folder)
    assert book.import_paths(transcript(home, folder)).skipped == {"said while capture was paused": 2}


def test_an_excluded_windows_folder_is_covered_in_any_letter_case(home, book):
    assert book.pause("c:/WORK")
    assert not pause_check.is_capturing(Home(), r"C:\work\api")
    assert pause_check.is_capturing(Home(), r"C:\workshop")
    assert pause_check.is_capturing(Home(), "/c/work/api") == (not IS_WINDOWS)
    assert book.import_paths(transcript(home, r"C:\work\api")).skipped == {"in an excluded folder": 2}
    assert book.resume(r"C:\Work")
    assert pause_check.is_capturing(Home(), r"C:\work\api")


def test_a_projects_settings_are_found_by_its_windows_folder(home):
    (home / "config.toml").write_text("embedder = 'off'\n[projects.'c:\\Work']\nproject = 'acme'\n")
    with Lorebook.open() as book:
        book.import_paths(transcript(home, r"C:\work\api"))
    with Lorebook.open(domain="project:acme") as book:
        assert texts(book.timeline())[0] == "Spread the retries out"


@pytest.mark.parametrize("folder", [r"C:\repo", "C:/repo", r"\\nas\team\repo", "/srv/repo"])
def test_a_folder_is_no_remote_and_does_not_sync(home, folder):
    assert normalise_remote(folder) is None
    assert not SOURCE_ADDED.syncs({"value": folder})
    assert keys_of_remote(folder).name == "repo"
    assert keys_of(clone_of(folder)).remotes == keys_of_remote(folder).remotes


def test_a_clone_of_a_folder_is_the_same_project(home):
    origin = clone_of("git@example.com:acme/api.git", home.parent / "api")
    assert keys_of(clone_of(origin)).remotes[0] == "remote:example.com/acme/api"


def test_git_settings_that_are_not_utf_8_do_no_harm(home):
    folder = clone_of("git@example.com:acme/api.git")
    with open(".git/config", "ab") as config:
        config.write("[user]\r\n\tname = René\r\n".encode("cp1252"))
    assert keys_of(folder).name == "api"


def test_a_key_may_be_in_a_windows_file():
    assert checked("embedder-key", r"file:C:\keys\key.txt") == r"file:C:\keys\key.txt"


def test_generated_names_are_valid_on_windows():
    names = ["con", "nul.x", "a.", "a", "A", "dm:slack:U1", "dm:slack:u1", "why?"]
    assert [file_name(name) for name in names[:3]] == ["%63on", "%6Eul.x", "a%2E"]
    assert file_name("dm:slack:U1") == "dm_slack_U1"
    assert len({file_name(name, ignores_case=True).lower() for name in names}) == len(names)
    fields = {"id": "a" * 12, "type": "fact", "author": "con", "valid_from": "2026-03-01T00:00Z", "text": "It is so."}
    assert list(team_files.missing(Path("absent"), [validate(fields, "")])) == [f"inbox/%63on/{'a' * 12}.md"]


def test_the_command_excludes_a_windows_folder_on_any_system(cli, book, home):
    assert cli.json("exclude", r"C:\work")["folder"] == r"C:\work"
    assert book.import_paths(transcript(home, r"C:\work\api")).skipped == {"in an excluded folder": 2}
