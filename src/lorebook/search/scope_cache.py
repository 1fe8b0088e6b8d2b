"""A cache of each scope's passages, so that a vector scan need not query the database."""

import numpy as np

from lorebook.base.times import LATEST
from lorebook.search.passages import Passages
from lorebook.search.query import Scope
from lorebook.search.vectors import Ids


class ScopeCache:
    def __init__(self, passages: Passages) -> None:
        self._passages = passages
        self._shelves: dict[int, Ids] = {}
        """For each shelf that was asked about, a row of ids in order, above a row of their times."""
        self._through = passages.last()
        self._dropped = passages.database.value("SELECT max(number) FROM dropped") or 0

    def members(self, scope: Scope, through: int) -> list[Ids]:
        """A scope's passages up to an id, as some sorted arrays of ids. The excluded session's may be among them.

        The arrays are not joined, since copying millions of ids would take as long as the rest of a search.
        """
        if scope.filters.labels() or scope.filters.selects_turns:
            condition, values = scope.condition
            return [self._select(f"{condition.removeprefix('+')} AND id <= ?", *values, through)[0]]
        self._catch_up()
        shelves = (shelf[:, : shelf[0].searchsorted(through, "right")] for shelf in map(self._shelf, scope.shelves))
        since, until = scope.filters.since, scope.filters.until
        if since is None and until is None:
            return [ids for ids, _ in shelves]
        since, until = -LATEST if since is None else since, LATEST if until is None else until
        return [ids[(times >= since) & (times < until)] for ids, times in shelves]

    def _catch_up(self) -> None:
        if (last := self._passages.last()) > self._through:
            for shelf, members in self._shelves.items():
                if (newer := self._select("+shelf = ? AND id > ? AND id <= ?", shelf, self._through, last)).size:
                    self._shelves[shelf] = np.concatenate([members, newer], axis=1)
            self._through = last
        if dropped := self._passages.dropped_after(self._dropped):
            self._dropped = dropped[-1][0]
            gone = [passage for _, passage in dropped]
            for shelf, members in self._shelves.items():
                if (is_gone := np.isin(members[0], gone)).any():
                    self._shelves[shelf] = members[:, ~is_gone]

    def _shelf(self, shelf: int) -> Ids:
        if shelf not in self._shelves:
            self._shelves[shelf] = self._select("shelf = ? AND +id <= ?", shelf, self._through)
        return self._shelves[shelf]

    def _select(self, condition: str, *values: object) -> Ids:
        # Two strings cross into Python many times faster than a row for each passage.
        sql = f"SELECT group_concat(id), group_concat(time) FROM passages WHERE {condition}"
        (listed,) = self._passages.database.rows(sql, *values)
        members = np.array([np.fromstring(column or "", np.int64, sep=",") for column in listed])
        return np.ascontiguousarray(members[:, members[0].argsort()])
