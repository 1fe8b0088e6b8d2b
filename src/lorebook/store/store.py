"""The log and its state, kept in step."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from lorebook.base.home import Home
from lorebook.store.database import LOCK_TIMEOUT, Damaged
from lorebook.store.log.events import Draft
from lorebook.store.log.sqlite import Log
from lorebook.store.state.tables import State
from lorebook.store.table import ItemTable, R, Table


class Store:
    def __init__(self, home: Home, *, rebuild: bool = False, open_log: Callable[[str], Log] = Log) -> None:
        self.home = home
        self._timeout = LOCK_TIMEOUT
        home.create()
        # Any other kind of log is a copy, and fills itself again.
        if open_log is Log:
            check_not_emptied(home)
        self.log = open_log(home.log)
        try:
            if rebuild:
                # The state may be all that can still be read.
                self.log.check()
            self.state = State(home, self.log, rebuild=rebuild)
        except BaseException:
            self.log.close()
            raise
        self.database = self.state.database
        """The state's database. Only `store/` writes SQL on its tables."""
        self.items = ItemTable(self.database)

    def table(self, row: type[R]) -> Table[R]:
        return Table(self.database, row)

    def domains(self) -> list[tuple[str, str]]:
        """Each persona and domain that holds an item."""
        return self.database.rows("SELECT persona, domain FROM domains")

    @contextmanager
    def write(self) -> Iterator[list[Draft]]:
        """Collect events while no other process can append, then store all of them or none.

        The state is current inside, so a rule checked there cannot be broken by another writer.
        """
        drafts: list[Draft] = []
        # A long catch-up belongs outside the lock.
        self.state.catch_up()
        with self.log.transaction(self._timeout):
            self.state.catch_up()
            yield drafts
            self.log.append(drafts)
        self.state.catch_up()

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Wait only a second for the log's lock. This is for incidental writes during a read."""
        timeout, self._timeout = self._timeout, 1.0
        try:
            yield
        finally:
            self._timeout = timeout

    @contextmanager
    def small_caches(self) -> Iterator[None]:
        with self.database.small_cache(), self.log.database.small_cache():
            yield

    def was_replaced(self) -> bool:
        return self.database.was_replaced() or self.log.database.was_replaced()

    def close(self) -> None:
        self.database.close()
        self.log.close()


def check_not_emptied(home: Home) -> None:
    """Refuse an emptied log. SQLite would treat it as new, and in a week every good backup would be rotated out."""
    with suppress(FileNotFoundError):
        if glob.glob("*/state.db", root_dir=home.cache) and not os.path.getsize(home.log):
            raise Damaged(home.log, "it is empty")
