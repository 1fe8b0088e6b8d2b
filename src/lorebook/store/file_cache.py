"""Caches how far transcripts and persona files have been read. Without it, they are read again."""

from lorebook.store.store import Store

FOLDER = "."
"""The path under which a persona's folder itself has a stamp."""


def stamps(store: Store, persona: str) -> dict[str, str]:
    """The stamp that each of a persona's files had on disk when it was last recorded."""
    return dict(store.database.rows("SELECT path, stamp FROM file_stamps WHERE persona = ?", persona))


def stamp(store: Store, persona: str, path: str) -> str | None:
    found: str | None = store.database.value(
        "SELECT stamp FROM file_stamps WHERE persona = ? AND path = ?", persona, path
    )
    return found


def set_stamp(store: Store, persona: str, path: str, stamp: str) -> None:
    store.database.run("REPLACE INTO file_stamps VALUES (?, ?, ?)", persona, path, stamp)


def set_stamps(store: Store, persona: str, stamps: dict[str, str]) -> None:
    with store.database.transaction():
        store.database.run("DELETE FROM file_stamps WHERE persona = ?", persona)
        store.database.run_many("INSERT INTO file_stamps VALUES (?, ?, ?)", [(persona, *row) for row in stamps.items()])


def reset_stamps(store: Store) -> None:
    """Force every file to be read again, because the log has changed although the files have not."""
    # A stamp is spoiled and not emptied, since its start is what tells a file that was renamed.
    store.database.run("UPDATE file_stamps SET stamp = stamp || '?' WHERE path != ?", FOLDER)


def watch(store: Store, persona: str, path: str) -> None:
    """Start tracking a file that a sync has written, even if it lies behind a symbolic link."""
    store.database.run("INSERT OR IGNORE INTO file_stamps VALUES (?, ?, '')", persona, path)


def cursor(store: Store, transcript: int) -> list[tuple[str, int]]:
    """The id and the offset of the last turn that was read from a transcript, if there was one."""
    return store.database.rows("SELECT turn, offset FROM cursors WHERE file = ?", transcript)


def set_cursor(store: Store, transcript: int, turn: str, offset: int) -> None:
    store.database.run("REPLACE INTO cursors VALUES (?, ?, ?)", transcript, turn, offset)


def note_messages(store: Store, transcript: int, messages: list[tuple[int, str]]) -> None:
    """Remember a transcript's messages by their turns' offsets and their ids, since the next reading skips them."""
    rows = [(transcript, *message) for message in messages]
    with store.database.transaction():
        store.database.run_many("REPLACE INTO messages_read VALUES (?, ?, ?)", rows)


def messages_through(store: Store, transcript: int, offset: int) -> list[str]:
    """The ids of a transcript's messages, up to the end of the turn at `offset`."""
    sql = "SELECT message FROM messages_read WHERE file = ? AND offset <= ? ORDER BY offset, rowid"
    return store.database.column(sql, transcript, offset)
