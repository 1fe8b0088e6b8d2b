"""Candidate passages as arrays, in the order of the conversation."""

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from lorebook.search.analysis import code
from lorebook.search.fields import Field

COLUMNS = (
    "id, ifnull(thread, 0), ifnull(place, 0), part, time, role IS 'user', speaker, size, asks, parts, field, codes"
)

Numbers = Any
"""A numpy array. Its reductions are typed too loosely for a closer description to help."""


class Pool:
    """Attributes have one value for each passage, or one for each turn where they say so.

    An entry, a note and a message of an imported chat are each a turn by themselves.
    """

    def __init__(self, rows: Sequence[Any]) -> None:
        rows = sorted(rows, key=itemgetter(1, 2, 0))
        *columns, codes = zip(*rows, strict=True) if rows else [()] * 12
        table = np.fromiter(chain.from_iterable(columns), np.int64, 11 * len(rows)).reshape(11, -1)
        self.ids, thread, place, part, time, by_user, self.speaker, size, asks, parts, self.field = table
        self.by_user = by_user > 0
        # An item's passages have consecutive ids, so the first one's id can stand for the item.
        starts_item = np.diff(self.ids - part, prepend=-1) != 0
        starts_thread = np.diff(thread, prepend=thread[:1] - 1) != 0
        starts_turn = np.where(place > 0, starts_thread | (np.diff(place, prepend=0) != 0), starts_item)
        self.starts = np.flatnonzero(starts_turn)
        self.turn = starts_turn.cumsum() - 1
        starts_field = starts_item | (np.diff(self.field, prepend=-1) != 0)
        self.is_opening = starts_field & self.within(Field.PROMPT, Field.CONCLUSION)

        # For each turn. Entries and notes have no thread, and their place is 0.
        self.place, self.time, self.asks = place[self.starts], self.best(time), self.best(asks)
        self.size, self.parts = self.total(size * starts_item), self.total(parts * starts_item)
        self.is_message = self.place > 0
        self.is_agents = self.best(self.field != Field.TEXT)
        self.starts_session = starts_thread[self.starts] | ~self.is_message

        # The terms of all passages in a row, where each passage's end, and how many before each are no stop words.
        self._codes = np.frombuffer(b"".join(codes), "<u4")
        self._ends = np.fromiter(map(len, codes), np.int64, len(rows)).cumsum() // 4
        self._content_before = np.zeros(len(self._codes) + 1, np.uint32)
        np.cumsum(~self._codes & 1, out=self._content_before[1:])
        self.lengths = np.diff(self._content_before[self._ends], prepend=0)

    def __len__(self) -> int:
        return len(self.starts)

    def best(self, values: Numbers) -> Numbers:
        """For each turn, the highest of its passages' values. The last axis runs over passages."""
        return np.maximum.reduceat(values, self.starts, axis=-1)

    def total(self, values: Numbers) -> Numbers:
        return np.add.reduceat(values, self.starts, axis=-1)

    def within(self, *fields: Field) -> Numbers:
        """For each passage, whether it is in one of some fields."""
        return (1 << self.field) & sum(1 << field for field in fields) > 0

    def occurrences(self, terms: Sequence[str]) -> tuple[Numbers, Numbers]:
        """Count each term in each passage, and find where two of the terms are adjacent.

        The second result has a row (first term, second term, passage) for each time that two of the terms
        stand side by side, with at most stop words between them.
        """
        codes = np.array([code(term) for term in terms], np.uint32)
        # A table of the codes' top bits rules out most terms far faster than a search would.
        is_possible = np.zeros(1 << 14, bool)
        is_possible[codes >> 18] = True
        places = np.flatnonzero(is_possible.take(self._codes >> 18))
        which, term = np.nonzero(self._codes[places, None] == codes)
        places = places[which]
        owners = self._ends.searchsorted(places, "right")
        counts = np.bincount(term * len(self.ids) + owners, minlength=len(terms) * len(self.ids))
        touching = np.flatnonzero((np.diff(self._content_before[places + 1]) <= 1) & (np.diff(owners) == 0))
        adjacent = np.array([term[touching], term[touching + 1], owners[touching]]).T
        return counts.reshape(len(terms), len(self.ids)), adjacent
