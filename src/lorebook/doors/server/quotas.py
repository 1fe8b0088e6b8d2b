"""How much a tenant may store. It is measured on the log, which all replicas share and all else is derived from."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from lorebook.base.errors import Refused
from lorebook.base.json_codec import to_json
from lorebook.doors.server.database import AuthDatabase
from lorebook.store.log.events import Event
from lorebook.store.log.size import ENVELOPE_BYTES, bytes_after
from lorebook.store.log.sqlite import Log

MB = 1_000_000


class OverQuota(Refused):
    def __init__(self, used: int, quota: int) -> None:
        super().__init__(
            f"This memory holds {megabytes(used)} of its quota of {megabytes(quota)}, and has no room for this. "
            "Nothing new was stored. Erase something, or ask the server's operator to run `lorebook tenant quota`."
        )


class Quotas:
    def __init__(self, records: AuthDatabase) -> None:
        self._records = records
        self._measured: WeakKeyDictionary[Log, tuple[int, int]] = WeakKeyDictionary()
        """For each open log, a position and the bytes up to there."""

    def of(self, tenant: str) -> int | None:
        rows = self._records.rows("SELECT bytes FROM quotas WHERE tenant = ?", tenant)
        return rows[0][0] if rows else None

    def set(self, tenant: str, quota: int | None) -> None:
        if quota is None:
            self._records.rows("DELETE FROM quotas WHERE tenant = ?", tenant)
        else:
            sql = "INSERT INTO quotas VALUES (?, ?) ON CONFLICT (tenant) DO UPDATE SET bytes = excluded.bytes"
            self._records.rows(sql, tenant, quota)

    def require_room(self, tenant: str, log: Log, incoming: Iterable[Event] = ()) -> None:
        """Raise `OverQuota` if the log is full, or would be with the `incoming` events."""
        if (quota := self.of(tenant)) is None:
            return
        room = quota - sum(ENVELOPE_BYTES + len(to_json([event.refs, event.body]).encode()) for event in incoming)
        position, used = self._measured.get(log, (0, 0))
        used += bytes_after(log.database, position)
        if used >= room:
            # The running total misses what erasures have freed, so a refusal rests on a full count.
            used = bytes_after(log.database, 0)
        self._measured[log] = log.head(), used
        if used >= room:
            raise OverQuota(used, quota)


def megabytes(size: int) -> str:
    return f"{size / MB:,.2f} MB"
