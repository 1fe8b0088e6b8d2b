"""Gemini CLI's tool calls: what each did, and what the user said in its dialog."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import PureWindowsPath

from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.values.items import ActionStatus
from lorebook.base.values.turns import Turn
from lorebook.hosts.activity.added_lines import added_by_diff, added_by_replacement
from lorebook.hosts.activity.branches import branch_shown
from lorebook.hosts.activity.recorder import TurnActivity
from lorebook.hosts.gemini import shell_results

_FINAL_STATUSES: dict[str, ActionStatus] = {"success": "ok", "error": "failed", "cancelled": "rejected"}
_PLAN_FEEDBACK = "Plan rejected. User feedback: "


def has_ended(call: Row) -> bool:
    return call.get("status") in _FINAL_STATUSES


class ToolCalls:
    """The calls of one turn. Nothing is carried over from the turn before, since a reading may begin at any turn."""

    def __init__(self, turn: Turn, left_out: Counter[str]) -> None:
        self._turn, self._left_out = turn, left_out
        self._activity = TurnActivity(turn, left_out)
        self._draft_plan: list[str] = []

    def add(self, call: Row, time: int) -> None:
        status = _FINAL_STATUSES.get(call.get("status", ""), "unknown")
        match call["name"], status:
            case "run_shell_command", _:
                self._add_command(call, time, status)
            case "replace" | "write_file", _:
                self._add_edit(call, time, status)
            case "write_todos", "ok":
                for todo in call["args"]["todos"]:
                    text = todo["description"]
                    self._activity.todo(time, text, todo["status"])
            case "ask_user", "ok":
                self._add_answers(call)
            case "exit_plan_mode", _:
                self._add_verdict(_result(call))
            case "invoke_agent" | "delegate_to_agent", "ok":
                self._activity.report(_report(_result(call)))
            case _:
                self._left_out["result of another tool"] += 1

    def _add_command(self, call: Row, time: int, status: ActionStatus) -> None:
        arguments = call["args"]
        command, result = arguments["command"], shell_results.parse(_result(call), status)
        self._activity.command(
            call["id"],
            time,
            command,
            status=result.status,
            exit=result.exit,
            printed=result.printed,
            description=arguments.get("description") or "",
        )
        if (arguments.get("dir_path") or arguments.get("directory") or ".") in (".", self._turn.folder):
            self._turn.branch = branch_shown(command, result.printed) or self._turn.branch

    def _add_edit(self, call: Row, time: int, status: ActionStatus) -> None:
        arguments, shown = call["args"], call.get("resultDisplay")
        shown = shown if isinstance(shown, dict) else {}
        # The diff is of the file as it was written, after the host's corrections and the user's own changes.
        if diff := shown.get("fileDiff"):
            added = added_by_diff(diff)
        else:
            new = arguments.get("new_string") or arguments.get("content") or ""
            added = added_by_replacement(arguments.get("old_string") or "", new)
        # The path as it was given is known from the start, so a call has one key before and after it ends.
        self._activity.edit(call["id"], time, arguments["file_path"], added, status=status)
        if status == "ok" and self._is_plan(shown.get("filePath") or arguments["file_path"]):
            self._replace_draft_plan(shown.get("newContent") or arguments.get("content") or "")

    def _is_plan(self, path: str) -> bool:
        # A Windows path takes either kind of slash.
        return PureWindowsPath(path).parent.parts[-2:] == (self._turn.session, "plans")

    def _replace_draft_plan(self, text: str) -> None:
        """A plan's text is only in the calls that write its file. The last draft before each verdict is kept."""
        replies = self._turn.replies
        replies[:] = [part for part in replies if part not in self._draft_plan]
        count = len(replies)
        self._activity.plan(text)
        self._draft_plan = replies[count:]

    def _add_verdict(self, result: str) -> None:
        self._draft_plan = []
        if result.startswith(_PLAN_FEEDBACK):
            feedback = result.removeprefix(_PLAN_FEEDBACK).rsplit("\n\nThe plan is stored at: ", 1)[0]
            self._activity.answer("Rejected the plan", feedback)

    def _add_answers(self, call: Row) -> None:
        # A dialog that was dismissed has a sentence for its result.
        if (result := _result(call)).startswith("{"):
            for index, answer in json.loads(result)["answers"].items():
                self._activity.answer(call["args"]["questions"][int(index)]["question"], answer)


def _result(call: Row) -> str:
    parts = call.get("result") or ()
    response: Row = next((part["functionResponse"]["response"] for part in parts if "functionResponse" in part), {})
    return shell_results.unwrapped(response.get("output") or response.get("error") or "")


def _report(result: str) -> str:
    report = result.split("\nResult:\n", 1)[-1]
    with suppress(*WRONG_SHAPE):
        # The general-purpose subagent wraps its words in an object with one field.
        (only,) = json.loads(report).values()
        return only if isinstance(only, str) else report
    return report
