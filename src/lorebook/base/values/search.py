"""What a search is given, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Literal, get_args

from lorebook.base.ids import slug
from lorebook.base.redaction import storable
from lorebook.base.times import parse_bound, parse_moment
from lorebook.base.values.citations import Findings
from lorebook.base.values.items import ENTRY_TYPES, KINDS, ROLES, STATUSES, Item
from lorebook.base.values.sessions import Conversation

Scope = Literal["all", "memory", "repository"]
SCOPES: tuple[Scope, ...] = get_args(Scope)

_parse_end = partial(parse_bound, end=True)


def parse_session(name: str) -> str:
    return storable(name).removeprefix("session:")


@dataclass(frozen=True)
class Filter:
    """How a filter is offered and parsed. `help`, `metavar` and `flag` are the command line's.

    `lorebook log` offers only those that are `in_log`. In the REST schema, a `description` replaces the `choices`.
    """

    help: str
    metavar: str | None = None
    parse: Callable[[Any], Any] = str
    flag: str | None = None
    choices: tuple[str, ...] = ()
    description: str | None = None
    in_log: bool = True

    @property
    def is_time(self) -> bool:
        return self.metavar == "TIME"

    def field(self) -> Any:
        return field(default=None, metadata={"filter": self})


@dataclass(frozen=True)
class Filters:
    """Limits on a search. `type` is an entry type or a kind; `until` is exclusive; `as_of` searches a past state.

    Every door builds its options from these declarations. A new filter also needs a keyword in `Lorebook.search`.
    """

    since: int | None = Filter(
        "Only from this time on, such as 2026-03-01, yesterday or 7d.", "TIME", parse_bound, "--from"
    ).field()
    until: int | None = Filter(
        "Only up to this time. A date includes that whole day.", "TIME", _parse_end, "--to"
    ).field()
    session: str | None = Filter("Only in this session.", "ID", parse_session, in_log=False).field()
    host: str | None = Filter("Only what was said in this host.", "HOST", in_log=False).field()
    file: str | None = Filter("Only turns that changed this file.", "PATH", storable, in_log=False).field()
    branch: str | None = Filter("Only turns on this branch.", "NAME", storable, in_log=False).field()
    role: str | None = Filter(
        "Only what the user, or the assistant, said.", "ROLE", choices=ROLES, in_log=False
    ).field()
    type: str | None = Filter(
        "Only entries of this type, or only: message, entry, note, action, session.",
        "TYPE",
        choices=(*KINDS, "session", *ENTRY_TYPES),
        description="message, entry, note, action, session, or an entry's type.",
    ).field()
    subject: str | None = Filter("Only entries about this subject.", parse=lambda name: slug(storable(name))).field()
    status: str | None = Filter(f"Only entries that are: {', '.join(STATUSES)}.", "STATUS", choices=STATUSES).field()
    as_of: int | None = Filter("Search the entries as they stood at this time.", "TIME", parse_moment).field()

    def labels(self) -> dict[str, str]:
        """The columns that must have a given value."""
        labels = {name: getattr(self, name) for name in ("session", "host", "role", "subject")}
        labels["status"] = self.status if self.as_of is None else None
        labels["kind" if self.type in KINDS else "type"] = self.type
        return {column: value for column, value in labels.items() if value is not None}

    @property
    def selects_turns(self) -> bool:
        """Whether a filter depends on an item's whole turn, which no index of passages knows."""
        return bool(self.file or self.branch)

    def kinds(self) -> tuple[str, ...]:
        """The kinds of item that can pass."""
        if self.type in KINDS:
            return (self.type,)
        return ("entry",) if self.type or self.subject or self.status else KINDS


FILTERS: dict[str, Filter] = {declared.name: declared.metadata["filter"] for declared in fields(Filters)}


@dataclass(frozen=True)
class Request:
    text: str
    filters: Filters = Filters()
    limit: int = 10
    explain: bool = False
    deep: bool = False
    scope: str = "memory"
    citations: int | None = None
    """How many citations to return. None means a few, within a size that suits a model."""
    is_task: bool = False
    """The text says what is to be done, so the code that it wants is the code that will change."""
    provider: str | None = None
    """Memory is searched with the vectors that this provider made, though another may be in use now."""


@dataclass(frozen=True)
class Snippet:
    """Whole sentences or lines of the item `id`. `label` says what they are, such as `user` or `command (failed)`."""

    id: str
    label: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Hit(Item):
    """The best item of a turn that a search found. `text` is its best passage, and `signals` sum to `score`.

    `snippets` are what is shown of the whole turn, in the order in which it happened, and `title` is its session's.
    A `weak` hit has little of what was asked. `later` is the id of a later hit that may overturn this one.
    """

    score: float
    signals: Mapping[str, float] | None = None
    snippets: tuple[Snippet, ...] = ()
    weak: bool = False
    later: str | None = None


@dataclass(frozen=True)
class Suggestion:
    """What another memory service returned. Nothing of it has been checked, so it is only ever a candidate."""

    provider: str
    id: str
    text: str
    state: Literal["candidate"] = "candidate"


@dataclass(frozen=True)
class SearchResult:
    """`sessions` answer a question about a time or about unfinished work."""

    mode: Literal["hybrid", "keyword"]
    hits: list[Hit]
    warnings: tuple[str, ...] = ()
    repository: Findings | None = None
    providers: tuple[Suggestion, ...] = ()
    sessions: tuple[Conversation, ...] = ()

    @property
    def shown_hits(self) -> list[Hit]:
        """Where whole sessions are the answer, their single turns would only repeat it."""
        return [hit for hit in self.hits if not (self.sessions and hit.kind in ("message", "action"))]

    @property
    def has_strong_hits(self) -> bool:
        return bool(self.sessions) or not all(hit.weak for hit in self.hits)

    @property
    def leads_with_code(self) -> bool:
        """Memory is shown first unless only the repository has an answer. An agent can read the code by itself."""
        code = self.repository
        return bool(code and (code.answerable or code.candidates)) and not self.has_strong_hits
