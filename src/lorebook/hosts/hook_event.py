"""A hook's payload in our own terms. It is a plain class, because `dataclasses` takes a hook too long to load."""

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from lorebook.base.home import Home

_TAIL_BYTES = 500_000


class ToolResult:
    """A command that ran, or a `file` that was read, in `folder`. It is not redacted, and must never be written down.

    `has_failed` is what the host says; a failure behind a pipe shows only in the `output`. `shell_reads_files` is set
    by a host that has no tool for reading. `subagent` is the id of the one that called the tool, if any.
    """

    def __init__(
        self,
        folder: str,
        *,
        file: str = "",
        command: str = "",
        output: str = "",
        has_failed: bool = False,
        shell_reads_files: bool = False,
        subagent: str = "",
    ) -> None:
        self.folder = folder
        self.file = file
        self.command = command
        self.output = output
        self.has_failed = has_failed
        self.shell_reads_files = shell_reads_files
        self.subagent = subagent


class HookEvent:
    """What a payload says and asks for. A host sets the attributes that apply, and may override `answer`."""

    turn = ""
    """The host's id for the turn, if it gives one."""
    prompt = reply = ""
    """Text to capture, with the host's noise removed."""
    settled = False
    """Whether a turn or the session has ended or was compacted, so that the transcript is worth reading."""
    brief = for_subagent = False
    """Whether the host should get the briefing, and whether that is for a subagent."""
    own_work_only = False
    """Whether the host still has its briefing, and only needs the session's own work restored."""
    query = ""
    """A prompt that memories may be recalled for."""
    tool: ToolResult | None = None
    """What a tool has just done, which memories may be recalled for."""
    chat: "dict[str, Any] | None" = None
    """The fields of a `Chat`, if the host serves chats. The chat then decides the view, and the folder does not."""

    def __init__(self, session: str, folder: str = "", transcript: str = "") -> None:
        if not (session and isinstance(session, str)):
            raise ValueError("the payload names no session")
        self.session = session
        self.folder = folder
        self.transcript = transcript

    def actions(self, home: "Home", deadline: float) -> "list[dict[str, Any]]":
        """The redacted fields of each `Action`, from a host that has no transcript. `deadline` is a monotonic time."""
        return []

    def answer(self, briefing: str, recall: str) -> str:
        """What the hook prints, if there is a briefing or a recall."""
        return "\n\n".join(filter(None, (briefing, recall)))


def fields_of(fields: "Mapping[str, object]", key: str) -> "Mapping[str, object]":
    """The object in a field, or an empty one."""
    value = fields.get(key)
    return value if isinstance(value, dict) else {}


def text_of(fields: "Mapping[str, object]", key: str) -> str:
    """A field's text. Hosts leave out what they do not have, or send null."""
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def last_row(transcript: str, mark: str, *, however_far: bool = False) -> "tuple[int, dict[str, Any]]":
    """The latest row that has some text, after its offset; or -1 and an empty row. Usually only the end is read."""
    try:
        with open(transcript, "rb") as file:
            size, length = os.fstat(file.fileno()).st_size, _TAIL_BYTES
            while True:
                start = file.seek(max(0, size - length))
                before, found, after = file.read().rpartition(mark.encode())
                if (begins := before.rfind(b"\n") + 1) or not (start and however_far):
                    break
                length *= 8
        row = json.loads(before[begins:] + found + after.partition(b"\n")[0]) if found else None
    except (OSError, ValueError):
        return -1, {}
    return (start + begins, row) if isinstance(row, dict) else (-1, {})


def last_prompt(transcript: str, mark: str) -> "tuple[int, dict[str, Any]]":
    """The row that began the latest turn, however long that has grown."""
    return last_row(transcript, mark, however_far=True)
