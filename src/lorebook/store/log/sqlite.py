"""The log in SQLite. A position is an event's place in this copy of the log, and means nothing elsewhere."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, cast

from lorebook.base import system, times
from lorebook.base.errors import Unavailable
from lorebook.base.ids import derived_id, new_id
from lorebook.store.database import LOCK_TIMEOUT, Damaged, Database
from lorebook.store.kinds.messages import MESSAGE_OBSERVED
from lorebook.store.log.events import VERSION, Draft, Event, next_time
from lorebook.store.log.migrations import migrate
from lorebook.store.log.stripping import OUTLIVE_EXPIRY, TARGET, strip

COLUMNS = "time, id, kind, version, replica, refs, body, sources"
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_PAGE = 4000
# Fetching the text proves that it is UTF-8. This is several times as fast as reading each event.
_CHECK_READABLE = """
    SELECT min(json_valid(ifnull(body, '0'))),
    group_concat(concat(id, kind, replica, refs, body, sources)) FROM events WHERE position > ? AND position <= ?
"""


class Diverged(Unavailable):
    """A log is no longer the one that its follower knew: it has grown, was wiped, or was restored from a backup."""


class Log:
    def __init__(self, path: str, *, durable: bool = True) -> None:
        self.database = Database(path, durable=durable)
        self._last_written: tuple[int, Sequence[Event]] = 0, ()
        """The events that this process wrote last, and the position before them. It is about to fold them."""
        try:
            migrate(self.database)
        except BaseException:
            self.database.close()
            raise
        # A copy of the file must not pass for the original, or both would distill the same turns.
        self._file_id = derived_id(system.machine_id(), str(os.stat(path).st_ino))

    def transaction(self, timeout: float = LOCK_TIMEOUT) -> AbstractContextManager[None]:
        """`append` and `receive` must be called inside this. Events are durable once it ends."""
        return self.database.transaction(timeout)

    def follow(self) -> bool:
        """If this is a copy of a remote log, bring it up to date. Returns whether any event arrived."""
        return False

    def append(self, drafts: Sequence[Draft]) -> None:
        replica, latest = self._replica()
        timed = enumerate(drafts, next_time(latest, times.now()))
        self._insert([Event(time, new_id(), draft.kind, VERSION, replica, *draft[1:]) for time, draft in timed])

    def receive(self, events: Sequence[Event]) -> None:
        """Add events that were stamped elsewhere. Those already here change nothing."""
        self._insert(self.unknown(events))

    def unknown(self, events: Sequence[Event]) -> list[Event]:
        by_id = {event.id: event for event in events}
        sql = "SELECT id FROM events WHERE id IN (SELECT value FROM json_each(?))"
        for known in self.database.column(sql, json.dumps(list(by_id))):
            del by_id[known]
        return list(by_id.values())

    def replica(self) -> str | None:
        """This log's replica id, or None if nothing has been written since the file was created or copied."""
        return cast("str | None", self.database.value("SELECT id FROM replica WHERE place = ?", self._file_id))

    def head(self) -> int:
        return self.database.value("SELECT max(position) FROM events") or 0

    def count(self) -> int:
        """Unlike `head`, this reads only the index of the ids, and so may still work in a damaged log."""
        return int(self.database.value("SELECT count(*) FROM events"))

    def last_event(self) -> str | None:
        return self.id_at(self.head())

    def id_at(self, position: int) -> str | None:
        return cast("str | None", self.database.value("SELECT id FROM events WHERE position = ?", position))

    def between(self, after: int, through: int) -> Sequence[Event]:
        start, events = self._last_written
        # The id tells whether that write was committed.
        if events and (after, through) == (start, start + len(events)) and self.id_at(through) == events[-1].id:
            return events
        return self._select("position > ? AND position <= ? ORDER BY position", after, through)

    def ids_between(self, after: int, through: int) -> list[str]:
        return self.database.column("SELECT id FROM events WHERE position > ? AND position <= ?", after, through)

    def about(self, targets: Collection[str], through: int) -> defaultdict[str, list[Event]]:
        """The events up to a position that refer to each target."""
        events = defaultdict(list)
        condition = "target IN (SELECT value FROM json_each(?)) AND position <= ?"
        sql = f"SELECT target, {COLUMNS} FROM refs JOIN events USING (position) WHERE {condition}"
        for target, *row in self.database.rows(sql, json.dumps(list(targets)), through):
            events[target].append(self._event(row))
        return events

    def history(self, target: str) -> list[Event]:
        """All events that refer to one target."""
        return self.about([target], self.head())[target]

    def pages(self, after: int = 0) -> Iterator[Sequence[Event]]:
        """Every event after a position, in the order of arrival."""
        head = self.head()
        return (self.between(start, min(head, start + _PAGE)) for start in range(after, head, _PAGE))

    def with_bodies(self, targets: Collection[str], through: int) -> Iterator[Event]:
        """The events up to a position that have one of some targets and still have a body, in the order of arrival."""
        sql = "SELECT DISTINCT position FROM refs WHERE target IN (SELECT value FROM json_each(?)) AND position <= ?"
        positions = sorted(self.database.column(sql, json.dumps(list(targets)), through))
        condition = "position IN (SELECT value FROM json_each(?)) AND body IS NOT NULL ORDER BY position"
        for start in range(0, len(positions), _PAGE):
            page = self._select(condition, json.dumps(positions[start : start + _PAGE]))
            yield from (event for event in page if event.refs[0] in targets)

    def with_copies(self, ids: Collection[str]) -> set[str]:
        """Some items, with the provisional messages that they replaced and the messages that replaced them."""
        events = (event for history in self.about(ids, self.head()).values() for event in history)
        return {*ids, *(id for event in events if event.kind == MESSAGE_OBSERVED for id in event.refs)}

    def drawn_from(self, ids: Collection[str]) -> list[str]:
        """The entries, notes and edits that derive from `ids`, directly or indirectly."""
        return self.database.column(
            f"WITH RECURSIVE drawn(id) AS (SELECT value FROM json_each(?1) UNION SELECT {TARGET} FROM drawn "
            f"JOIN sources ON source = drawn.id JOIN events USING (position) WHERE kind IN ({OUTLIVE_EXPIRY})) "
            "SELECT id FROM drawn EXCEPT SELECT value FROM json_each(?1)",
            json.dumps(list(ids)),
        )

    def erased(self, ids: Collection[str]) -> set[str]:
        """The subset of `ids`, of items or events, that has been erased."""
        sql = "SELECT id FROM erased WHERE id IN (SELECT value FROM json_each(?))"
        return set(self.database.column(sql, json.dumps(list(ids))))

    def stripped_by(self, after: int, through: int) -> set[str]:
        """The refs of the events that were stripped by events that arrived between two positions."""
        sql = "SELECT refs FROM stripped JOIN events USING (position) WHERE cause > ? AND cause <= ?"
        return {id for refs in self.database.column(sql, after, through) for id in refs.split()}

    def stripped(self) -> set[str]:
        """The events whose bodies were removed here."""
        return set(self.database.column("SELECT id FROM stripped JOIN events USING (position)"))

    def targets_of(self, events: Collection[str], kind: str) -> set[str]:
        """The targets of those `events` that are of the given kind."""
        sql = "SELECT refs FROM events WHERE id IN (SELECT value FROM json_each(?)) AND kind = ?"
        return {refs.split()[0] for refs in self.database.column(sql, json.dumps(list(events)), kind)}

    def touched_by(self, job: str) -> list[str]:
        """The refs of all events that an import job wrote."""
        listed = self.database.column("SELECT refs FROM events WHERE body ->> 'job' = ?", job)
        return list(dict.fromkeys(id for refs in listed for id in refs.split()))

    def erased_targets(self, kind: str) -> list[str]:
        """The refs of the erased events of one kind."""
        return self.database.column("SELECT DISTINCT refs FROM events WHERE kind = ? AND body IS NULL", kind)

    def of_kind(self, kind: str) -> list[Event]:
        """All events of one kind, in the order of replay. This scans the whole log."""
        return sorted(self._select("kind = ?", kind))

    def writers_in(self, domain: str) -> set[str]:
        """The replicas that have written in a domain, under that very name."""
        return set(self.database.column("SELECT DISTINCT replica FROM events WHERE body ->> 'domain' = ?", domain))

    def last_heard(self) -> int | None:
        """When another replica wrote the last event to arrive from one, in milliseconds."""
        sql = "SELECT time >> 16 FROM events WHERE replica IS NOT ? ORDER BY position DESC LIMIT 1"
        return cast("int | None", self.database.value(sql, self.replica()))

    def erasures(self) -> list[Event]:
        return self._select("kind IN ('items.erased', 'items.expired') ORDER BY position")

    def fault(self) -> str | None:
        """What is wrong with the file, if anything."""
        try:
            if (found := self.database.value("PRAGMA quick_check(1)")) != "ok":
                return " ".join(found.split())
            # SQLite checks the pages, and not the text in them.
            for after in range(0, self.head(), _PAGE):
                if not self.database.value(_CHECK_READABLE, after, after + _PAGE):
                    return f"an event after position {after:,} is not valid JSON"
        except Damaged as error:
            return error.cause
        return None

    def check(self) -> None:
        if fault := self.fault():
            raise Damaged(self.database.path, fault)

    def close(self) -> None:
        self.database.close()

    def last_stripping(self) -> int:
        """The position at which a body was last removed."""
        return self.database.value("SELECT max(cause) FROM stripped") or 0

    def _select(self, condition: str, *values: object) -> list[Event]:
        return list(map(self._event, self.database.rows(f"SELECT {COLUMNS} FROM events WHERE {condition}", *values)))

    def _event(self, row: Sequence[Any]) -> Event:
        try:
            return event_of(*row)
        except (ValueError, AttributeError) as error:
            raise Damaged(self.database.path, "an event cannot be read") from error

    def _replica(self) -> tuple[str, int]:
        if not (rows := self.database.rows("SELECT id, clock FROM replica WHERE place = ?", self._file_id)):
            clock = max(self.database.column("DELETE FROM replica RETURNING clock"), default=0)
            sql = "INSERT INTO replica VALUES (?, ?, ?) RETURNING id, clock"
            rows = self.database.rows(sql, new_id(), clock, self._file_id)
        return rows[0][0], rows[0][1]

    def _insert(self, events: Sequence[Event]) -> None:
        if not events:
            return
        self._last_written = self.head(), events
        placed = list(enumerate(events, self._last_written[0] + 1))
        rows = [(position, *_row_of(event)) for position, event in placed]
        refs = [(target, position) for position, event in placed for target in event.refs]
        sources = [(source, position) for position, event in placed for source in event.sources]
        self.database.run_many(f"INSERT INTO events (position, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self.database.run_many("INSERT OR IGNORE INTO refs VALUES (?, ?)", refs)
        self.database.run_many("INSERT OR IGNORE INTO sources VALUES (?, ?)", sources)
        if strip(self.database, events, cause=placed[-1][0]):
            self._last_written = 0, ()
        latest = max(self._replica()[1], max(event.time for event in events))
        self.database.run("UPDATE replica SET clock = ?", latest)


def _row_of(event: Event) -> tuple[object, ...]:
    body = None if event.body is None else _encode(event.body)
    return *event[:5], " ".join(event.refs), body, " ".join(event.sources)


def event_of(time: int, id: str, kind: str, version: int, replica: str, refs: str, body: Any, sources: str) -> Event:
    parsed = body and json.loads(body)
    return Event(time, id, kind, version, replica, tuple(refs.split()), parsed, tuple(sources.split()))
