"""What is read from each generation of Codex's rollouts, and where they are found."""

import json
import shutil
from pathlib import Path

import pytest
import zstandard

from lorebook import hosts
from lorebook.base import limits
from lorebook.base.times import parse_time
from lorebook.base.values.turns import PLAN_LABEL, REPORT_LABEL
from lorebook.hosts.activity.edits import line_hashes
from lorebook.hosts.activity.shell import only_looks
from lorebook.hosts.codex import hook
from lorebook.hosts.codex.transcript import Transcript

from support.environment import SAMPLES
from support.helpers import texts, write_lines

RECORDED = SAMPLES / "activity" / "codex"
PROJECT = "/home/sam/project"
SESSION = "01a2b746-66ff-74a2-a59e-6e70f310a156"
PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-total = 1\n+total = sum(prices)\n*** End Patch"
ADDED = line_hashes(f"{PROJECT}/cart.py", ["total = sum(prices)"])


def recorded(folder=RECORDED):
    expected = json.loads((folder / "expected.json").read_text())
    return folder / expected["transcript"], expected


def event(type, **fields):
    return "event_msg", {"type": type, **fields}


def item(type, turn="t1", **fields):
    return event("item_completed", turn_id=turn, item={"type": type, **fields})


def asked(turn, prompt="Go on."):
    return event("task_started", turn_id=turn), event("user_message", message=prompt)


def call(id, name, **arguments):
    return "response_item", {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)}


def custom_call(id, name, input):
    return "response_item", {"type": "custom_tool_call", "call_id": id, "name": name, "input": input}


def output(id, text):
    return "response_item", {"type": "function_call_output", "call_id": id, "output": text}


def exited(code, printed=""):
    return f"Chunk ID: 0b82ae\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{printed}"


def running(process, printed=""):
    return f"Command: sh\nWall time: 1 seconds\nProcess running with session ID {process}\nOutput:\n{printed}"


def write_rollout(folder, *rows, session=SESSION):
    header = "session_meta", {"id": session, "cwd": PROJECT, "git": {"branch": "main"}}
    lines = [
        {"timestamp": 1_780_000_000 + second, "type": type, "payload": payload}
        for second, (type, payload) in enumerate([header, *rows])
    ]
    return write_lines(folder / f"rollout-2026-05-28T20-26-40-{session}.jsonl", lines)


def compress(path):
    packed = path.with_name(f"{path.name}.zst")
    packed.write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    return packed


def outcomes(turn):
    return [(action.text, action.status, action.exit) for action in turn.actions.values()]


@pytest.fixture
def read(tmp_path):
    def read(*rows):
        reader = Transcript(path := write_rollout(tmp_path, *rows))
        turns = reader.read()
        assert not reader.skipped
        for number, turn in enumerate(turns):
            from_here = Transcript(path).read(turn.offset)
            assert list(map(outcomes, from_here)) == list(map(outcomes, turns[number:]))
        return turns

    return read


@pytest.mark.parametrize("folder", [RECORDED, RECORDED / "direct-calls"], ids=["scripts", "direct calls"])
def test_a_recorded_session_yields_each_action_once(folder):
    path, expected = recorded(folder)
    wanted = []
    for action in expected["actions"]:
        turn, kind, status = action["turn"], action["kind"], action["status"]
        if kind == "command" and (status == "rejected" or not only_looks(action["command"])):
            wanted.append((turn, "command", action["command"], status, action["exit"]))
        elif kind in ("edit", "write", "delete"):
            wanted.append((turn, "edit", action["path"].removeprefix(f"{PROJECT}/"), status, None))
        elif kind == "task":
            wanted += [(turn, "task", task["text"], task["state"], None) for task in action["items"]]
        if "commit" in action:
            wanted.append((turn, "commit", f"{action['commit']} Fix the cart total", "ok", None))
        if "pull_request" in action:
            wanted.append((turn, "pull_request", action["pull_request"], "ok", None))
    turns = Transcript(path).read()
    found = [(number, action) for number, turn in enumerate(turns, 1) for action in turn.actions.values()]
    seen = [(number, action.type, action.text, action.status, action.exit) for number, action in found]
    assert sorted(seen, key=str) == sorted(wanted, key=str)
    assert any("AssertionError: total is off by one" in action.error for _, action in found)


