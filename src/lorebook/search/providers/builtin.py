"""Memmy, and TencentDB's MemoryCore and MemoryKnowledge. They are tested only against mocks of the servers."""

from collections.abc import Iterator, Mapping
from typing import Any

from lorebook.base import http_client
from lorebook.search.providers import TIMEOUT

Table = Mapping[str, Any]
Pairs = Iterator[tuple[str, str]]


def memmy(query: str, limit: int, table: Table) -> Pairs:
    source = table.get("source", "lorebook")
    fields = {"source": source, "profileId": table.get("profile"), "userId": table.get("user")}
    namespace = {name: value for name, value in fields.items() if value}
    body = {"query": query, "limit": limit, "layers": ["L1", "L2", "L3", "Skill"], "verbose": True}
    body |= {"includeInjectedContext": False, "source": source, "namespace": namespace}
    answer = _post(table, 18960, "/api/v1/memory/search", body)
    for hit in (answer.get("debug") or {}).get("hits") or answer.get("hits") or ():
        yield hit["id"], ": ".join(filter(None, (hit.get("title"), hit.get("snippet"))))


def memorycore(query: str, limit: int, table: Table) -> Pairs:
    for path in ("/v3/atomic/search", "/v3/conversation/search"):
        yield from _tencent(table, 8420, path, {"query": query, "limit": limit})


def memoryknowledge(query: str, limit: int, table: Table) -> Pairs:
    return _tencent(table, 8421, "/v3/wiki/search", {"wiki_id": table.get("wiki"), "query": query, "limit": limit})


def _tencent(table: Table, port: int, path: str, body: dict[str, Any]) -> Pairs:
    identity = {f"{name}_id": table.get(name, "default") for name in ("team", "agent", "user")}
    data = _post(table, port, path, identity | body, {"x-tdai-service-id": table.get("service", "default")})["data"]
    for hit in data.get("items") or data.get("messages") or data.get("results") or ():
        yield hit.get("id") or hit.get("path") or "", hit.get("content") or hit.get("snippet") or hit.get("title") or ""


def _post(table: Table, port: int, path: str, body: object, headers: Mapping[str, str] | None = None) -> Any:
    url = str(table.get("url", f"http://127.0.0.1:{port}")).rstrip("/")
    key = {"Authorization": f"Bearer {http_client.read_key(table['key'])}"} if "key" in table else {}
    return http_client.post(url + path, body, {**(headers or {}), **key}, timeout=TIMEOUT, attempts=1)
