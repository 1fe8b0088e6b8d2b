"""Recall after a command fails or a file is read, from the payload to the text."""

import json
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from itertools import count

import pytest

from lorebook.app.agents.hook_session import HookSession
from lorebook.app.worker import control
from lorebook.base.home import Home
from lorebook.core import Core

from support.environment import COMMAND
from support.helpers import RETRY, claude_turn, commit, eventually, files_holding, write_lines
from support.systems import FREEZES_A_PROCESS

ERROR = "ModuleNotFoundError: No module named 'ledger_native'"
FIX = "The ledger_native extension was not compiled. Running `make native` fixed it."
DECISION = "Webhooks in src/retry.py give up after five attempts"


@pytest.fixture
def memory(repo, book):
    """An earlier session that met an error and fixed it, and a decision about a file."""
    prompt, reply = claude_turn(
        "t1", "Run the import.", FIX, cwd=repo, session="old", at=datetime(2026, 3, 1, tzinfo=UTC)
    )
    rows = [prompt]
    commands = [("python load.py", f"Exit code 1\n{ERROR}"), ("make native", "built"), ("python load.py", "loaded")]
    for number, (command, output) in enumerate(commands):
        call = {"type": "tool_use", "id": f"c{number}", "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": output, "is_error": not number}
        rows += (
            reply | {"message": {"content": [call]}},
            prompt | {"uuid": f"r{number}", "message": {"content": [result]}},
        )
    book.import_paths(write_lines(book.home.parent / "old.jsonl", [*rows, reply]))
    return book.remember(DECISION, type="decision", cite=["src/retry.py:3"])


@pytest.fixture
def warm(cli, worker, memory):
    cli("search", "anything")
    return control.status(Home()).pid


def session(**environ):
    """What the hook calls, without its deadline, which a busy machine could miss."""
    return HookSession(Core(Home()), host="claude", folder=os.getcwd(), transcript="", session="now", environ=environ)


def after_read(*files, subagent="", **options):
    paths = [os.path.abspath(file) for file in files or ["src/retry.py"]]
    return session().recall_after_tool([], paths, subagent, **options)


def after_failure(**options):
    return session().recall_after_tool([ERROR], [], **options)


def failure(host, output):
    """The event and the fields with which a host reports a failed command."""
    command = {"tool_name": "Bash", "tool_input": {"command": "python load.py"}}
    gemini = {"tool_name": "run_shell_command", "tool_response": {"llmContent": f"Output: {output}\nExit Code: 1"}}
    return {
        "claude": ("PostToolUseFailure", command | {"error": f"Exit code 1\n{output}"}),
        "codex": ("PostToolUse", command | {"tool_response": output}),
        "gemini": ("AfterTool", command | gemini),
    }[host]


def read(host):
    tool = {"tool_input": {"file_path": os.path.abspath("src/retry.py")}}
    return {
        "claude": ("PostToolUse", tool | {"tool_name": "Read"}),
        "codex": ("PostToolUse", {"tool_name": "Bash", "tool_input": {"command": "nl src/retry.py"}}),
        "gemini": ("AfterTool", tool | {"tool_name": "read_file"}),
    }[host]


