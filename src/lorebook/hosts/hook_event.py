"""A hook's payload in our own terms. A plain class, because `dataclasses` takes a hook too long to load."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


class HookEvent:
    """What a payload says, and what the host should get back.

    `prompt` and `reply` are text to capture, with the host's noise removed. `settled` means that a turn or
    the session has ended or was compacted, so that the transcript is worth reading. `brief` asks for the briefing, and
    `query` is a prompt that memories may be recalled for.
    """

    chat: "dict[str, Any] | None" = None
    """Where a host serves chats, the fields of a `Chat`. That then decides the view, and not the folder."""

    def __init__(
        self,
        payload: "Mapping[str, object]",
        *,
        turn: str = "",
        prompt: str = "",
        reply: str = "",
        settled: bool = False,
        brief: bool = False,
        query: str = "",
    ) -> None:
        self.name = text_of(payload, "hook_event_name")
        self.session = text_of(payload, "session_id")
        self.folder = text_of(payload, "cwd")
        self.transcript = text_of(payload, "transcript_path")
        if not (self.name and self.session):
            raise ValueError("the payload has no hook_event_name or no session_id")
        self.turn = turn
        self.prompt = prompt
        self.reply = reply
        self.settled = settled or payload.get("source") == "compact"
        self.brief = brief
        self.query = query

    def answer(self, briefing: str, recall: str) -> "dict[str, Any]":
        context = "\n\n".join(filter(None, (briefing, recall)))
        return {"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": context}}


def text_of(fields: "Mapping[str, object]", key: str) -> str:
    """A field's text; hosts leave out or null what they do not have."""
    value = fields.get(key)
    return value if isinstance(value, str) else ""
