"""The SQLite connection that both the log and the derived state use."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import apsw

from lorebook.base import system, times
from lorebook.base.errors import InvalidInput, Unavailable
from lorebook.base.home import Home

LOCK_TIMEOUT = 30.0
"""Seconds that a writer waits for another."""

_CACHE_KIB, _SMALL_CACHE_KIB = 65_536, 16_384
_CORRUPTION_ERRORS = (apsw.CorruptError, apsw.NotADBError, UnicodeDecodeError)


class Damaged(apsw.CorruptError):
    """A corruption error that names the database, since the remedy depends on which one it is."""

    def __init__(self, path: str, cause: object) -> None:
        super().__init__(f"{path} is damaged: {cause}")
        self.path, self.cause = path, str(cause)


class Database:
    def __init__(self, path: str, *, durable: bool) -> None:
        self.path = path
        self._timeout = LOCK_TIMEOUT
        self._waiting_since = 0.0
        if not os.path.exists(path):
            # SQLite would create it readable by all, and gives its journal the same mode.
            system.create_private_file(path)
        self._connection = apsw.Connection(path)
        self._inode = os.stat(path).st_ino
        self._connection.set_busy_handler(self._keep_waiting)
        self._connection.create_scalar_function("now", lambda *_: times.now(), 0)
        # SQLite's own `lower` knows only ASCII.
        self._connection.create_scalar_function("casefold", lambda *texts: str(texts[0]).casefold(), 1)
        try:
            self._use_write_ahead_log()
            self.run(
                f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'};"
                # On macOS a plain fsync leaves the data in the drive's cache.
                f"PRAGMA fullfsync = {int(durable)};"
                f"PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -{_CACHE_KIB};"
                "PRAGMA wal_autocheckpoint = 8192; PRAGMA journal_size_limit = 33554432"
            )
        except BaseException:
            self.close()
            raise

    def rows(self, sql: str, *values: Any) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except _CORRUPTION_ERRORS as error:
            raise Damaged(self.path, error) from error

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(sql, *values)), None)

    def run(self, sql: str, *values: Any) -> None:
        self.rows(sql, *values)

    def run_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except _CORRUPTION_ERRORS as error:
            raise Damaged(self.path, error) from error

    @contextmanager
    def transaction(self, timeout: float = LOCK_TIMEOUT) -> Iterator[None]:
        """Take the write lock first, so that what is read inside still holds at the commit."""
        with self._waiting_at_most(timeout):
            self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.run("ROLLBACK")

    @contextmanager
    def small_cache(self) -> Iterator[None]:
        """For bulk work, which would fill the usual cache with pages that it does not read again."""
        self.run(f"PRAGMA cache_size = -{_SMALL_CACHE_KIB}")
        try:
            yield
        finally:
            self.run(f"PRAGMA cache_size = -{_CACHE_KIB}")

    def snapshot(self) -> AbstractContextManager[object]:
        """Make several reads see the same committed state."""
        return self._connection

    def purge(self) -> None:
        """Leave nothing that was deleted in the file or in its journal."""
        # `secure_delete` misses the copies that a row leaves behind when it moves between pages.
        self.run("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")
        self._connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def empty_journal(self) -> None:
        """Give back the journal's space, which it keeps while any process has the file open. This waits for nobody."""
        with self._waiting_at_most(0), suppress(apsw.BusyError):
            # Only the second, short step keeps writers out.
            self._connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)
            self._connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def was_replaced(self) -> bool:
        """Whether the file was deleted or swapped since it was opened."""
        try:
            return os.stat(self.path).st_ino != self._inode
        except FileNotFoundError:
            return True

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _waiting_at_most(self, seconds: float) -> Iterator[None]:
        self._timeout = seconds
        try:
            yield
        finally:
            self._timeout = LOCK_TIMEOUT

    def _keep_waiting(self, attempts: int) -> bool:
        if attempts == 0:
            self._waiting_since = time.monotonic()
        # SQLite's own back-off grows to 100 ms, and would miss the gaps between an import's batches.
        time.sleep(0.002)
        return time.monotonic() - self._waiting_since < self._timeout

    def _use_write_ahead_log(self) -> None:
        # When several processes create one database, this fails without calling the busy handler.
        deadline = time.monotonic() + LOCK_TIMEOUT
        while True:
            try:
                return self.run("PRAGMA journal_mode = WAL")
            except apsw.BusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)


