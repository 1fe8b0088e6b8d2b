"""A cache of what a remote is known to hold. It has only ids, and if it is lost the remote is simply read again."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

from lorebook.store.database import Database
from lorebook.store.log.events import Event
from lorebook.store.log.sqlite import Log

FILE = "ledger.db"
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS batches (number INTEGER PRIMARY KEY, name TEXT UNIQUE, is_applied INTEGER) STRICT;
    CREATE TABLE IF NOT EXISTS held (
        event TEXT, batch INTEGER, has_body INTEGER, PRIMARY KEY (event, batch)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS pushed (position INTEGER, event TEXT) STRICT;
    CREATE TABLE IF NOT EXISTS remote_mark (position INTEGER, event TEXT) STRICT;
    CREATE TABLE IF NOT EXISTS left_there (event TEXT PRIMARY KEY) STRICT;
"""
_CLEAR = "; ".join(f"DELETE FROM {table}" for table in ("batches", "held", "pushed", "remote_mark", "left_there"))


class Ledger:
    def __init__(self, folder: Path, log: Log) -> None:
        self._log, self._database = log, Database(str(folder / FILE), durable=False)
        try:
            with self._database.transaction():
                self._database.run(_SCHEMA)
                marks = self._database.rows("SELECT * FROM pushed")
                # The log was replaced, for example by a restore, and may lack events that the ledger marks as applied.
                if any(log.id_at(position) != event for position, event in marks):
                    self._database.run(_CLEAR)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def clear(self) -> None:
        with self._database.transaction():
            self._database.run(_CLEAR)

    @property
    def remote_mark(self) -> tuple[int, str | None]:
        """A server's last position when it was last asked, and the event there."""
        return next(iter(self._database.rows("SELECT * FROM remote_mark")), (0, None))

    def mark_remote(self, position: int, event: str | None) -> None:
        self._database.run("REPLACE INTO remote_mark (rowid, position, event) VALUES (1, ?, ?)", position, event)

    def count_refused(self) -> int:
        return int(self._database.value("SELECT count(*) FROM left_there"))

    def mark_refused(self, events: Sequence[Event]) -> None:
        self._database.run_many("REPLACE INTO left_there VALUES (?)", [(event.id,) for event in events])

    @property
    def pushed(self) -> int:
        """The position in the log up to which everything has been sent."""
        return self._database.value("SELECT position FROM pushed WHERE rowid = 1") or 0

    def mark_pushed(self, position: int) -> None:
        self._mark(1, position)

    def batches(self) -> dict[str, bool]:
        """Each batch that was read or written, and whether all its events are in the log."""
        return dict(self._database.rows("SELECT name, is_applied FROM batches"))

    def record(self, name: str, events: Sequence[Event], *, is_applied: bool) -> None:
        with self._database.transaction():
            sql = "INSERT INTO batches VALUES (NULL, ?1, ?2) ON CONFLICT DO UPDATE SET is_applied = ?2 RETURNING number"
            ((number,),) = self._database.rows(sql, name, is_applied)
            rows = [(event.id, number, bool(event.body)) for event in events]
            self._database.run_many("REPLACE INTO held VALUES (?, ?, ?)", rows)
            self._mark(2, self._log.head())

    def missing(self, events: Collection[str]) -> set[str]:
        sql = "SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM held WHERE event = value)"
        return set(self._database.column(sql, json.dumps(list(events))))

    def own_batches(self, replica: str) -> list[str]:
        return self._database.column("SELECT name FROM batches WHERE is_applied AND name GLOB ? || '-*'", replica)

    def large_batches(self, events: int) -> set[str]:
        """This reads the whole ledger."""
        sql = "SELECT name FROM held JOIN batches ON number = batch GROUP BY batch HAVING count(*) >= ?"
        return set(self._database.column(sql, events))

    def batches_holding(self, events: Collection[str]) -> list[str]:
        """The batches that have the bodies of some events."""
        holds_body = "event IN (SELECT value FROM json_each(?)) AND has_body"
        sql = f"SELECT DISTINCT name FROM held JOIN batches ON number = batch WHERE {holds_body}"
        return self._database.column(sql, json.dumps(list(events)))

    def mark_gone(self, names: Collection[str]) -> None:
        """Forget deleted batches. The next push resends any of their events that no other batch holds by then."""
        sql, listed = "SELECT number FROM batches WHERE name IN (SELECT value FROM json_each(?))", json.dumps([*names])
        with self._database.transaction():
            if self.missing(self._database.column(f"DELETE FROM held WHERE batch IN ({sql}) RETURNING event", listed)):
                self.mark_pushed(0)
            self._database.run(f"DELETE FROM batches WHERE number IN ({sql})", listed)

    def _mark(self, row: int, position: int) -> None:
        sql = "REPLACE INTO pushed (rowid, position, event) VALUES (?, ?, ?)"
        self._database.run(sql, row, position, self._log.id_at(position))
