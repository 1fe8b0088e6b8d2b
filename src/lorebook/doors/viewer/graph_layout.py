"""Laying out the graph. Each node has a place of its own in a column, so that no two labels can overlap."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from lorebook.store.memory.graph import Assertion
from lorebook.store.memory.subjects import Subject

WIDTH, HEIGHT = 168, 32
_COLUMN, _ROW, _MARGIN = WIDTH + 140, HEIGHT + 16, 12


@dataclass
class Node:
    """A subject, or with no `subject` a plain value. `x` and `y` are the middle of its left side."""

    label: str
    type: str
    subject: str | None
    x: float = 0
    y: float = 0
    children: list["Node"] = field(default_factory=list)


@dataclass(frozen=True)
class Edge:
    """`path` runs from the subject to the value, and the predicate ends at `x` and `y`."""

    assertion: Assertion
    path: str
    x: float
    y: float


@dataclass(frozen=True)
class Picture:
    nodes: list[Node]
    edges: list[Edge]
    width: float
    height: float


def draw(subjects: Sequence[Subject], assertions: Sequence[Assertion], focus: str) -> Picture:
    """Draw trees that grow to the right. A subject that would close a cycle or have two parents is drawn twice."""
    known = {subject.name: subject for subject in subjects}
    pointed_at = Counter(assertion.links_to for assertion in assertions)

    def node_of(name: str) -> Node:
        return Node(known[name].display or name, known[name].type, name)

    roots: list[Node] = []
    links: list[tuple[Node, Assertion, Node]] = []
    names = {str(assertion.subject) for assertion in assertions}
    waiting = dict.fromkeys(sorted(names, key=lambda name: (pointed_at[name], name != focus, name)))
    while waiting:
        roots.append(root := node_of(next(iter(waiting))))
        queue = [root]
        for node in queue:
            if node.subject in waiting:
                del waiting[node.subject]
                for assertion in (assertion for assertion in assertions if assertion.subject == node.subject):
                    target = assertion.links_to
                    child = node_of(target) if target else Node(assertion.value or "", "value", None)
                    node.children.append(child)
                    links.append((node, assertion, child))
                queue += node.children

    rows = 0.0
    for root in roots:
        rows = _place(root, 0, rows) + 0.5
    nodes = [*roots, *(child for _, _, child in links)]
    width = max((node.x for node in nodes), default=0) + WIDTH + _MARGIN
    return Picture(nodes, [_edge(*link) for link in links], width, (rows - 0.5) * _ROW + _MARGIN)


def _place(node: Node, column: int, row: float) -> float:
    """Put a node level with the middle of its children, and return the next free row."""
    below = row
    for child in node.children:
        below = _place(child, column + 1, below)
    below = max(below, row + 1)
    node.x, node.y = _MARGIN + column * _COLUMN, _MARGIN / 2 + (row + below) / 2 * _ROW
    return below


def _edge(source: Node, assertion: Assertion, target: Node) -> Edge:
    start = source.x + WIDTH
    bend = f"C{start + 22},{source.y} {start + 10},{target.y} {start + 36},{target.y}"
    return Edge(assertion, f"M{start},{source.y} {bend} H{target.x - 2}", target.x - 12, target.y - 6)
