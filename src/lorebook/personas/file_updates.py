"""Changing a persona's file as its text in the log changed. The file may have more: secrets, and generated blocks."""

import glob
from pathlib import Path

from lorebook.base import system
from lorebook.base.errors import Refused
from lorebook.base.files import read_text_or_empty, write_text
from lorebook.base.home import Home
from lorebook.base.redaction import clean_note
from lorebook.personas import edits, generated_blocks
from lorebook.personas.merging import merge, outline
from lorebook.personas.revisions import samples
from lorebook.personas.secret_lines import as_conflict, is_left_open, restore_secrets

_DISPLACED = "secret-lines"


def update(home: Home, folder: Path, path: str, old: str, new: str, *, is_erasing: bool) -> None:
    """What would be lost goes to the trash: a line with a secret, or the file if most of it goes."""
    on_disk = read_text_or_empty(file := folder / path)
    users_text = generated_blocks.user_text(on_disk) if path == generated_blocks.FILE else on_disk
    generated = generated_blocks.only(on_disk) if users_text != on_disk else ""
    if generated and generated_blocks.has_markers(new):
        raise Refused(f"A Lorebook marker in another machine's copy of {file} is damaged. Repair it there, and sync.")
    if (recorded := clean_note(users_text)) != old:  # It was edited a moment ago.
        new = merge(outline(old), recorded, new).text.strip()
    merged, dropped = restore_secrets(users_text, new)
    # The other machine never saw a line that is wholly secret, and so did not mean to remove it.
    if (unseen := [line.raw for line in dropped if not line.redacted]) and not is_left_open(merged):
        merged, dropped = merged + as_conflict(unseen), [line for line in dropped if line.redacted]
    # Beside an erasure, any line may be the one that was erased, so only secret parts are kept.
    saved = "\n".join(line.hidden() if is_erasing else line.raw for line in dropped)
    if not is_erasing and recorded not in samples() and _loses_most(recorded, new):
        saved = users_text
    if saved:
        write_text(home.in_trash(f"{_DISPLACED}-" * bool(dropped) + f"{folder.name}-{file.name}"), saved)
    if not (merged.strip() or generated):
        system.remove(file)
    elif merged != users_text:
        edits.replace_text(file, merged + generated)


def displaced_secrets(home: Home, persona: str) -> list[Path]:
    """The files in the trash with secret lines that another machine changed."""
    return sorted(Path(home.path("trash")).glob(f"*-{_DISPLACED}-{glob.escape(persona)}-*"))


def _loses_most(old: str, new: str) -> bool:
    lines = set(old.split("\n")) - {""}
    return bool(lines) and 2 * len(lines - set(new.split("\n"))) >= len(lines)
