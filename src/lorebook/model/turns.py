"""Conversation as it is read from outside, before it is redacted and recorded."""

from dataclasses import dataclass, field


@dataclass
class Turn:
    """One prompt and all that the agent said in reply. Times are milliseconds since the epoch."""

    id: str
    session: str
    started: int
    ended: int
    folder: str = ""
    branch: str = ""
    prompts: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    offset: int = 0
    """Where the turn begins in its transcript, so that the next reading can start there."""
