"""A server's tokens and tenants, as its operator's commands meet them too, whether or not it is running."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from lorebook.base.errors import NeedsConsent, NotFound, Refused
from lorebook.base.home import Home
from lorebook.base.values.formatting import counted
from lorebook.doors.server.database import HomeRecords, Records, connect
from lorebook.doors.server.signin_state import Tickets
from lorebook.doors.server.tenants import Tenants
from lorebook.doors.server.tokens import Token, Tokens


@dataclass(frozen=True)
class Tenant:
    """`used` is when any of its `tokens` last was."""

    name: str
    tokens: int
    used: datetime | None


class Registry:
    def __init__(self, home: Home, database: str | None, cached_tenants: int = 1) -> None:
        postgres = connect(database) if database else None
        self.records: Records = postgres or HomeRecords(home)
        self.tokens, self.tickets = Tokens(self.records), Tickets(self.records)
        self.tenants = Tenants(home, postgres, cached_tenants)

    def list_tenants(self) -> list[Tenant]:
        """Those that have a token or a log."""
        held = defaultdict[str, list[Token]](list, {name.partition(".")[0]: [] for name in self.tenants.stored()})
        for token in self.tokens.listed():
            held[token.tenant].append(token)
        return [
            Tenant(name, len(held[name]), max((one.used for one in held[name] if one.used), default=None))
            for name in sorted(held)
        ]

    def delete_tenant(self, name: str, *, agreed: bool) -> Tenant:
        if self.tenants.is_home(name):
            raise Refused(f"{name} is this home itself. To shut its agents out, use `lorebook token revoke`.")
        if not (found := next((one for one in self.list_tenants() if one.name == name), None)):
            raise NotFound(f"There is no tenant {name!r}. `lorebook tenant list` shows those that there are.")
        if not agreed:
            tokens = counted(found.tokens, "token")
            raise NeedsConsent(f"All of {name}'s memory on this server will be deleted for good, with {tokens}.")
        self._delete(name)
        return found

    def close(self) -> None:
        self.tenants.close()
        self.records.close()

    def _delete(self, name: str) -> None:
        """The tokens go first, so that nobody writes afterwards."""
        self.tokens.revoke_all(name)
        self.tenants.delete(name)
