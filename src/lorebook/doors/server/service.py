"""One running server: its records and tenants, and the thread that keeps their indexes current."""

import logging
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial

from lorebook.base import system
from lorebook.base.errors import InvalidInput, Refused, Unavailable
from lorebook.base.home import Home
from lorebook.base.locks import Lock
from lorebook.base.settings import Config
from lorebook.core import Core
from lorebook.doors.server.guest import Guest, ViewChoice
from lorebook.doors.server.quotas import OverQuota
from lorebook.doors.server.registry import Registry
from lorebook.doors.server.tokens import Token
from lorebook.replication.sync import server_side
from lorebook.search.embedders import Choice, open_embedder
from lorebook.store.kinds.items import is_removal
from lorebook.store.log.events import Event
from lorebook.store.memory.projects import resolve_domain

logger = logging.getLogger("lorebook.server")

_TICK = 1.0


class Service(Registry):
    def __init__(self, home: Home, database: str | None, cached_tenants: int) -> None:
        if system.PROTECTS_OPEN_FILES:
            # A tenant's files are deleted while the server has them open.
            raise Refused("The server does not run on Windows. Run it in WSL or in a container.")
        super().__init__(home, database, cached_tenants)
        self._home, self._lock = home, Lock(home, "serve")
        if not self._lock.acquire(wait=False):
            super().close()
            raise Refused(f"Another server is using {home.root}. Stop it, or give this one its own with --home.")
        self.tenants.resume()
        self._is_closing = threading.Event()
        self._indexer = threading.Thread(target=self._keep_up, daemon=True)
        self._indexer.start()

    def use(self, token: Token, tenant: str | None = None) -> AbstractContextManager[Core]:
        def check() -> None:
            # A request may have been on its way, or waiting for its turn, while its tenant was deleted.
            if not self.tokens.by_id(token.id):
                raise Refused("That token has just been revoked. Ask the server's operator for another.")

        return self.tenants.use(tenant or token.tenant, check)

    @contextmanager
    def guest(self, token: Token, choice: ViewChoice, tenant: str | None = None) -> Iterator[Guest]:
        with self.use(token, tenant) as core:
            is_mirror = partial(self.tokens.has_mirror, tenant or token.tenant)
            require_room = partial(self.quotas.require_room, token.tenant, core.store.log)
            yield Guest(core, token if tenant else self._pin_project_ids(core, token), choice, is_mirror, require_room)

    def receive(self, token: Token, core: Core, events: Sequence[Event]) -> server_side.Stored:
        """Store a push. One that does not fit is refused, but what it forgets or erases still takes effect."""
        log = core.store.log
        if additions := [event for event in log.unknown(events) if not is_removal(event)]:
            try:
                self.quotas.require_room(token.tenant, log, additions)
            except OverQuota:
                server_side.receive(core, list(filter(is_removal, events)))
                # The erasures may have made room.
                self.quotas.require_room(token.tenant, log, additions)
        return server_side.receive(core, events)

    def destroy(self, token: Token, last_event: str | None, *, regardless: bool) -> None:
        """Wipe a mirror and revoke its tokens. A write that slips in between the two is wiped as well."""
        if not regardless:
            self.tenants.wipe(token.tenant, last_event)
        self._delete(token.tenant)

    def close(self) -> None:
        self._is_closing.set()
        self._indexer.join(10)
        super().close()
        self._lock.release()

    def _pin_project_ids(self, core: Core, token: Token) -> Token:
        """A token may predate its projects. Store their ids, so that a name can never come to mean another one."""
        try:
            domains = tuple(resolve_domain(core.store, domain)[0] for domain in token.domains)
        except InvalidInput:
            # The error would name other projects.
            message = "Several projects have a name that this token gives. Make one with the project's id."
            raise Refused(message) from None
        return token if domains == token.domains else self.tokens.pin(token, domains)

    def _keep_up(self) -> None:
        with _logging_failures("loading the embedder"):
            if embedder := open_embedder(Choice.of(Config(self._home)), download=True):
                embedder.warm_up()
        is_behind = False
        while not self._is_closing.wait(0 if is_behind else _TICK):
            is_behind = False
            # While the database is down, every request says so.
            with _logging_failures("following the database"), suppress(Unavailable):
                for name in self.tenants.outdated():
                    # A busy or damaged tenant must not stop an erasure from reaching the others.
                    with _logging_failures("following a tenant"):
                        self.tenants.follow(name)
            for name in self.tenants.names():
                with _logging_failures("indexing"):
                    is_behind |= not self._is_closing.is_set() and self.tenants.keep_up(name)


def log_failure(during: str, error: BaseException) -> None:
    """Log the error's type and traceback but not its message, which may quote what somebody said."""
    logger.error("%s while %s\n%s", type(error).__name__, during, "".join(traceback.format_tb(error.__traceback__)))


@contextmanager
def _logging_failures(step: str) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        logger.warning("While %s: %s", step, error)
    except Exception as error:
        log_failure(step, error)
