"""Keeping the pages on disk in step with the state. Only those whose items have changed are written again."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lorebook.base import system
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.base.values.views import View
from lorebook.personas.projections.pages import file_name, pages_of, render
from lorebook.store.reader import Reader
from lorebook.store.store import Store

_STAMP = ".made-from"
_DRAFT = ".draft"
_BATCH = 20_000

_Page = tuple[str, str, str]
"""A persona, a domain, and a path within that domain's folder."""


@dataclass(frozen=True)
class Refreshed:
    written: int
    removed: int


def listed(store: Store, view: View) -> list[Path]:
    sql = "SELECT DISTINCT persona, domain, page FROM projected WHERE persona = ? ORDER BY 2, 3"
    return [_path(store, page) for page in store.database.rows(sql, view.persona) if page[1] in view.reads]


def refresh(store: Store, *, thorough: bool = False, progress: Progress = silent) -> Refreshed:
    """A `thorough` refresh also looks for pages that somebody has deleted."""
    with Lock(store.home, "projections"):
        root = Path(store.home.projections)
        # Days begin and end by the local clock, so another time zone needs other pages.
        stamp = f"{store.state.generation} {time.timezone} {time.altzone}"
        if not (root / _STAMP).is_file() or (root / _STAMP).read_bytes() != stamp.encode():
            with store.database.transaction():
                store.database.run("DELETE FROM projected; DELETE FROM stale_pages")
                store.state.set_mark("projections", 0)
            shutil.rmtree(root, ignore_errors=True)
            Path(store.home.folder(root.name), _STAMP).write_bytes(stamp.encode())
        (root / _DRAFT).unlink(missing_ok=True)
        while _follow_items(store):
            pass
        pages = store.database.rows("SELECT * FROM stale_pages")
        pages += set(_missing(store)) - set(pages) if thorough else []
        written = 0
        for number, page in enumerate(pages):
            progress("Writing projections", number, len(pages))
            written += _write(store, page)
        if pages:
            store.database.run("DELETE FROM stale_pages")
        return Refreshed(written, len(pages) - written)


def _follow_items(store: Store) -> bool:
    """Note which pages the next changed items were on and are on, and say whether there were any."""
    changed = store.database.rows(
        "SELECT number, id, persona, domain, text != '' AND (state = 'active' OR type != 'session_summary'), "
        "kind, time, type, subject, status FROM items WHERE number > ? ORDER BY number LIMIT ?",
        *(store.state.mark("projections"), _BATCH),
    )
    if not changed:
        return False
    places = [(*row[2:4], page, row[1]) for row in changed if row[4] for page in pages_of(*row[5:])]
    of_changed = "FROM projected WHERE item IN (SELECT value FROM json_each(?))"
    ids = json.dumps([row[1] for row in changed])
    with store.database.transaction():
        store.database.run(f"REPLACE INTO stale_pages SELECT DISTINCT persona, domain, page {of_changed}", ids)
        store.database.run(f"DELETE {of_changed}", ids)
        store.database.run_many("INSERT INTO projected VALUES (?, ?, ?, ?)", places)
        store.database.run_many("REPLACE INTO stale_pages VALUES (?, ?, ?)", list({place[:3] for place in places}))
        store.state.set_mark("projections", changed[-1][0])
    return True


def _missing(store: Store) -> Iterator[_Page]:
    pages = store.database.rows("SELECT DISTINCT persona, domain, page FROM projected")
    return (page for page in pages if not _path(store, page).is_file())


def _write(store: Store, page: _Page) -> bool:
    """Write a page, or remove it if it has no items left."""
    persona, domain, name = page
    ids = store.database.column(
        "SELECT id FROM projected JOIN items ON id = item "
        "WHERE (projected.persona, projected.domain, page) = (?, ?, ?) ORDER BY time, sequence, id",
        *page,
    )
    found = Reader(store.database, View.only(persona, domain)).by_id(ids, past_too=True)
    file, draft = _path(store, page), Path(store.home.projections, _DRAFT)
    if not found:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(file.parent)  # The stamp keeps this from going past the projections' folder.
        return False
    system.create_private_folder(file.parent)
    # A page can be made again, and so is not worth a wait for the disk.
    system.create_private_file(draft)
    draft.write_bytes(render(name, [found[id] for id in ids if id in found]).encode())
    draft.replace(file)
    return True


def _path(store: Store, page: _Page) -> Path:
    return Path(store.home.projections, file_name(page[0]), file_name(page[1]), page[2])
