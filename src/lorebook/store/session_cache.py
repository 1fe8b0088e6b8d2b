"""Caches what running sessions have been shown. Losing it costs a repeated hit at worst."""

from collections.abc import Iterable
from contextlib import suppress

import apsw

from lorebook.base import times
from lorebook.store.store import Store

_KEPT = 30 * times.DAY


def record_briefing(store: Store, session: str, persona: str, items: Iterable[str]) -> None:
    """Record a briefing. A session that needs another has lost whatever it was shown before."""
    now = times.now()
    with store.database.transaction():
        # A launch's briefing is recorded late, and the session still has what came after its tools until then.
        again = session if persona_of(store, session) else None
        for table in ("sessions", "shown"):
            store.database.run(f"DELETE FROM {table} WHERE session = ? OR time < ?", again, now - _KEPT)
        store.database.run("INSERT INTO sessions VALUES (?, ?, ?)", session, persona, now)
        store.database.run_many("INSERT OR IGNORE INTO shown VALUES (?, ?, ?)", [(session, id, now) for id in items])


def persona_of(store: Store, session: str) -> str | None:
    """A session stays with the persona that it was briefed as, even if the default changes meanwhile."""
    persona: str | None = store.database.value("SELECT persona FROM sessions WHERE session = ?", session)
    return persona


def shown(store: Store, session: str) -> set[str]:
    return set(store.database.column("SELECT item FROM shown WHERE session = ?", session))


def recalled(store: Store, session: str) -> set[str]:
    """What was shown apart from the briefing, whose items have its very time."""
    sql = "SELECT item FROM shown WHERE session = ?1 AND time IS NOT (SELECT time FROM sessions WHERE session = ?1)"
    return set(store.database.column(sql, session))


def record_shown(store: Store, session: str, items: Iterable[str]) -> None:
    with store.database.transaction():
        store.database.run_many("REPLACE INTO shown VALUES (?, ?, ?)", [(session, item, times.now()) for item in items])


def record_end(store: Store, session: str, time: int) -> None:
    """The session was closed or compacted, so what it has said until then can be distilled."""
    # What was recalled for it may be gone from its context too.
    store.database.run("DELETE FROM shown WHERE session = ? AND time < ?", session, time)
    store.database.run("REPLACE INTO endings VALUES (?, ?)", session, time)


def ended_at(store: Store, session: str) -> int:
    return store.database.value("SELECT time FROM endings WHERE session = ?", session) or 0


def record_retrieved(store: Store, items: Iterable[str]) -> None:
    """Record that a search returned these items. This gives up at once if the database is locked."""
    if rows := [(item,) for item in items]:
        with suppress(apsw.BusyError, apsw.ReadOnlyError), store.database.transaction(timeout=0):
            store.database.run_many("INSERT OR IGNORE INTO retrieved VALUES (?)", rows)
