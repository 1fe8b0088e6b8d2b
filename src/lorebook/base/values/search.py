"""What a search is given, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from lorebook.base.values.citations import Findings
from lorebook.base.values.items import KINDS, Item

SCOPES = ("all", "memory", "repository")
UNEXPIRED = "(until IS NULL OR until > (SELECT now()))"


@dataclass(frozen=True)
class Filters:
    """Limits on a search. `type` is an entry type or a kind; `until` is exclusive.

    With `as_of`, memory is taken as it stood at that moment.
    """

    since: int | None = None
    until: int | None = None
    session: str | None = None
    host: str | None = None
    role: str | None = None
    type: str | None = None
    subject: str | None = None
    status: str | None = None
    as_of: int | None = None

    def labels(self) -> dict[str, str]:
        """The columns that must have a given value."""
        labels = {name: getattr(self, name) for name in ("session", "host", "role", "subject")}
        labels["status"] = self.status if self.as_of is None else None
        labels["kind" if self.type in KINDS else "type"] = self.type
        return {column: value for column, value in labels.items() if value is not None}

    def kinds(self) -> tuple[str, ...]:
        """The kinds of item that can pass."""
        if self.type in KINDS:
            return (self.type,)
        return ("entry",) if self.type or self.subject or self.status else KINDS

    def tests(self) -> dict[str, object]:
        """Pieces of SQL that hold for items and for passages, each with its value."""
        tests: dict[str, object] = {f"{column} = ?": value for column, value in self.labels().items()}
        times = {
            "time >= ?": self.since,
            "time < ?": self.until,
            "time <= ?": self.as_of,
            "ifnull(until, 1e18) > ?": self.as_of,
        }
        if self.as_of is None:
            tests[f"{UNEXPIRED} = ?"] = True
        elif self.status:
            tests[f"{status_at(self.as_of)} = ?"] = self.status
        return tests | {test: value for test, value in times.items() if value is not None}


def status_at(moment: int) -> str:
    """SQL for the status that an entry had."""
    return f"iif(closed > {moment:d}, 'open', status)"


@dataclass(frozen=True)
class Request:
    text: str
    filters: Filters = Filters()
    limit: int = 10
    explain: bool = False
    deep: bool = False
    scope: str = "memory"
    citations: int | None = None
    """How many to return. None is a few, within a size that suits a model."""


@dataclass(frozen=True, kw_only=True)
class Hit(Item):
    """An item that a search found. `text` is its best passage, and `signals` sum to `score`."""

    score: float
    signals: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Suggestion:
    """What another memory service returned. Nothing of it has been checked, so it is only ever a candidate."""

    provider: str
    id: str
    text: str
    state: Literal["candidate"] = "candidate"


@dataclass(frozen=True)
class SearchResult:
    mode: Literal["hybrid", "keyword"]
    hits: list[Hit]
    warnings: tuple[str, ...] = ()
    repository: Findings | None = None
    providers: tuple[Suggestion, ...] = ()
