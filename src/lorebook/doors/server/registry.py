"""A server's tokens and tenants. The operator's commands use this too, whether or not the server is running."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from lorebook.app.api import Lorebook
from lorebook.base.errors import InvalidInput, NeedsConsent, NotFound, Refused
from lorebook.base.home import Home
from lorebook.base.values.formatting import counted
from lorebook.base.values.views import PERSONAL
from lorebook.doors.server.database import AuthDatabase, SqliteAuthDatabase, connect
from lorebook.doors.server.quotas import Quotas
from lorebook.doors.server.signin_state import Tickets
from lorebook.doors.server.tenants import Tenants
from lorebook.doors.server.tokens import Access, Token, Tokens
from lorebook.personas.folders import DEFAULT


@dataclass(frozen=True)
class Tenant:
    """`used` is the last time that any of its `tokens` was used.

    `bytes` includes its leaderboard users', and is None if a log cannot be read.
    """

    name: str
    tokens: int
    used: datetime | None
    bytes: int | None
    quota: int | None


class Registry:
    def __init__(self, home: Home, database: str | None, cached_tenants: int = 1) -> None:
        postgres = connect(database) if database else None
        self.records: AuthDatabase = postgres or SqliteAuthDatabase(home)
        self.tokens, self.tickets = Tokens(self.records), Tickets(self.records)
        self.tenants = Tenants(home, postgres, cached_tenants)
        self.quotas = Quotas(self.records)

    def list_tenants(self, only: str | None = None) -> list[Tenant]:
        """List the tenants that have a token or a log. Measuring one reads its whole log."""
        logs, tokens = defaultdict[str, list[str]](list), defaultdict[str, list[Token]](list)
        for stored in self.tenants.stored():
            logs[stored.partition(".")[0]].append(stored)
        for token in self.tokens.listed():
            tokens[token.tenant].append(token)
        return [
            Tenant(
                name,
                len(tokens[name]),
                max((token.used for token in tokens[name] if token.used), default=None),
                self._size({name, *logs[name]}),
                self.quotas.of(name),
            )
            for name in sorted({*logs, *tokens})
            if only in (None, name)
        ]

    def set_quota(self, name: str, quota: int | None) -> Tenant:
        found = self._tenant(name)
        self.quotas.set(name, quota)
        return replace(found, quota=quota)

    def delete_tenant(self, name: str, *, agreed: bool) -> Tenant:
        if self.tenants.is_home(name):
            raise Refused(f"{name} is this home itself. To shut its agents out, use `lorebook token revoke`.")
        found = self._tenant(name)
        if not agreed:
            tokens = counted(found.tokens, "token")
            raise NeedsConsent(f"All of {name}'s memory on this server will be deleted for good, with {tokens}.")
        self._delete(name)
        return found

    def close(self) -> None:
        self.tenants.close()
        self.records.close()

    def _tenant(self, name: str) -> Tenant:
        if not (found := self.list_tenants(only=name)):
            raise NotFound(f"There is no tenant {name!r}. `lorebook tenant list` shows those that there are.")
        return found[0]

    def _size(self, logs: Iterable[str]) -> int | None:
        sizes = list(map(self.tenants.size, logs))
        return None if None in sizes else sum(filter(None, sizes))

    def _delete(self, name: str) -> None:
        """The tokens go first, so that nobody writes afterwards."""
        self.tokens.revoke_all(name)
        self.tenants.delete(name)
        self.quotas.set(name, None)


def default_token_scope(
    home: Home | None, access: Access, personas: Sequence[str], domains: Sequence[str], *, everywhere: bool
) -> tuple[Sequence[str], Sequence[str]]:
    """Return a new token's personas and domains. In a `home`, names are checked, and projects get their ids."""
    if access == "mirror" and home:
        raise InvalidInput("A mirror gets wiped, and so cannot be this home. Give it its own --tenant.")
    if access not in ("read", "write"):
        return personas, domains
    domains = domains or (() if everywhere else (PERSONAL,))
    if home is None:
        return personas or (DEFAULT,), domains

    def resolved(domain: str) -> str:
        with Lorebook.open(home.root, domain=domain) as book:
            return book.view.domain

    with Lorebook.open(home.root) as book:
        checked = [book.personas.path(persona).name for persona in personas or [book.config.default_persona]]
    return checked, list(map(resolved, domains))
