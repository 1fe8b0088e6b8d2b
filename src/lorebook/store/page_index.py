"""Which items are on which page of the projections, and which pages have to be written again."""

import json

from lorebook.store.store import Store

Page = tuple[str, str, str]
"""A persona, a domain, and a path within that domain's folder."""


class PageIndex:
    def __init__(self, store: Store) -> None:
        self._state, self._database = store.state, store.database

    @property
    def through(self) -> int:
        """The number of the last change to an item that is in the index."""
        return self._state.mark("projections")

    def pages(self) -> list[Page]:
        return self._database.rows("SELECT DISTINCT persona, domain, page FROM projected ORDER BY 1, 2, 3")

    def items_on(self, page: Page) -> list[str]:
        return self._database.column(
            "SELECT id FROM projected JOIN items ON id = item "
            "WHERE (projected.persona, projected.domain, page) = (?, ?, ?) ORDER BY time, sequence, id",
            *page,
        )

    def stale(self) -> list[Page]:
        return self._database.rows("SELECT * FROM stale_pages")

    def mark_fresh(self) -> None:
        self._database.run("DELETE FROM stale_pages")

    def update(self, pages_of: dict[str, list[Page]], through: int) -> None:
        """Record the pages that changed items are on now, and mark both their old and their new pages as stale."""
        of_changed, ids = "FROM projected WHERE item IN (SELECT value FROM json_each(?))", json.dumps(list(pages_of))
        places = [(*page, id) for id, pages in pages_of.items() for page in pages]
        with self._database.transaction():
            self._database.run(f"REPLACE INTO stale_pages SELECT DISTINCT persona, domain, page {of_changed}", ids)
            self._database.run(f"DELETE {of_changed}", ids)
            self._database.run_many("INSERT INTO projected VALUES (?, ?, ?, ?)", places)
            self._database.run_many("REPLACE INTO stale_pages VALUES (?, ?, ?)", list({place[:3] for place in places}))
            self._state.set_mark("projections", through)

    def clear(self) -> None:
        with self._database.transaction():
            self._database.run("DELETE FROM projected; DELETE FROM stale_pages")
            self._state.set_mark("projections", 0)
