"""The tenants that a server has open. Each has a log, a state and indexes of its own, so none can reach another's."""

from __future__ import annotations

import glob
import os
import shutil
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from lorebook.base import limits, system
from lorebook.base.errors import LorebookError, Refused, Unavailable
from lorebook.base.home import Home
from lorebook.base.settings import Config
from lorebook.core import Core
from lorebook.doors.server.hosted import HostedCore, HostedHome
from lorebook.doors.server.tokens import DEFAULT_TENANT
from lorebook.replication.erasure.scrubbing import scrub
from lorebook.store.database import LOCK_TIMEOUT, Damaged, storage_errors
from lorebook.store.log.size import bytes_after
from lorebook.store.log.sqlite import Diverged, Log

if TYPE_CHECKING:
    from lorebook.store.log.postgres import Postgres


class _Tenant:
    """A request holds `request_lock`, and uses `core`. Indexing holds `index_lock`, and opens a core of its own."""

    def __init__(self, name: str, home: Home) -> None:
        self.name, self.home = name, home
        self.request_lock, self.index_lock = threading.Lock(), threading.Lock()
        self.core: Core | None = None
        self.users = 0
        self.last_event: str | None = None
        self.is_due = False

    def close(self, *, and_delete: bool) -> None:
        with self.index_lock:
            if self.core:
                self.core.close()
            self.core, self.last_event, self.is_due = None, None, False
            if and_delete:
                shutil.rmtree(self.home.root, ignore_errors=True)


