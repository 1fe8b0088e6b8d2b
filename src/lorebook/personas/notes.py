"""Recording a persona's Markdown files in the log. People own the files; this only reads them."""

import errno
import os
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from pathlib import Path

from lorebook.base import limits, times
from lorebook.base.files import read_text
from lorebook.base.lazy import lazy_imports
from lorebook.base.redaction import clean_note
from lorebook.base.values.items import PERSONA_FILES, PROFILE_FILES, note_id
from lorebook.base.values.views import PERSONAL
from lorebook.personas import edits, generated_blocks
from lorebook.store import file_cache
from lorebook.store.kinds.notes import NoteBody
from lorebook.store.state.rows import ItemRow
from lorebook.store.store import Store

with lazy_imports():
    from lorebook.personas import revisions


def record_notes(store: Store, persona: str, folder: Path) -> list[str]:
    """Log a revision of each file that has changed, and the removal of each that has gone. Returns warnings."""
    edits.apply_pending(store, persona, folder)
    recorded = file_cache.stamps(store, persona)
    if _stamps(folder, recorded) == recorded:
        return []
    warnings = []
    with store.write() as drafts:
        # Check again under the lock, since a sync may have written files and their revisions meanwhile.
        notes = {path: note.text for path, note in recorded_files(store, persona).items() if note.state != "superseded"}
        stamps = _stamps(folder, notes)
        for path, _ in sorted(stamps.items() - recorded.items()):
            try:
                if (folder / path).stat().st_size > limits.NOTE_BYTES:
                    raise OSError(errno.EFBIG, f"it is over {limits.NOTE_BYTES // 10**6} MB")
                text = recorded_text(folder / path)
            except OSError as error:
                warnings.append(f"{folder / path} cannot be read: {error.strerror}. Correct or remove it.")
                stamps[path] = ""
                continue
            if text != notes.get(path):
                time = time_of(folder / path)
                body = NoteBody(persona=persona, domain=PERSONAL, origin="file", ref=path, time=time, text=text)
                drafts.append(revisions_of(store, note_id(persona, path)).revised(body))
        drafts += (revisions_of(store, note_id(persona, path)).removed() for path in notes.keys() - stamps.keys())
    file_cache.set_stamps(store, persona, stamps)
    return warnings


def revisions_of(store: Store, note: str) -> "revisions.Revisions":
    return revisions.Revisions(note, store.log.about([note], store.log.head())[note])


def recorded_text(file: Path) -> str:
    """A file's text as the log would hold it."""
    text = read_text(file, lenient=True)
    return clean_note(generated_blocks.user_text(text) if file.name == generated_blocks.FILE else text)


def recorded_files(store: Store, persona: str) -> dict[str, ItemRow]:
    """A persona's files as the log has them, by path. One that was deleted is `superseded`."""
    notes = store.items.find(persona=persona, domain=PERSONAL, kind="note", origin="file")
    return {note.ref or "": note for note in notes}


def _stamps(folder: Path, known: Collection[str]) -> dict[str, str]:
    """For each Markdown file, a stamp that changes whenever its contents do."""
    paths = [*PERSONA_FILES, *PROFILE_FILES]
    for parent, folders, names in os.walk(folder / "memory"):
        # Skip hidden files. Another machine would not write them, and would then record them as deleted.
        folders[:] = (name for name in folders if name[0] != ".")
        inside = os.path.relpath(parent, folder)
        paths += [f"{inside}/{name}" for name in names if name.lower().endswith(".md") and name[0] != "."]
    # A linked folder is not searched, but a sync may have written a note into one.
    paths += [path for path in set(known).difference(paths) if _is_behind_a_link(folder, path)]
    stamps = {}
    for path in filter(str.isprintable, paths):
        with suppress(OSError):
            status = os.stat(f"{folder}/{path}")
            stamps[path] = f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"
    return stamps


def _is_behind_a_link(folder: Path, path: str) -> bool:
    return any(os.path.islink(folder / part) for part in Path(path).parents[:-2])


def time_of(file: Path) -> int:
    """A daily note is dated by its name, and any other by its last change."""
    with suppress(ValueError):
        if day := re.match(r"\d{4}-\d\d-\d\d", file.name):
            return times.start_of(date.fromisoformat(day[0])) + times.DAY // 2
    return times.modified(file)
