"""The tenants that a server has open. Each has a log, a state and indexes of its own, so none can reach another's."""

from __future__ import annotations

import glob
import os
import shutil
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from lorebook.config import Config
from lorebook.core import Core
from lorebook.database import PATIENCE, storage_errors
from lorebook.erasure.scrubbing import scrub
from lorebook.home import Home
from lorebook.log.sqlite import Diverged
from lorebook.model import limits
from lorebook.model.errors import Refused, Unavailable
from lorebook.server.hosted import HostedCore, HostedHome
from lorebook.server.tokens import DEFAULT_TENANT

if TYPE_CHECKING:
    from lorebook.log.postgres import Postgres


class _Tenant:
    """A request holds `turn`, and uses `core`. Indexing holds `upkeep`, and opens a core of its own."""

    def __init__(self, name: str, home: Home) -> None:
        self.name, self.home = name, home
        self.turn, self.upkeep = threading.Lock(), threading.Lock()
        self.core: Core | None = None
        self.users = 0
        self.last_event: str | None = None
        self.is_due = False

    def close(self, *, and_delete: bool) -> None:
        with self.upkeep:
            if self.core:
                self.core.close()
            self.core, self.last_event, self.is_due = None, None, False
            if and_delete:
                shutil.rmtree(self.home.root, ignore_errors=True)


class Tenants:
    """Without `postgres`, the default tenant is the home itself, and each other has its log in a folder there.

    With it, the folders are a cache, and at most `most` of them are kept.
    """

    def __init__(self, home: Home, postgres: Postgres | None, most: int) -> None:
        self._home, self._postgres, self._most = home, postgres, most
        self._folder = home.path("cache", "tenants") if postgres else home.path("tenants")
        self._open: OrderedDict[str, _Tenant] = OrderedDict()
        self._listing = threading.Lock()
        # What an earlier run left has to be bounded too, and reached by erasures.
        for name in os.listdir(self._folder) if postgres and os.path.isdir(self._folder) else ():
            with self._held(name) as tenant:
                tenant.last_event = "unknown"

    def __len__(self) -> int:
        return len(self._open)

    def behind(self) -> int:
        """How many have indexing to do."""
        with self._listing:
            return sum(tenant.is_due or tenant.upkeep.locked() for tenant in self._open.values())

    def exists(self, name: str) -> bool:
        if self._postgres:
            return name in self._postgres.last_events([name])
        return os.path.exists(self._home_of(name).log)

    def under(self, name: str) -> list[str]:
        """The tenants of the leaderboard's users, which are named after their token's."""
        if self._postgres:
            return [
                row[0] for row in self._postgres.rows("SELECT name FROM tenants WHERE starts_with(name, ?)", f"{name}.")
            ]
        return glob.glob(f"{name}.*", root_dir=self._folder)

    @contextmanager
    def use(self, name: str) -> Iterator[Core]:
        """A tenant's memory, with every write that any replica has acknowledged. One caller has it at a time."""
        with self._held(name) as tenant, self._turn(tenant) as core:
            yield core

    def wipe(self, name: str, last_event: str | None, *, regardless: bool = False) -> None:
        """Delete all that a tenant has, provided that nothing came after some last event."""
        if not self._home_of(name).is_hosted:
            raise Refused("This tenant is the server's own home, and no mirror. Make the mirror's token with --tenant.")
        with self._held(name) as tenant, self._turn(tenant) as core:
            if self._postgres:
                is_due = self._postgres.wipe(name, last_event, regardless=regardless)
            else:
                is_due = regardless or core.store.log.last_event() == last_event
            if not is_due:
                raise Diverged("Something was written since the last pull. Pull, and try again.")
            tenant.close(and_delete=True)

    def follow(self) -> None:
        """Bring what other replicas wrote, erased or wiped to the tenants that nobody is asking about here."""
        if self._postgres:
            latest = self._postgres.last_events(names := self.names())
            for name in names:
                with self._held(name, only_if_open=True) as tenant:
                    if tenant.last_event != latest.get(name) and name in self._open:
                        with self._turn(tenant):
                            pass

    def names(self) -> list[str]:
        with self._listing:
            return list(self._open)

    def keep_up(self, name: str) -> bool:
        """Take a step of a tenant's scrubbing, indexing and embedding, and say whether more is left."""
        with self._held(name, only_if_open=True) as tenant, tenant.upkeep, storage_errors(self._home.root):
            if not tenant.is_due:
                return False
            tenant.is_due = False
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
        with self._listing:
            while self._open:
                self._open.popitem()[1].close(and_delete=False)

    @contextmanager
    def _held(self, name: str, *, only_if_open: bool = False) -> Iterator[_Tenant]:
        """While it is held, a tenant is not closed to make room."""
        with self._listing:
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
            with self._listing:
                tenant.users -= 1
                idle = [one for one in self._open.values() if not one.users]
                for oldest in idle[: max(0, len(self._open) - self._most)]:
                    self._open.pop(oldest.name).close(and_delete=self._postgres is not None)

    @contextmanager
    def _turn(self, tenant: _Tenant) -> Iterator[Core]:
        if not tenant.turn.acquire(timeout=PATIENCE):
            raise Unavailable("This memory is being loaded, or is busy with a long write. Try again shortly.")
        try:
            with storage_errors(self._home.root):
                try:
                    core = self._current(tenant)
                except Diverged:
                    tenant.close(and_delete=True)
                    core = self._current(tenant)
                try:
                    yield core
                finally:
                    if tenant.core and (last_event := core.store.log.last_event()) != tenant.last_event:
                        tenant.last_event, tenant.is_due = last_event, True
        finally:
            tenant.turn.release()

    def _current(self, tenant: _Tenant) -> Core:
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
        if name == DEFAULT_TENANT and not self._postgres:
            return self._home
        return HostedHome(os.path.join(self._folder, name))
