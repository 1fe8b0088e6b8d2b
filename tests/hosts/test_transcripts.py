"""The recorded sessions of each host, read from their files and replayed through the real hook."""

import json
import shutil
from pathlib import Path

import pytest

from lorebook import hosts

from support.environment import SAMPLES
from support.helpers import claude_turn, texts, write_lines

HOSTS = ("claude", "codex", "gemini")

CASES = sorted(SAMPLES.glob("[cg]*/*/expected.json"))


def transcript_of(case):
    return case.with_name(json.loads(case.read_text())["transcript"])


def expected_messages(*cases):
    turns = [turn for case in cases for turn in json.loads(case.read_text())["turns"]]
    pairs = [
        ((turn["id"], "user", turn["user"]), (turn["id"], "assistant", "\n\n".join(turn["assistant_parts"])))
        for turn in turns
    ]
    return [message for pair in pairs for message in pair if message[2]]


def stored(book):
    return [(message.ref, message.role, message.text) for message in book.timeline(all=True, limit=0)]


def read(host, path, start=0):
    return hosts.get(host).history.read_from(path, start)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parts[-3]}-{case.parts[-2]}")
def test_a_recorded_transcript_yields_its_turns_once(book, case):
    report = book.import_paths([transcript_of(case)])
    assert (report.files, report.skipped) == ({case.parts[-3]: 1}, {})
    assert stored(book) == expected_messages(case)
    again = book.import_paths([transcript_of(case)])
    assert (again.added, again.already_there) == (0, report.added)


@pytest.mark.parametrize("host", HOSTS)
def test_reading_on_from_any_turn_gives_the_same_turns(host):
    path = transcript_of(SAMPLES / host / "interactive" / "expected.json")
    turns = read(host, path)
    for number, turn in enumerate(turns):
        assert read(host, path, turn.offset) == turns[number:]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("transcripts", ["readable", "missing"])
@pytest.mark.parametrize("drained", ["at each hook", "at the end"])
def test_hooks_and_then_an_import_store_each_turn_once(cli, book, host, transcripts, drained):
    cases = [case for case in CASES if case.parts[-3] == host and case.parts[-2] in ("interactive", "cleared")]
    files = {transcript_of(case).name: transcript_of(case) for case in cases}
    for line in (SAMPLES / host / "interactive" / "hook-sequence.jsonl").read_text().splitlines():
        payload = json.loads(line)
        name = Path(payload["transcript_path"]).name
        if transcripts == "readable" and name in files:
            payload["transcript_path"] = str(files[name])
        if payload["hook_event_name"] not in ("PreCompress", "SessionStart", "BeforeAgent"):
            cli("hook", host, input=json.dumps(payload))
            if drained == "at each hook":
                book.timeline()

    expected = expected_messages(*cases)
    assert len(stored(book)) == len(expected)
    assert book.import_paths(list(files.values())).added == 0
    assert sorted(stored(book)) == sorted(expected)
    assert {message.domain.rpartition("-")[0] for message in book.timeline(all=True, limit=0)} == {"project:project"}


def test_a_forked_session_adds_only_its_new_turns(book, tmp_path):
    original = transcript_of(SAMPLES / "claude" / "interactive" / "expected.json")
    book.import_paths([original])
    copied = [json.loads(line) for line in original.read_text().replace(original.stem, "fork").splitlines()]
    fork = write_lines(tmp_path / "fork.jsonl", copied + claude_turn("new", "Go on.", cwd=tmp_path, session="fork"))
    assert book.import_paths([fork]).added == 1
    assert texts(book.timeline(session="fork", all=True)) == ["Go on."]


@pytest.mark.parametrize("host", HOSTS)
def test_torn_and_unknown_lines_are_skipped_and_counted(book, tmp_path, host):
    case = SAMPLES / host / "interactive" / "expected.json"
    first, *rest = transcript_of(case).read_bytes().splitlines(keepends=True)
    junk = [b'{"type": "hologram"}\n', b'{"type": "user", "message": 5}\n', b"[1]\n", b"\xff\xfe\xfd\n"]
    (tmp_path / "torn.jsonl").write_bytes(b"".join([first, *junk, *rest, b'{"type": "us']))
    assert book.import_paths([tmp_path / "torn.jsonl"]).skipped == {"torn or unknown line": 5}
    assert stored(book) == expected_messages(case)


@pytest.mark.parametrize("marker", ["beside the chats", "in the list of projects"])
def test_a_gemini_session_goes_to_its_project(book, home, marker):
    store = home.parent / ".gemini" / "tmp" / "project"
    (store / "chats").mkdir(parents=True)
    shutil.copy(transcript_of(SAMPLES / "gemini" / "cleared" / "expected.json"), store / "chats")
    if marker == "beside the chats":
        (store / ".project_root").write_text("/home/user/project")
    else:
        (store.parent.parent / "projects.json").write_text('{"projects": {"/other": "x", "/home/user/project": "y"}}')
    book.import_paths([home.parent / ".gemini"])
    assert book.timeline(all=True)[0].domain.startswith("project:project-")


def test_an_older_gemini_session_is_one_document(book, tmp_path):
    messages = [
        {"id": "1", "timestamp": "2025-09-01T10:00:00Z", "type": "user", "content": "Hello"},
        {"id": "2", "timestamp": "2025-09-01T10:00:01Z", "type": "gemini", "content": "Hi"},
    ]
    path = tmp_path / "session.json"
    path.write_text(json.dumps({"sessionId": "old", "projectHash": "h", "messages": messages}, indent=2))
    book.import_paths([path])
    assert texts(book.timeline()) == ["Hello", "Hi"]


def test_claude_keeps_a_session_in_the_folder_where_it_began(book, home):
    project = Path.cwd()
    (project / "src").mkdir()
    folder = home.parent / ".claude" / "projects" / "".join(c if c.isalnum() else "-" for c in str(project))
    edit = {"type": "tool_use", "name": "Edit", "input": {"file_path": str(project / "src" / "app.py")}}
    write_lines(folder / "s1.jsonl", claude_turn("t1", "Fix it", edit, "Fixed.", cwd=project / "src"))
    book.import_paths([home.parent / ".claude"])
    reply = book.timeline()[-1]
    assert (reply.domain, reply.files, reply.branch, reply.host) == (
        book.view.domain,
        ("src/app.py",),
        "main",
        "claude",
    )


def test_a_reply_to_a_torn_prompt_does_not_join_the_turn_before(book, tmp_path):
    rows = claude_turn("t1", "One?", "First.", cwd=tmp_path) + claude_turn("t2", "Two?", "Second.", cwd=tmp_path)
    path = write_lines(tmp_path / "s1.jsonl", rows)
    path.write_text(path.read_text().replace('"Two?"}}', '"Tw'))
    book.import_paths(path)
    assert texts(book.timeline(all=True)) == ["One?", "First.", "Second."]


def test_an_unclosed_private_tag_takes_only_its_own_part(book, tmp_path):
    rows = claude_turn("t1", "How?", "I will see how <private> is parsed.", "Use NATS.", cwd=tmp_path)
    book.import_paths(write_lines(tmp_path / "s1.jsonl", rows))
    assert book.timeline(all=True)[-1].text == "I will see how [redacted private text]\n\nUse NATS."


@pytest.mark.not_on_windows("A folder that is typed there without a drive lies on the current one.")
def test_a_gemini_session_is_known_by_the_hash_of_an_excluded_folder(book):
    book.pause("/home/user/project")
    assert book.import_paths(SAMPLES / "gemini" / "cleared").skipped == {"in an excluded folder": 2}
