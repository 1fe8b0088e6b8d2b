"""The generated blocks in a persona's MEMORY.md. Every project reads that file, so they draw on `personal` alone."""

from pathlib import Path

from lorebook.files import read_text, rewrite
from lorebook.memory.reading import Reader
from lorebook.memory.store import Store
from lorebook.model.views import PERSONAL, View
from lorebook.personas import blocks
from lorebook.personas.briefing import excerpts
from lorebook.personas.snapshot import Snapshot

_LIMIT = 4_000


def refresh(store: Store, persona: str, folder: Path, *, add: bool = False) -> bool:
    """Renew the blocks that are there, and say whether the file changed."""
    file = folder / blocks.FILE
    if add:
        file.touch(0o600)
    elif not (file.is_file() and blocks.are_wanted(read_text(file, lenient=True))):
        return False
    view = View.of(persona, PERSONAL)
    texts = excerpts(Reader(store.database, view), Snapshot(store.database, view), _LIMIT)
    # No stored text can begin a line here, and none can open a comment that would hide the rest of the file.
    contents = {name: text.replace("<", "\\<") for name, text in zip(blocks.NAMES, texts, strict=True)}
    return rewrite(file, lambda text: blocks.filled(text, contents, add=add))


def remove(folder: Path) -> bool:
    return (folder / blocks.FILE).is_file() and rewrite(folder / blocks.FILE, blocks.removed)
