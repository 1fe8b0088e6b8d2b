"""Recording a persona's Markdown files in the log. People own the files; this only reads them."""

import errno
import os
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from itertools import takewhile
from pathlib import Path

from lorebook.base import limits, times
from lorebook.base.errors import Refused
from lorebook.base.files import read_text
from lorebook.base.lazy import lazy_imports
from lorebook.base.paths import is_valid_here
from lorebook.base.redaction import clean_note
from lorebook.base.values.items import PERSONA_FILES, PROFILE_FILES, note_id
from lorebook.base.values.views import PERSONAL
from lorebook.personas import edits, generated_blocks
from lorebook.store import file_cache
from lorebook.store.file_cache import FOLDER
from lorebook.store.kinds.notes import (
    NOTE_EXTENDED,
    NOTE_FOUND,
    Insertion,
    NoteBody,
    is_missing,
    pending_insertions,
)
from lorebook.store.log.events import Draft, Event
from lorebook.store.state.rows import Extended, ItemRow
from lorebook.store.store import Store

with lazy_imports():
    from lorebook.personas import file_updates, missing_files, revisions

_SMALL_FILE, _BYTES_OF_AN_EVENT = 2_000, 100


def record_notes(store: Store, persona: str, folder: Path, *, in_full: bool = False) -> list[str]:
    """Log each file that has changed or gone, and return warnings. Unless `in_full`, an addition is logged alone."""
    edits.apply_pending(store, persona, folder)
    recorded = file_cache.stamps(store, persona)
    if _stamps(folder, recorded) == recorded:
        return []
    warnings, texts = list[str](), dict[str, str]()
    with store.write() as drafts:
        # Check again under the lock, since a sync may have written files and their revisions meanwhile.
        notes = recorded_files(store, persona)
        stamps = _stamps(folder, notes)
        for path, _ in sorted(stamps.items() - recorded.items() - {(FOLDER, stamps[FOLDER])}):
            try:
                if (folder / path).stat().st_size > limits.NOTE_BYTES:
                    raise OSError(errno.EFBIG, f"it is over {limits.NOTE_BYTES // 10**6} MB")
                texts[path] = recorded_text(folder / path)
            except OSError as error:
                warnings.append(f"{folder / path} cannot be read: {error.strerror}. Correct or remove it.")
                stamps[path] = ""
        present = {path: note.text for path, note in notes.items() if note.state != "superseded"}
        is_other_folder = recorded[FOLDER] != stamps[FOLDER] if FOLDER in recorded else None
        missing = missing_files.vanished(folder, present, stamps.keys(), texts, is_other_folder=is_other_folder)
        for path in missing:
            drafts += missing_files.gone(_history(store, notes[path].id))
        drafts += (revisions_of(store, notes[path].id).removed() for path in present.keys() - stamps.keys() - missing)
        for path, text in texts.items():
            if text != present.get(path) and path not in missing:
                time = time_of(folder / path)
                body = NoteBody(persona=persona, domain=PERSONAL, origin="file", ref=path, time=time, text=text)
                try:
                    drafts += _change(store, folder, body, notes.get(path), in_full=in_full)
                except (OSError, Refused) as error:
                    warnings.append(f"{folder / path} is back, and cannot be brought up to date: {error}")
                    stamps[path] = ""
    file_cache.set_stamps(store, persona, stamps)
    return warnings


def _change(store: Store, folder: Path, body: NoteBody, old: ItemRow | None, *, in_full: bool) -> list[Draft]:
    note, text = note_id(body["persona"], body["ref"]), body["text"]
    history = _history(store, note)
    if is_missing(history):
        logged = (known := revisions.Revisions(note, history)).text()
        if text != logged and text in revisions.samples():
            return []
        if (merged := missing_files.merged(history, text, known)) != text:
            file_updates.update(store.home, folder, body["ref"], text, merged, is_erasing=bool(known.erased))
        if merged == logged or not merged:
            return [NOTE_FOUND.draft([note], {}) if merged else known.removed()]
        body = body | {"text": merged}
    elif old and old.state == "active" and not in_full and (added := _insertion(old.text, text)):
        chain, heads = pending_insertions(history), revisions.Revisions(note, history).heads
        # A whole revision is due once the additions have cost as much as it does.
        if len(heads) == 1 and len(text) > _SMALL_FILE + _BYTES_OF_AN_EVENT * len(chain):
            last = chain[-1].id if chain else heads[0]
            return [Draft(NOTE_EXTENDED, (note, last), Insertion(at=added[0], text=added[1], time=body["time"]))]
    return [revisions.Revisions(note, history).revised(body)]


def _insertion(old: str, new: str) -> tuple[int, str] | None:
    """Where whole lines were added, and their text, if that is the only change."""
    same = takewhile(lambda pair: pair[0] == pair[1], zip(old.split("\n"), new.split("\n"), strict=False))
    at = max(0, sum(len(line) + 1 for line, _ in same) - 1)
    added = new[at : at + len(new) - len(old)]
    return (at, added) if len(new) > len(old) and old[:at] + added + old[at:] == new else None


def complete_revisions(store: Store) -> None:
    """Log a whole revision of each file that has only its latest additions logged."""
    if store.table(Extended).first():
        with store.write() as drafts:
            for row in store.table(Extended).find():
                drafts += revisions.completed(_history(store, row.target))


def revisions_of(store: Store, note: str) -> "revisions.Revisions":
    return revisions.Revisions(note, _history(store, note))


def _history(store: Store, note: str) -> list[Event]:
    return sorted(store.log.history(note))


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
        inside = Path(parent).relative_to(folder).as_posix()
        paths += [f"{inside}/{name}" for name in names if name.lower().endswith(".md") and name[0] != "."]
    # A linked folder is not searched, but a sync may have written a note into one.
    paths += [path for path in set(known).difference(paths, [FOLDER]) if _is_behind_a_link(folder, path)]
    stamps = {FOLDER: _identity(folder)}
    for path in filter(is_valid_here, filter(str.isprintable, paths)):
        with suppress(OSError):
            status = os.stat(f"{folder}/{path}")
            # On Windows, `st_ctime` is when the file was made.
            stamps[path] = f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}:{status.st_mtime_ns}"
    return stamps


def _identity(folder: Path) -> str:
    """This changes when a persona is made anew, or another folder is put in its place."""
    status = next((file.stat() for file in (folder / "manifest.json", folder) if file.exists()), None)
    return f"{status.st_ino}:{status.st_mtime_ns * (folder / 'manifest.json').exists()}" if status else ""


def _is_behind_a_link(folder: Path, path: str) -> bool:
    return any(os.path.islink(folder / part) for part in Path(path).parents[:-2])


def time_of(file: Path) -> int:
    """A daily note is dated by its name, and any other by its last change."""
    with suppress(ValueError):
        if day := re.match(r"\d{4}-\d\d-\d\d", file.name):
            return times.start_of(date.fromisoformat(day[0])) + times.DAY // 2
    return times.modified(file)