def test_a_recorded_session_yields_its_words_title_and_branch(book):
    path, expected = recorded()
    turns = Transcript(path).read()
    assert turns[1].replies == [f"{REPORT_LABEL}Only cart.py defines total; nothing else calls it."]
    assert turns[3].prompts[1:] == ["> How should totals be rounded?\nHalf even\nFinance asked for it."]
    assert turns[3].replies == [f"{PLAN_LABEL}# Rounding\n1. Round half even in cart.py.\n2. Run check.sh."]
    assert (turns[4].prompts, turns[4].replies) == ([], ["Starting on the plan."])
    assert turns[6].prompts[1:] == ["> Show the symbol or the code?\nSymbol"]
    assert {(turn.branch, turn.remote) for turn in turns} == {("fix-total", "../origin.git")}
    assert sorted(turns[0].files) == ["NOTES.md", "cart.py"]

    report = book.import_paths([path, RECORDED / expected["subagent_transcript"]])
    assert (report.skipped, report.actions) == ({}, sum(len(turn.actions) for turn in turns))
    assert book.get(f"session:{turns[0].session}", all=True).title == expected["title"]
    again = book.import_paths([path])
    assert (again.added, again.updated, again.actions) == (0, 0, 0)


def test_live_capture_leaves_nothing_for_an_import_to_add(cli, book, tmp_path):
    path = tmp_path / recorded()[0].name
    lines = recorded()[0].read_text().splitlines(keepends=True)
    session = json.loads(lines[0])["payload"]["id"]
    for number, line in enumerate(lines):
        if (end := json.loads(line)["payload"]).get("type") == "task_complete":
            path.write_text("".join(lines[:number]))
            fields = {"turn_id": end["turn_id"], "last_assistant_message": end["last_agent_message"]}
            cli.hook("codex", "Stop", session=session, transcript_path=str(path), **fields)
            book.timeline(all=True)
    captured = book.get(f"session:{session}", all=True).actions
    assert len(captured) == sum(len(turn.actions) for turn in Transcript(path).read())
    report = book.import_paths([path])
    assert (report.added, report.updated, report.actions) == (0, 0, 0)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_reading_on_from_a_turn_differs_only_in_a_branch_that_was_shown_earlier(tmp_path, is_compressed):
    path = Path(shutil.copy(recorded()[0], tmp_path))
    path = compress(path) if is_compressed else path
    turns = Transcript(path).read()
    for number, turn in list(enumerate(turns))[1:]:
        assert [vars(later) for later in Transcript(path).read(turn.offset)] == [
            vars(later) | {"branch": "main"} for later in turns[number:]
        ]


@pytest.mark.parametrize(
    ("text", "status", "exit", "error"),
    [
        (exited(0, "Process exited with code 9\n"), "ok", 0, ""),
        (exited(2, "Error: no rule\n"), "failed", 2, "Error: no rule"),
        ("Exit code: 2\nWall time: 1 seconds\nOutput:\nError: no rule", "failed", 2, "Error: no rule"),
        (json.dumps({"output": "Error: no rule", "metadata": {"exit_code": 2}}), "failed", 2, "Error: no rule"),
        (r'failed: SandboxDenied { message: "Error: \"x\"\n", exit_code: 1 }', "failed", 1, 'Error: "x"'),
        (r'"{ exit_code: 1, aggregated_output: StreamOutput { text: \"Error: x\\n\" }"', "failed", 1, "Error: x"),
        ("exec command rejected by user", "rejected", None, ""),
        ("aborted by user after 7.7s", "unknown", None, ""),
        (running(7), "unknown", None, ""),
    ],
)
def test_each_form_of_output_gives_a_commands_outcome(read, text, status, exit, error):
    [turn] = read(*asked("t1"), call("c1", "shell", command=["bash", "-lc", "make all"]), output("c1", text))
    assert (outcomes(turn), turn.actions["c1"].error) == ([("make all", status, exit)], error)


@pytest.mark.parametrize("has_event", [False, True])
def test_a_command_that_ends_in_a_later_turn_stays_in_its_own(read, has_event):
    printed = "Error: no rule\n"
    end = event(
        "exec_command_end", call_id="c1", turn_id="t1", command=["make"], exit_code=2, aggregated_output=printed
    )
    first, second = read(
        *(*asked("t1"), call("c1", "exec_command", cmd="make"), output("c1", running(7, printed))),
        *(call("c2", "write_stdin", session_id=7), output("c2", "write_stdin failed: stdin is closed")),
        *(*asked("t2"), call("c3", "write_stdin", session_id=7), *[end] * has_event, output("c3", exited(2))),
    )
    assert (outcomes(first), outcomes(second)) == ([("make", "failed", 2)], [])
    assert first.actions["c1"].error == "Error: no rule"


def test_a_scripts_command_that_ends_in_a_later_turn_is_kept_there(read):
    end = item("CommandExecution", id="exec-1", command=["sh", "-c", "make"], exit_code=0)
    assert list(map(outcomes, read(*asked("t1"), *asked("t2"), end))) == [[], [("make", "ok", 0)]]


