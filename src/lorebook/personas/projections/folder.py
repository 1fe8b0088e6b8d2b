"""Keeping the pages on disk in step with the state. Only those whose items have changed are written again."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lorebook.base import paths, system
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.base.values.views import View
from lorebook.personas.projections.pages import file_name, pages_of, render
from lorebook.store.page_index import Page, PageIndex
from lorebook.store.reader import Reader
from lorebook.store.state import turn_parts
from lorebook.store.state.rows import ItemRow
from lorebook.store.store import Store

_STAMP = ".made-from"
_DRAFT = ".draft"
_BATCH = 4_000
_ignores_case = cache(paths.ignores_case)


@dataclass(frozen=True)
class Refreshed:
    written: int
    removed: int


def listed(store: Store, view: View) -> list[Path]:
    pages = PageIndex(store).pages()
    return [_path(store, page) for page in pages if page[0] == view.persona and page[1] in view.reads]


def refresh(store: Store, *, thorough: bool = False, progress: Progress = silent) -> Refreshed:
    """A `thorough` refresh also looks for pages that somebody has deleted."""
    with Lock(store.home, "projections"):
        root, index = Path(store.home.projections), PageIndex(store)
        # Days begin and end by the local clock, so another time zone needs other pages.
        stamp = f"{store.state.generation} {time.timezone} {time.altzone} {_ignores_case(store.home.root)}"
        if not (root / _STAMP).is_file() or (root / _STAMP).read_bytes() != stamp.encode():
            index.clear()
            system.remove_tree(root)
            Path(store.home.folder(root.name), _STAMP).write_bytes(stamp.encode())
        system.remove(root / _DRAFT)
        while index.through < store.items.last_change():
            changed, through = store.items.changed_after(index.through, _BATCH)
            index.update({row.id: _pages_of(row) for row in changed}, through)
        pages = index.stale()
        if thorough:
            pages += {page for page in index.pages() if not _path(store, page).is_file()} - set(pages)
        written = 0
        for number, page in enumerate(pages):
            progress("Writing projections", number, len(pages))
            written += _write(store, page)
        if pages:
            index.mark_fresh()
        return Refreshed(written, len(pages) - written)


def _pages_of(row: ItemRow) -> list[Page]:
    is_shown = (
        row.kind not in turn_parts.KINDS
        and row.text
        and (row.state == "active" or row.type not in (None, "session_summary"))
    )
    names = pages_of(row.kind, row.time, row.type, row.subject, row.status) if is_shown else ()
    return [(row.persona, row.domain, name) for name in names]


def _write(store: Store, page: Page) -> bool:
    """Write a page, or remove it if it has no items left."""
    persona, domain, name = page
    ids = PageIndex(store).items_on(page)
    found = Reader(store.database, View.only(persona, domain)).by_id(ids, include_past=True)
    file, draft = _path(store, page), Path(store.home.projections, _DRAFT)
    if not found:
        system.remove(file)
        with suppress(OSError):
            os.removedirs(file.parent)  # The stamp keeps this from going past the projections' folder.
        return False
    system.create_private_folder(file.parent)
    # A page can be regenerated, so it is not flushed to disk.
    system.create_private_file(draft)
    draft.write_bytes(render(name, [found[id] for id in ids if id in found]).encode())
    system.replace(draft, file)
    return True


def _path(store: Store, page: Page) -> Path:
    folders = (file_name(name, ignores_case=_ignores_case(store.home.root)) for name in page[:2])
    return Path(store.home.projections, *folders, page[2])
