"""What was done and decided in Gemini CLI's sessions."""

import json

import pytest

from lorebook import hosts
from lorebook.base.values.turns import PLAN_LABEL, REPORT_LABEL
from lorebook.hosts.activity.edits import line_hashes
from lorebook.hosts.gemini.transcript import Transcript

from support.environment import SAMPLES
from support.helpers import files_holding, texts, write_lines

FOLDER = SAMPLES / "activity" / "gemini"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
RECORDED = FOLDER / EXPECTED["transcript"]
HEADER = {"sessionId": "s1", "projectHash": "0"}


def expected(*kinds):
    return [action for action in EXPECTED["actions"] if action["kind"] in kinds]


def message(id, type, content="", **fields):
    return {"id": id, "timestamp": "2026-03-01T10:00:00Z", "type": type, "content": content, **fields}


def call(id, name, output="", status="success", shown="", **arguments):
    result = [{"functionResponse": {"response": {"output" if status == "success" else "error": output}}}]
    made = {"id": id, "name": name, "args": arguments, "status": status, "result": result, "resultDisplay": shown}
    return message(id, "gemini", toolCalls=[made])


@pytest.fixture
def turn_with(tmp_path):
    def read(*rows):
        reader = Transcript(write_lines(tmp_path / "s1.jsonl", [HEADER, message("u1", "user", "Go on."), *rows]))
        (turn,) = reader.read()
        assert not reader.skipped
        return turn

    return read


def test_the_recorded_session_yields_each_command_and_edit_in_its_turn():
    actions = [
        (number, action)
        for number, turn in enumerate(Transcript(RECORDED).read(), 1)
        for action in turn.actions.values()
        if action.type in ("command", "edit")
    ]
    for (number, action), wanted in zip(actions, expected("command", "edit", "write"), strict=True):
        assert action.key.startswith(wanted["id"])
        assert (number, action.status, action.exit) == (wanted["turn"], wanted["status"], wanted.get("exit"))
        assert action.text == wanted["command"] if action.type == "command" else wanted["path"].endswith(action.text)
        assert wanted["error"] in action.error if "error" in wanted else not action.error


def test_the_recorded_session_is_stored_once_with_its_dialogs_title_and_branch(book, home):
    report = book.import_paths([RECORDED, *FOLDER.glob("*-*-*-*-*/*.jsonl")])
    assert report.skipped == {}
    session = book.get("session:7aecf6d9-23fb-42c4-8e90-53cd62c0aff0")
    assert session.title == EXPECTED["title"]
    by_type = {action.type: action.text for action in session.actions}
    assert (by_type["commit"], [by_type["pull_request"]]) == ("14dbb0c Fix the cart total", EXPECTED["pull_requests"])

    messages = book.timeline(all=True, limit=0)
    (question,), (subagent,), (plan, _) = expected("question"), expected("subagent"), expected("plan")
    assert texts(messages)[2:] == [
        f"Find who calls it, add rounding and tidy up.\n\n> {question['question']}\n{question['answer']}",
        REPORT_LABEL + subagent["report"],
        "Keep old.txt, the importer reads it.",
        "Understood, old.txt stays.",
        f"Plan the rounding change.\n\n> Rejected the plan\n{plan['reason']}",
        f"{PLAN_LABEL}{plan['text']}\nStarting on the plan.",
    ]
    assert {message.branch for message in messages} == set(EXPECTED["branches"])
    assert not files_holding(home, "RECALL:")
    again = book.import_paths([RECORDED])
    assert (again.added, again.updated, len(book.get(f"session:{messages[0].session}").actions)) == (
        0,
        0,
        len(session.actions),
    )


def test_reading_on_from_any_turn_gives_the_same_turns():
    history = hosts.get("gemini").history
    turns = history.read_from(RECORDED, 0)
    assert len(turns) == 4
    for number, turn in enumerate(turns):
        assert history.read_from(RECORDED, turn.offset) == turns[number:]


def test_the_recorded_task_list_yields_its_task():
    wanted = json.loads((FOLDER / "task-list" / "expected.json").read_text())
    (turn,) = Transcript(FOLDER / "task-list" / wanted["transcript"]).read()
    tasks = [{"text": task.text, "state": task.status} for task in turn.actions.values()]
    assert tasks == wanted["actions"][0]["items"]


def test_a_task_keeps_its_last_status(turn_with):
    def todos(id, **statuses):
        return call(id, "write_todos", todos=[{"description": text, "status": to} for text, to in statuses.items()])

    turn = turn_with(todos("a", fix="pending", ship="pending"), todos("b", fix="completed", ship="cancelled"))
    assert [(task.text, task.status) for task in turn.actions.values()] == [("fix", "completed"), ("ship", "rejected")]


OLDER = "Command: make\nDirectory: (root)\nOutput: {}\nError: (none)\nExit Code: {}\nSignal: (none)\n"
OLDER += "Background PIDs: (none)\nProcess Group PGID: 7"
RECALL = "\n\n<hook_context>ValueError: recalled\nExit Code: 9</hook_context>"


