"""The hook protocol that several hosts share: the same keys in, and `hookSpecificOutput` out."""

import json

from lorebook.base.markers import BRIEFING_START
from lorebook.hosts.hook_event import HookEvent, last_row, text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

BRIEFING = BRIEFING_START.encode()


class StandardEvent(HookEvent):
    def __init__(self, payload: "Mapping[str, object]") -> None:
        self.name, session = text_of(payload, "hook_event_name"), text_of(payload, "session_id")
        if not (self.name and session):
            raise ValueError("the payload has no hook_event_name or no session_id")
        super().__init__(session, text_of(payload, "cwd"), text_of(payload, "transcript_path"))
        self.settled = payload.get("source") == "compact"

    def read_turn(self, turn: str, prompt: str, reply: str) -> None:
        """Take what belongs to this event, in a host that reports a prompt and its reply separately."""
        if self.name == "UserPromptSubmit":
            self.turn, self.prompt, self.query = turn, prompt, prompt
        elif self.name == "Stop":
            self.turn, self.reply, self.settled = turn, reply, True
        elif self.name == "SessionEnd":
            self.settled = True

    def answer(self, briefing: str, recall: str) -> str:
        context = super().answer(briefing, recall)
        return json.dumps({"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": context}})

    def transcript_lines(self) -> "Iterator[bytes]":
        """The lines are not parsed, for speed. A new session may have no transcript yet."""
        try:
            with open(self.transcript, "rb") as file:
                yield from file
        except OSError:
            return

    def last_row_with(self, mark: str) -> "dict[str, Any]":
        return last_row(self.transcript, mark)[1]

    def is_briefed(self, *, carrier: bytes, compaction: bytes) -> bool:
        """Whether a row marked by `carrier` has held a briefing since the last one marked by `compaction`."""
        held = False
        for line in self.transcript_lines():
            held = (carrier in line and BRIEFING in line) or (held and compaction not in line)
        return held
