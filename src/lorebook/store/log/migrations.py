"""The log's schema, as the steps that build it. A released step never changes."""

from collections.abc import Sequence

from lorebook.base.errors import Refused
from lorebook.store.database import Database

MIGRATIONS = (
    """
    CREATE TABLE events (
        position INTEGER PRIMARY KEY,
        time INTEGER NOT NULL,
        id TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        version INTEGER NOT NULL,
        replica TEXT NOT NULL,
        refs TEXT NOT NULL,
        body TEXT,
        sources TEXT NOT NULL
    ) STRICT;
    CREATE INDEX erasures ON events (position) WHERE kind IN ('items.erased', 'items.expired');
    CREATE TABLE refs (
        target TEXT NOT NULL,
        position INTEGER NOT NULL,
        PRIMARY KEY (target, position)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE sources (
        source TEXT NOT NULL,
        position INTEGER NOT NULL,
        PRIMARY KEY (source, position)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE erased (id TEXT PRIMARY KEY, only_expired INTEGER NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TABLE stripped (
        cause INTEGER NOT NULL,
        position INTEGER NOT NULL,
        PRIMARY KEY (cause, position)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE replica (id TEXT NOT NULL, clock INTEGER NOT NULL, place TEXT NOT NULL) STRICT;
    """,
)


def migrate(database: Database, migrations: Sequence[str] = MIGRATIONS) -> None:
    """Apply the missing steps in one transaction, so that a failure leaves the log as it was."""
    if _version(database, migrations) == len(migrations):
        return
    with database.transaction():
        for step in migrations[_version(database, migrations) :]:
            database.run(step)
        database.run(f"PRAGMA user_version = {len(migrations)}")


def _version(database: Database, migrations: Sequence[str]) -> int:
    version: int = database.value("PRAGMA user_version")
    if version > len(migrations):
        raise Refused(f"{database.path} was written by a newer Lorebook. Upgrade Lorebook to open it.")
    return version
