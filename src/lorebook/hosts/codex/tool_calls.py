"""Joining a rollout's tool calls to their results.

A command or a patch may be recorded up to three times under one id: as a call, as Codex's own event or item, and as
the output that the model was given. Each version leaves out some of these, so the first to tell the outcome counts.
"""

import re
import shlex
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from lorebook.base import paths
from lorebook.base.jsonl import Row
from lorebook.base.values.items import ActionStatus
from lorebook.base.values.turns import Turn
from lorebook.hosts.activity.added_lines import added_by_patch
from lorebook.hosts.activity.branches import branch_shown
from lorebook.hosts.activity.recorder import TurnActivity
from lorebook.hosts.codex import patches, results, scripts
from lorebook.hosts.codex.results import Result, json_in

_SHELLS = ("exec_command", "shell", "shell_command", "container.exec", "local_shell_call")
_SCRIPT_FLAG = re.compile(r"-l?c|-Command|/c", re.IGNORECASE)
_TASK_STATES: dict[str, ActionStatus] = {"in_progress": "in_progress", "completed": "completed"}


@dataclass
class _Call:
    id: str
    turn: Turn
    time: int
    tool: str = ""
    arguments: Any = None
    command: str = ""
    description: str = ""
    folder: str = ""
    changes: patches.Changes = field(default_factory=dict)
    printed: list[str] = field(default_factory=list)
    """What a running command has printed so far."""


class ToolCalls:
    """Adds each call to the turn that made it, even if it ends in a later one."""

    def __init__(self, left_out: Counter[str]) -> None:
        self.branch = ""
        """The last one that the session is known to have been on."""
        self._left_out = left_out
        self._open: dict[str, _Call] = {}
        self._recorded: set[str] = set()
        self._running: dict[str, _Call] = {}

    def take_call(self, item: Row, turn: Turn, time: int) -> None:
        call = _Call(item.get("call_id") or item["id"], turn, time, item.get("name") or item["type"])
        call.arguments = item.get("input") or item.get("action") or json_in(item.get("arguments", ""))
        match call.tool, call.arguments:
            case tool, {"cmd": command} | {"command": command} if tool in _SHELLS:
                call.command, call.folder = _script_of(command), str(call.arguments.get("workdir") or "")
                call.description = str(call.arguments.get("justification") or "")
                call.changes = patches.in_command(call.command)
            case "apply_patch", str(patch) | {"input": str(patch)}:
                call.changes = added_by_patch(patch)
            case "update_plan", {"plan": list(steps)}:
                self._add_tasks(call, steps)
            case "exec", str(script):
                self._add_tasks(call, scripts.plan_steps(script))
        self._open[call.id] = call
        self._recorded.discard(call.id)

    def take_output(self, item: Row, turn: Turn) -> None:
        """`turn` is the current one."""
        if not (call := self._open.get(item["call_id"])):
            return
        output = results.text_of(item["output"])
        if call.command or call.changes:
            self._advance(call, results.of_output(output), turn)
            return
        del self._open[call.id]
        match call.tool, call.arguments:
            case "write_stdin", {"session_id": process}:
                running, result = self._running.get(str(process)), results.of_output(output)
                # A failure to write to a command says nothing of how the command ended.
                if running and running.id in self._open and (result.process or result.exit is not None):
                    self._advance(running, result, turn)
            case "request_user_input", {"questions": list(questions)}:
                self._add_answers(call, questions, json_in(output))
            case "wait_agent" | "wait", _ if isinstance(waited := json_in(output), dict):
                for status in (waited.get("status") or {}).values():
                    self.take_agent_status(status, turn)
            case "exec", str(script):
                for path in scripts.unpatched_files(script, output):
                    self._activity(call.turn).edit(call.id, call.time, _absolute(path, call), status="failed")
            case tool, _ if tool != "update_plan":
                self._left_out["result of another tool"] += 1

    def take_end(self, id: str, event: Row, turn: Turn, time: int, *, is_from_this_turn: bool) -> None:
        """Codex's own account of a command or a patch that has ended."""
        if event.get("source") == "user_shell":
            self._left_out["command that the user ran"] += 1
            return
        if id in self._recorded:
            return
        if not (call := self._open.get(id)):
            # A call in a script has no row of its own. Any other from an earlier turn was read with that turn.
            if not (is_from_this_turn or id.startswith("exec-")):
                return
            call = _Call(id, turn, time, folder=paths.of_url(unquote(event.get("cwd") or "")))
        if "changes" in event:
            call.changes = call.changes or patches.in_event(event)
        else:
            call.command = call.command or _script_of(event["command"])
        self._record(call, results.of_event(event), turn)

    def take_agent_status(self, status: object, turn: Turn) -> None:
        match status:
            case {"completed": str(report)}:
                self._activity(turn).report(report)

    def finish(self) -> None:
        """Add what has not ended by the last row."""
        for call in list(self._open.values()):
            if call.command or call.changes:
                self._record(call, Result("unknown", printed="".join(call.printed)), call.turn)

    def _advance(self, call: _Call, result: Result, current: Turn) -> None:
        call.printed.append(result.printed)
        if result.process:
            self._running[result.process] = call
        if result.status != "unknown":
            self._record(call, result._replace(printed="".join(call.printed)), current)

    def _record(self, call: _Call, result: Result, current: Turn) -> None:
        self._open.pop(call.id, None)
        self._recorded.add(call.id)
        call.printed.clear()
        activity, (status, exit, printed, _) = self._activity(call.turn), result
        for path, added in call.changes.items():
            activity.edit(call.id, call.time, _absolute(path, call), added, status=status)
        if call.changes:
            return
        activity.command(
            call.id, call.time, call.command, status=status, exit=exit, printed=printed, description=call.description
        )
        is_here = paths.is_within(_absolute(".", call), paths.normal(call.turn.folder))
        if status != "unknown" and is_here and (branch := branch_shown(call.command, printed)):
            self.branch = current.branch = branch

    def _add_tasks(self, call: _Call, steps: list[Row]) -> None:
        for step in steps:
            status = _TASK_STATES.get(step["status"], "pending")
            self._activity(call.turn).task(step["step"], call.time, step["step"].strip(), status)

    def _add_answers(self, call: _Call, questions: list[Row], reply: Any) -> None:
        answers = reply.get("answers", {}) if isinstance(reply, dict) else {}
        for question in questions:
            given = answers.get(question["id"], {}).get("answers", [])
            answer = "\n".join(part.removeprefix("user_note: ") for part in given)
            if answer and question.get("isSecret"):
                self._left_out["answer that was asked for as a secret"] += 1
            else:
                self._activity(call.turn).answer(question["question"], answer)

    def _activity(self, turn: Turn) -> TurnActivity:
        return TurnActivity(turn, self._left_out)


def _script_of(command: str | list[str]) -> str:
    """The command as one would type it, without the shell that Codex puts around it."""
    if isinstance(command, str):
        return command
    return command[-1] if len(command) > 2 and _SCRIPT_FLAG.fullmatch(command[-2]) else shlex.join(command)


def _absolute(path: str, call: _Call) -> str:
    return paths.join(paths.join(call.turn.folder, call.folder), path)
