"""Tokens: one for each agent. A secret is shown once, and only its hash is kept."""

import json
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from hashlib import sha256
from typing import Any, Literal, get_args

from lorebook.base import times
from lorebook.base.errors import InvalidInput, NotFound, Refused, Unavailable
from lorebook.base.ids import new_id, slug
from lorebook.base.prefixes import expand
from lorebook.base.values.views import check_domain
from lorebook.doors.server.database import AuthDatabase
from lorebook.personas.folders import PERSONA

Access = Literal["metrics", "read", "write", "owner", "mirror"]
ACCESSES: tuple[Access, ...] = get_args(Access)
"""From `read` on, each includes those before it."""
DEFAULT_TENANT = "default"

_COLUMNS = "id, name, tenant, access, personas, domains, created, used, parent, client"
_HOUR = times.DAY // 24


@dataclass(frozen=True)
class Token:
    """No `personas` means every one of the tenant's, and likewise no `domains`. The first of each is the default.

    A token that was issued at a sign-in is revoked with its `parent`, the token that approved the sign-in.
    """

    id: str
    name: str
    tenant: str
    access: Access
    personas: tuple[str, ...]
    domains: tuple[str, ...]
    created: datetime
    used: datetime | None
    parent: str | None
    client: str | None

    def may(self, access: Access) -> bool:
        if "metrics" in (access, self.access):
            return access == self.access
        return ACCESSES.index(self.access) >= ACCESSES.index(access)

    def require(self, access: Access) -> None:
        if not self.may(access):
            raise Refused(
                f"This needs a token with {access} access, and this one has {self.access}. "
                f"On the server, run `lorebook token create NAME --access {access}`."
            )


def new_secret() -> str:
    """The prefix lets a scanner, and our own redaction, recognise it as a secret."""
    return f"lbk_{secrets.token_hex(24)}"


def digest(secret: str) -> str:
    """A secret is random and long, so a fast hash is as safe as a slow one."""
    return sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, records: AuthDatabase) -> None:
        self._records = records

    def create(
        self, name: str, tenant: str, access: Access, personas: Sequence[str], domains: Sequence[str]
    ) -> tuple[Token, str]:
        """Return the new token and its secret."""
        if not re.fullmatch(PERSONA, name):
            raise InvalidInput(f"{name!r} cannot be a token's name. Use letters, digits and hyphens.")
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", tenant):
            raise InvalidInput(f"{tenant!r} cannot be a tenant's name. Use lower-case letters, digits and hyphens.")
        if wrong := [persona for persona in personas if not re.fullmatch(PERSONA, persona)]:
            raise InvalidInput(f"{wrong[0]!r} cannot be a persona's id. `lorebook persona list` shows yours.")
        if access in ("owner", "mirror") and (personas or domains):
            raise InvalidInput(f"With {access} access a token has the whole tenant. Leave out --persona and --domain.")
        rights, secret = (json.dumps(personas), json.dumps(list(map(check_domain, domains)))), new_secret()
        rows = self._records.rows(
            "INSERT INTO tokens (id, name, tenant, access, personas, domains, created, digest) "
            f"VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING {_COLUMNS}",
            *(new_id(), name, tenant, access, *rights, times.now(), digest(secret)),
        )
        if not rows:
            raise Refused(f"{tenant} has a token called {name} already. Choose another name, or revoke that one.")
        return _token(rows[0]), secret

    def delegate(self, parent: str, access: Access, client: str, client_name: str) -> Token | None:
        """A token for a client that signed in, with no secret as yet. None if its parent has been revoked."""
        suffix = f"/{slug(client_name)[:32] or 'client'}-{(id := new_id())[:6]}"
        rows = self._records.rows(
            "INSERT INTO tokens (id, name, tenant, access, personas, domains, created, parent, client) "
            f"SELECT ?, name || ?, tenant, ?, personas, domains, ?, id, ? FROM tokens WHERE id = ? "
            f"RETURNING {_COLUMNS}",
            *(id, suffix, access, times.now(), client, parent),
        )
        return _token(rows[0]) if rows else None

    def pin(self, token: Token, domains: Sequence[str]) -> Token:
        """Replace projects' names with their ids, in every token of the tenant that has the same domains."""
        sql = "UPDATE tokens SET domains = ? WHERE tenant = ? AND domains = ?"
        self._records.rows(sql, json.dumps(domains), token.tenant, json.dumps(token.domains))
        return replace(token, domains=tuple(domains))

    def renew(self, id: str, secret: str, refresh: str | None, seconds: int | None) -> None:
        """Give a token new secrets, which ends its earlier ones."""
        self._records.rows(
            "UPDATE tokens SET digest = ?, refresh = ?, expires = ? WHERE id = ?",
            *(digest(secret), refresh and digest(refresh), seconds and times.now() + 1000 * seconds, id),
        )

    def verify(self, secret: str) -> Token | None:
        now = times.now()
        token = self._one("digest = ? AND (expires IS NULL OR expires > ?)", digest(secret), now)
        if token and (token.used is None or now - times.to_milliseconds(token.used) > _HOUR):
            with suppress(Unavailable):
                self._records.rows("UPDATE tokens SET used = ? WHERE id = ?", now, token.id)
        return token

    def by_id(self, id: str) -> Token | None:
        return self._one("id = ?", id)

    def by_refresh(self, refresh: str) -> Token | None:
        return self._one("refresh = ?", digest(refresh))

    def listed(self, tenant: str | None = None) -> list[Token]:
        rows = self._records.rows(f"SELECT {_COLUMNS} FROM tokens ORDER BY tenant, name")
        return [token for token in map(_token, rows) if tenant in (None, token.tenant)]

    def has_mirror(self, tenant: str) -> bool:
        return self._one("tenant = ? AND access = 'mirror'", tenant) is not None

    def revoke(self, name: str, tenant: str | None = None) -> list[Token]:
        """Revoke a token by name or by id. Return it together with the tokens that it had approved."""
        tokens = self.listed(tenant)
        if not any(token.name == name for token in tokens):
            name = expand(name, (token.id for token in tokens))
        if not (found := [token for token in tokens if name in (token.id, token.name)]):
            raise NotFound(f"There is no token {name!r}. `lorebook token list` shows those that there are.")
        if len(found) > 1:
            raise InvalidInput(f"Several tenants have a token called {name}. Add --tenant, or give its id.")
        self._records.rows("DELETE FROM tokens WHERE id = ?", found[0].id)
        return [token for token in tokens if found[0].id in (token.id, token.parent)]

    def revoke_all(self, tenant: str) -> None:
        self._records.rows("DELETE FROM tokens WHERE tenant = ?", tenant)

    def _one(self, condition: str, *values: object) -> Token | None:
        return next(map(_token, self._records.rows(f"SELECT {_COLUMNS} FROM tokens WHERE {condition}", *values)), None)


def _token(row: Sequence[Any]) -> Token:
    id, name, tenant, access, personas, domains, created, used, parent, client = row
    rights = tuple(json.loads(personas)), tuple(json.loads(domains))
    moments = times.to_datetime(created), used and times.to_datetime(used)
    return Token(id, name, tenant, access, *rights, *moments, parent, client)
