"""One running server: its records and tenants, and the thread that keeps their indexes current."""

import logging
import threading
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial

from lorebook.base.errors import InvalidInput, Refused, Unavailable
from lorebook.base.home import Home
from lorebook.base.locks import Lock
from lorebook.base.settings import Config
from lorebook.core import Core
from lorebook.doors.server.guest import Choice, Guest
from lorebook.doors.server.registry import Registry
from lorebook.doors.server.tokens import Token
from lorebook.search.embedders import Choice as Embedding
from lorebook.search.embedders import open_embedder
from lorebook.store.memory.projects import resolve_domain

logger = logging.getLogger("lorebook.server")

_TICK = 1.0


class Service(Registry):
    def __init__(self, home: Home, database: str | None, cached_tenants: int) -> None:
        super().__init__(home, database, cached_tenants)
        self._home, self._lock = home, Lock(home, "serve")
        if not self._lock.acquire(wait=False):
            super().close()
            raise Refused(f"Another server is using {home.root}. Stop it, or give this one its own with --home.")
        self.tenants.resume()
        self._is_closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep_up, daemon=True)
        self._keeper.start()

    def use(self, token: Token, tenant: str | None = None) -> AbstractContextManager[Core]:
        def check() -> None:
            # A request may have been on its way, or waiting for its turn, while its tenant was deleted.
            if not self.tokens.by_id(token.id):
                raise Refused("That token has just been revoked. Ask the server's operator for another.")

        return self.tenants.use(tenant or token.tenant, check)

    @contextmanager
    def guest(self, token: Token, choice: Choice, tenant: str | None = None) -> Iterator[Guest]:
        with self.use(token, tenant) as core:
            is_mirror = partial(self.tokens.has_mirror, tenant or token.tenant)
            yield Guest(core, token if tenant else self._pinned(core, token), choice, is_mirror)

    def destroy(self, token: Token, last_event: str | None, *, regardless: bool) -> None:
        """Wipe a mirror and revoke its tokens. A write that slips in between the two is wiped as well."""
        if not regardless:
            self.tenants.wipe(token.tenant, last_event)
        self._delete(token.tenant)

    def close(self) -> None:
        self._is_closing.set()
        self._keeper.join(10)
        super().close()
        self._lock.release()

    def _pinned(self, core: Core, token: Token) -> Token:
        """A token may be older than its tenant's projects. Once a name has meant one, it must never mean another."""
        try:
            domains = tuple(resolve_domain(core.store, one)[0] for one in token.domains)
        except InvalidInput:
            # The complaint would name other projects.
            raise Refused(
                "Several projects have a name that this token gives. Make one with the project's id."
            ) from None
        return token if domains == token.domains else self.tokens.pin(token, domains)

    def _keep_up(self) -> None:
        with _surviving("loading the embedder"):
            if embedder := open_embedder(Embedding.of(Config(self._home)), download=True):
                embedder.warm_up()
        is_behind = False
        while not self._is_closing.wait(0 if is_behind else _TICK):
            is_behind = False
            # While the database is down, every request says so.
            with _surviving("following the database"), suppress(Unavailable):
                for name in self.tenants.outdated():
                    # One that is busy or damaged must not keep an erasure from the others.
                    with _surviving("following a tenant"):
                        self.tenants.follow(name)
            for name in self.tenants.names():
                with _surviving("indexing"):
                    is_behind |= not self._is_closing.is_set() and self.tenants.keep_up(name)


def log_failure(during: str, error: BaseException) -> None:
    """Where it happened, and not its message, which may quote what somebody said."""
    logger.error("%s while %s\n%s", type(error).__name__, during, "".join(traceback.format_tb(error.__traceback__)))


@contextmanager
def _surviving(step: str) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        logger.warning("While %s: %s", step, error)
    except Exception as error:
        log_failure(step, error)