@contextmanager
def foreign_database(path: "str | os.PathLike[str]", tables: Collection[str]) -> Iterator[apsw.Connection]:
    """Open another program's database, allowing reads of `tables` only. No file is written, not even a journal."""

    def authorise(action: int, table: str | None, *_: str | None) -> int:
        is_allowed = table in tables or str(table).startswith(("sqlite_", "pragma_"))
        return apsw.SQLITE_DENY if action == apsw.SQLITE_READ and not is_allowed else apsw.SQLITE_OK

    # With no journal nobody is writing, and opening it in the usual way would create one.
    mode = "mode=ro" if any(os.path.exists(f"{path}-{journal}") for journal in ("wal", "journal")) else "immutable=1"
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    # In the usual URL a Windows share's server is the host, which SQLite refuses.
    escaped = "".join(f"%{byte:02X}" for byte in os.fsencode(Path(path).absolute()))
    try:
        with closing(apsw.Connection(f"file:{escaped}?{mode}", flags)) as connection:
            connection.set_busy_timeout(int(LOCK_TIMEOUT * 1000))
            ((encoding,),) = connection.execute("PRAGMA encoding").fetchall()
            connection.create_scalar_function("decoded", partial(_decoded, str(encoding)), 1)
            connection.authorizer = authorise
            yield connection
    except apsw.Error as error:
        raise InvalidInput(
            f"{path} cannot be read: {error}. Try a copy that was made while its program was closed."
        ) from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} holds text that is not valid Unicode. Correct or delete that row.") from None


def foreign_value(column: str) -> str:
    """SQL for a column of another program's database. SQLite stores broken text, which apsw would refuse to read."""
    return f"""iif(typeof("{column}") = 'text', decoded(CAST("{column}" AS BLOB)), "{column}")"""


def _decoded(encoding: str, text: Any) -> str:
    return str(text, encoding, "replace")


def foreign_columns(path: Path, tables: Collection[str]) -> dict[str, set[str]]:
    """The column names of each of `tables` that exists in another program's database."""
    with foreign_database(path, tables) as database:
        columns = {table: {row[1] for row in database.execute(f"PRAGMA table_info({table})")} for table in tables}
    return {table: names for table, names in columns.items() if names}


@contextmanager
def storage_errors(home: str) -> Iterator[None]:
    """Turn a failure of the disk or of SQLite into one that names the next step."""
    try:
        yield
    except (apsw.BusyError, apsw.LockedError) as error:
        raise Unavailable(f"Another program is holding a database in {home} locked. Close it and try again.") from error
    except Damaged as error:
        if Path(error.path).is_relative_to(Home(home).cache):
            raise Unavailable(f"{error}. Run `lorebook index --rebuild`.") from error
        remedy = "Run `lorebook restore`" if error.path == Home(home).log else "Put a copy from a backup in its place"
        raise Unavailable(f"{error}. {remedy}.") from error
    except FileNotFoundError as error:
        raise Unavailable(f"{error.filename} does not exist. Check the path.") from error
    except (apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.CantOpenError, OSError) as error:
        if isinstance(error, apsw.CantOpenError) and len(os.fsencode(os.path.realpath(home))) > 450:
            raise Unavailable(f"SQLite takes paths of up to 512 bytes. Move {home} to a shorter one.") from error
        raise Unavailable(f"{error}. Check the free space and the permissions of {home}.") from error
