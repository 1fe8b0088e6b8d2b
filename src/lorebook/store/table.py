"""Typed rows of the state, by the values of their columns.

This takes no account of a view, or of what was forgotten. Whatever is shown to somebody goes through `Reader`.
"""

import json
from collections.abc import Collection
from typing import Any, Generic, TypeVar

from lorebook.store.database import Database
from lorebook.store.state.rows import TABLES, ItemRow, Row

R = TypeVar("R", bound=Row)
Wanted = str | int | Collection[str]
"""A column's value, or any of several. The names `since` and `before` limit the column `time`."""

_TIMES = {"since": "time >= ?", "before": "time < ?"}


class Table(Generic[R]):
    _order = "rowid"

    def __init__(self, database: Database, row: type[R]) -> None:
        self._database, self._row = database, row
        self._name, self._columns = TABLES.get(row, "items"), ", ".join(row._fields)

    def find(self, **wanted: Wanted) -> list[R]:
        rows = self._select(self._columns, wanted, f"ORDER BY {self._order}")
        return list(map(self._row._make, rows))

    def first(self, **wanted: Wanted) -> R | None:
        return next(map(self._row._make, self._select(self._columns, wanted, "LIMIT 1")), None)

    def count(self, **wanted: Wanted) -> int:
        return int(self._select("count(*)", wanted)[0][0])

    def _select(self, columns: str, wanted: dict[str, Wanted], rest: str = "") -> list[Any]:
        where, values = ["true"], list[object]()
        for column, value in wanted.items():
            if isinstance(value, str | int):
                where.append(_TIMES.get(column, f"{column} = ?"))
                values.append(value)
            else:
                where.append(f"{column} IN (SELECT value FROM json_each(?))")
                values.append(json.dumps(list(value)))
        return self._database.rows(f"SELECT {columns} FROM {self._name} WHERE {' AND '.join(where)} {rest}", *values)


class ItemTable(Table[ItemRow]):
    """Items come oldest first. Select them by `id`, by `session`, or by `persona` and `domain`, which are indexed."""

    # The plus signs keep SQLite from choosing a wider index for the sake of its order.
    _order = "+time, +sequence"

    def __init__(self, database: Database) -> None:
        super().__init__(database, ItemRow)

    def by_id(self, ids: Collection[str]) -> dict[str, ItemRow]:
        return {row[0]: ItemRow._make(row) for row in self._select(self._columns, {"id": ids})}

    def ids(self, **wanted: Wanted) -> list[str]:
        """Only the ids, for a selection that may be too large to read whole."""
        return [id for (id,) in self._select("id", wanted)]

    def last_change(self) -> int:
        """Each change to an item has a higher number than any before it."""
        return self._database.value("SELECT max(number) FROM items") or 0

    def changed_after(self, number: int, limit: int) -> tuple[list[ItemRow], int]:
        """The next items to have changed, and the number of the last of those changes."""
        sql = f"SELECT number, {self._columns} FROM items WHERE number > ? ORDER BY number LIMIT ?"
        rows = self._database.rows(sql, number, limit)
        return [ItemRow._make(row[1:]) for row in rows], rows[-1][0] if rows else number

    def ids_changed_after(self, number: int) -> list[str]:
        return self._database.column("SELECT id FROM items WHERE number > ?", number)

    def summary(self, **wanted: Wanted) -> tuple[int, int, str]:
        """The number of active and candidate items, the number of candidates, and the id of the last to change."""
        columns = "count(*), ifnull(sum(state = 'candidate'), 0), id, max(number)"
        live = "AND text != '' AND state IN ('active', 'candidate')"
        count, candidates, newest, _ = self._select(columns, wanted, live)[0]
        return count, candidates, newest

    def assertion_values(self) -> dict[str, str]:
        """The value of every assertion, by its id."""
        return dict(self._database.rows("SELECT id, value FROM items WHERE value IS NOT NULL"))
