"""The size of a log's events, counted in the same way in SQLite and in PostgreSQL."""

from lorebook.store.database import Database

ENVELOPE_BYTES = 100
SIZE = f"coalesce(sum({ENVELOPE_BYTES} + octet_length(refs) + coalesce(octet_length(body), 0)), 0)"


def bytes_after(log: Database, position: int) -> int:
    return int(log.value(f"SELECT {SIZE} FROM events WHERE position > ?", position))
