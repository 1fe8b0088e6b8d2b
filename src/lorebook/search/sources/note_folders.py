"""Recording the notes of a folder that is a source. The folder is only ever read."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lorebook.base import limits, times
from lorebook.base.errors import Unavailable
from lorebook.base.files import read_text
from lorebook.base.ids import derived_id
from lorebook.base.redaction import clean_note
from lorebook.search.sources import files
from lorebook.search.sources.registry import Source
from lorebook.store import file_cache
from lorebook.store.file_cache import FOLDER
from lorebook.store.kinds.notes import FROM_FOLDER, NOTE_MISSING, NOTE_REVISED, NoteBody
from lorebook.store.log.events import Draft
from lorebook.store.state.rows import ItemRow
from lorebook.store.store import Store

_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".text", ".org", ".rst")
_UNREADABLE = "unreadable"
_LARGE_FOLDER, _RESCAN_MILLISECONDS = 500, 10_000


class Recorded(NamedTuple):
    """How many notes a folder has, how many of them were new or changed, and why each other path was skipped."""

    notes: int
    changed: int
    skipped: dict[str, str]


def follow(store: Store, source: Source) -> None:
    """Record what has changed, unless the folder is large and was scanned a moment ago."""
    stamps = file_cache.stamps(store, _cache_key(source))
    age = times.now() - int(stamps.pop(FOLDER, 0))
    if len(stamps) > _LARGE_FOLDER and 0 <= age < _RESCAN_MILLISECONDS:
        return
    if _scan(source)[0] != stamps:
        record(store, source)
    elif len(stamps) > _LARGE_FOLDER:
        file_cache.set_stamps(store, _cache_key(source), stamps | {FOLDER: str(times.now())})


def record(store: Store, source: Source) -> Recorded:
    """Log each note that is new, changed or gone."""
    changed = 0
    with store.write() as drafts:
        # Scanning under the lock keeps a slower process from logging an older text over a newer one.
        stamps, skipped = _scan(source)
        known, active = file_cache.stamps(store, _cache_key(source)), notes_of(store, source)
        ids = {path: derived_id("folder note", source.persona, source.location, path) for path in stamps}
        stored = {row.id: row for row in store.items.find(id=list(ids.values()))}
        for path, id in ids.items():
            old, file = stored.get(id), Path(source.location, path)
            if old and old.state == "retracted":
                skipped[path] = "forgotten or erased"
            elif path not in active or known.get(path) != stamps[path]:
                try:
                    text, time = clean_note(read_text(file, lenient=True)), times.modified(file)
                except OSError:
                    skipped[path], stamps[path] = _UNREADABLE, ""
                    continue
                if "\0" in text or not text.strip():
                    skipped[path] = "binary" if "\0" in text else "empty"
                elif path not in active or active[path].text != text:
                    place, ref = source.domains[0], f"{source.name}/{path}"
                    body = NoteBody(
                        persona=source.persona, domain=place, origin=FROM_FOLDER, ref=ref, time=time, text=text
                    )
                    drafts.append(NOTE_REVISED.draft([id], body))
                    changed += 1
        present = stamps.keys() - skipped.keys()
        kept = {ids[path] for path in present}
        # What cannot be read at the moment has not been deleted.
        unread = tuple(f"{path}/" for path, reason in skipped.items() if reason == _UNREADABLE)
        gone = (note for path, note in active.items() if note.id not in kept and not f"{path}/".startswith(unread))
        drafts += map(_withdrawn, gone)
    file_cache.set_stamps(store, _cache_key(source), stamps | {FOLDER: str(times.now())})
    return Recorded(len(present), changed, skipped)


def withdraw(store: Store, source: Source) -> None:
    """Take the notes of a source that was removed out of search."""
    with store.write() as drafts:
        drafts += map(_withdrawn, notes_of(store, source).values())
    file_cache.set_stamps(store, _cache_key(source), {})


def notes_of(store: Store, source: Source) -> dict[str, ItemRow]:
    """The notes that search can find, by their paths in the folder."""
    rows = store.items.find(persona=source.persona, kind="note", origin=FROM_FOLDER, state="active")
    prefix = f"{source.name}/"
    return {row.ref.removeprefix(prefix): row for row in rows if row.ref and row.ref.startswith(prefix)}


def _withdrawn(note: ItemRow) -> Draft:
    # A removal would sync, and would undo the forgetting of a note whose file comes back.
    return NOTE_MISSING.draft([note.id], {"outline": [], "inside": []})


def _cache_key(source: Source) -> str:
    return f"{source.persona}:{source.key}"


def _scan(source: Source) -> tuple[dict[str, str], dict[str, str]]:
    """A stamp for each note, which changes whenever its contents do, and the reason for skipping each other path."""
    stamps, skipped, waiting = dict[str, str](), dict[str, str](), [""]
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(os.path.join(source.location, folder)) as entries:
                for entry in entries:
                    path = f"{folder}/{entry.name}" if folder else entry.name
                    with suppress(FileNotFoundError):
                        if reason := _skip_reason(entry, path):
                            skipped[path if path.isprintable() else ascii(path)] = reason
                        elif entry.is_dir():
                            waiting.append(path)
                        else:
                            status = entry.stat()
                            stamps[path] = f"{status.st_size}:{status.st_ctime_ns}:{status.st_mtime_ns}"
        except OSError:
            skipped[folder] = _UNREADABLE
    # A drive that is not mounted leaves an empty folder, or none.
    if "" in skipped or not (stamps or skipped):
        raise Unavailable(
            f"{source.location} is missing, empty or unreadable, so its notes stay as they were last read. "
            f"Bring it back, or run `lorebook source remove {source.name} --all`."
        )
    return stamps, skipped


def _skip_reason(entry: os.DirEntry[str], path: str) -> str | None:
    if entry.name.startswith("."):
        return "hidden"
    if entry.is_symlink():
        return "symbolic link"
    if entry.is_dir():
        return files.skipped_by_name(f"{path}/")
    if not (entry.is_file() and entry.name.lower().endswith(_SUFFIXES)):
        return "not a note"
    return files.skipped_by_name(path) or ("oversized" if entry.stat().st_size > limits.INDEXED_FILE_BYTES else None)
