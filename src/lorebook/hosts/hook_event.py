"""A hook's payload in our own terms. It is a plain class, because `dataclasses` takes a hook too long to load."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from lorebook.base.home import Home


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
    query = ""
    """A prompt that memories may be recalled for."""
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


def text_of(fields: "Mapping[str, object]", key: str) -> str:
    """A field's text. Hosts leave out what they do not have, or send null."""
    value = fields.get(key)
    return value if isinstance(value, str) else ""
