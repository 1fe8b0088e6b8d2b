"""Three-way merging of Markdown that needs no copy of the ancestor, only its lines' hashes.

A line stays unless either side removed it, and whatever either side added is added. A fenced code block counts as one
line, so that it is never cut up, and so does a private span.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from lorebook.base.ids import derived_id
from lorebook.base.redaction import private_tags

# Not `base/fences.py`: the log's `origins` count these units, and every version has to merge them alike. Without a
# bound on a block's lines, each fence that is never closed would cost a reading of all the rest.
_UNIT = re.compile(
    r"(?:^ {0,3}(`{3,}+|~{3,}+)[^\n]*+\n(?:[^\n]*+\n){0,1000}? {0,3}\1[`~]*+[ \t]*+\n|[^\n]*\n)(?:[ \t]*\n)*",
    re.MULTILINE,
)
_WORDS = re.compile(r"\w{3}")
CONFLICT_MARK = "<!-- Both sides changed this. Lorebook kept the two versions;"
CONFLICT = f"{CONFLICT_MARK} delete the one that is wrong. -->\n"


class Merged(NamedTuple):
    text: str
    conflicts: int


def outline(text: str) -> list[str]:
    """Return the hash of each line, which is all that a later merge needs of its ancestor."""
    return list(map(_key, _units(text)))


def erasable_hashes(text: str) -> list[str]:
    """Return the outline, then the hashes of the lines with words inside code blocks, which can be erased singly."""
    inner = (line for unit in _units(text) for line in unit.rstrip().split("\n")[1:-1])
    return [*outline(text), *(_key(line) for line in inner if _WORDS.search(line))]


def without(text: str, keys: Collection[str]) -> str:
    """Remove the lines that have any of these hashes, as `erasable_hashes` gives them."""
    units = (unit for unit in _units(text) if _key(unit) not in keys)
    lines = (line for unit in units for line in unit.splitlines(keepends=True))
    return "".join(line for line in lines if not (_WORDS.search(line) and _key(line) in keys))


def merge(ancestor: Sequence[str] | None, ours: str, theirs: str, shared: Collection[str] | None = None) -> Merged:
    """Merge two texts. With no `ancestor`, nothing counts as removed, and their common lines appear once.

    `shared` holds the hashes of lines that both inherited, wherever each has them now. It is given where the ancestor
    was erased. Nothing then tells a reworded line from an added one, so different lines in one place are a conflict.
    """
    if ancestor is None:
        our_keys, their_keys = outline(ours), outline(theirs)
        blocks = SequenceMatcher(None, our_keys, their_keys, autojunk=False).get_matching_blocks()
        same = {at for start, _, size in blocks for at in range(start, start + size)}
        in_ours, in_theirs = Counter(our_keys), Counter(their_keys)
        same |= {at for at, key in enumerate(our_keys) if key in (shared or ()) and in_ours[key] == 1 == in_theirs[key]}
        ancestor = [our_keys[at] for at in sorted(same)]
    if outline(theirs) in (list(ancestor), outline(ours)):
        return Merged(ours, 0)
    if outline(ours) == list(ancestor):
        return Merged(theirs, 0)
    left, right = _Side(ancestor, ours), _Side(ancestor, theirs)
    left.drop_moves_overruled_by(right, on_moves=False)
    right.drop_moves_overruled_by(left, on_moves=True)
    left.follow_moves_of(right)
    right.follow_moves_of(left)
    pieces: list[str] = []
    conflicts = 0
    for place in range(len(ancestor) + 1):
        first, second = left.added[place], right.added[place]
        if _contains(second, first):
            first = []
        elif _contains(first, second):
            second = []
        while first and second and first[0].key == second[0].key:
            pieces.append(first[0].text)
            first, second = first[1:], second[1:]
        if first and (left.conflicts_with(place, right) or (second and shared)):
            conflicts += 1
            pieces.append(CONFLICT)
        pieces += (line.text for line in (*first, *second))
        if place in left.kept and place in right.kept:
            # A side that adds a paragraph after a line also adds the blank line between them.
            pieces.append(max(left.kept[place], right.kept[place], key=len))
    return Merged("".join(pieces), conflicts)


class _Line(NamedTuple):
    text: str
    key: str
    moved_from: int | None


class _Side:
    """One side's changes to the ancestor, indexed by the ancestor's line numbers."""

    def __init__(self, ancestor: Sequence[str], text: str) -> None:
        units = _units(text)
        keys = list(map(_key, units))
        steps = SequenceMatcher(None, ancestor, keys, autojunk=False).get_opcodes()
        self.kept: dict[int, str] = {}
        removed: dict[str, list[int]] = defaultdict(list)
        for kind, start, end, first, last in steps:
            if kind == "equal":
                self.kept |= zip(range(start, end), units[first:last], strict=True)
            else:
                for place in range(start, end):
                    removed[ancestor[place]].append(place)
        self.added: dict[int, list[_Line]] = defaultdict(list)
        self._rewritten: dict[int, range] = {}
        for kind, start, end, first, last in steps:
            if kind != "equal" and first < last:
                # An equal line that went from elsewhere was moved. Any other is new, however common its words.
                lines = [
                    _Line(units[at], keys[at], removed[keys[at]].pop(0) if removed[keys[at]] else None)
                    for at in range(first, last)
                ]
                if end - start == len(lines):
                    for place, line in enumerate(lines, start):
                        self.added[place], self._rewritten[place] = [line], range(place, place + 1)
                else:
                    self.added[start], self._rewritten[start] = lines, range(start, end)
        self._moved = {line.moved_from for lines in self.added.values() for line in lines} - {None}

    def drop_moves_overruled_by(self, other: "_Side", *, on_moves: bool) -> None:
        """Drop the lines that this side only moved and the other removed or, with `on_moves`, moved too."""
        staying = {None, *other.kept, *(() if on_moves else other._moved)}
        for lines in self.added.values():
            lines[:] = (line for line in lines if line.moved_from in staying)

    def follow_moves_of(self, other: "_Side") -> None:
        """Where the other side moved a line, move the lines that this side added after it too."""
        for lines in other.added.values():
            for at, line in reversed(list(enumerate(lines))):
                if line.moved_from is not None and line.moved_from in self.kept:
                    following = self.added[line.moved_from + 1]
                    if not {added.key for added in following} & {added.key for added in lines}:
                        lines[at + 1 : at + 1] = following
                        following.clear()

    def conflicts_with(self, place: int, other: "_Side") -> bool:
        """Whether both sides put different words in the place of the same line."""
        own, lines = set(self._rewritten.get(place, ())), self.added[place]
        rivals = (other.added[start] for start, places in other._rewritten.items() if own.intersection(places))
        return any(not (_contains(rival, lines) or _contains(lines, rival)) for rival in rivals)


def _contains(whole: list[_Line], part: list[_Line]) -> bool:
    """Return whether `whole` has all the lines of `part`, in order."""
    rest = (line.key for line in whole)
    return all(line.key in rest for line in part)


def _units(text: str) -> list[str]:
    """Lines, code blocks and private spans, each with the blank lines after it."""
    units: list[list[str]] = []
    depth = 0
    for found in _UNIT.finditer(text.lstrip("\n").removesuffix("\n") + "\n") if text.strip() else ():
        if not depth:
            units.append([])
        units[-1].append(found[0])
        for _, _, is_closing in private_tags(found[0]):
            depth = max(0, depth - 1) if is_closing else depth + 1
    return list(map("".join, units))


def _key(unit: str) -> str:
    return derived_id(unit.rstrip())
