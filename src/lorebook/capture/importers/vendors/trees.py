"""What the vendors have in common: a conversation is a tree of edits and retries, of which one branch is kept."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from lorebook.base.times import parse_time
from lorebook.base.values.items import Role


class Node(NamedTuple):
    """One that has no role or no text is still a link in the chain."""

    id: str
    parent: str | None
    time: int | None
    role: Role | None
    text: str


class Document(NamedTuple):
    key: str
    name: str
    text: str
    time: int | None


@dataclass
class Conversation:
    """`path` is the branch that is kept, from its root. `dropped` counts what is not, by reason."""

    id: str
    title: str | None
    created: int | None
    path: list[Node]
    dropped: Counter[str]
    documents: list[Document] = field(default_factory=list)
    is_temporary: bool = False


def branch(
    nodes: Sequence[Node], leaf: object, dropped: Counter[str], bridge: Callable[[Node], Node | None] = lambda _: None
) -> list[Node]:
    """From the root to a leaf; to the newest if that one is unknown. `bridge` gives a parent that is not there."""
    by_id, parents = {node.id: node for node in nodes}, {node.parent for node in nodes}
    leaves = [node for node in reversed(nodes) if node.id not in parents]
    node = by_id.get(str(leaf)) or max(leaves, key=lambda node: node.time or 0, default=None)
    path: dict[str, Node] = {}
    while node and node.id not in path:
        path[node.id] = node
        node = (by_id.get(node.parent) or bridge(node)) if node.parent else None
    dropped["on a branch that was edited or retried away"] += sum(bool(one.text) for one in nodes if one.id not in path)
    return list(reversed(path.values()))


def time_of(value: object) -> int | None:
    """Also in MongoDB's wrappings. None where there is none to be had."""
    while isinstance(value, dict):
        value = value.get("$date", value.get("$numberLong"))
    with suppress(ValueError, OverflowError):
        return parse_time(value) or None
    return None
