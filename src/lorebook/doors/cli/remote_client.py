"""`--remote`: the calls that the everyday commands make, answered by a server."""

from collections.abc import Sequence
from typing import Any, TypeVar

from lorebook.app.agents.briefing import Briefing
from lorebook.app.agents.context import Context
from lorebook.base.errors import InvalidInput, Unavailable
from lorebook.base.json_codec import decode
from lorebook.base.redaction import clean
from lorebook.base.values.citations import Range
from lorebook.base.values.items import Excerpt, Item, Remembered, Session
from lorebook.base.values.search import SearchResult
from lorebook.doors.server.guest import Overview
from lorebook.replication.erasure.erasing import Erasure
from lorebook.replication.sync.connection import Connection

T = TypeVar("T")


class RemoteClient:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def search(self, query: str, *, all: bool, deep: bool = False, **options: Any) -> SearchResult:
        if deep:
            raise InvalidInput("A server does not support deep search. Leave out --deep.")
        if options.get("provider"):
            raise InvalidInput("A server chooses its own embedder. Leave out --provider.")
        # An older server refuses a filter that it does not know, even an empty one.
        given = {name: value for name, value in options.items() if value is not None}
        return self._post(SearchResult, "search", given | {"query": query}, all)

    def get(self, id: str, *, around: int, all: bool) -> Excerpt | Session | Range:
        found = self._connection.post("/v1/get", {"id": id, "around": around}, all=all)
        if found.get("item"):
            return self._decode(Excerpt, found["item"])
        if found.get("session"):
            return self._decode(Session, found["session"])
        return self._decode(Range, found.get("lines"))

    def context(self, query: str, *, budget: int, all: bool) -> Context:
        return self._post(Context, "context", {"query": query, "budget": budget}, all)

    def timeline(self, *, session: str | None, limit: int, all: bool, **times: str | None) -> list[Item]:
        found = self._connection.get("/v1/messages", session=session, limit=limit, all=all, **times)
        return self._decode(list[Item], found.get("messages"))

    def brief(self, *, limit: int, window: int | None) -> Briefing:
        return self._decode(Briefing, self._connection.get("/v1/brief", limit=limit, window=window))

    def remember(self, text: str, *, type: str, subject: str | None, cite: Sequence[str]) -> Remembered:
        """Redact first, so that secrets and private text never leave this machine."""
        entry = {"text": clean(text), "type": type, "subject": subject and clean(subject), "cite": cite}
        return self._post(Remembered, "remember", entry)

    def forget(self, id: str, *, all: bool) -> list[str]:
        return self._decode(list[str], self._connection.post("/v1/forget", {"id": id}, all=all).get("forgotten"))

    def erase(self, name: str, *, repeats: bool, dry_run: bool, at_most: int | None = None, all: bool) -> Erasure:
        body = {"id": name, "repeats": repeats, "dry_run": dry_run, "at_most": at_most}
        return self._post(Erasure, "erase", body, all)

    def overview(self) -> Overview:
        return self._decode(Overview, self._connection.get("/v1/status"))

    def _post(self, kind: type[T], route: str, body: dict[str, Any], all: bool = False) -> T:
        return self._decode(kind, self._connection.post(f"/v1/{route}", body, all=all))

    def _decode(self, kind: type[T], document: object) -> T:
        try:
            return decode(kind, document)
        except ValueError:
            cause = f"{self._connection.url} gave an answer that this version cannot read"
            raise Unavailable(f"{cause}. Upgrade Lorebook on both sides.") from None
