"""Caches whether each anchored entry's code has changed. That differs between working trees, so it is not logged."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from lorebook.base.ids import derived_id
from lorebook.base.values.views import View
from lorebook.store.database import Database
from lorebook.store.kinds.entries import StoredAnchor
from lorebook.store.store import Store


class Check(NamedTuple):
    """`stamp` is a hash of the commits that were checked, and `basis` a hash of the files at `paths`."""

    entry: str
    stamp: int | None
    basis: int | None
    paths: list[str]
    changed_by: str | None


def checks(store: Store, view: View) -> Iterator[tuple[list[StoredAnchor], Check]]:
    """The anchors of each entry in view, with their last check in the view's working tree."""
    for entry, anchors, stamp, basis, paths, changed_by in store.database.rows(
        "SELECT id, anchors, stamp, basis, paths, changed_by FROM anchored CROSS JOIN items ON id = target "
        "LEFT JOIN anchor_checks ON checkout = ? AND entry = id "
        "WHERE persona = ? AND domain IN (SELECT value FROM json_each(?))",
        *(derived_id(view.checkout), view.persona, json.dumps(view.reads)),
    ):
        stored = json.loads(anchors)
        paths = json.loads(paths or "[]") or [anchor["path"] for anchor in stored]
        yield stored, Check(entry, stamp, basis, paths, changed_by)


def save(store: Store, view: View, check: Check) -> None:
    row = derived_id(view.checkout), check.entry, check.stamp, check.basis, json.dumps(check.paths), check.changed_by
    store.database.run("REPLACE INTO anchor_checks VALUES (?, ?, ?, ?, ?, ?)", *row)


def entries_at(database: Database, view: View, path: str) -> list[str]:
    """The entries that are anchored to a file, or whose code has moved there. They may be outside the view."""
    return database.column(
        "SELECT target FROM anchored, json_each(anchors) WHERE value ->> 'path' = ?1 "
        "AND value ->> 'domain' IN (SELECT value FROM json_each(?3)) "
        "UNION SELECT entry FROM anchor_checks, json_each(paths) WHERE checkout = ?2 AND value = ?1",
        *(path, derived_id(view.checkout), json.dumps(view.reads)),
    )
