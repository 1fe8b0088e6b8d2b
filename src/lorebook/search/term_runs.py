"""Finding the items in which some terms stand in a row, by one pass over the passages' term codes.

The keyword index cannot do this: it counts the words between the terms, and no phrase there spans two passages.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from lorebook.search.passages import Passages

_FILTER_BITS = 20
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
    def __init__(self, members: Codes) -> None:
        self._members = np.sort(members)
        # Looking up the high bits rules out most codes, many times faster than a binary search.
        self._filter = np.zeros(1 << _FILTER_BITS, np.bool_)
        self._filter[members >> (32 - _FILTER_BITS)] = True

    def places_in(self, codes: Codes) -> Places:
        places: Places = np.flatnonzero(self._filter.take(codes >> (32 - _FILTER_BITS)))
        likely = codes[places]
        return places.compress(self._members.take(self._members.searchsorted(likely), mode="clip") == likely)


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
