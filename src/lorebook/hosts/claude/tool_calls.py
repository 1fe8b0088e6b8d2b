"""Joining Claude Code's tool calls to their results, which may come first, in a later turn, or never."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lorebook.base.jsonl import Row
from lorebook.base.values.items import ActionStatus
from lorebook.hosts.activity.added_lines import added_by_replacement, has_private_text
from lorebook.hosts.activity.recorder import TurnActivity
from lorebook.hosts.claude.prompts import element, without_context

_SHELLS = ("Bash", "PowerShell")
_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_PLANNERS = ("ExitPlanMode", "exit_plan_mode")
_TASK_STATUSES: dict[str, ActionStatus] = {
    "pending": "pending",
    "in_progress": "in_progress",
    "completed": "completed",
    "deleted": "rejected",
}
_BACKGROUND_STATUSES: dict[str, ActionStatus] = {"completed": "ok", "failed": "failed"}

_REJECTED_BY_USER = ("The user doesn't want to", "The agent proposed a plan that was rejected")
_DENIED = re.compile(r"Permission (to use|for this)|Claude requested permissions")
_REASON_FOLLOWS = re.compile(
    r"The user doesn't want to proceed with this tool use\. "
    r"(?:The tool use was rejected(?: \(eg\. [^()]*\))?\. )?"
    r"(?:To tell you how to proceed, the user said|The user provided the following reason for the rejection):"
)
"""Other denials repeat the command or come from a tool, so nothing in them is the user's."""
_CANCELLED = ("<tool_use_error>", "[Request interrupted")
_EXIT_CODE = re.compile(r"Exit code (-?\d{1,9})\b\n?")
_FINAL_EXIT_CODE = re.compile(r"exit code (-?\d{1,9})\)?$")


def text_blocks(content: Any) -> list[str]:
    """The host writes content as a string or as a list of blocks."""
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content or () if block["type"] == "text"]


@dataclass
class _Call:
    id: str
    tool: str
    input: Row
    time: int
    activity: TurnActivity
    status: ActionStatus = "unknown"
    exit: int | None = None
    printed: str = ""

    @property
    def path(self) -> str:
        return self.text("file_path") or self.text("notebook_path")

    def text(self, field: str) -> str:
        return value if isinstance(value := self.input.get(field), str) else ""


class _Result:
    """`text` is what the model was told, and `data` is the host's own record."""

    def __init__(self, block: Row, row: Row) -> None:
        self.text = "\n".join(text_blocks(block.get("content")))
        self.data: Row = data if isinstance(data := row.get("toolUseResult"), dict) else {}
        self.feedback: str = row.get("userFeedback") or ""
        self.status: ActionStatus = "failed" if block.get("is_error") else "ok"
        if self.status == "failed" and (
            row.get("toolDenialKind") or self.text.startswith(_REJECTED_BY_USER) or _DENIED.match(self.text)
        ):
            self.status = "rejected"


