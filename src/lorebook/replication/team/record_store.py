"""A team's records and reviews in the log. A record is an entry, whose state its reviews decide."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from typing import Any

from lorebook.base import times
from lorebook.base.errors import NotFound
from lorebook.base.ids import derived_id
from lorebook.base.values.items import State
from lorebook.replication.team.records import Record, Review, Shared
from lorebook.store.kinds.entries import TEAM_REVIEWED
from lorebook.store.log.events import Draft
from lorebook.store.memory.entries import entry_body, written
from lorebook.store.state.rows import ItemRow, Rating
from lorebook.store.store import Store

# Repository Memory's bundles and repositories disagree on the rest.
_COMPARED = {"text", "type", "author", "confidence", "valid_until", "record", "verdict"}


@dataclass(frozen=True)
class TeamRecord:
    """`id` is the same for every member, and `entry` is its id in this memory. `score` is what feedback adds up to."""

    id: str
    entry: str
    state: State
    type: str
    text: str
    author: str
    reviewers: list[str]
    confidence: float
    valid_from: datetime
    valid_until: datetime | None
    citations: list[str]
    supersedes: str | None
    score: int


@dataclass
class Taken:
    """Counts of records. One has `changed` if it was here, and got a review. `conflicts` stay as they were."""

    new: int = 0
    changed: int = 0
    conflicts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Keeper:
    def __init__(self, store: Store, persona: str, domain: str) -> None:
        self._store, self._persona, self._domain = store, persona, domain

    def shared(self) -> dict[str, Shared]:
        """All that was not forgotten or erased here, by id, each record before its reviews."""
        log, ids = self._store.log, [row.id for row in self._rows() if row.text]
        found: dict[str, Shared] = {}
        for target, history in sorted(log.about(ids, log.head()).items()):
            own = [event.body for event in sorted(history) if event.refs[0] == target and event.body]
            records = [body for body in own if "record" in body]
            # The log checks less of an event from elsewhere than these classes do.
            with suppress(KeyError, TypeError, ValueError):
                record = Record(**records[0]["record"], text=records[0]["text"]) if records else None
                reviews = [Review(**body["review"]) for body in own if "review" in body]
                for one in filter(None, (record, *reviews)):
                    found.setdefault(one.id, one)
        return found

    def records(self) -> list[TeamRecord]:
        """The best rated first, and then the newest."""
        shared = self.shared().values()
        states = {row.id: row.state for row in self._rows()}
        scores = dict(self._store.table(Rating).find())
        reviewers: dict[str, set[str]] = {}
        for one in shared:
            if isinstance(one, Review) and one.verdict == "activate":
                reviewers.setdefault(one.record, set()).add(one.by)
        found = [
            TeamRecord(
                **dict(one),
                entry=(entry := self.entry_id(one.id)),
                state=states[entry],
                reviewers=sorted(reviewers.get(one.id, ())),
                score=scores.get(entry, 0),
            )
            for one in shared
            if isinstance(one, Record) and self.entry_id(one.id) in states
        ]
        return sorted(found, key=lambda one: (one.score, one.valid_from, one.id), reverse=True)

    def record(self, name: str) -> TeamRecord:
        name = name.strip("[] ")
        if found := next((one for one in self.records() if name in (one.id, one.entry)), None):
            return found
        raise NotFound(f"{self._domain} has no record {name!r}. `lorebook team list` shows those that it has.")

    def twin_of(self, record: Record) -> TeamRecord | None:
        """A standing record that says just the same, so that a repeated command publishes nothing twice."""
        same = attrgetter("text", "type", "supersedes", "valid_until", "citations")
        standing = (one for one in self.records() if one.state in ("active", "candidate"))
        return next((one for one in standing if same(one) == same(record)), None)

    def entry_id(self, record: str) -> str:
        """Derived with the domain, so that no team file can name an entry of another."""
        return derived_id("team", self._persona, self._domain, record)

    def take(self, arrived: Iterable[Shared], sources: Sequence[str] = ()) -> Taken:
        """Store what is new. A review whose record is not here is left for a later time."""
        taken, changed = Taken(), set[str]()
        with self._store.write() as drafts:
            known = self.shared()
            old = set(known)
            for one in sorted(arrived, key=lambda one: isinstance(one, Review)):
                if (ours := known.get(one.id)) is not None:
                    if ours.model_dump(include=_COMPARED) != one.model_dump(include=_COMPARED):
                        taken.conflicts.append(one.id)
                elif isinstance(one, Record):
                    if events := list(self._written(one, sources, taken)):
                        drafts += events
                        known[one.id], taken.new = one, taken.new + 1
                # A review of a text that differs from ours does not vouch for ours.
                elif isinstance(record := known.get(one.record), Record) and record.id not in taken.conflicts:
                    drafts.append(self._reviewed(record, one))
                    known[one.id] = one
                    changed.add(record.id)
        taken.changed = len(changed & old)
        return taken

    def _rows(self) -> list[ItemRow]:
        return self._store.items.find(persona=self._persona, domain=self._domain, origin="team")

    def _written(self, record: Record, sources: Sequence[str], taken: Taken) -> Iterator[Draft]:
        entry, start = self.entry_id(record.id), times.to_milliseconds(record.valid_from)
        if start > times.now() + times.DAY:
            taken.warnings.append(
                f"The record {record.id} holds only from {record.valid_from:%F}, and waits till then."
            )
        # One that has a row, and is not known, was forgotten or erased here.
        elif not self._store.items.first(id=entry):
            body = entry_body(self._persona, self._domain, record.text, record.type, None, "team", start)
            body |= {"state": "candidate", "ref": record.id, "speaker": record.author}
            body |= {"until": times.to_milliseconds(record.valid_until) if record.valid_until else None}
            yield written(entry, body | {"record": record.model_dump(mode="json", exclude={"text"})}, sources)

    def _reviewed(self, record: Record, review: Review) -> Draft:
        """A record replaces another only once it is activated."""
        replaced = [self.entry_id(record.supersedes)] if record.supersedes and review.verdict == "activate" else []
        body: Any = {"review": review.model_dump(mode="json"), "time": times.to_milliseconds(review.time)}
        return TEAM_REVIEWED.draft((self.entry_id(record.id), *replaced), body | {"replaces": replaced})
