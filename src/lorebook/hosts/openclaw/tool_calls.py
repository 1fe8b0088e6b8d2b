"""The commands and edits in a run's messages, which have one shape in a hook and in the store."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lorebook.base.ids import derived_id
from lorebook.base.jsonl import WRONG_SHAPE
from lorebook.base.redaction import clean
from lorebook.base.times import parse_time
from lorebook.base.values.items import ActionStatus
from lorebook.base.values.turns import Action, Turn
from lorebook.hosts.activity.added_lines import added_by_diff, added_by_patch, added_by_replacement
from lorebook.hosts.activity.recorder import TurnActivity
from lorebook.hosts.openclaw import messages

Fields = Mapping[str, Any]

_EXIT_NOTE = re.compile(r"\s*\(?(?:Command|Process) exited with code (-?\d+)[).]?\Z")
_NOT_ENDED = ("running", "approval-pending")


class _Call(NamedTuple):
    id: str
    name: str
    arguments: Fields
    result: Fields
    """Empty if the run ended before the call did."""
    time: int

    @property
    def details(self) -> Fields:
        return self.result.get("details") or {}

    @property
    def status(self) -> ActionStatus:
        if not self.result or self.details.get("status") in _NOT_ENDED:
            return "unknown"
        return "failed" if self.result.get("isError") or self.details.get("status") in ("error", "failed") else "ok"


class ToolCalls:
    """Reads the calls of one run. Afterwards `skipped` counts those that had an odd shape."""

    def __init__(self, run: Sequence[Fields], left_out: Counter[str]) -> None:
        self.skipped = 0
        self._run, self._left_out = run, left_out
        self._turn = Turn("", "", 0, 0)
        self._activity = TurnActivity(self._turn, left_out)
        self._in_background: dict[str, _Call] = {}

    def read(self, has_time: Callable[[], bool] = lambda: True) -> dict[str, Action]:
        """The actions are fit for the inbox: redacted, and under keys that repeat no path or address."""
        for block, message, result in _with_results(self._run):
            if not has_time():
                break
            try:
                self._add(_call(block, message, result))
            except WRONG_SHAPE:
                self.skipped += 1
        actions = (_redacted(action) for action in self._turn.actions.values())
        return {action.key: action for action in actions}

    def _add(self, call: _Call) -> None:
        match call.name:
            case "exec":
                self._add_command(call)
                if session := call.details.get("sessionId"):
                    self._in_background[session] = call
            case "process" if call.details.get("status") in ("completed", "failed"):
                if started := self._in_background.pop(call.arguments.get("sessionId", ""), None):
                    self._add_command(started._replace(result=call.result))
            case "write" | "edit" | "apply_patch":
                for path, added in _edited(call).items():
                    self._activity.edit(call.id, call.time, path, added, status=call.status)
            case _:
                self._left_out["result of another tool"] += 1

    def _add_command(self, call: _Call) -> None:
        printed = call.details.get("error") or messages.text_of(call.result)
        exit, status = call.details.get("exitCode"), call.status
        if note := _EXIT_NOTE.search(printed, max(0, len(printed) - 50)):
            printed, exit = printed[: note.start()], int(note[1]) if exit is None else exit
        if exit:
            # OpenClaw calls a command completed whatever its exit code.
            status = "failed"
        elif status == "failed" and printed.lower().startswith("exec denied"):
            status, printed = "rejected", ""
        command = call.arguments["command"]
        self._activity.command(call.id, call.time, command, status=status, exit=exit, printed=printed)


def _with_results(run: Sequence[Fields]) -> Iterator[tuple[Fields, Fields, Fields]]:
    """Each call's block, with its message and its result. Some providers give the same id to many calls."""
    results: defaultdict[str, deque[Fields]] = defaultdict(deque)
    for message in run:
        if message.get("role") == "toolResult":
            results[str(message.get("toolCallId"))].append(message)
    for message in run:
        for block in messages.calls_in(message):
            waiting = results[str(block.get("id"))]
            yield block, message, waiting.popleft() if waiting else {}


def _call(block: Fields, message: Fields, result: Fields) -> _Call:
    name, arguments, time = block["name"], block["arguments"], parse_time(message["timestamp"])
    if name == "tool_call":
        # Any tool can be called through this one, by its name or as `openclaw:core:NAME`.
        name, arguments = arguments["id"].removeprefix("openclaw:core:"), arguments.get("args") or {}
        result = (result.get("details") or {}).get("result") or result
    return _Call(f"{block['id']}@{time}", name, arguments, result, time)


def _edited(call: _Call) -> dict[str, list[str]]:
    """Each path with its new lines. Older versions take one replacement, and Claude Code's names for the arguments."""
    arguments = call.arguments
    if call.name == "apply_patch":
        return added_by_patch(arguments["input"])
    path = arguments.get("path") or arguments["file_path"]
    if call.details.get("changed") is False:
        return {}
    if diff := call.details.get("patch"):
        return {path: added_by_diff(diff)}
    added = []
    for edit in arguments.get("edits") or [arguments]:
        new = edit.get("newText") or edit.get("new_string") or edit.get("content") or ""
        added += added_by_replacement(edit.get("oldText") or edit.get("old_string") or "", new)
    return {path: added}


def _redacted(action: Action) -> Action:
    # The recorder has already redacted a command. It leaves a path or a commit's subject to the log.
    text = action.text if action.type == "command" else clean(action.text)
    return replace(action, key=derived_id(action.key), text=text)
