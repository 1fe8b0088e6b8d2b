"""OpenCode, Copilot CLI, Qwen Code, Pi, Cursor and Antigravity: their histories, their hooks and their wiring."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from lorebook import hosts

from support.environment import COMMAND, ROOT, SAMPLES
from support.helpers import files_holding, load, said
from support.host_samples import EXPECTED, NAMES, PLACES, here, place, place_antigravity, sequence
from support.sessions import run, work
from support.systems import RECALLS_WITH_NO_WORKER

CONVERSATION = "00000000-0000-4000-8000-000000000001"


def words(expected):
    turns = ((turn["user"], "\n\n".join(turn["assistant_parts"])) for turn in expected["turns"])
    return [text for turn in turns for text in turn if text]


def stored(book):
    return [message.text for message in book.timeline(all=True, limit=0)]


def fire(cli, name, payload, **environment):
    output = cli("hook", name, input=here(json.dumps(payload)), **environment).stdout
    return json.loads(output) if output else {}


@pytest.mark.parametrize("sample", [file.parent.relative_to(SAMPLES).as_posix() for file in EXPECTED])
def test_a_sample_gives_its_turns_and_actions_once(cli, book, sample):
    expected, name = place(sample), sample.partition("/")[0]
    (found,) = cli.json("init", "--yes")["hosts"]
    assert (found["backfill"]["files"], found["backfill"]["skipped"]) == ({name: 1}, {})
    assert stored(book) == words(expected)
    assert {(it.host, it.session) for it in book.timeline(all=True)} == {(name, expected["session"])}
    commands = [(it["command"], it["exit_code"]) for turn in expected["turns"] for it in turn["commands"]]
    assert [(it.text, it.exit) for it in book.actions(type="command", all=True)] == commands
    edits = [Path(path).name for turn in expected["turns"] for path in turn["edited_files"]]
    assert [Path(it.text).name for it in book.actions(type="edit", all=True)] == edits
    again = cli.json("import", found["folder"])
    assert (again["added"], again["actions"], again["updated"]) == (0, 0, 0)
    assert files_holding(book.home, "RECALL:") == []


def test_antigravitys_sample_gives_its_turns_and_actions_once(cli, book):
    place_antigravity()
    assert cli.json("import", Path.home() / ".gemini")["files"] == {"antigravity": 1}
    assert [it.text for it in book.timeline()] == [
        "Fix the cart total.",
        "The total is fixed.",
        "Thanks.",
        "You are welcome.",
    ]
    assert [(it.text, it.status, it.exit, it.error) for it in book.actions()] == [
        ("sh check.sh", "failed", 3, "AssertionError: total is off by one"),
        ("cart.py", "ok", None, None),
        ("sh check.sh", "ok", 0, None),
    ]
    assert cli.json("init", "--yes")["hosts"][-1]["backfill"]["added"] == 0


def test_a_session_that_opencode_2_has_copied_is_stored_once(cli, book):
    expected, file = place("opencode"), Path.home() / PLACES["opencode"]
    with closing(sqlite3.connect(file)) as database:
        database.execute("DROP TABLE project")
    newer = place("opencode/v2")
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE session_v2 SET id = ?", [expected["session"]])
        database.execute("UPDATE session_message SET session_id = ?", [expected["session"]])
        for old, new in zip(expected["turns"], newer["turns"], strict=True):
            database.execute("UPDATE session_message SET id = ? WHERE id = ?", [old["id"], new["id"]])
        database.execute("CREATE TABLE credential AS SELECT 'zebrafish'")
    before = file.read_bytes()
    cli("import", file)
    assert (stored(book), file.read_bytes(), files_holding(book.home, "zebrafish")) == (words(expected), before, [])


def test_a_damaged_database_stops_no_other_host(cli, book):
    place("opencode")
    expected, file = place("pi"), Path.home() / PLACES["opencode"]
    file.write_bytes(file.read_bytes()[:200] + b"\xff" * 9000)
    assert "opencode.db" in cli("init", "--yes").stderr
    assert stored(book) == words(expected)


def test_rows_of_an_unknown_form_are_counted_and_named_with_the_version(cli):
    place("opencode/v2")
    with closing(sqlite3.connect(file := Path.home() / PLACES["opencode"])) as database, database:
        database.execute("UPDATE session_message SET type = 'novel' WHERE seq = 18")
    report = cli.json("import", file)
    assert (report["skipped"], "OpenCode 2.2.5" in report["warnings"][0]) == ({"torn or unknown line": 1}, True)


@pytest.mark.parametrize("name", ["copilot", "qwen", "cursor"])
def test_the_hooks_and_an_import_store_each_turn_once(cli, book, name):
    """The transcript is whole from the start, which is the hardest case for telling which turn a hook means."""
    book.remember("Releases ship on Tuesdays")
    answers = [fire(cli, name, payload) for payload in sequence(name)[:2]]
    assert "Releases ship on Tuesdays" in str(answers[0])
    assert stored(book) == ["Run the tests."]
    expected = place(name)
    fire(cli, name, next(it for it in reversed(sequence(name)) if "stop" in str(it).lower()))
    assert sorted(stored(book)) == sorted(words(expected))
    assert cli.json("import", hosts.get(name).wiring.folder())["added"] == 0


def test_cursor_is_captured_without_a_transcript_and_completed_by_one(cli, book):
    for payload in sequence("cursor"):
        fire(cli, "cursor", payload)
    assert len(stored(book)) == 4
    expected = place("cursor")
    cli("import", Path.home() / ".cursor")
    assert stored(book) == words(expected)


@pytest.mark.parametrize("is_installed", [False, True])
@pytest.mark.parametrize("name", ["cursor", "copilot"])
def test_a_host_that_runs_claude_codes_hooks_is_captured_once_as_itself(cli, book, name, is_installed):
    borrowed = json.loads((SAMPLES / "copilot/hooks/claude-style.UserPromptSubmit.json").read_text())
    fire_own, environment = sequence(name)[1], {"COPILOT_PROJECT_DIR": os.getcwd()} if name == "copilot" else {}
    if is_installed:
        cli("install", name)
        fire(cli, name, fire_own)
    fire(cli, "claude", borrowed if name == "copilot" else fire_own, **environment)
    assert [(it.host, it.text) for it in book.timeline()] == [(name, "Run the tests.")]


def test_copilots_subagent_is_not_the_user(cli, book):
    for file in SAMPLES.glob("copilot/hooks/*.subagent.json"):
        assert fire(cli, "copilot", json.loads(file.read_text())) == {}
    assert stored(book) == []


@RECALLS_WITH_NO_WORKER
def test_antigravity_is_briefed_told_of_a_fix_and_captured(cli, book):
    error = "AssertionError: total is off by one"
    work(book, ("Check it", run("sh check.sh", error, 1), run("make totals"), run("sh check.sh"), "It passes."))
    folder = place_antigravity()
    stop, invocation = (json.loads((folder / f"hooks/{name}.json").read_text()) for name in ("Stop", "PreInvocation"))
    start = {key: stop[key] for key in ("conversationId", "workspacePaths", "transcriptPath")}
    assert "lorebook:briefing" in fire(cli, "antigravity", start)["injectSteps"][0]["systemMessage"]["systemMessage"]
    whole = (file := Path(stop["transcriptPath"])).read_text()
    file.write_text("".join(whole.splitlines(keepends=True)[:4]))
    assert "make totals" in str(fire(cli, "antigravity", invocation | {"invocationNum": 1}))
    file.write_text(whole)
    fire(cli, "antigravity", stop)
    assert len(book.timeline(session=CONVERSATION)) == 4


THEIRS = {
    "copilot": {".copilot/mcp-config.json": '{"mcpServers": {"other": {"command": "x"}}}'},
    "qwen": {".qwen/settings.json": '{\r\n\t"theme": "plain"\r\n}'},
    "cursor": {
        ".cursor/hooks.json": '{"version": 1, "hooks": {"stop": [{"command": "notify"}]}}',
        ".cursor/cli-config.json": '{"permissions": {"allow": []}}',
    },
    "antigravity": {".gemini/config/hooks.json": '{"theirs": {"Stop": [{"command": "notify"}]}}'},
}


def user_files():
    files = (file for file in Path.home().rglob("*") if file.is_file() and ".lorebook" not in file.parts)
    return {file: file.read_bytes() for file in files}


@pytest.mark.parametrize("name", NAMES)
def test_installing_is_checked_repeatable_and_undone(cli, name):
    hosts.get(name).wiring.folder().mkdir(parents=True)
    for path, text in THEIRS.get(name, {}).items():
        (Path.home() / path).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / path).write_bytes(text.encode())
    before = user_files()
    cli("install", name)
    assert cli.json("install", name)["changed"] == []
    findings = cli.json("doctor", status=None)["findings"]
    assert [(it["check"], it["level"]) for it in findings if it["check"] in NAMES] == [(name, "ok")]
    cli("uninstall", name)
    assert user_files() == before


@pytest.mark.parametrize("name", THEIRS)
def test_settings_that_cannot_be_parsed_are_left_alone(cli, name):
    (file := Path.home() / next(iter(THEIRS[name]))).parent.mkdir(parents=True)
    file.write_text('{"theme": ')
    before = user_files()
    assert str(file) in cli("install", name, status=1).stderr
    assert user_files() == before


def test_the_shared_skill_stays_until_the_last_host_goes(cli):
    for name in ("pi", "qwen"):
        cli("install", name)
    exists = []
    for name in ("pi", "qwen"):
        cli("uninstall", name)
        exists.append((Path.home() / ".agents/skills/lorebook/SKILL.md").exists())
    assert exists == [True, False]


def test_an_entry_that_would_void_cursors_hooks_is_named(cli):
    (Path.home() / ".cursor").mkdir()
    (Path.home() / ".cursor/hooks.json").write_text('{"version": 1, "hooks": {"Stop": [{"command": "notify"}]}}')
    assert "unknown event `Stop`" in cli("install", "cursor").stderr


@pytest.mark.parametrize("name", NAMES[:-1])
def test_a_session_is_reopened_in_its_host_or_handed_over_to_it(cli, book, name):
    expected, host = place(name), hosts.get(name)
    cli("import", host.history.folder(book.config), "--domain", book.view.domain)
    assert book.continuation().arguments == (host.resume, expected["session"])
    assert "Fixed the typo" in book.continuation(host="codex").handover
    load(book, said("Move the queue", "Done"))
    handed = book.continuation("chat", host=name, all=True)
    assert (handed.arguments[:-1], "Move the queue" in handed.arguments[-1]) == (tuple(host.first_prompt.split()), True)


@pytest.mark.parametrize("word", ["opencode", "copilot", "qwen code", "antigravity", "cursor-agent"])
def test_only_its_own_package_and_the_registry_name_a_host(word):
    source, package = ROOT / "src/lorebook", word.split()[0].removesuffix("-agent")
    naming = (file for file in source.rglob("*.py") if word in file.read_text().lower())
    assert {file.relative_to(source).as_posix() for file in naming if file.parent.name != package} <= {
        "hosts/__init__.py"
    }


@pytest.mark.parametrize("padding", [0, 600_000])
def test_a_prompt_and_its_end_that_are_recorded_together_are_stored_once(cli, book, padding):
    prompt, stop = (
        next(it for it in sequence("qwen") if it["hook_event_name"] == name) for name in ("UserPromptSubmit", "Stop")
    )
    fire(cli, "qwen", prompt)
    common = {
        "sessionId": stop["session_id"],
        "cwd": os.getcwd(),
        "timestamp": (datetime.now(UTC) + timedelta(seconds=1)).isoformat(),
    }
    rows = [
        {"uuid": "u", "type": "user", "provenance": "real_user", "message": {"parts": [{"text": "Run the tests."}]}},
        {"uuid": "a", "type": "assistant", "message": {"parts": [{"text": "Looking."}]}},
        {"uuid": "s", "type": "system", "padding": "." * padding},
    ]
    (file := Path(here(stop["transcript_path"]))).parent.mkdir(parents=True)
    file.write_text("".join(json.dumps(common | row, separators=(",", ":")) + "\n" for row in rows))
    fire(cli, "qwen", stop)
    assert stored(book) == ["Run the tests.", "Looking.\n\nOne test fails."]


@pytest.mark.parametrize("is_dated", [True, False])
@pytest.mark.parametrize("stops_in_the_pause", [True, False])
def test_what_was_said_to_cursor_in_a_pause_stays_out(cli, book, is_dated, stops_in_the_pause):
    stop = next(it for it in sequence("cursor") if it["hook_event_name"] == "stop")
    (file := Path(here(stop["transcript_path"]))).parent.mkdir(parents=True)
    for command, prompt in (("pause", "Off the record"), ("resume", "On the record")):
        cli(command)
        if command == "resume":
            fire(cli, "cursor", stop)
        fire(cli, "cursor", sequence("cursor")[1] | {"prompt": prompt})
        text = f"<timestamp>{datetime.now(UTC):%A, %b %d, %Y, %I:%M %p} (UTC)</timestamp>" * is_dated
        row = {
            "role": "user",
            "message": {"content": [{"type": "text", "text": f"{text}<user_query>{prompt}</user_query>"}]},
        }
        with file.open("a") as lines:
            print(json.dumps(row, separators=(",", ":")), file=lines)
        if stops_in_the_pause or command == "resume":
            fire(cli, "cursor", stop)
    assert stored(book) == ["On the record"]


def test_antigravitys_first_prompt_names_its_project(cli, book):
    (index := place_antigravity() / "history.jsonl").write_text(index.read_text().splitlines()[0])
    cli("import", index.parent)
    assert {it.domain for it in book.timeline(all=True)} == {book.view.domain}


@pytest.mark.parametrize("name", NAMES)
def test_init_takes_a_host_that_has_no_history_yet(cli, name):
    hosts.get(name).wiring.folder().mkdir(parents=True)
    assert name in [found["host"] for found in cli.json("init", "--yes")["hosts"] if found["install"]]


def test_opencodes_turn_goes_on_through_an_automatic_compaction(cli, book):
    expected = place("opencode")
    steps = [
        ({"role": "user"}, {"type": "compaction", "auto": True}),
        ({"role": "assistant", "summary": True}, {"type": "text", "text": "A summary"}),
        ({"role": "user"}, {"type": "text", "text": "Continue", "synthetic": True}),
        ({"role": "assistant"}, {"type": "text", "text": "And the rest."}),
    ]
    with closing(sqlite3.connect(file := Path.home() / PLACES["opencode"])) as database, database:
        for time, (message, part) in enumerate(steps, 1798369820000):
            row = expected["session"], time, time
            database.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", (f"m{time}", *row, json.dumps(message)))
            database.execute(
                "INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", (f"p{time}", f"m{time}", *row, json.dumps(part))
            )
    cli("import", file)
    assert stored(book)[-1] == "Fixed the typo.\n\nAnd the rest."


@pytest.mark.parametrize("name", NAMES)
def test_a_hook_loads_nothing_slow(home, name):
    ended = {
        "reason": "",
        "terminationReason": "",
        "event": "end",
        "hook_event_name": "SessionEnd" if name == "qwen" else "sessionEnd",
    }
    payload = ended | dict.fromkeys(("session", "session_id", "conversation_id", "conversationId"), "s1")
    command = [sys.executable, "-X", "importtime", COMMAND, "hook", name]
    report = subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.partition("| site")[2].splitlines()}
    assert (len(list(home.glob("inbox/*"))), loaded & {"typing", "dataclasses", "pathlib", "apsw"}) == (1, set())
