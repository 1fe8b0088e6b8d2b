"""A team's records and reviews in the log. A record is an entry, whose state its reviews decide."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import Any

from lorebook.base import times
from lorebook.base.errors import NotFound
from lorebook.base.ids import derived_id
from lorebook.base.prefixes import expand
from lorebook.base.values.items import State
from lorebook.replication.team.membership import Team
from lorebook.replication.team.records import Record, Review, Shared
from lorebook.store.kinds.entries import TEAM_REVIEWED
from lorebook.store.log.events import Draft
from lorebook.store.memory.entries import entry_body, written
from lorebook.store.state.rows import ItemRow, Rating
from lorebook.store.store import Store

# Only these reveal a conflict. Repository Memory's bundles and repositories differ in the other fields.
_COMPARED_FIELDS = {"text", "type", "author", "confidence", "valid_until", "record", "verdict"}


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


class TeamRecordStore:
    def __init__(self, store: Store, persona: str, domain: str) -> None:
        self._store, self._persona, self._domain = store, persona, domain

    def shared(self) -> dict[str, Shared]:
        """The records and reviews that were not forgotten or erased here, by id. A record precedes its reviews."""
        log, ids = self._store.log, [row.id for row in self._rows() if row.text]
        found: dict[str, Shared] = {}
        for target, history in sorted(log.about(ids, log.head()).items()):
            bodies = [event.body for event in sorted(history) if event.refs[0] == target and event.body]
            records = [body for body in bodies if "record" in body]
            # The log validates synced events less strictly than these models do.
            with suppress(KeyError, TypeError, ValueError):
                record = Record(**records[0]["record"], text=records[0]["text"]) if records else None
                reviews = [Review(**body["review"]) for body in bodies if "review" in body]
                for item in filter(None, (record, *reviews)):
                    found.setdefault(item.id, item)
        return found

    def records(self) -> list[TeamRecord]:
        """The records, with the best rated first and the newest first among equals."""
        shared = self.shared().values()
        states = {row.id: row.state for row in self._rows()}
        scores = dict(self._store.table(Rating).find())
        reviewers = defaultdict[str, set[str]](set)
        for item in shared:
            if isinstance(item, Review) and item.verdict == "activate":
                reviewers[item.record].add(item.by)
        records = []
        for item in shared:
            if isinstance(item, Record) and (entry := self.entry_id(item.id)) in states:
                state, names, score = states[entry], sorted(reviewers[item.id]), scores.get(entry, 0)
                records.append(TeamRecord(**dict(item), entry=entry, state=state, reviewers=names, score=score))
        return sorted(records, key=attrgetter("score", "valid_from", "id"), reverse=True)

    def record(self, name: str) -> TeamRecord:
        name = expand(name.strip("[] "), (id for record in self.records() for id in (record.id, record.entry)))
        if found := next((record for record in self.records() if name in (record.id, record.entry)), None):
            return found
        raise NotFound(f"{self._domain} has no record {name!r}. `lorebook team list` lists its records.")

    def duplicate_of(self, record: Record) -> TeamRecord | None:
        """An active or candidate record with the same content, so that a repeated command publishes nothing twice."""
        content = attrgetter("text", "type", "supersedes", "valid_until", "citations")
        current = (other for other in self.records() if other.state in ("active", "candidate"))
        return next((other for other in current if content(other) == content(record)), None)

    def entry_id(self, record: str) -> str:
        """The id depends on the domain, so that a team file cannot name an entry in another domain."""
        return derived_id("team", self._persona, self._domain, record)

    def take(self, arrived: Iterable[Shared], sources: Sequence[str] = ()) -> Taken:
        """Store the new records and reviews. A review is skipped until its record has arrived."""
        taken, changed = Taken(), set[str]()
        with self._store.write() as drafts:
            known = self.shared()
            old = set(known)
            for item in sorted(arrived, key=lambda item: isinstance(item, Review)):
                if (stored := known.get(item.id)) is not None:
                    if stored.model_dump(include=_COMPARED_FIELDS) != item.model_dump(include=_COMPARED_FIELDS):
                        taken.conflicts.append(item.id)
                elif isinstance(item, Record):
                    if events := list(self._record_drafts(item, sources, taken)):
                        drafts += events
                        known[item.id], taken.new = item, taken.new + 1
                # A review of a text that differs from ours does not vouch for ours.
                elif isinstance(record := known.get(item.record), Record) and record.id not in taken.conflicts:
                    drafts.append(self._review_draft(record, item))
                    known[item.id] = item
                    changed.add(record.id)
        taken.changed = len(changed & old)
        return taken

    def _rows(self) -> list[ItemRow]:
        return self._store.items.find(persona=self._persona, domain=self._domain, origin="team")

    def _record_drafts(self, record: Record, sources: Sequence[str], taken: Taken) -> Iterator[Draft]:
        entry, start = self.entry_id(record.id), times.to_milliseconds(record.valid_from)
        if start > times.now() + times.DAY:
            warning = f"The record {record.id} holds only from {record.valid_from:%F}, and waits till then."
            taken.warnings.append(warning)
        # A record that has a row but is not in `shared()` was forgotten or erased here.
        elif not self._store.items.first(id=entry):
            body = entry_body(self._persona, self._domain, record.text, record.type, None, "team", start)
            body |= {"state": "candidate", "ref": record.id, "speaker": record.author}
            body |= {"until": times.to_milliseconds(record.valid_until) if record.valid_until else None}
            yield written(entry, body | {"record": record.model_dump(mode="json", exclude={"text"})}, sources)

    def _review_draft(self, record: Record, review: Review) -> Draft:
        """A record replaces another only once it is activated."""
        replaced = [self.entry_id(record.supersedes)] if record.supersedes and review.verdict == "activate" else []
        body: Any = {"review": review.model_dump(mode="json"), "time": times.to_milliseconds(review.time)}
        return TEAM_REVIEWED.draft((self.entry_id(record.id), *replaced), body | {"replaces": replaced})


@dataclass(frozen=True)
class TeamStatus:
    """`records` counts by state. `unwritten` are the files that a sync would add to the repository."""

    team: Team
    records: dict[str, int]
    unwritten: list[str]


@dataclass(frozen=True)
class TeamSynced:
    taken: Taken
    proposed: int
    written: list[Path]
