"""The generated blocks in a persona's MEMORY.md. Every project reads that file, so they draw on `personal` alone."""

from dataclasses import replace
from pathlib import Path

from lorebook.base import system, times
from lorebook.base.files import read_text, rewrite
from lorebook.base.paths import with_slashes
from lorebook.base.values.items import Excerpt, Item, note_id
from lorebook.base.values.views import PERSONAL, View
from lorebook.personas import generated_blocks
from lorebook.personas.briefing_sections import excerpts
from lorebook.store.memory.entry_selection import Snapshot
from lorebook.store.reader import Reader
from lorebook.store.store import Store

_LIMIT = 4_000


def refresh(store: Store, persona: str, folder: Path, *, add: bool = False) -> bool:
    """Update the file's generated blocks, and return whether it changed. With `add`, create missing ones."""
    file = folder / generated_blocks.FILE
    if add:
        system.create_private_file(file)
    elif not has_blocks(folder):
        return False
    contents = _contents(store, persona)
    return rewrite(file, lambda text: generated_blocks.filled(text, contents, add=add))


def has_blocks(folder: Path) -> bool:
    file = folder / generated_blocks.FILE
    return file.is_file() and generated_blocks.has_markers(read_text(file, lenient=True))


def is_named(view: View, name: str) -> bool:
    """Whether a name is a path of the persona's MEMORY.md, and the view may read that."""
    path = with_slashes(name.strip()).rpartition(f"/{view.persona}/")[2].removeprefix("./")
    return path == generated_blocks.FILE and PERSONAL in view.reads


def with_blocks(store: Store, persona: str) -> Excerpt:
    """The file as recorded, and its blocks as of now. Those on disk may still hold what was just forgotten."""
    id, now = note_id(persona, generated_blocks.FILE), times.to_datetime(times.now())
    empty = Item(id=id, kind="note", text="", time=now, domain=PERSONAL, origin="file", ref=generated_blocks.FILE)
    note = Reader(store.database, View.of(persona, PERSONAL)).by_id([id]).get(id, empty)
    blocks = generated_blocks.filled("", _contents(store, persona), add=True)
    return replace(Excerpt(**vars(note)), text=f"{note.text}\n\n{blocks}".strip())


def _contents(store: Store, persona: str) -> dict[str, str]:
    view = View.of(persona, PERSONAL)
    texts = excerpts(Reader(store.database, view), Snapshot(store.database, view), _LIMIT)
    # No stored text can begin a line here, and none can open a comment that would hide the rest of the file.
    return {name: text.replace("<", "\\<") for name, text in zip(generated_blocks.NAMES, texts, strict=True)}


def remove(folder: Path) -> bool:
    file = folder / generated_blocks.FILE
    return file.is_file() and rewrite(file, generated_blocks.removed)
