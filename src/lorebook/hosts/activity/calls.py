"""Pairing tool calls with their results, for a host whose tools only run a command, edit a file or list tasks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from lorebook.base.paths import join as join_path
from lorebook.base.values.items import ActionStatus
from lorebook.base.values.turns import Turn
from lorebook.hosts.activity.added_lines import added_by_replacement
from lorebook.hosts.activity.recorder import TurnActivity


class Call(NamedTuple):
    """What a call asks for. `replacements` are the old and the new texts of an edit of `paths`."""

    command: str = ""
    description: str = ""
    paths: Sequence[str] = ()
    replacements: Sequence[tuple[Any, Any]] = ()
    tasks: Sequence[Mapping[str, Any]] = ()


class Calls:
    def __init__(self, left_out: Counter[str]) -> None:
        self._left_out = left_out
        self._open: dict[str, tuple[Turn, int, Call]] = {}

    def start(self, turn: Turn | None, id: str, time: int, call: Call) -> None:
        if not all(isinstance(text, str) for text in (call.command, call.description, *call.paths)):
            raise TypeError("not text")
        if turn and any(call):
            self._open[id] = turn, time, call

    def end(
        self, id: str, status: ActionStatus, *, exit: object = None, printed: str = "", paths: Iterable[str] = ()
    ) -> None:
        """A command that exits with another code than 0 has failed, whatever its `status`."""
        if id not in self._open:
            return
        turn, time, call = self._open.pop(id)
        activity, code = TurnActivity(turn, self._left_out), exit if type(exit) is int else None
        # Some servers number their calls from 1 in every conversation.
        key = f"{turn.id} {id}"
        if call.command:
            status = "failed" if code else status
            activity.command(
                key, time, call.command, status=status, exit=code, printed=printed, description=call.description
            )
        added = [line for old, new in call.replacements for line in added_by_replacement(old, new)]
        for path in filter(None, dict.fromkeys((*call.paths, *paths))):
            whole = join_path(turn.folder, path)
            activity.edit(key, time, whole, added, status=status)
            if status == "ok":
                activity.touch(whole)
        for task in call.tasks if status == "ok" else ():
            activity.todo(time, task["content"], task["status"])

    def finish(self) -> None:
        """A command that has no result yet is still running, or was interrupted."""
        for id in [id for id, (_, _, call) in self._open.items() if call.command]:
            self.end(id, "unknown")


def text_in(parts: Any) -> str:
    """The text of a message or a result, which is a string or a list of parts."""
    if isinstance(parts, str):
        return parts
    return "\n".join(part["text"] for part in parts or () if part.get("type") == "text")
