"""Three-way merging of Markdown that needs no copy of the ancestor, only its lines' hashes.

A line stays unless either side removed it, and whatever either side added is added. A fenced code block counts as one
line, so that it is never cut up.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from lorebook.model.ids import derived_id

_UNIT = re.compile(
    r"(?:^ {0,3}(`{3,}|~{3,})[^\n]*\n.*?^ {0,3}\1[`~]*[ \t]*\n|[^\n]*\n)(?:[ \t]*\n)*", re.MULTILINE | re.DOTALL
)
CONFLICT = "<!-- Both sides changed this. Lorebook kept the two versions; delete the one that is wrong. -->\n"


class Merged(NamedTuple):
    text: str
    conflicts: int


def outline(text: str) -> list[str]:
    """What a later merge has to know of a text."""
    return list(map(_key, _units(text)))


def merge(ancestor: Sequence[str] | None, ours: str, theirs: str) -> Merged:
    """With no `ancestor` nothing counts as removed, and what the two have in common appears once."""
    if ancestor is None:
        one, other = outline(ours), outline(theirs)
        blocks = SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
        ancestor = [key for start, _, size in blocks for key in one[start : start + size]]
    if outline(theirs) in (list(ancestor), outline(ours)):
        return Merged(ours, 0)
    if outline(ours) == list(ancestor):
        return Merged(theirs, 0)
    left, right = _Side(ancestor, ours), _Side(ancestor, theirs)
    pieces: list[str] = []
    conflicts = 0
    for place in range(len(ancestor) + 1):
        first, second = left.added_at(place, right), right.added_at(place, left)
        if _holds(second, first):
            first = []
        elif _holds(first, second):
            second = []
        if first and left.rewrites_with(place, right):
            conflicts += 1
            pieces.append(CONFLICT)
        pieces += [*first, *second]
        if place in left.kept and place in right.kept:
            # A side that adds a paragraph after a line also adds the blank line between them.
            pieces.append(max(left.kept[place], right.kept[place], key=len))
    return Merged("".join(pieces), conflicts)


class _Side:
    """What one text did to the ancestor, by the ancestor's line numbers."""

    def __init__(self, ancestor: Sequence[str], text: str) -> None:
        units = _units(text)
        keys = list(map(_key, units))
        self.kept: dict[int, str] = {}
        self.removed = set(ancestor) - set(keys)
        self._added: dict[int, list[str]] = {}
        self._rewritten: dict[int, range] = {}
        for kind, start, end, first, last in SequenceMatcher(None, ancestor, keys, autojunk=False).get_opcodes():
            if kind == "equal":
                self.kept |= zip(range(start, end), units[first:last], strict=True)
            elif first < last:
                self._added[start], self._rewritten[start] = units[first:last], range(start, end)

    def added_at(self, place: int, other: "_Side") -> list[str]:
        """A line that this side only moved stays removed if the other removed it."""
        return [unit for unit in self._added.get(place, ()) if _key(unit) not in other.removed]

    def rewrites_with(self, place: int, other: "_Side") -> bool:
        """Whether both sides put different words in the place of the same line."""
        own, keys = set(self._rewritten[place]), list(map(_key, self._added[place]))
        rivals = (other._added[start] for start, lines in other._rewritten.items() if own.intersection(lines))
        return any(not (_holds(rival, self._added[place]) or set(map(_key, rival)) <= set(keys)) for rival in rivals)


def _holds(whole: list[str], part: list[str]) -> bool:
    """Whether some units have all of some others, in order."""
    rest = map(_key, whole)
    return all(_key(unit) in rest for unit in part)


def _units(text: str) -> list[str]:
    """Lines and code blocks, each with the blank lines after it."""
    return [found[0] for found in _UNIT.finditer(text.lstrip("\n").removesuffix("\n") + "\n")] if text.strip() else []


def _key(unit: str) -> str:
    return derived_id(unit.rstrip())
