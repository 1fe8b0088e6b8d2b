"""A server as a remote. Its log is one sequence, so a batch is a range of positions there, named `AFTER-THROUGH`."""

from collections.abc import Collection, Iterator, Sequence

from lorebook.base import limits
from lorebook.base.ids import new_id
from lorebook.replication.sync.connection import Connection
from lorebook.replication.sync.ledger import Ledger
from lorebook.store.log.events import Event
from lorebook.store.log.validation import events_of


class ServerChannel:
    warnings: Sequence[str] = ()

    def __init__(self, connection: Connection, ledger: Ledger) -> None:
        self._connection, self._ledger = connection, ledger

    def names(self) -> list[str]:
        """The ranges that are known, and those between and after them."""
        position, event = self._ledger.remote_mark
        response = self._connection.get("/v1/sync/head", position=position)
        if response["event"] != event:
            # The server was wiped, or restored from a backup. It has to be given everything again.
            self._ledger.clear()
        self._ledger.mark_remote(response["head"], response["last_event"])
        known = sorted(_range(name) for name in self._ledger.batches() if name and "-" in name)
        return [f"{after}-{through}" for after, through in _fill_gaps(known, response["head"])]

    def read(self, name: str) -> list[Event]:
        after, through = _range(name)
        response = self._connection.get("/v1/sync/events", after=after, through=through, **self._expected_head())
        return events_of(response["events"])

    def write(self, replica: str, events: list[Event]) -> str:
        response = self._connection.post("/v1/sync/events", {"events": events}, **self._expected_head())
        self._ledger.mark_remote(response["head"], response["last_event"])
        return f"{response['after']}-{response['head']}" if response["after"] < response["head"] else new_id()

    def clean(self, name: str, stripped: Collection[str]) -> bool:
        """A server strips its own log when the erasure reaches it."""
        return False

    def close(self) -> None:
        self._connection.close()

    def _expected_head(self) -> dict[str, object]:
        """Sent with each request, so that a server that was wiped during the sync refuses to continue."""
        return dict(zip(("position", "event"), self._ledger.remote_mark, strict=True))


def _range(name: str) -> tuple[int, int]:
    after, _, through = name.partition("-")
    return int(after), int(through)


def _fill_gaps(known: list[tuple[int, int]], head: int) -> Iterator[tuple[int, int]]:
    reached, size = 0, limits.EVENTS_IN_A_BATCH
    for after, through in (*known, (head, head)):
        yield from ((start, min(after, start + size)) for start in range(reached, after, size))
        if after < through:
            yield after, through
        reached = max(reached, through)
