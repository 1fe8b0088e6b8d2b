"""What a sign-in has to remember from one request to the next, which may reach another replica."""

import json
import re
from typing import Any

from lorebook.base import times
from lorebook.base.errors import NotFound
from lorebook.doors.server.database import AuthDatabase
from lorebook.doors.server.tokens import Access, Token, digest

Ticket = dict[str, Any]

DEVICE_SECONDS = 900


class Tickets:
    """Short-lived records, looked up by a kind and a code. Only the code's hash is stored."""

    def __init__(self, records: AuthDatabase) -> None:
        self._records = records

    def put(self, kind: str, code: str, ticket: Ticket, seconds: int) -> None:
        self._records.rows("DELETE FROM tickets WHERE expires < ?", now := times.now())
        self._records.rows(
            "INSERT INTO tickets VALUES (?, ?, ?) "
            "ON CONFLICT (key) DO UPDATE SET data = excluded.data, expires = excluded.expires",
            *(_key(kind, code), json.dumps(ticket), now + 1000 * seconds),
        )

    def get(self, kind: str, code: str) -> Ticket | None:
        return self._found("SELECT data FROM tickets WHERE key = ? AND expires > ?", kind, code)

    def take(self, kind: str, code: str) -> Ticket | None:
        """Read and delete a ticket atomically, so that only one caller gets it."""
        return self._found("DELETE FROM tickets WHERE key = ? AND expires > ? RETURNING data", kind, code)

    def answer(self, user_code: str, token: Token | None, access: Access | None = None) -> None:
        """Answer a device's sign-in with the `token` itself, or a child of it with this `access`. None refuses it."""
        if self.take("waiting", code := normalize_user_code(user_code)) is None:
            raise NotFound("No sign-in is waiting under that code. Check it, or run `lorebook login` again.")
        self.put("answer", code, {"token": token and token.id, "access": access}, DEVICE_SECONDS)

    def _found(self, sql: str, kind: str, code: str) -> Ticket | None:
        return next((json.loads(data) for (data,) in self._records.rows(sql, _key(kind, code), times.now())), None)


def normalize_user_code(user_code: str) -> str:
    """People type the code in upper or lower case, with or without its hyphen."""
    return re.sub(r"[\s-]", "", user_code).upper()


def _key(kind: str, code: str) -> str:
    return f"{kind}:{digest(code)}"
