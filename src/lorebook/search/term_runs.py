"""Finding the items in which some terms stand in a row, by one pass over the passages' term codes.

The keyword index cannot do this: it counts the words between the terms, and no phrase there spans two passages.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from lorebook.search.passages import Passages

_LOW_BITS = 12
_MULTIPLIER = np.uint32(0x9E3779B1)

Codes = NDArray[np.uint32]
Places = NDArray[np.intp]


def items_with_runs(passages: Passages, sequences: Mapping[int, Sequence[int]]) -> set[str]:
    """For each length, a sequence of term codes: any that many neighbours in it are a run.

    In an item, terms that are in no sequence may stand between those of a run. A few other items are returned too.
    """
    wanted = {length: np.array(codes, np.uint32) for length, codes in sequences.items() if codes}
    if not wanted:
        return set()
    items, rows, codes = _occurrences(passages, _CodeSet(np.concatenate(list(wanted.values()))))
    found = set[str]()
    for length, sequence in wanted.items():
        starts = _CodeSet(_run_hashes(sequence, length)).places_in(_run_hashes(codes, length))
        spans = zip(rows[starts].tolist(), rows[starts + length - 1].tolist(), strict=True)
        found.update(items[first] for first, last in spans if items[first] == items[last])
    return found


class _CodeSet:
    """A hash table by the codes' high bits. With many hits, `np.isin` or a binary search is several times as slow."""

    def __init__(self, members: Codes) -> None:
        self._slots = np.zeros(1 << (32 - _LOW_BITS), np.uint32)
        self._slots[members >> _LOW_BITS] = members
        self._displaced = np.unique(members[self._slots[members >> _LOW_BITS] != members])
        self._is_shared = np.zeros(len(self._slots), np.bool_)
        self._is_shared[self._displaced >> _LOW_BITS] = True

    def places_in(self, codes: Codes) -> Places:
        slots = (codes >> _LOW_BITS).astype(np.intp)
        is_member = self._slots.take(slots) == codes
        if (unsure := np.flatnonzero(self._is_shared.take(slots))).size:
            is_member[unsure] |= np.isin(codes[unsure], self._displaced)
        return np.flatnonzero(is_member)


def _occurrences(passages: Passages, terms: _CodeSet) -> tuple[list[str], Places, Codes]:
    """The item of each row of codes; and, for each occurrence of the terms in order, its row and its code."""
    items, rows, kept = list[str](), [np.zeros(0, np.intp)], [np.zeros(0, np.uint32)]
    for page in filter(None, passages.term_codes()):
        packed = [codes for _, codes in page]
        codes = np.frombuffer(b"".join(packed), "<u4")
        kept.append(codes[places := terms.places_in(codes)])
        ends = places.searchsorted(np.cumsum(list(map(len, packed))) // codes.itemsize)
        rows.append(np.arange(len(items), len(items) + len(page)).repeat(np.diff(ends, prepend=0)))
        items += [item for item, _ in page]
    return items, np.concatenate(rows), np.concatenate(kept)


def _run_hashes(codes: Codes, length: int) -> Codes:
    hashes = np.zeros(max(0, len(codes) - length + 1), np.uint32)
    for offset in range(length):
        hashes = hashes * _MULTIPLIER + codes[offset : offset + len(hashes)]
    return hashes
