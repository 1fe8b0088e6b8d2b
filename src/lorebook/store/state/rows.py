"""The rows of state. Each row's first field is the target it was folded from."""

from typing import Literal, NamedTuple, TypeAlias

from lorebook.base.values.items import (
    ActionStatus,
    ActionType,
    DetailType,
    EntryType,
    Role,
    State,
    Status,
    StoredKind,
)

Row: TypeAlias = NamedTuple
ERASED = "erased"
"""The origin of an item whose text was erased or has expired, and which was not forgotten before."""
UNDONE = "undone"
"""The origin of an item whose import was taken back."""


class ItemRow(NamedTuple):
    """An item as it is stored. One that was forgotten or erased keeps its row, with no text."""

    id: str
    kind: StoredKind
    state: State
    persona: str
    domain: str
    sequence: int
    """The logical time of the item's first event, which orders items of equal time."""
    replica: str
    text: str
    time: int
    origin: str
    session: str | None = None
    ref: str | None = None
    host: str | None = None
    role: Role | None = None
    speaker: str | None = None
    type: EntryType | ActionType | DetailType | None = None
    subject: str | None = None
    status: Status | ActionStatus | None = None
    branch: str | None = None
    files: str | None = None
    """A list in JSON."""
    provisional: bool = False
    predicate: str | None = None
    value: str | None = None
    until: int | None = None
    """When an entry ceased to hold, or will."""
    closed: int | None = None
    stated_time: int | None = None
    """A message's own time, where that is before the previous one's. `time` then keeps the two in order."""
    time_inferred: bool = False
    title: str | None = None
    conclusion_start: int | None = None
    reader_version: int = 0
    description: str | None = None
    exit: int | None = None
    error: str | None = None
    reply_offset: int | None = None
    folder: str | None = None


class Extended(NamedTuple):
    """A note with additions that no whole revision holds yet."""

    target: str


class ChangedFile(NamedTuple):
    """A file that a message's turn changed. `name` is the last part of its `path`."""

    target: str
    name: str
    path: str


class AddedLine(NamedTuple):
    """The hash of a line that an edit added."""

    target: str
    hash: str


class ProjectKey(NamedTuple):
    target: str
    key: str
    domain: str
    sequence: int


class Pause(NamedTuple):
    """A time without capture, in a folder and below it, or in `session:<id>`. It has no end while it lasts."""

    target: str
    scope: str
    since: int
    until: int | None


class Link(NamedTuple):
    """A relation between two items: `quotes`, `draws_on`, `cites`, `replaced_by`, `closed_by` or `part_of`."""

    target: str
    relation: str
    other: str


class Handled(NamedTuple):
    """A message in a batch. Its disposition is the evaluator's, or `set_aside` if the batch failed."""

    target: str
    message: str
    disposition: str


class Ownership(NamedTuple):
    target: str
    owner: str
    since: int


class Call(NamedTuple):
    """One request to a model. Until it has an outcome, its tokens are what was reserved for it."""

    target: str
    time: int
    model: str
    batch: str
    input_tokens: int
    output_tokens: int
    outcome: str | None


class Edit(NamedTuple):
    """A change to a persona's file that an agent was told to make."""

    target: str
    persona: str
    path: str
    appends: bool
    text: str
    stage: Literal["asked", "made", "undone"]


class Use(NamedTuple):
    """On how many days an entry was looked up, and when last. Citations are links."""

    target: str
    days: int
    last: int
    pinned: bool


class Rating(NamedTuple):
    """What a team's feedback on a record adds up to."""

    target: str
    score: int


class Import(NamedTuple):
    """An import job. `request` and `result` are JSON."""

    target: str
    time: int
    stage: Literal["started", "done", "undone"]
    request: str
    result: str | None


class Anchored(NamedTuple):
    """The code that an active entry rests on, as JSON: every anchor that it was given or confirmed with."""

    target: str
    anchors: str


class Declaration(NamedTuple):
    """A declaration about a name in a domain. `kind` is that of its event, which docs/internals/formats.md explains."""

    target: str
    kind: str
    persona: str
    domain: str
    name: str
    value: str
    detail: str
    time: int
    sequence: int


TABLES: dict[type[Row], str] = {
    Use: "uses",
    Rating: "ratings",
    Anchored: "anchored",
    Import: "imports",
    Declaration: "declarations",
    ProjectKey: "project_keys",
    Pause: "pauses",
    Link: "links",
    Handled: "handled",
    Ownership: "owners",
    Call: "calls",
    Edit: "edits",
    Extended: "extended",
    ChangedFile: "changed_files",
    AddedLine: "added_lines",
}