class ToolCalls:
    def __init__(self, left_out: Counter[str]) -> None:
        self._left_out = left_out
        self._unanswered: dict[str, _Call] = {}
        self._early_results: dict[str, _Result] = {}
        self._background: dict[str, _Call] = {}
        """Commands, by the host's id of their background task."""

    def take_call(self, block: Row, time: int, activity: TurnActivity) -> None:
        call = _Call(str(block["id"]), block["name"], dict(block["input"]), time, activity)
        if call.tool in _PLANNERS:
            activity.plan(call.text("plan"))
        if result := self._early_results.pop(call.id, None):
            self._join(call, result)
        else:
            self._unanswered[call.id] = call

    def take_result(self, block: Row, row: Row) -> None:
        id, result = block["tool_use_id"], _Result(block, row)
        if call := self._unanswered.pop(id, None):
            self._join(call, result)
        else:
            self._early_results[id] = result

    def take_notification(self, text: str, activity: TurnActivity) -> None:
        """A background task has ended. A subagent's report belongs to the turn that received it."""
        for notification in f"\n{text}".split("\n<task-notification>")[1:]:
            header = notification.partition("<result>")[0]
            code = _FINAL_EXIT_CODE.search(element(header, "summary"))
            self._end_background(element(header, "task-id"), element(header, "status"), int(code[1]) if code else None)
            report = element(notification, "result")
            activity.report(report.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))

    def finish(self) -> None:
        """Add the calls that might still have had news, as they stand at the end of the file."""
        for call in (*self._background.values(), *self._unanswered.values()):
            if call.tool in _SHELLS:
                _add_command(call)
            elif call.tool in _EDITORS and call.path:
                call.activity.edit(call.id, call.time, call.path, status="unknown")
        self._left_out.update("result of another tool" for _ in self._early_results)

    def _join(self, call: _Call, result: _Result) -> None:
        _add_feedback(call, result)
        if call.tool in _SHELLS:
            self._end_command(call, result)
        elif call.tool in _EDITORS and call.path:
            call.activity.edit(call.id, call.time, call.path, _added_lines(call, result), status=result.status)
        elif result.status != "ok" or not self._take_success(call, result):
            self._left_out["result of another tool"] += 1

    def _take_success(self, call: _Call, result: _Result) -> bool:
        """Returns whether the result is of a kind that is kept."""
        activity = call.activity
        match call.tool, result.data:
            case "AskUserQuestion", {"answers": answers}:
                for question, answer in answers.items():
                    notes = (result.data.get("annotations") or {}).get(question, {}).get("notes")
                    chosen = ", ".join(answer) if isinstance(answer, list) else answer
                    activity.answer(question, "\n".join(dict.fromkeys(filter(None, (chosen, notes)))))
            case "ExitPlanMode", {"plan": str(plan)}:
                # Some versions leave the plan out of the call, and the person may have edited it.
                activity.plan(plan)
            case "Agent" | "Task", {"content": content}:
                activity.report("\n\n".join(text_blocks(content)))
            case "TaskOutput", {"task": {"task_type": "local_agent", "status": "completed", "output": report}}:
                activity.report(report)
            case "TaskOutput", {"task": {"task_type": "local_bash"} as task}:
                self._end_background(task["task_id"], task["status"], task.get("exitCode"), task["output"])
            case "BashOutput", {"shellId": id, "status": status}:
                self._end_background(id, status, result.data.get("exitCode"), _printed(result))
            case "TaskCreate", {"task": {"id": id}}:
                activity.task(str(id), call.time, call.text("subject"), "pending")
            case "TaskUpdate", data if data.get("success", True) and call.text("status") in _TASK_STATUSES:
                status = _TASK_STATUSES[call.text("status")]
                activity.task(str(call.input["taskId"]), call.time, call.text("subject"), status)
            case "TodoWrite", _:
                for todo in call.input["todos"]:
                    text = todo["content"].strip()
                    activity.task(text, call.time, text, _TASK_STATUSES[todo["status"]])
            case _:
                return False
        return True

    def _end_command(self, call: _Call, result: _Result) -> None:
        if task := result.data.get("backgroundTaskId"):
            self._background[task] = call
            return
        if result.status == "ok":
            call.printed = _printed(result)
            if not result.data.get("interrupted"):
                # The host excuses some exit codes, such as grep's for no match, and does not record them.
                call.status, call.exit = "ok", None if result.data.get("returnCodeInterpretation") else 0
        elif result.status == "rejected":
            call.status = "rejected"
        elif code := _EXIT_CODE.match(result.text):
            call.status, call.exit, call.printed = "failed", int(code[1]), result.text[code.end() :]
        elif not result.text.startswith(_CANCELLED):
            call.status, call.printed = "failed", result.text
        _add_command(call)

    def _end_background(self, task: str, status: str, exit: object, printed: str = "") -> None:
        if call := self._background.get(task):
            call.printed += printed
            call.exit = exit if isinstance(exit, int) else call.exit
            if status in _BACKGROUND_STATUSES:
                call.status = "failed" if call.exit else _BACKGROUND_STATUSES[status]


def _add_command(call: _Call) -> None:
    call.activity.command(
        call.id,
        call.time,
        call.text("command"),
        status=call.status,
        exit=call.exit,
        printed=call.printed,
        description=call.text("description"),
    )


def _printed(result: _Result) -> str:
    """Of a long output, the model is told less than the host records."""
    if "stdout" not in result.data:
        return result.text
    return "\n".join(filter(None, (result.data["stdout"], result.data.get("stderr"))))


def _add_feedback(call: _Call, result: _Result) -> None:
    """What the person typed on being asked to allow a call."""
    words = result.feedback
    # When a question is dismissed, the host makes up what "the user said".
    may_have_reason = result.status == "rejected" and call.tool != "AskUserQuestion"
    if not words and may_have_reason and (lead := _REASON_FOLLOWS.match(result.text)):
        words = without_context(result.text[lead.end() :]).partition("\n\nNote: The user's next message")[0]
    if words:
        # The command is not quoted: whether commands are stored is for the setting `capture-actions` to say.
        purpose = call.text("description") or call.activity.relative(call.path)
        subject = "the plan" if call.tool in _PLANNERS else f"{call.tool}: {purpose}".removesuffix(": ")
        call.activity.answer(f"{'Rejected' if result.status == 'rejected' else 'Allowed'} {subject}", words)


def _added_lines(call: _Call, result: _Result) -> Iterator[str]:
    """An edit's new text repeats the lines around the change, and may begin in the middle of one. A patch does not."""
    patch = [line for hunk in result.data.get("structuredPatch") or () for line in hunk["lines"]]
    around = "\n".join(line[1:] for line in patch if not line.startswith("+"))
    if has_private_text(result.data.get("originalFile") or around):
        return
    if patch or result.data.get("type") == "update":
        yield from (line[1:] for line in patch if line.startswith("+"))
    elif call.text("edit_mode") != "delete":
        for edit in call.input.get("edits") or [call.input]:
            new = edit.get("new_string") or edit.get("content") or edit.get("new_source") or ""
            yield from added_by_replacement(edit.get("old_string", ""), new)
