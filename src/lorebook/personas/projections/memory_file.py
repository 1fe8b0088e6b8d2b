"""The generated blocks in a persona's MEMORY.md. Every project reads that file, so they draw on `personal` alone."""

from pathlib import Path

from lorebook.base import system
from lorebook.base.files import read_text, rewrite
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
    elif not (file.is_file() and generated_blocks.has_markers(read_text(file, lenient=True))):
        return False
    view = View.of(persona, PERSONAL)
    texts = excerpts(Reader(store.database, view), Snapshot(store.database, view), _LIMIT)
    # No stored text can begin a line here, and none can open a comment that would hide the rest of the file.
    contents = {name: text.replace("<", "\\<") for name, text in zip(generated_blocks.NAMES, texts, strict=True)}
    return rewrite(file, lambda text: generated_blocks.filled(text, contents, add=add))


def remove(folder: Path) -> bool:
    file = folder / generated_blocks.FILE
    return file.is_file() and rewrite(file, generated_blocks.removed)