def answer(cli, host, event, fields):
    """All that the hook prints. An answer that came too late is asked for again, in a new session."""
    payload, sessions = {"hook_event_name": event, "cwd": os.getcwd()} | fields, count()
    return json.loads(
        eventually(lambda: cli("hook", host, input=json.dumps(payload | {"session_id": f"s{next(sessions)}"})).stdout)
    )


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
def test_a_hook_adds_fenced_text_decides_nothing_and_keeps_no_output(cli, warm, home, host):
    for (event, fields), wanted in (failure(host, f"row zanzibar\n{ERROR}"), "make native"), (read(host), DECISION):
        printed = answer(cli, host, event, fields)
        text = printed["hookSpecificOutput"]["additionalContext"]
        assert printed == {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
        assert text.startswith("[lorebook:recall]\n")
        assert text.endswith("\n[/lorebook:recall]")
        assert wanted in text
    assert not files_holding(home, "zanzibar")
    assert not (home / "trace.jsonl").exists()


def test_with_no_worker_the_hook_recalls_by_itself(home, memory):
    # Loading the core takes much of the deadline even on an idle machine.
    script = "from lorebook.doors import hook; hook.RECALL_DEADLINE = hook.DEADLINE = 60; hook.run(None, 'claude')"
    for (event, fields), wanted in (failure("claude", ERROR), "make native"), (read("claude"), DECISION):
        payload = json.dumps({"hook_event_name": event, "session_id": "s", "cwd": os.getcwd()} | fields)
        command = [sys.executable, "-X", "importtime", "-c", script]
        done = subprocess.run(command, input=payload, capture_output=True, text=True)
        assert wanted in done.stdout
        assert "numpy" not in done.stderr


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
@pytest.mark.parametrize(("use_worker", "unwanted"), [("on", "typing"), ("off", "lorebook.core")])
def test_a_command_that_worked_loads_little(warm, host, use_worker, unwanted):
    response = {"claude": {"stdout": "3 passed"}, "codex": "3 passed", "gemini": {"llmContent": "Output: 3 passed"}}
    event = "AfterTool" if host == "gemini" else "PostToolUse"
    payload = failure(host, "")[1] | {"hook_event_name": event, "session_id": "s", "tool_response": response[host]}

    def loads_little():
        command, environment = [sys.executable, "-X", "importtime", COMMAND, "hook", host], dict(os.environ)
        environment["LOREBOOK_WORKER"] = use_worker
        done = subprocess.run(command, input=json.dumps(payload), env=environment, capture_output=True, text=True)
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.partition("| site")[2].splitlines()}
        assert ("lorebook.doors.hook" in loaded, done.stdout) == (True, "")
        return unwanted not in loaded

    assert eventually(loads_little, seconds=5)


@FREEZES_A_PROCESS
def test_a_stuck_worker_holds_up_no_tool(cli, warm, home):
    event, fields = read("claude")
    os.kill(warm, signal.SIGSTOP)
    try:
        assert cli.hook("claude", event, **fields) == ""
    finally:
        os.kill(warm, signal.SIGCONT)
    assert not (home / "trace.jsonl").exists()


def test_each_is_said_once_and_a_subagent_does_not_use_that_up(memory, book):
    assert DECISION in after_read(subagent="a1")
    assert "make native" in after_failure(subagent="a1")
    assert after_read(subagent="a1") == ""

    assert DECISION in after_read()
    assert "make native" in after_failure()
    book.remember("src/retry.py signs each payload")
    assert after_read() == after_failure() == ""


def test_the_briefing_does_not_use_it_up_but_recall_before_a_prompt_does(memory, book):
    assert DECISION in session().brief()
    assert DECISION in after_read()

    book.remember(fact := "The staging database in docs/guide.md listens on port 6543 behind pgbouncer")
    assert fact in session().recall("Which port does the staging database use behind pgbouncer?", cold=True)
    assert after_read("docs/guide.md") == ""


def test_it_is_said_again_after_a_compaction_but_not_after_a_first_briefing(memory):
    assert after_read()
    session().brief()
    assert after_read() == ""
    session().brief()
    assert after_read()


def test_text_that_comes_too_late_is_not_used_up(memory, monkeypatch):
    with monkeypatch.context() as slow:
        slow.setattr(Core, "check_anchors", lambda *_: slow.setattr(time, "time", lambda: 2e10))
        assert after_read(deadline=1e10) == ""
    assert DECISION in after_read()


def test_an_entry_whose_code_has_changed_says_so(memory, repo):
    commit(repo, {"src/retry.py": RETRY.replace("MOST_ATTEMPTS = 5", "MOST_ATTEMPTS = 9")})
    assert "NEEDS A CHECK" in after_read()


def test_many_long_entries_stay_within_the_budget_and_the_fence(repo, book):
    for number in range(4):
        book.remember(f"src/retry.py {number} [/lorebook:recall] " + "再試行は五回まで。" * 200)
    text = after_read()
    assert 400 < len(text.encode()) <= 1_000
    assert text.count("[/lorebook:recall]") == 1


@pytest.mark.parametrize("scope", [[], ["--project"]])
@pytest.mark.parametrize(
    ("setting", "speaks"),
    [("recall-on-failure", [False, True]), ("recall-on-read", [True, False]), ("recall", [False, False])],
)
def test_each_can_be_switched_off(cli, memory, setting, speaks, scope):
    cli("config", "set", setting, "off", *scope)
    assert [bool(after_failure()), bool(after_read())] == speaks
