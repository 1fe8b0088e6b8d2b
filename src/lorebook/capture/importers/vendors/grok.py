"""Grok, as grok.com exports it. A prompt is a "response" too."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from lorebook.base.jsonl import Row
from lorebook.base.values.turns import Tally
from lorebook.capture.importers.vendors.trees import Conversation, Document, Node, branch, time_of

_CARD = re.compile(r"<grok:render\b[^<>]*(?:/>|>(?:(?!<grok:render).){0,5000}?</grok:render>)", re.DOTALL)


def conversation(row: Row) -> Conversation:
    about, tally = row["conversation"], Tally()
    nodes = [_node(entry["response"]) for entry in row.get("responses") or ()]
    by_time = sorted(nodes, key=lambda node: node.time or 0)

    def latest_before(node: Node) -> Node | None:
        earlier = bisect_left(by_time, node.time or 0, key=lambda other: other.time or 0)
        return by_time[earlier - 1] if earlier else None

    if any(node.parent for node in nodes):
        path = branch(nodes, about.get("leaf_response_id"), tally, latest_before)
    else:
        path = sorted(nodes, key=lambda node: (node.time or 0, node.role != "user"))
    created, is_temporary = time_of(about.get("create_time")), about.get("temporary") is True
    return Conversation(about["id"], about.get("title"), created, path, tally, is_temporary=is_temporary)


def documents(project: Row) -> Iterator[Document]:
    key, name = project.get("workspace_id") or project.get("id") or project.get("name"), project.get("name")
    text = project.get("custom_personality") or ""
    yield Document(f"{key} instructions", f"projects/{name}/instructions", text, time_of(project.get("create_time")))


def _node(response: Row) -> Node:
    is_user = str(response.get("sender")).lower() in ("human", "user")
    text, time = _CARD.sub("", response.get("message") or "").strip(), time_of(response.get("create_time"))
    return Node(response["_id"], response.get("parent_response_id"), time, "user" if is_user else "assistant", text)