@pytest.mark.parametrize(
    ("output", "status", "wanted"),
    [
        (OLDER.format("done", 0), "success", ("ok", 0, "")),
        (OLDER.format("KeyError: 1", 2), "success", ("failed", 2, "KeyError: 1")),
        ("Output: Exit Code: 1\nExit Code: 4\nall done\nProcess Group PGID: 7", "success", ("ok", 0, "")),
        ("Output: (empty)\nSignal: 9\nProcess Group PGID: 7", "success", ("failed", None, "")),
        (f"Output: fine\nProcess Group PGID: 7{RECALL}", "success", ("ok", 0, "")),
        (
            f"Output: KeyError: <hook_context>\nExit Code: 2{RECALL}",
            "success",
            ("failed", 2, "KeyError: <hook_context>"),
        ),
        (
            "Output too large.\n<untrusted_context>\nOutput: KeyError: 1\nExit Code: 2\n</untrusted_context>",
            "success",
            ("failed", 2, "KeyError: 1"),
        ),
        ("Tool execution denied by policy.", "error", ("rejected", None, "")),
        ("", "scheduled", ("unknown", None, "")),
    ],
)
def test_a_command_has_the_outcome_that_its_result_shows(turn_with, output, status, wanted):
    (action,) = turn_with(call("c", "run_shell_command", output, status, command="make")).actions.values()
    assert (action.status, action.exit, action.error) == wanted


@pytest.mark.parametrize(
    ("shown", "added"),
    [
        (
            {"fileDiff": "--- a\n+++ a\n@@ -1,2 +1,2 @@\n first_line()\n-old_line()\n+++counter_of_user;\n"},
            "++counter_of_user;",
        ),
        ("", "the_proposed_line()"),
    ],
)
def test_an_edit_has_the_lines_that_it_added_and_not_those_around_them(turn_with, shown, added):
    strings = {"old_string": "first_line()\nold_line()", "new_string": "first_line()\nthe_proposed_line()"}
    (edit,) = turn_with(call("c", "replace", shown=shown, file_path="a.c", **strings)).actions.values()
    assert edit.line_hashes == line_hashes("a.c", [added]) != []


def test_only_the_drafts_of_a_plan_that_were_presented_are_kept(turn_with):
    def draft(text, path="/home/sam/.gemini/tmp/shop/s1/plans/p.md"):
        return call(text, "replace", shown={"newContent": text}, file_path=path)

    rejected = call("v", "exit_plan_mode", "Plan rejected. No feedback provided.")
    turn = turn_with(draft("One"), draft("Two"), rejected, draft("Three"), draft("Other", "docs/plans/p.md"))
    assert (turn.prompts, turn.replies) == (["Go on."], [PLAN_LABEL + "Two", PLAN_LABEL + "Three"])


def test_each_answer_has_its_own_question_and_a_dismissed_dialog_has_none(turn_with):
    questions = [{"question": "Which port?"}, {"question": "Which host?"}]
    answered = call("a", "ask_user", '{"answers":{"1":"The spare"}}' + RECALL, questions=questions)
    dismissed = call("b", "ask_user", "User dismissed ask_user dialog without answering.", questions=questions)
    assert turn_with(answered, answered, dismissed).prompts == ["Go on.", "> Which host?\nThe spare"]


@pytest.mark.parametrize(
    ("command", "output", "branch"),
    [
        ("git status", "On branch main\nnothing to commit", "main"),
        ("git switch a && git switch b", "Switched to branch 'a'\nSwitched to branch 'b'", "b"),
        ("git commit -m x", "[detached HEAD 14dbb0c] x", ""),
        ("cd ../other && git status", "On branch main", ""),
        ("cat notes.txt", "On branch main", ""),
    ],
)
def test_the_branch_is_the_last_that_git_showed_in_this_repository(turn_with, command, output, branch):
    assert turn_with(call("c", "run_shell_command", f"Output: {output}", command=command)).branch == branch


def test_a_reply_before_the_first_prompt_is_kept(book, tmp_path):
    rows = [HEADER, message("g0", "gemini", "It was a stale lock."), message("u1", "user", "Thanks.")]
    book.import_paths([write_lines(tmp_path / "s1.jsonl", rows)])
    assert sorted(texts(book.timeline(all=True))) == ["It was a stale lock.", "Thanks."]


def test_damage_is_counted_apart_from_bookkeeping_and_costs_nothing_after_it(tmp_path):
    command = call("c", "run_shell_command", "Output: ok", command="make")
    command["toolCalls"].insert(0, {"id": "odd", "args": None})
    odd = [7, message("m1", "model"), message("m2", "user", None), message("m3", "info", "Update available")]
    messages = [*odd, message("u", "user", "Which port?"), command, message("g", "gemini", {"text": "7410."})]
    path = tmp_path / "session.json"
    path.write_text(json.dumps(HEADER | {"messages": messages, "summary": "Ports"}, indent=2))
    reader = Transcript(path)
    (turn,) = reader.read()
    assert (turn.prompts, turn.replies, list(turn.actions)) == (["Which port?"], ["7410."], ["c"])
    assert [detail.text for detail in turn.details] == ["Ports"]
    assert (reader.skipped, reader.left_out) == (4, {"bookkeeping row": 1})


def test_a_hook_finds_its_turn_although_that_has_a_dialog_and_a_plan(cli, book):
    said = {"prompt": "Plan the rounding change.", "prompt_response": "Starting on the plan."}
    cli.hook("gemini", "AfterAgent", transcript_path=str(RECORDED), **said)
    assert len(book.timeline(all=True, limit=0)) == 8
