"""What a memory holds: messages, entries, notes and actions."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from lorebook.base.ids import derived_id

Kind = Literal["message", "entry", "note", "action"]
StoredKind = Kind | Literal["session_detail"]
"""A detail is stored like an item, but is only ever shown as part of its session."""
Role = Literal["user", "assistant"]
State = Literal["candidate", "active", "superseded", "stale", "retracted"]
EntryType = Literal[
    "fact",
    "preference",
    "decision",
    "event",
    "task",
    "question",
    "discovery",
    "failure",
    "solution",
    "handoff",
    "session_summary",
    "digest",
    "rule",
]

Status = Literal["open", "done", "requested", "decided", "reported_done", "accepted", "failed"]

ActionType = Literal["command", "edit", "commit", "pull_request", "task"]
ActionStatus = Literal["ok", "failed", "rejected", "unknown", "pending", "in_progress", "completed"]
"""The last three are a task's. A command is `unknown` while it runs, or if its host never says how it ended."""
DetailType = Literal["title", "name", "recap", "link"]
"""A `title` is the host's, and a `name` is the user's."""
ACTION_TYPES: tuple[ActionType, ...] = get_args(ActionType)
ACTION_STATUSES: tuple[ActionStatus, ...] = get_args(ActionStatus)
STATUSES: tuple[Status, ...] = get_args(Status)
KINDS: tuple[Kind, ...] = get_args(Kind)
ROLES: tuple[Role, ...] = get_args(Role)
ENTRY_TYPES: tuple[EntryType, ...] = get_args(EntryType)

SUBJECT_TYPES = ("project", "person", "system", "topic")

PERSONA_FILES = ("SOUL.md", "IDENTITY.md", "AGENTS.md")
"""Notes that say who the agent is. They are always briefed, and never searched."""
PROFILE_FILES = ("USER.md", "MEMORY.md")


@dataclass(frozen=True, kw_only=True)
class Item:
    """A message, an entry, a note or an action. Fields that do not apply to its kind are None.

    `ref` is the id that its origin gave it: a host's turn id, an imported line's id, a note's path.
    `origin` is how it came: `hook`, `transcript`, `import` or `file`, and for an entry `user`, `agent` or
    `distilled`. A distilled entry's `role` is its actor. `replaced_by` is the entry that replaced an entry, or what a
    message claimed. An assertion has a `predicate` and a `value`. An entry holds from its `time`, and `until` it is
    replaced, is retracted or runs out. An imported chat's first message has its `title`.
    `needs_check` is the commit that changed the code that an entry rests on.

    A reply's narration ends at `conclusion_start`. A command has the `description` that the agent gave it, its `exit`
    code, and the lines of its output that told of an `error`.
    """

    id: str
    kind: Kind
    text: str
    time: datetime
    domain: str
    state: State = "active"
    origin: str
    session: str | None = None
    ref: str | None = None
    host: str | None = None
    role: Role | None = None
    speaker: str | None = None
    type: EntryType | ActionType | None = None
    subject: str | None = None
    status: Status | ActionStatus | None = None
    replaced_by: str | None = None
    predicate: str | None = None
    value: str | None = None
    until: datetime | None = None
    needs_check: str | None = None
    time_inferred: bool = False
    title: str | None = None
    branch: str | None = None
    files: tuple[str, ...] = ()
    conclusion_start: int | None = None
    description: str | None = None
    exit: int | None = None
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Excerpt(Item):
    """An item in its place. A message comes with the turns around it, and with its own turn's actions."""

    before: tuple[Item, ...] = ()
    after: tuple[Item, ...] = ()
    actions: tuple[Item, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Remembered(Item):
    """An entry as `remember` returns it. It was not `created` if it was there already."""

    created: bool


@dataclass(frozen=True)
class Session:
    id: str
    messages: tuple[Item, ...]
    actions: tuple[Item, ...] = ()
    title: str | None = None
    recaps: tuple[str, ...] = ()
    links: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "\n\n".join(f"{message.speaker or message.role}: {message.text}" for message in self.messages)


def note_id(persona: str, path: str) -> str:
    return derived_id("note", persona, path)