def test_a_command_that_only_looks_is_counted_once(tmp_path):
    end = event("exec_command_end", call_id="c1", command=["ls"], exit_code=0)
    rows = call("c1", "exec_command", cmd="ls"), output("c1", running(7)), call("c2", "write_stdin", session_id=7)
    reader = Transcript(write_rollout(tmp_path, *asked("t1"), *rows, output("c2", exited(0)), end))
    reader.read()
    assert reader.left_out == {"command that only looks": 1}


@pytest.mark.parametrize(
    "patch",
    [
        custom_call("c1", "apply_patch", PATCH),
        call("c1", "apply_patch", input=PATCH),
        call("c1", "shell", command=["apply_patch", PATCH]),
        call("c1", "exec_command", cmd=f"apply_patch <<'EOF'\n{PATCH}\nEOF"),
    ],
)
@pytest.mark.parametrize(
    ("text", "status"),
    [(exited(0), "ok"), ("apply_patch verification failed: no", "failed"), ("patch rejected by user", "rejected")],
)
def test_each_form_of_patch_is_an_edit(read, patch, text, status):
    [turn] = read(*asked("t1"), patch, output("c1", text))
    [edit] = turn.actions.values()
    assert (edit.type, edit.text, edit.status) == ("edit", "cart.py", status)
    assert (edit.line_hashes, turn.files) == ((ADDED, ["cart.py"]) if status == "ok" else ([], []))


def test_a_moved_files_lines_go_to_its_new_path(read):
    diff = "--- a\n+++ b\n@@ -1 +1 @@\n-total = 1\n+total = sum(prices)\n"
    changes = {f"{PROJECT}/old.py": {"type": "update", "unified_diff": diff, "move_path": f"{PROJECT}/cart.py"}}
    [turn] = read(*asked("t1"), item("FileChange", id="exec-1", changes=changes, status="completed"))
    assert {edit.text: edit.line_hashes for edit in turn.actions.values()} == {"old.py": [], "cart.py": ADDED}


def test_a_task_keeps_its_last_status(read):
    script = "await tools.update_plan({plan: [{ status: 'completed', step: 'Fix Sam\\'s {cart}' }]})"
    first = call("c1", "update_plan", plan=[{"step": "Fix Sam's {cart}", "status": "pending"}])
    [turn] = read(*asked("t1"), first, custom_call("c2", "exec", script))
    assert outcomes(turn) == [("Fix Sam's {cart}", "completed", None)]


def test_a_subagents_report_is_kept_once(read):
    status = {"completed": "Two callers."}
    notice = f"<subagent_notification>\n{json.dumps({'status': status})}\n</subagent_notification>"
    notified = "response_item", {"type": "message", "role": "user", "content": [{"text": notice}]}
    waited = call("c1", "wait_agent"), output("c1", json.dumps({"status": {"a": status, "b": "running"}}))
    for rows in (waited, [notified], [*waited, notified]):
        [turn] = read(*asked("t1"), *rows)
        assert (turn.prompts, turn.replies) == (["Go on."], [f"{REPORT_LABEL}Two callers."])


def test_an_answer_that_was_asked_for_as_a_secret_is_not_kept(read):
    question = call("c1", "request_user_input", questions=[{"id": "q", "question": "Which?", "isSecret": True}])
    [turn] = read(*asked("t1"), question, output("c1", json.dumps({"answers": {"q": {"answers": ["tulip"]}}})))
    assert turn.prompts == ["Go on."]


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nFix it.\n", "Fix it."),
        ("<environment_context>\n<cwd>/a</cwd>\n</environment_context>\nFix it.", "Fix it."),
        ("Fix it.\n<in-app-browser-context>A page</in-app-browser-context>", "Fix it."),
        ("Implement the plan.", ""),
        ("A previous agent produced the plan below to accomplish the user's task.\n\n# Plan", ""),
        ("Implement the plan. Skip step 2.", None),
        ("Why is <environment_context>x</environment_context> sent?", None),
        ("<environment_context> is never closed", None),
        ("Parse this:\n## My request for Codex:\nHello", None),
    ],
)
def test_only_typed_words_are_the_users(read, sent, typed):
    typed = sent if typed is None else typed
    [turn] = read(*asked("t1", sent), event("agent_message", message="Done."))
    assert "".join(turn.prompts) == typed
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": SESSION, "turn_id": "t1", "prompt": sent}
    assert hook.read(payload, {}).prompt == typed