class Tenants:
    """Without `postgres`, the default tenant is the home itself, and each other has its log in a folder there.

    With it, the folders are a cache, and at most `capacity` of them are kept.
    """

    def __init__(self, home: Home, postgres: Postgres | None, capacity: int) -> None:
        self._home, self._postgres, self._capacity = home, postgres, capacity
        self._folder = home.path("cache", "tenants") if postgres else home.path("tenants")
        self._open: OrderedDict[str, _Tenant] = OrderedDict()
        self._table_lock = threading.Lock()

    def resume(self) -> None:
        """Register the tenants that an earlier run left in the cache, so that eviction and erasures reach them."""
        for name in self._folders() if self._postgres else ():
            with self._held(name) as tenant:
                tenant.last_event = "unknown"

    def __len__(self) -> int:
        return len(self._open)

    def behind(self) -> int:
        """Count the tenants that have indexing to do."""
        with self._table_lock:
            return sum(tenant.is_due or tenant.index_lock.locked() for tenant in self._open.values())

    def exists(self, name: str) -> bool:
        if self._postgres:
            return name in self._postgres.last_events([name])
        return os.path.exists(self._home_of(name).log)

    def stored(self) -> list[str]:
        """List the tenants that have a log. A leaderboard user's name is its token's tenant, a dot and a hash."""
        if self._postgres:
            return [name for (name,) in self._postgres.rows("SELECT name FROM tenants")]
        return self._folders()

    def size(self, name: str) -> int | None:
        """The bytes that count towards a tenant's quota, or None if its log cannot be read."""
        if self._postgres:
            return self._postgres.size(name)
        home = self._home_of(name)
        # The operator must still be able to list the others, and to delete this one.
        with suppress(LorebookError), storage_errors(home.root), _locked(home.root, shared=True):
            if not self.exists(name):
                return 0
            with closing(Log(home.log).database) as log:
                return bytes_after(log, 0)
        return None

    def is_home(self, name: str) -> bool:
        return name == DEFAULT_TENANT and not self._postgres

    @contextmanager
    def use(self, name: str, check: Callable[[], None] = lambda: None) -> Iterator[Core]:
        """A tenant's memory, with every write that any replica has acknowledged. One caller has it at a time.

        `check` is called before anything that could bring a deleted tenant back.
        """
        with self._held(name) as tenant, self._exclusive(tenant), self._current(tenant, check) as core:
            yield core

    def wipe(self, name: str, last_event: str | None) -> None:
        """Delete all that a tenant has, provided that `last_event` is still its latest."""
        if self.is_home(name):
            raise Refused("This tenant is the server's own home, and no mirror. Make the mirror's token with --tenant.")
        with self._held(name) as tenant, self._exclusive(tenant):
            if self._postgres:
                is_due = self._postgres.wipe(name, last_event)
            else:
                with self._current(tenant) as core:
                    is_due = core.store.log.last_event() == last_event
            if not is_due:
                raise Diverged("Something was written since the last pull. Pull, and try again.")
            tenant.close(and_delete=True)

    def delete(self, name: str) -> None:
        """Delete a tenant and its leaderboard users, from any process. A running server finds them `outdated`."""
        for stored in (stored for stored in self.stored() if stored.partition(".")[0] == name):
            if self._postgres:
                self._postgres.wipe(stored, None, regardless=True)
            else:
                with _locked(folder := self._home_of(stored).root, shared=False):
                    shutil.rmtree(folder)
            self.follow(stored)

    def outdated(self) -> list[str]:
        """The open tenants that another process has written to, wiped or deleted."""
        with self._table_lock:
            known = {name: tenant.last_event for name, tenant in self._open.items()}
        if not self._postgres:
            return [name for name in known if known[name] and not self.exists(name)]
        latest = self._postgres.last_events(known)
        return [name for name in known if known[name] != latest.get(name)]

    def follow(self, name: str) -> None:
        """Bring an open tenant up to date, though nobody is asking about it here."""
        with self._held(name, only_if_open=True) as tenant, self._exclusive(tenant):
            if self._open.get(name) is not tenant:
                return
            if self.exists(name):
                with self._current(tenant):
                    return
            tenant.close(and_delete=self._postgres is not None)

    def names(self) -> list[str]:
        with self._table_lock:
            return list(self._open)

    def keep_up(self, name: str) -> bool:
        """Take a step of a tenant's scrubbing, indexing and embedding, and say whether more is left."""
        with (
            self._held(name, only_if_open=True) as tenant,
            storage_errors(self._home.root),
            _locked(tenant.home.root, shared=True),
            tenant.index_lock,
        ):
            is_due, tenant.is_due = tenant.is_due, False
            if not (is_due and os.path.exists(tenant.home.log)):
                return False
            with closing(self._core(tenant)) as core:
                core.refresh()
                scrub(core)
                core.index.passages.catch_up()
                core.index.keywords.catch_up(wait=False)
                # Each search says that it lacks the vectors, and why.
                with suppress(Unavailable):
                    vectors = core.index.vectors(Config(core.home))
                    tenant.is_due |= bool(vectors and vectors.step())
            return tenant.is_due

    def close(self) -> None:
        with self._table_lock:
            while self._open:
                self._open.popitem()[1].close(and_delete=False)

    @contextmanager
    def _held(self, name: str, *, only_if_open: bool = False) -> Iterator[_Tenant]:
        """While it is held, a tenant is not closed to make room."""
        with self._table_lock:
            tenant = self._open.get(name) or _Tenant(name, self._home_of(name))
            if not only_if_open:
                self._open[name] = tenant
                self._open.move_to_end(name)
            if tenant.users >= limits.WAITING_REQUESTS:
                raise Unavailable("Too many requests are waiting for this memory. Try again shortly.")
            tenant.users += 1
        try:
            yield tenant
        finally:
            with self._table_lock:
                tenant.users -= 1
                idle = [other for other in self._open.values() if not other.users]
                for oldest in idle[: max(0, len(self._open) - self._capacity)]:
                    self._open.pop(oldest.name).close(and_delete=self._postgres is not None)

    @contextmanager
    def _exclusive(self, tenant: _Tenant) -> Iterator[None]:
        if not tenant.request_lock.acquire(timeout=LOCK_TIMEOUT):
            raise Unavailable("This memory is being loaded, or is busy with a long write. Try again shortly.")
        try:
            with storage_errors(self._home.root), _locked(tenant.home.root, shared=True):
                yield
        except Unavailable as error:
            if not (self._postgres and isinstance(error.__cause__, Damaged)):
                raise
            tenant.close(and_delete=True)
            raise Unavailable("This replica's copy was damaged, and will be rebuilt. Try again.") from error
        finally:
            tenant.request_lock.release()

    @contextmanager
    def _current(self, tenant: _Tenant, check: Callable[[], None] = lambda: None) -> Iterator[Core]:
        try:
            core = self._refreshed(tenant, check)
        except Diverged:
            tenant.close(and_delete=True)
            core = self._refreshed(tenant, check)
        try:
            yield core
        finally:
            if (last_event := core.store.log.last_event()) != tenant.last_event:
                tenant.last_event, tenant.is_due = last_event, True

    def _refreshed(self, tenant: _Tenant, check: Callable[[], None]) -> Core:
        if tenant.core and tenant.core.store.log.database.was_replaced():
            tenant.close(and_delete=False)
        if not (tenant.core and tenant.last_event):
            check()
        if tenant.core is None:
            if isinstance(tenant.home, HostedHome):
                tenant.home.adopt(Config(self._home))
            tenant.core = self._core(tenant)
        tenant.core.refresh()
        if tenant.core.store.log.follow():
            tenant.core.refresh()
        return tenant.core

    def _core(self, tenant: _Tenant) -> Core:
        if self._postgres:
            return HostedCore(tenant.home, open_log=partial(self._postgres.log, tenant.name))
        return (HostedCore if tenant.home.is_hosted else Core)(tenant.home)

    def _home_of(self, name: str) -> Home:
        return self._home if self.is_home(name) else HostedHome(os.path.join(self._folder, name))

    def _folders(self) -> list[str]:
        return [name.rstrip(os.sep) for name in glob.glob("*/", root_dir=self._folder)]


@contextmanager
def _locked(folder: str, *, shared: bool) -> Iterator[None]:
    """Lock a tenant's folder. A server holds the shared lock, so that it never writes during a deletion."""
    with ExitStack() as stack:
        with suppress(FileNotFoundError):
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            system.lock(descriptor, wait=True, shared=shared)
        yield
