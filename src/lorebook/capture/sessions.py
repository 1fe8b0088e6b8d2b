"""What running sessions were told. This is only a cache: losing it costs a repeated hit at worst."""

from collections.abc import Iterable

from lorebook.memory.store import Store
from lorebook.model import times

_KEPT = 30 * times.DAY


def briefed(store: Store, session: str, persona: str, items: Iterable[str]) -> None:
    """A session that needed a briefing has lost whatever it was shown before."""
    with store.database.transaction():
        for table in ("sessions", "shown"):
            store.database.run(f"DELETE FROM {table} WHERE session = ? OR time < ?", session, times.now() - _KEPT)
        store.database.run("INSERT INTO sessions VALUES (?, ?, ?)", session, persona, times.now())
        _insert_shown(store, session, items)


def persona_of(store: Store, session: str) -> str | None:
    """A session stays with the persona that it was briefed as, even if the default changes meanwhile."""
    persona: str | None = store.database.value("SELECT persona FROM sessions WHERE session = ?", session)
    return persona


def shown(store: Store, session: str) -> set[str]:
    return set(store.database.column("SELECT item FROM shown WHERE session = ?", session))


def show(store: Store, session: str, items: Iterable[str]) -> None:
    with store.database.transaction():
        _insert_shown(store, session, items)


def _insert_shown(store: Store, session: str, items: Iterable[str]) -> None:
    store.database.run_many("REPLACE INTO shown VALUES (?, ?, ?)", [(session, item, times.now()) for item in items])