@pytest.mark.parametrize(
    ("arguments", "printed", "branch"),
    [
        ({"cmd": "git switch fix"}, "Switched to branch 'fix'\n", "fix"),
        ({"cmd": "git commit -m Go"}, "[fix 1234567] Go\n", "fix"),
        ({"cmd": "git status -sb"}, "## fix...origin/fix [ahead 1]\n M a.py\n", "fix"),
        ({"cmd": "git branch --show-current"}, "fix\n", "fix"),
        ({"cmd": "cat log.txt"}, "Switched to branch 'fix'\n", "main"),
        ({"cmd": "git -C ../other switch fix"}, "Switched to branch 'fix'\n", "main"),
        ({"cmd": "git switch fix", "workdir": f"{PROJECT}2"}, "Switched to branch 'fix'\n", "main"),
    ],
)
def test_a_turn_has_the_branch_that_it_ended_on(read, arguments, printed, branch):
    command = call("c1", "exec_command", **arguments), output("c1", exited(0, printed))
    turns = read(*asked("t1"), *asked("t2"), *command, *asked("t3"))
    assert [turn.branch for turn in turns] == ["main", branch, branch]


def test_a_title_in_the_rollout_is_kept(book, tmp_path):
    named = [event("thread_name_updated", thread_name=title) for title in ("First", "Second")]
    book.import_paths([write_rollout(tmp_path, named[0], *asked("t1"), named[1], *asked("t2"))])
    assert book.get(f"session:{SESSION}", all=True).title == "Second"


def test_a_reply_before_the_first_prompt_is_kept(read):
    turns = read(event("agent_message", message="Hello."), event("user_message", message="Hi."))
    assert [(turn.prompts, turn.replies) for turn in turns] == [([], ["Hello."]), (["Hi."], [])]


def test_damage_is_told_from_bookkeeping(tmp_path):
    rows = event("token_count"), ("compacted", {}), event("user_message"), ("from_the_future", {})
    reader = Transcript(write_rollout(tmp_path, *asked("t1"), *rows))
    reader.read()
    assert (reader.skipped, reader.left_out) == (2, {"bookkeeping row": 2})


def test_a_rollout_with_no_envelopes_is_read(book, tmp_path):
    def message(role, text):
        return {"type": "message", "role": role, "content": [{"text": text}]}

    rows = [
        {"id": SESSION, "timestamp": "2025-08-20T13:20:47.060Z", "instructions": None},
        {"record_type": "state"},
        message("user", f"<environment_context>\n  <cwd>{PROJECT}</cwd>\n</environment_context>"),
        message("user", "Build it."),
        {"type": "local_shell_call", "call_id": "c1", "action": {"command": ["make", "all of it"]}},
        output("c1", json.dumps({"output": "", "metadata": {"exit_code": 0}}))[1],
        message("assistant", "Built."),
        message("user", "Thanks."),
    ]
    path = write_lines(tmp_path / "rollout.jsonl", rows)
    first, _ = Transcript(path).read()
    assert (first.folder, outcomes(first)) == (PROJECT, [("make 'all of it'", "ok", 0)])
    assert book.import_paths([path]).skipped == {}
    messages = book.timeline(all=True)
    assert texts(messages) == ["Build it.", "Built.", "Thanks."]
    assert first.started // 1000 == parse_time("2025-08-20T13:20:47") // 1000


@pytest.mark.parametrize("given", ["the host's folder", "what init imports", "a copy"])
def test_archived_and_compressed_rollouts_are_found(book, tmp_path, given):
    history = hosts.get("codex").history
    folder = tmp_path / "backup" if given == "a copy" else history.folder().parent
    files = {}
    for number, subfolder in enumerate(["sessions/2026/05/28", "archived_sessions"] * 2):
        session = f"{SESSION[:-1]}{number}"
        path = write_rollout(folder / subfolder, *asked(f"t{number}", f"Prompt {number}"), session=session)
        files[session] = compress(path) if number > 1 else path
    report = book.import_paths([history.folder() if given == "what init imports" else folder])
    assert (report.files, report.added, report.skipped) == ({"codex": 4}, 4, {})
    for session, path in files.items():
        assert history.copies_of({session}) == ([] if given == "a copy" else [path])


def test_a_compressed_rollout_that_is_too_large_is_reported(book, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "JSON_FILE_BYTES", limits.MIB)
    report = book.import_paths([compress(write_rollout(tmp_path, *asked("t1", "a " * limits.MIB)))])
    assert (report.added, report.skipped) == (0, {"oversized session": 1})
    assert "unpacks to over 1 MiB" in report.warnings[0]


@pytest.mark.parametrize("damage", [lambda data: data[:40], lambda data: data[:4] + b"\xff" * 40])
def test_a_damaged_compressed_rollout_is_reported(book, tmp_path, damage):
    path = compress(write_rollout(tmp_path, *asked("t1")))
    path.write_bytes(damage(path.read_bytes()))
    assert book.import_paths([path]).skipped == {"torn or unknown line": 1}
