"""Candidate passages as arrays, in the order of the conversation."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from lorebook.search.analysis import code

COLUMNS = "id, ifnull(thread, 0), ifnull(place, 0), part, time, role IS 'user', speaker, size, asks, parts, codes"

Numbers = Any
"""A numpy array. Its reductions are typed too loosely for a closer description to help."""


class Pool:
    """Attributes have one value for each passage, or one for each item where they say so."""

    def __init__(self, rows: Sequence[Any]) -> None:
        rows = sorted(rows, key=itemgetter(1, 2, 0))
        table = np.array([row[:-1] for row in rows], np.int64).reshape(-1, 10).T
        self.ids = table[0]
        # An item's passages have consecutive ids, so the first one's id can stand for the item.
        is_first = np.diff(self.ids - table[3], prepend=-1) != 0
        self.starts = np.flatnonzero(is_first)
        self.item = is_first.cumsum() - 1

        # For each item. Entries and notes have no thread, and their place is 0.
        items = table[1:, is_first]
        thread, self.place, _, self.time, self.by_user, self.speaker, self.size, self.asks, self.parts = items
        self.is_message = self.place > 0
        self.starts_session = (np.diff(thread, prepend=thread[:1] - 1) != 0) | ~self.is_message

        # For each term of each passage.
        self._codes = np.frombuffer(b"".join(row[-1] for row in rows), "<u4")
        self._owners = np.repeat(np.arange(len(rows)), [len(row[-1]) // 4 for row in rows])
        is_content = self._codes & 1 == 0
        self._content_place = is_content.cumsum()
        self.lengths = np.bincount(self._owners[is_content], minlength=len(rows))

    def __len__(self) -> int:
        return len(self.starts)

    def best(self, values: Numbers) -> Numbers:
        """For each item, the highest of its passages' values. The last axis runs over passages."""
        return np.maximum.reduceat(values, self.starts, axis=-1)

    def occurrences(self, terms: Sequence[str]) -> tuple[Numbers, Numbers]:
        """Count each term in each passage, and find where two of the terms are adjacent.

        The second result has a row (first term, second term, passage) for each time that two of the terms
        stand side by side, with at most stop words between them.
        """
        codes = np.array([code(term) for term in terms], np.uint32)
        # A table of the codes' top bits rules out most terms far faster than a search would.
        is_possible = np.zeros(1 << 14, bool)
        is_possible[codes >> 18] = True
        places = np.flatnonzero(is_possible[self._codes >> 18])
        which, term = np.nonzero(self._codes[places, None] == codes)
        places = places[which]
        owners = self._owners[places]
        counts = np.bincount(term * len(self.ids) + owners, minlength=len(terms) * len(self.ids))
        touching = np.flatnonzero((np.diff(self._content_place[places]) <= 1) & (np.diff(owners) == 0))
        adjacent = np.array([term[touching], term[touching + 1], owners[touching]]).T
        return counts.reshape(len(terms), len(self.ids)), adjacent
