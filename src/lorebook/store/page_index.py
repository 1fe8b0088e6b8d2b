"""Which items are on which page of the projections, and which pages have to be written again."""

import json

from lorebook.store.store import Store

Page = tuple[str, str, str]
"""A persona, a domain, and a path within that domain's folder."""

_NUMBER = "(SELECT number FROM pages WHERE (persona, domain, path) = (?, ?, ?))"
_HAS_ITEMS = "EXISTS (SELECT 1 FROM projected WHERE page = pages.number)"


class PageIndex:
    def __init__(self, store: Store) -> None:
        self._state, self._database = store.state, store.database

    @property
    def through(self) -> int:
        """The number of the last change to an item that is in the index."""
        return self._state.mark("projections")

    def pages(self) -> list[Page]:
        return self._database.rows(f"SELECT persona, domain, path FROM pages WHERE {_HAS_ITEMS} ORDER BY 1, 2, 3")

    def items_on(self, page: Page) -> list[str]:
        sql = f"SELECT id FROM projected JOIN items ON id = item WHERE page = {_NUMBER} ORDER BY time, sequence, id"
        return self._database.column(sql, *page)

    def stale(self) -> list[Page]:
        return self._database.rows("SELECT persona, domain, path FROM pages WHERE stale")

    def mark_fresh(self) -> None:
        # An empty page's path may be the name of a subject that was erased.
        self._database.run(
            f"DELETE FROM pages WHERE stale AND NOT {_HAS_ITEMS}; UPDATE pages SET stale = 0 WHERE stale"
        )

    def update(self, pages_of: dict[str, list[Page]], through: int) -> None:
        """Record the pages that changed items are on now, and mark both their old and their new pages as stale."""
        of_changed, ids = "FROM projected WHERE item IN (SELECT value FROM json_each(?))", json.dumps(list(pages_of))
        places = [(*page, id) for id, pages in pages_of.items() for page in pages]
        add_page = "INSERT INTO pages VALUES (NULL, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET stale = 1"
        with self._database.transaction():
            self._database.run(f"UPDATE pages SET stale = 1 WHERE number IN (SELECT page {of_changed})", ids)
            self._database.run(f"DELETE {of_changed}", ids)
            self._database.run_many(add_page, list({place[:3] for place in places}))
            self._database.run_many(f"INSERT INTO projected VALUES ({_NUMBER}, ?)", places)
            self._state.set_mark("projections", through)

    def clear(self) -> None:
        with self._database.transaction():
            self._database.run("DELETE FROM projected; DELETE FROM pages")
            self._state.set_mark("projections", 0)
