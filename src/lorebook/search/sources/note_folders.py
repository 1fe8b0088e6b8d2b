"""Recording the notes of a folder that is a source. The folder is only ever read."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lorebook.base import limits, paths, times
from lorebook.base.errors import Unavailable
from lorebook.base.files import read_text
from lorebook.base.home import Home
from lorebook.base.ids import derived_id
from lorebook.base.redaction import clean_note, without_secrets
from lorebook.base.settings import Config
from lorebook.search.sources import files
from lorebook.search.sources.registry import Source
from lorebook.store import file_cache
from lorebook.store.file_cache import FOLDER
from lorebook.store.kinds.items import forgotten
from lorebook.store.kinds.notes import FROM_FOLDER, NOTE_MISSING, NOTE_REVISED, NoteBody
from lorebook.store.log.events import Draft
from lorebook.store.memory.declarations import known_domains
from lorebook.store.state.rows import ItemRow
from lorebook.store.store import Store

_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".text", ".org", ".rst")
_UNREADABLE, _BARRED = "unreadable", "forgotten or erased"
_LARGE_FOLDER, _RESCAN_MILLISECONDS = 500, 10_000


class Recorded(NamedTuple):
    """How many notes a folder has, how many of them were new or changed, and why each other path was skipped."""

    notes: int
    changed: int
    skipped: dict[str, str]


def follow(store: Store, source: Source) -> None:
    """Record what has changed, unless the folder is large and was scanned a moment ago."""
    if 0 <= times.now() - int(file_cache.stamp(store, _cache_key(source), FOLDER) or 0) < _RESCAN_MILLISECONDS:
        return
    stamps = file_cache.stamps(store, _cache_key(source))
    found, skipped = _scan(store.home, source)
    if found | {FOLDER: ""} != stamps | {FOLDER: ""}:
        record(store, source)
    elif scanned := _scan_time(found, skipped):
        file_cache.set_stamp(store, _cache_key(source), FOLDER, scanned)


def record(store: Store, source: Source) -> Recorded:
    """Log each note that is new, changed or gone."""
    changed = 0
    with store.write() as drafts:
        # Scanning under the lock keeps a slower process from logging an older text over a newer one.
        stamps, skipped = _scan(store.home, source)
        known, active = file_cache.stamps(store, _cache_key(source)), notes_of(store, source)
        ids = {path: derived_id("folder note", source.persona, source.location, path) for path in known | stamps}
        barred = set(store.items.ids(id=list(ids.values()), state="retracted"))
        moved = {_lasting(known[path]) for path in known.keys() - stamps.keys() if ids[path] in barred}
        for path in stamps:
            id, file = ids[path], Path(source.location, path)
            if id in barred:
                skipped[path] = _BARRED
            elif path not in known and _lasting(stamps[path]) in moved:
                skipped[path] = _BARRED
                drafts += _revised(source, id, "", times.now(), ""), forgotten(id)
            elif path not in active or known.get(path) != stamps[path]:
                try:
                    text, time = clean_note(read_text(file, lenient=True)), times.modified(file)
                except OSError:
                    skipped[path], stamps[path] = _UNREADABLE, ""
                    continue
                if "\0" in text or not text.strip():
                    skipped[path] = "binary" if "\0" in text else "empty"
                elif path not in active or active[path].text != text:
                    drafts.append(_revised(source, id, path, time, text))
                    changed += 1
        present = stamps.keys() - skipped.keys()
        kept = {ids[path] for path in present}
        # What cannot be read at the moment has not been deleted.
        unread = tuple(f"{path}/" for path, reason in skipped.items() if reason == _UNREADABLE)
        gone = (note for path, note in active.items() if note.id not in kept and not f"{path}/".startswith(unread))
        drafts += map(_withdrawn, gone)
    file_cache.set_stamps(store, _cache_key(source), stamps | {FOLDER: _scan_time(stamps, skipped)})
    return Recorded(len(present), changed, skipped)


def withdraw(store: Store, source: Source) -> None:
    """Take the notes of a source that was removed out of search."""
    with store.write() as drafts:
        drafts += map(_withdrawn, notes_of(store, source).values())
    file_cache.set_stamps(store, _cache_key(source), {})


def notes_of(store: Store, source: Source) -> dict[str, ItemRow]:
    """The notes that search can find, by their paths in the folder."""
    domains = known_domains(store.database, source.persona)
    rows = store.items.find(persona=source.persona, domain=domains, kind="note", origin=FROM_FOLDER, state="active")
    prefix = f"{source.name}/"
    return {row.ref.removeprefix(prefix): row for row in rows if row.ref and row.ref.startswith(prefix)}


def own_folders(home: Home) -> list[str]:
    """These hold the memory of every persona and domain, which no one domain may read as its notes."""
    personas = Path(home.root, os.path.expanduser(Config(home).personas_folder))
    return [paths.real(home.root), paths.real(str(personas))]


def _revised(source: Source, id: str, path: str, time: int, text: str) -> Draft:
    ref, domain = f"{source.name}/{path}", source.domains[0]
    body = NoteBody(persona=source.persona, domain=domain, origin=FROM_FOLDER, ref=ref, time=time, text=text)
    return NOTE_REVISED.draft([id], body)


def _withdrawn(note: ItemRow) -> Draft:
    # A removal would sync, and would undo the forgetting of a note whose file comes back.
    return NOTE_MISSING.draft([note.id], {"outline": [], "inside": []})


def _cache_key(source: Source) -> str:
    return f"{source.persona}:{source.key}"


def _scan_time(stamps: dict[str, str], skipped: dict[str, str]) -> str:
    """The time is kept only for a large folder. Attachments take as long to list as notes."""
    return str(times.now()) if len(stamps | skipped) > _LARGE_FOLDER else ""


def _lasting(stamp: str) -> str:
    """The part of a stamp that renaming a file does not change."""
    return stamp.rpartition(":")[0]


def _scan(home: Home, source: Source) -> tuple[dict[str, str], dict[str, str]]:
    """A stamp for each note, which changes whenever its contents do, and the reason for skipping each other path."""
    stamps, skipped, waiting = dict[str, str](), dict[str, str](), [""]
    own = own_folders(home)
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(os.path.join(source.location, folder)) as entries:
                for entry in entries:
                    path = f"{folder}/{entry.name}" if folder else entry.name
                    with suppress(FileNotFoundError):
                        if reason := _skip_reason(entry, path, own):
                            skipped[without_secrets(path if path.isprintable() else ascii(path))] = reason
                        elif entry.is_dir():
                            waiting.append(path)
                        else:
                            status = entry.stat()
                            stamps[path] = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        except OSError:
            skipped[folder] = _UNREADABLE
    # A drive that is not mounted leaves an empty folder, or none.
    if "" in skipped or not (stamps or skipped):
        raise Unavailable(
            f"{source.location} is missing, empty or unreadable, so its notes stay as they were last read. "
            f"Bring it back, or run `lorebook source remove {source.name} --all`."
        )
    return stamps, skipped


def _skip_reason(entry: os.DirEntry[str], path: str, own: Sequence[str]) -> str | None:
    if entry.name.startswith("."):
        return "hidden"
    if entry.is_symlink():
        return "symbolic link"
    if without_secrets(entry.name) != entry.name:
        return "name with a secret"
    if entry.is_dir():
        is_own = any(paths.is_within(paths.normal(entry.path), folder) for folder in own)
        return "Lorebook's own" if is_own else files.skipped_by_name(f"{path}/")
    if not (entry.is_file() and entry.name.lower().endswith(_SUFFIXES)):
        return "not a note"
    return files.skipped_by_name(path) or ("oversized" if entry.stat().st_size > limits.INDEXED_FILE_BYTES else None)
