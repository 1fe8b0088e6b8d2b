"""What the vendors have in common: a conversation is a tree of edits and retries, of which one branch is kept."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from lorebook.base.times import parse_time
from lorebook.base.values.items import Role
from lorebook.base.values.turns import Tally

# What is left out by design, as the closing count names it.
REASONING, TOOL_USE = "model's reasoning", "tool call or result"
CONTEXT, MEDIA = "hidden context or instructions", "image, audio or uploaded file"


class Node(NamedTuple):
    """A message in the tree. One that has no role or no text still links its parent to its children."""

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
    """`path` is the branch that is kept, from its root. `tally` counts what is not, by reason."""

    id: str
    title: str | None
    created: int | None
    path: list[Node]
    tally: Tally
    documents: list[Document] = field(default_factory=list)
    is_temporary: bool = False


def branch(
    nodes: Sequence[Node], leaf: object, tally: Tally, bridge: Callable[[Node], Node | None] = lambda _: None
) -> list[Node]:
    """Return the path from the root to a leaf, or to the newest node. `bridge` stands in for a missing parent."""
    by_id, parents = {node.id: node for node in nodes}, {node.parent for node in nodes}
    leaves = [node for node in reversed(nodes) if node.id not in parents]
    node = by_id.get(str(leaf)) or max(leaves, key=lambda node: node.time or 0, default=None)
    path: dict[str, Node] = {}
    while node and node.id not in path:
        path[node.id] = node
        node = (by_id.get(node.parent) or bridge(node)) if node.parent else None
    abandoned = [node for node in nodes if node.text and node.id not in path]
    tally.left_out["message on a branch that was edited or retried away"] += len(abandoned)
    return list(reversed(path.values()))


def time_of(value: object) -> int | None:
    """Parse a time, which may be in MongoDB's extended JSON. Return None if there is no valid time."""
    while isinstance(value, dict):
        value = value.get("$date", value.get("$numberLong"))
    with suppress(ValueError, OverflowError):
        return parse_time(value) or None
    return None
