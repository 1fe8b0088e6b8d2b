"""Which passages a scope holds, kept in memory so that a vector scan need not ask the database."""

import numpy as np

from lorebook.model.search import Filters
from lorebook.search.passages import Passages
from lorebook.search.query import Scope
from lorebook.search.vectors import Ids

_NONE: Ids = np.zeros(0, np.int64)


class Shelves:
    def __init__(self, passages: Passages) -> None:
        self._passages = passages
        self._ids: dict[int, Ids] = {}
        self._dropped = passages.database.value("SELECT max(number) FROM dropped") or 0

    def members(self, scope: Scope, through: int) -> Ids:
        """The ids of a scope's passages, up to one."""
        if scope.filters != Filters():
            condition, values = scope.condition
            return self._select(f"{condition.removeprefix('+')} AND id <= ?", *values, through)
        if dropped := self._passages.dropped_after(self._dropped):
            self._dropped = dropped[-1][0]
            gone = [passage for _, passage in dropped]
            self._ids = {shelf: ids[~np.isin(ids, gone)] for shelf, ids in self._ids.items()}
        shelves = [self._shelf(shelf) for shelf in scope.shelves]
        return np.concatenate([_NONE, *(ids[: ids.searchsorted(through, "right")] for ids in shelves)])

    def _shelf(self, shelf: int) -> Ids:
        ids = self._ids.get(shelf, _NONE)
        newer = self._select("shelf = ? AND id > ?", shelf, int(ids[-1]) if len(ids) else 0)
        self._ids[shelf] = np.concatenate([ids, newer]) if len(newer) else ids
        return self._ids[shelf]

    def _select(self, condition: str, *values: object) -> Ids:
        # One string crosses into Python many times faster than a row for each id.
        listed = self._passages.database.value(f"SELECT group_concat(id) FROM passages WHERE {condition}", *values)
        return np.sort(np.fromstring(listed, np.int64, sep=",")) if listed else _NONE
