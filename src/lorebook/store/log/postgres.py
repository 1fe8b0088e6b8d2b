"""The log in PostgreSQL, which holds the events of many tenants for many replicas.

A replica reads from a copy in SQLite, with the same positions. So there is one fold and one way of erasing, and a
search costs the database a single query: whether anything is new.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool

from lorebook.base.errors import InvalidInput, Refused, Unavailable
from lorebook.store.database import LOCK_TIMEOUT
from lorebook.store.log.size import SIZE
from lorebook.store.log.sqlite import COLUMNS, Diverged, Log, event_of

SCHEMA = """
    CREATE TABLE tenants (name text PRIMARY KEY, last_event text);
    CREATE TABLE events (
        tenant text NOT NULL REFERENCES tenants,
        position bigint NOT NULL,
        time bigint NOT NULL,
        id text NOT NULL,
        kind text NOT NULL,
        version integer NOT NULL,
        replica text NOT NULL,
        refs text NOT NULL,
        body text,
        sources text NOT NULL,
        PRIMARY KEY (tenant, position),
        UNIQUE (tenant, id)
    );
"""
_PAGE = 4000
_SEE_LATEST = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
"""A database may default to a stricter level, at which whoever waited for a lock misses what its holder wrote."""
_CONNECTION_OPTIONS: dict[str, Any] = {
    "autocommit": True,
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    # Text would otherwise come as bytes from a database that has no encoding.
    "client_encoding": "UTF8",
}

Connection = psycopg.Connection[tuple[Any, ...]]


class Postgres:
    def __init__(self, url: str, migrations: tuple[str, ...]) -> None:
        try:
            with psycopg.connect(url, **_CONNECTION_OPTIONS) as connection:
                if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
                    advice = "Create the database with ENCODING UTF8."
                    raise InvalidInput(f"{encoding} cannot hold every character. {advice}")
                _migrate(connection, migrations)
        except psycopg.OperationalError as error:
            cause = str(error).partition("\n")[0]
            raise Unavailable(f"PostgreSQL cannot be reached: {cause}. Check the address, and that it runs.") from None
        except psycopg.Error as error:
            # The driver's own complaint about an address quotes it, password and all.
            cause = error.diag.message_primary or "the address is malformed"
            raise InvalidInput(
                f"PostgreSQL cannot be used: {cause}. Give postgresql://USER:PASSWORD@HOST/DATABASE, "
                "with a database that belongs to that user and holds nothing else."
            ) from None
        # With a long `reconnect_timeout`, the pool would still be backing off well after the database is back.
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            url, kwargs=_CONNECTION_OPTIONS, min_size=1, max_size=16, timeout=3, reconnect_timeout=1, open=True
        )

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        try:
            with self._pool.connection() as connection:
                yield connection
        except psycopg.errors.LockNotAvailable as error:
            raise Unavailable("Another request is still writing to this memory. Try again shortly.") from error
        except psycopg.errors.DiskFull as error:
            raise Unavailable("The database's disk is full. Ask the server's operator to make room.") from error
        except (psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError) as error:
            # One dead connection means that the others are dead too.
            self._pool.drain()
            raise Unavailable("The database does not answer. Try again shortly.") from error

    def rows(self, sql: str, *values: Any) -> list[Any]:
        """Run one statement, which uses SQLite's `?` placeholders."""
        with self.connection() as connection:
            cursor = connection.execute(sql.replace("?", "%s"), values)
            return cursor.fetchall() if cursor.description else []

    def log(self, tenant: str, copy: str) -> Log:
        return PostgresLog(self, tenant, copy)

    def last_events(self, tenants: Collection[str]) -> dict[str, str | None]:
        return dict(self.rows("SELECT name, last_event FROM tenants WHERE name = ANY(?)", list(tenants)))

    def size(self, tenant: str) -> int:
        return int(self.rows(f"SELECT {SIZE} FROM events WHERE tenant = ?", tenant)[0][0])

    @contextmanager
    def locked(self, tenant: str, timeout: float = LOCK_TIMEOUT) -> Iterator[Connection]:
        """A transaction in which nobody else writes for a tenant, so that positions are committed in order."""
        with self.connection() as connection:
            # A replica that hangs with the lock is cut off. A commit waits for the disk, whatever the default.
            connection.execute(
                f"BEGIN; {_SEE_LATEST}; SET LOCAL lock_timeout = {timeout * 1000:.0f}; "
                "SET LOCAL idle_in_transaction_session_timeout = '2min'; "
                "SELECT set_config('synchronous_commit', 'on', true) "
                "WHERE current_setting('synchronous_commit') = 'off'"
            )
            sql = "INSERT INTO tenants VALUES (%s) ON CONFLICT (name) DO UPDATE SET name = excluded.name"
            connection.execute(sql, [tenant])
            yield connection

    def wipe(self, tenant: str, last_event: str | None, *, regardless: bool = False) -> bool:
        """Delete a tenant's events and return True, unless an event has been written after `last_event`."""
        with self.locked(tenant) as connection:
            found = connection.execute("SELECT last_event FROM tenants WHERE name = %s", [tenant]).fetchone()
            if may_wipe := regardless or found == (last_event,):
                connection.execute("DELETE FROM events WHERE tenant = %s", [tenant])
                connection.execute("DELETE FROM tenants WHERE name = %s", [tenant])
        return may_wipe

    def close(self) -> None:
        self._pool.close()


