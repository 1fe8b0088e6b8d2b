"""Conversation as it is read from outside, before it is recorded."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from lorebook.base.values.items import ActionStatus, ActionType, DetailType, Role

Origin = Literal["hook", "transcript", "import"]


PLAN_LABEL = "[Plan]\n"
REPORT_LABEL = "[Subagent's report]\n"
"""These begin the parts of a reply that the agent did not say directly."""


@dataclass(kw_only=True)
class Action:
    """Something that an agent did. `key` is the host's id of the call; a task's is the same in every turn."""

    key: str
    type: ActionType
    text: str
    time: int
    status: ActionStatus = "ok"
    exit: int | None = None
    error: str = ""
    description: str = ""
    line_hashes: list[str] = field(default_factory=list)
    replies_before: int | None = None
    """For a command, how many parts of its turn's reply came before it ended."""
    id: str = ""
    """Its id, if it comes from an export and so has one already."""


@dataclass(kw_only=True)
class SessionDetail:
    """A session's title, one of its recaps, or a link. `key` tells it from the others of its type."""

    type: DetailType
    text: str
    time: int
    key: str = ""


@dataclass
class Turn:
    """One prompt and all that the agent said in reply. Times are milliseconds since the epoch."""

    id: str
    session: str
    started: int
    ended: int
    folder: str = ""
    project: str = ""
    """The folder that decides the domain, where that is not the working folder."""
    branch: str = ""
    prompts: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    speaker: str = ""
    """Who gave the prompt, where that may be one of several people."""
    offset: int = 0
    """Where the turn begins in its transcript, so that the next reading can start there."""
    remote: str = ""
    """The repository's address, where the transcript names it. It places a turn whose folder is gone."""
    actions: dict[str, Action] = field(default_factory=dict)
    """By their keys, in the order of the calls."""
    details: list[SessionDetail] = field(default_factory=list)
    possible_times: tuple[int, int] | None = None
    """The earliest and the latest that it can have been said, if the host's times are rough."""


@dataclass(kw_only=True)
class Observation:
    """One sighting of a message. A turn may be seen by a hook, in a transcript, and in a copy of that."""

    id: str
    origin: Origin
    role: Role
    text: str
    time: int
    session: str
    ref: str | None = None
    host: str | None = None
    speaker: str | None = None
    branch: str | None = None
    files: tuple[str, ...] = ()
    folder: str = ""
    provisional: bool = False
    """The host gave no turn id, so the transcript's version will have another id and replace this one."""
    may_grow: bool = False
    """Its id is its vendor's, so a longer text under that id is the same message, and no clash."""
    stated_time: int | None = None
    time_inferred: bool = False
    title: str | None = None
    conclusion: str = ""
    """The part of a reply that ends its turn."""
    as_in_hook: str = ""
    """The part of the text that a hook reports, by which a provisional message is recognised."""


@dataclass
class Tally:
    """Counts of what an import or a capture did. `added` counts messages, and `already_there` items of every kind."""

    added: int = 0
    updated: int = 0
    already_there: int = 0
    notes: int = 0
    entries: int = 0
    actions: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """What is sound, and is by design not kept. `skipped` is what would have been kept, had it been possible."""
    skipped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    def skip(self, reason: str, detail: str = "", count: int = 1) -> None:
        """Count something left out. Only the first few of each reason are described."""
        self.skipped[reason] += count
        if detail and self.skipped[reason] <= 5:
            self.warn(detail)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
