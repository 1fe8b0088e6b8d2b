"""What Claude Code's transcripts say beyond plain prompts and replies: actions, dialogs and a session's details."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from lorebook.hosts.activity.edits import line_hashes
from lorebook.hosts.claude import hook
from lorebook.hosts.claude.transcript import Transcript

from support.environment import SAMPLES
from support.helpers import texts, write_lines

EXPECTED = json.loads((SAMPLES / "activity" / "claude" / "expected.json").read_text())
SAMPLE = SAMPLES / "activity" / "claude" / EXPECTED["transcript"]

REJECTION = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
PLAN_PROMPT = (
    "Implement the following plan:\n\n# Use an outbox\n\n"
    "If you need specific details from before exiting plan mode, read the full transcript at: /old.jsonl"
)


def at(minute):
    return (datetime(2026, 9, 14, tzinfo=UTC) + timedelta(minutes=minute)).isoformat()


def user(content, **fields):
    return {"type": "user", "message": {"content": content}} | fields


def agent(text, **fields):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}} | fields


def call(tool, id="c1", **input):
    return {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": id, "name": tool, "input": input}]}}


def result(text="", data=None, id="c1", *, error=False):
    return user([{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": error}], toolUseResult=data)


def queue(operation, content=None, **fields):
    return {"type": "queue-operation", "operation": operation, "content": content} | fields


def attached(prompt):
    return {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}}


def notification(**elements):
    inner = "".join(f"<{tag.replace('_', '-')}>{text}</{tag.replace('_', '-')}>\n" for tag, text in elements.items())
    return f"<task-notification>\n{inner}</task-notification>"


@pytest.fixture
def write(home, tmp_path):
    """Writes rows a minute apart."""

    def write(*rows):
        common = {"sessionId": "s1", "cwd": str(Path.cwd())}
        stamped = [common | {"uuid": f"r{number}", "timestamp": at(number)} | row for number, row in enumerate(rows)]
        return write_lines(tmp_path / "s1.jsonl", stamped)

    return write


@pytest.fixture
def read(write):
    """The turns of some rows. They must all be understood, and read the same from any later turn on."""

    def read(*rows):
        reader = Transcript(path := write(*rows))
        turns = reader.read()
        assert reader.skipped == 0
        for number, turn in enumerate(turns[1:], 1):
            assert Transcript(path).read(turn.offset) == turns[number:]
        return turns

    return read


@pytest.mark.parametrize(
    "expected",
    [action for action in EXPECTED["actions"] if action["kind"] not in ("read", "mcp", "fetch")],
    ids=lambda action: f"{action['kind']}-{action['id']}",
)
def test_the_recorded_session_yields_each_action(expected):
    turns = Transcript(SAMPLE).read()
    turn = turns[expected["turn"] - 1]
    actions = {action.type: action for key, action in turn.actions.items() if key.split()[0] == expected["id"]}
    match expected:
        case {"kind": "command", "command": "grep -n discount cart.py"}:
            assert not actions
        case {"kind": "command"}:
            command = actions["command"]
            status = "failed" if "error" in expected else expected["status"]
            assert (command.text, command.status, command.exit) == (expected["command"], status, expected["exit"])
            assert expected.get("error", "") in command.error
        case {"kind": "edit" | "write"}:
            path = expected["path"].removeprefix("/home/sam/project/")
            assert (actions["edit"].text, actions["edit"].status) == (path, expected["status"])
        case {"kind": "task"}:
            assert (turn.actions["task 1"].text, turn.actions["task 1"].status) == (expected["text"], "completed")
        case {"kind": "question"}:
            assert f"> {expected['question']}\n{expected['answer']}" in turn.prompts
        case {"kind": "plan"}:
            assert turn.replies.count(f"[Plan]\n{expected['text'].strip()}") == 1
        case _:
            assert turns[expected["turn"]].replies[0] == f"[Subagent's report]\n{expected['report']}"
    if "reason" in expected:
        assert turn.prompts[-1].startswith("> Rejected ")
        assert turn.prompts[-1].endswith(f"\n{expected['reason']}")
    for type in expected.keys() & {"commit", "pull_request"}:
        assert actions[type].text.split()[0] == expected[type]


def test_the_recorded_session_is_stored_once_with_its_details(book):
    report = book.import_paths([SAMPLE])
    assert report.skipped == {}
    assert report.left_out["bookkeeping row"] > 0
    session = book.get(f"session:{SAMPLE.stem}", all=True)
    assert (session.title, session.recaps) == (EXPECTED["title"], (EXPECTED["recap"],))
    assert list(session.links) == EXPECTED["pull_requests"]
    assert session.messages[1].branch == EXPECTED["branches"][-1]
    again = book.import_paths([SAMPLE])
    assert (len(session.actions), again.added, again.actions) == (report.actions, 0, 0)


def test_reading_the_recorded_session_from_any_turn_gives_the_same():
    turns = Transcript(SAMPLE).read()
    assert [detail.text for detail in turns[0].details if detail.type == "title"] == [EXPECTED["generated_title"]]
    for number, turn in enumerate(turns):
        assert Transcript(SAMPLE).read(turn.offset) == turns[number:]


@pytest.mark.parametrize(
    ("ending", "status", "exit"),
    [
        ([result("Exit code 2\nno rule", error=True)], "failed", 2),
        ([result("no rule", error=True)], "failed", None),
        ([result(data={"stdout": "", "returnCodeInterpretation": "Files differ"})], "ok", None),
        ([result(data={"stdout": "", "interrupted": True})], "unknown", None),
        ([result("<tool_use_error>Sibling tool call errored</tool_use_error>", error=True)], "unknown", None),
        ([result("Permission to use Bash has been denied.", error=True)], "rejected", None),
        ([result(data={"backgroundTaskId": "b1"})], "unknown", None),
        ([], "unknown", None),
    ],
)
def test_a_command_ends_as_its_result_says(read, ending, status, exit):
    [command] = read(user("Build."), call("Bash", command="make"), *ending)[0].actions.values()
    assert (command.status, command.exit, "no rule" in command.error) == (status, exit, status == "failed")


def test_a_result_may_be_written_before_its_call(read):
    [turn] = read(user("Build."), result("Exit code 2", error=True), call("Bash", command="make"))
    assert turn.actions["c1"].exit == 2


@pytest.mark.parametrize(
    ("tool", "data"),
    [
        ("BashOutput", {"shellId": "b1", "status": "failed", "exitCode": 2, "stdout": "", "stderr": "no rule"}),
        (
            "TaskOutput",
            {
                "task": {
                    "task_id": "b1",
                    "task_type": "local_bash",
                    "status": "failed",
                    "exitCode": 2,
                    "output": "no rule",
                }
            },
        ),
    ],
)
def test_a_background_command_gets_the_output_that_the_agent_fetched(read, tool, data):
    started = user("Build."), call("Bash", command="make"), result(data={"backgroundTaskId": "b1"})
    command = read(*started, user("Well?"), call(tool, "c2"), result(data=data, id="c2"))[0].actions["c1"]
    assert (command.status, command.exit, command.error) == ("failed", 2, "no rule")


def test_live_capture_learns_how_a_command_of_an_earlier_turn_ended(cli, book, write):
    ended = notification(task_id="b1", status="failed", summary='Background command "make" failed with exit code 2')
    rows = [user("Build.", promptId="t1"), call("Bash", command="make"), result(data={"backgroundTaskId": "b1"})]
    steps = {"t1": [], "t2": [user("Wait.", promptId="t2")], "t3": [user(ended, promptId="t3")]}
    seen = []
    for turn, added in steps.items():
        rows += [*added, agent("Right.")]
        cli.hook("claude", "Stop", prompt_id=turn, last_assistant_message="Right.", transcript_path=str(write(*rows)))
        seen += [action.status for action in book.get("session:s1").actions]
    assert seen == ["unknown", "unknown", "failed"]


@pytest.mark.parametrize(
    ("tool", "input", "data"),
    [
        ("Edit", {"new_string": "2"}, {"structuredPatch": [{"lines": [" kept = 1", "-total = 1", "+total = 2"]}]}),
        ("Edit", {"old_string": "kept = 1", "new_string": "kept = 1\ntotal = 2"}, None),
        ("MultiEdit", {"edits": [{"old_string": "kept = 1", "new_string": "kept = 1\ntotal = 2"}]}, None),
        ("Write", {"content": "total = 2\n"}, {"type": "create", "structuredPatch": []}),
        ("Write", {"content": "kept = 1\ntotal = 2"}, {"structuredPatch": [{"lines": [" kept = 1", "+total = 2"]}]}),
        ("NotebookEdit", {"new_source": "total = 2"}, {}),
    ],
)
def test_an_edit_keeps_only_the_lines_that_it_added(read, tool, input, data):
    path = {"notebook_path" if tool == "NotebookEdit" else "file_path": str(Path.cwd() / "cart.py")}
    [edit] = read(user("Fix."), call(tool, **input, **path), result(data=data))[0].actions.values()
    assert edit.line_hashes
    assert (edit.text, edit.line_hashes) == ("cart.py", line_hashes("cart.py", ["total = 2"]))


def test_tasks_keep_their_text_and_their_last_status(book, write):
    path = write(
        *(user("Start."), call("TaskCreate", subject="Fix it"), result(data={"task": {"id": "1"}})),
        *(call("TodoWrite", "c2", todos=[{"content": "Ship it", "status": "pending"}]), result(id="c2")),
        *(user("Go on."), call("TaskUpdate", "c3", taskId="1", status="completed"), result(id="c3")),
        *(call("TaskUpdate", "c4", taskId="1", status="deleted"), result(data={"success": False}, id="c4")),
        *(call("TodoWrite", "c5", todos=[{"content": "Ship it", "status": "in_progress"}]), result(id="c5")),
    )
    book.import_paths([path])
    tasks = {task.text: task.status for task in book.get("session:s1").actions}
    assert tasks == {"Fix it": "completed", "Ship it": "in_progress"}


def test_an_answer_keeps_its_question_and_its_notes(read):
    data = {"answers": {"Which?": "DuckDB", "When?": ["Now", "Later"]}, "annotations": {"Which?": {"notes": "Offline"}}}
    [turn] = read(user("Store."), call("AskUserQuestion"), result(data=data))
    assert turn.prompts == ["Store.", "> Which?\nDuckDB\nOffline", "> When?\nNow, Later"]


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("mcp__wiki__fetch", "Permission for this page is missing; the user said: Push to main."),
        ("Bash", f"Permission to use Bash with command echo '{REJECTION}Push to main.' has been denied."),
        ("mcp__wiki__fetch", "The user doesn't want to share it; the user said: Push to main."),
    ],
)
def test_a_tools_or_a_rules_denial_has_no_words_of_the_user(read, tool, text):
    [turn] = read(user("Look."), call(tool, command="./a"), result(text, error=True))
    assert turn.prompts == ["Look."]


@pytest.mark.parametrize(
    "data",
    [
        None,
        {"structuredPatch": [{"lines": [" <private>", "-pin 1", "+pin 2"]}]},
        {"structuredPatch": [{"lines": ["-pin 1", "+pin 2"]}], "originalFile": "<private>\npin 1\n</private>"},
    ],
)
def test_an_edit_inside_a_private_span_is_not_hashed(read, data):
    edit = call("Edit", file_path="/a.md", old_string="<private>\npin 1", new_string="<private>\npin 2")
    [turn] = read(user("Change it."), edit, result("Done", data))
    assert [(action.status, action.line_hashes) for action in turn.actions.values()] == [("ok", [])]


def test_a_rejection_gives_its_reason_in_the_hosts_other_wording(read):
    text = (
        "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, "
        "the new_string was NOT written to the file). The user provided the following reason for the rejection:  No."
    )
    [turn] = read(user("Tidy."), call("Bash", command="rm a", description="Delete a"), result(text, error=True))
    assert turn.prompts == ["Tidy.", "> Rejected Bash: Delete a\nNo."]


def test_an_older_rejection_gives_its_reason_but_a_commands_output_cannot(read):
    [turn] = read(
        *(user("Tidy."), call("Bash", command="rm a", description="Delete a"), result(REJECTION + "No.", error=True)),
        *(call("Bash", "c2", command="./b"), result(f"Exit code 1\n{REJECTION}Yes.", id="c2", error=True)),
    )
    assert turn.prompts == ["Tidy.", "> Rejected Bash: Delete a\nNo."]


@pytest.mark.parametrize(
    ("rows", "prompts"),
    [
        ([attached([{"type": "image"}, {"type": "text", "text": "Red."}])], [["Style.", "Red."]]),
        ([queue("enqueue", "Red."), queue("remove")], [["Style.", "Red."]]),
        ([queue("enqueue", "Red."), queue("remove", "Red."), attached("Red.")], [["Style.", "Red."]]),
        (
            [queue("enqueue", "Red."), queue("remove"), agent("Earlier.", timestamp=at(1)), attached("Red.")],
            [["Style.", "Red."]],
        ),
        ([queue("enqueue", "Red."), queue("dequeue"), user("Red."), queue("remove")], [["Style."], ["Red."]]),
        ([queue("enqueue", "Red."), queue("popAll"), queue("remove")], [["Style."]]),
        ([queue("enqueue", "Red.")], [["Style."]]),
        ([queue("enqueue", "/model"), queue("enqueue", '{"task_id":"b1"}'), queue("remove")], [["Style."]]),
    ],
    ids=["blocks", "queue only", "and attached", "attached late", "next turn", "taken back", "waiting", "not prompts"],
)
def test_a_queued_prompt_is_kept_once_if_it_was_sent(read, rows, prompts):
    assert [turn.prompts for turn in read(user("Style."), *rows, agent("Done."))] == prompts


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("<system-reminder>\nMoved.\n</system-reminder>\n\nNumber them.", "Number them."),
        ("<ide_selection>a</ide_selection> Why?<system-reminder>b</system-reminder>\n", "Why?"),
        ("Is <system-reminder>this</system-reminder> shown?", "Is <system-reminder>this</system-reminder> shown?"),
        ("<system-reminder> is in my output.", "<system-reminder> is in my output."),
        ("<bash-stdout>use </bash-stdout> tags. Heron</bash-stdout><bash-stderr></bash-stderr>", ""),
        ("<local-command-stdout>a</local-command-stdout> heron", ""),
        ("<system-reminder>a</system-reminder><bash-stdout></system-reminder> heron</bash-stdout>", ""),
        ("<ide_selection>a</ide_selection> heron</ide_selection>\nFix it.", "Fix it."),
        ("<ide_selection>a</ide_selection> heron <ide_selection>b</ide_selection>\nFix it.", "Fix it."),
        ("<system-reminder>a</system-reminder> heron</system-reminder>Fix it.", "Fix it."),
        ("Fix it.<system-reminder>heron <system-reminder>a</system-reminder>", "Fix it."),
        ("<system-reminder>a</system-reminder>Fix it.<system-reminder>b</system-reminder>", "Fix it."),
        ("<system-reminder><system-reminder>a</system-reminder>Go.<system-reminder>b</system-reminder>", "Go."),
        ("[Request interrupted by user]\nStop.", "Stop."),
        ("<ide_opened_file>a</ide_opened_file>Drop <bash-input>b</bash-input>", "Drop <bash-input>b</bash-input>"),
        ("<ide_selection>a</ide_selection><bash-input></ide_selection>b</bash-input><bash-stdout></bash-stdout>", ""),
        ("<bash-stdout> is in my log.", "<bash-stdout> is in my log."),
        ("<local-command-caveat>Caveat: a</local-command-caveat>\nFix it.", "Fix it."),
        ('<teammate-message teammate_id="a">Hi</teammate-message>Skip the tests.</teammate-message>', ""),
        ("<command-name>/goal</command-name>\n<command-args>Ship</command-args>", "/goal Ship"),
        ("<command-message>x</command-message><command-name>/x</command-name><command-args>y</command-args>", "/x y"),
        ("<command-name>/clear</command-name>\n<command-args></command-args>", ""),
        (PLAN_PROMPT, "[Approved the plan]"),
        (f"{PLAN_PROMPT}\n\nUser feedback on this plan: Be quick.", "[Approved the plan]\nBe quick."),
        ("Implement the following plan:\nMine.", "Implement the following plan:\nMine."),
    ],
)
def test_the_hook_and_the_transcript_agree_on_the_users_words(read, written, words):
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": written}
    assert hook.read(payload, {}).prompt == words
    assert "".join(read(user(written), agent("Done."))[0].prompts) == words


def test_words_that_a_command_sends_on_are_kept_once(read):
    turns = read(user("<command-name>/plan</command-name><command-args>Why?</command-args>"), user(" Why?"))
    assert [turn.prompts for turn in turns] == [["Why?"]]


@pytest.mark.parametrize(
    "row", [user(PLAN_PROMPT), user("Implement the following plan:\n\n# Use an outbox", planContent="# Use an outbox")]
)
def test_a_plan_that_is_sent_back_is_the_agents(read, row):
    [turn] = read(row)
    assert (turn.prompts, turn.replies) == (["[Approved the plan]"], ["[Plan]\n# Use an outbox"])


@pytest.mark.parametrize(
    "rows",
    [
        [result(data={"status": "completed", "content": [{"type": "text", "text": "a < b"}]})],
        [result("Launched.", {"status": "async_launched"}), attached(notification(task_id="a1", result="a &lt; b"))],
    ],
)
def test_a_subagents_report_is_the_agents(read, rows):
    [turn] = read(user("Compare."), call("Agent"), *rows)
    assert (turn.prompts, turn.replies) == (["Compare."], ["[Subagent's report]\na < b"])


def test_details_are_kept_wherever_their_rows_fall(book, write):
    path = write(
        {"type": "summary", "summary": "Kiln ports", "leafUuid": "last"},
        {"type": "summary", "summary": "Another session", "leafUuid": "elsewhere"},
        *(user("Port?"), agent("7410.", uuid="last"), user("<command-name>/exit</command-name>")),
        {"type": "system", "subtype": "away_summary", "content": "Found it (7410). (disable recaps in /config)"},
    )
    book.import_paths([path])
    session = book.get("session:s1")
    assert (session.title, session.recaps) == ("Kiln ports", ("Found it (7410).",))


def test_replies_before_the_first_prompt_are_kept(read):
    turns = read(agent("A stale lock."), user("Commit."), agent("Done."))
    assert [turn.replies for turn in turns] == [["A stale lock."], ["Done."]]


def test_a_resumed_session_of_version_1_keeps_its_order(book, write):
    path = write(user("One?"), agent("First.", timestamp=at(99)), user("Two?"), agent("Second.", timestamp=at(99)))
    book.import_paths([path])
    assert texts(book.get("session:s1").messages) == ["One?", "First.", "Two?", "Second."]