class PostgresLog(Log):
    """One tenant's log. What other replicas wrote is seen after `follow`, and inside a transaction."""

    def __init__(self, postgres: Postgres, tenant: str, copy: str) -> None:
        super().__init__(copy, durable=False)
        self._postgres, self._tenant = postgres, tenant

    def follow(self) -> bool:
        before = self.head()
        with self._postgres.connection() as connection:
            self._follow(connection)
        return self.head() > before

    @contextmanager
    def transaction(self, timeout: float = LOCK_TIMEOUT) -> Iterator[None]:
        """The database commits first. A copy that is behind catches up, but one that is ahead would be wrong."""
        with self._postgres.locked(self._tenant, timeout) as connection:
            self._follow(connection)
            with super().transaction(timeout):
                before = self.head()
                yield
                self._publish(connection, before)
                connection.commit()

    def _follow(self, connection: Connection) -> None:
        sql = f"SELECT position, {COLUMNS} FROM events WHERE tenant = %s AND position >= %s ORDER BY 1 LIMIT {_PAGE}"
        while True:
            rows = connection.execute(sql, [self._tenant, head := self.head()]).fetchall()
            if head and (not rows or rows[0][2] != self.id_at(head)):
                raise Diverged("This memory was wiped or restored a moment ago. Try again.")
            if rows and rows[-1][0] > head:
                with super().transaction():
                    head = self.head()
                    self._insert([event_of(*row) for position, *row in rows if position > head])
            if len(rows) < _PAGE:
                return

    def _publish(self, connection: Connection, after: int) -> None:
        if not (rows := self.database.rows(f"SELECT position, {COLUMNS} FROM events WHERE position > ?", after)):
            return
        with connection.cursor().copy(f"COPY events (tenant, position, {COLUMNS}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row((self._tenant, *row))
        if stripped := self.database.column("SELECT position FROM stripped WHERE cause > ?", after):
            sql = "UPDATE events SET body = NULL WHERE tenant = %s AND position = ANY(%s)"
            connection.execute(sql, [self._tenant, stripped])
        sql = "UPDATE tenants SET last_event = %s WHERE name = %s"
        connection.execute(sql, [self.last_event(), self._tenant])


def _migrate(connection: Connection, migrations: tuple[str, ...]) -> None:
    with connection.transaction():
        connection.execute(_SEE_LATEST)
        connection.execute("SELECT pg_advisory_xact_lock(hashtext('lorebook'))")
        connection.execute("CREATE TABLE IF NOT EXISTS migrations (step integer PRIMARY KEY)")
        done = len(connection.execute("SELECT step FROM migrations").fetchall())
        if done > len(migrations):
            raise Refused("The database was written by a newer Lorebook. Upgrade Lorebook to open it.")
        for number, step in enumerate(migrations[done:], done + 1):
            connection.execute(step)
            connection.execute("INSERT INTO migrations VALUES (%s)", [number])
