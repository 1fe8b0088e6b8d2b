"""Where tokens and sign-ins are kept: in the home, or in PostgreSQL. The same SQL serves both."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING, Any, Protocol

from lorebook.base.errors import InvalidInput
from lorebook.base.extras import needs
from lorebook.base.home import Home
from lorebook.store.database import Database, storage_errors
from lorebook.store.log.migrations import migrate

if TYPE_CHECKING:
    from lorebook.store.log.postgres import Postgres

_SCHEMA = """
    CREATE TABLE tokens (
        id text PRIMARY KEY,
        name text NOT NULL,
        tenant text NOT NULL,
        access text NOT NULL,
        personas text NOT NULL,
        domains text NOT NULL,
        created bigint NOT NULL,
        used bigint,
        parent text REFERENCES tokens ON DELETE CASCADE,
        digest text UNIQUE,
        expires bigint,
        refresh text UNIQUE,
        client text,
        UNIQUE (tenant, name)
    );
    CREATE TABLE tickets (key text PRIMARY KEY, data text NOT NULL, expires bigint NOT NULL);
"""
_QUOTAS = "CREATE TABLE quotas (tenant text PRIMARY KEY, bytes bigint NOT NULL);"


class AuthDatabase(Protocol):
    def rows(self, sql: str, *values: Any) -> list[Any]:
        """Run one statement and commit it durably. This is safe to call from any thread."""

    def close(self) -> None: ...


class SqliteAuthDatabase:
    def __init__(self, home: Home) -> None:
        self._home, self._lock = home, threading.Lock()
        with storage_errors(home.root):
            self._database = Database(os.path.join(home.folder(), "server.db"), durable=True)
            migrate(self._database, [_SCHEMA, _QUOTAS])
            self._database.run("PRAGMA foreign_keys = ON")

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self._lock, storage_errors(self._home.root):
            return self._database.rows(sql, *values)

    def close(self) -> None:
        self._database.close()


def connect(url: str) -> Postgres:
    if not url.startswith(("postgresql://", "postgres://")):
        raise InvalidInput("The database's address has to begin with postgresql://. Correct it, or leave it out.")
    with needs("server", "PostgreSQL"):
        from lorebook.store.log import postgres
    return postgres.Postgres(url, (postgres.SCHEMA + _SCHEMA, _QUOTAS))
