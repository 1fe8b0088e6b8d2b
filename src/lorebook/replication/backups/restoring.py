"""A restore adds a backup's events to the log, so nothing newer is lost and nothing erased comes back."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import apsw

from lorebook.base import paths, removal, system, times
from lorebook.base.errors import InvalidInput, LorebookError, NotFound
from lorebook.base.files import read_text, read_text_or_empty, write_atomically
from lorebook.base.home import Home
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress
from lorebook.base.settings import Config
from lorebook.personas.folders import METADATA, SAMPLES, Personas
from lorebook.personas.notes import recorded_text
from lorebook.replication.backups.saving import ERASURES, KEEPS_ACTIONS, local_backups, remove_drafts
from lorebook.store import file_cache
from lorebook.store.kinds.items import is_forgotten
from lorebook.store.kinds.notes import NOTE_FOUND, NOTE_MISSING, NOTE_REMOVED, NOTE_REVISED, pending_insertions
from lorebook.store.log.events import Event
from lorebook.store.log.sqlite import Log
from lorebook.store.log.validation import events_of
from lorebook.store.state.fold import fold
from lorebook.store.state.rows import ItemRow
from lorebook.store.state.tables import BATCH
from lorebook.store.store import Store, check_not_emptied

_UNREADABLE = (apsw.CorruptError, apsw.SQLError, LorebookError, ValueError)


@dataclass
class Restored:
    """`kept` are files that differ from the backup's and were left. `set_aside` is where a damaged log went.

    `lost` are files from which something was erased, and of which no later version is known.
    `impossible` are names from another system that this one cannot have.
    """

    backup: Path
    events: int = 0
    files: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    set_aside: Path | None = None
    lost: list[Path] = field(default_factory=list)
    impossible: list[str] = field(default_factory=list)


def restore(home: Home, file: Path | None, replace_files: bool, progress: Progress) -> Restored:
    if file is None and not local_backups(home):
        return _salvage_without_backup(home, progress)
    if file and file.is_dir() and not (file := max(file.glob("lorebook-*.db"), default=None)):
        raise NotFound("That folder holds no backup under the name that Lorebook gave it. Give the path of the file.")
    report = Restored(file or local_backups(home)[-1])
    # Opening a log may migrate it, and the backup must not change, so a copy is opened.
    draft = Path(home.folder("backups"), ".restoring.part")
    with Lock(home, "backups"):
        remove_drafts(home)
        try:
            with closing(_open_copy(report.backup, draft)) as backup:
                if _has_table(backup, KEEPS_ACTIONS):
                    # An empty home that gets its log without this is taken for one of 0.1.0, as the backup's was.
                    home.create()
                report.set_aside = _set_aside_if_damaged(home)
                with closing(Store(home)) as store:
                    notes = _restore_events(store, backup, report, progress)
                    _restore_files(store, backup, notes, replace_files, report)
        finally:
            system.remove(draft)
    return report


def _salvage_without_backup(home: Home, progress: Progress) -> Restored:
    with Lock(home, "backups"):
        if (aside := _set_aside_if_damaged(home)) is None:
            raise NotFound(f"There is no backup in {home.path('backups')}. Give the path of one.")
        remove_drafts(home)
        with closing(Store(home)) as store:
            _restore_events(store, None, report := Restored(aside, set_aside=aside), progress)
    return report


def _open_copy(file: Path, draft: Path) -> Log:
    if not file.is_file():
        raise NotFound(f"There is no file {file}. Check the path.")
    system.create_private_file(draft)
    shutil.copyfile(file, draft)
    with suppress(apsw.CorruptError, apsw.SQLError):
        backup = Log(str(draft))
        if not backup.fault() and _has_table(backup, "files"):
            return backup
        backup.close()
    raise InvalidInput(f"{file} is damaged, or was not made by `lorebook backup`. Choose another backup.")


def _has_table(backup: Log, name: str) -> bool:
    return bool(backup.database.value("SELECT 1 FROM sqlite_schema WHERE name = ?", name))


def _set_aside_if_damaged(home: Home) -> Path | None:
    with suppress(apsw.CorruptError):
        check_not_emptied(home)
        with closing(Log(home.log)) as log:
            log.check()
        return None
    aside = Path(home.folder("trash"), f"damaged-log-{times.now()}.db")
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            removal.move(home, home.log + suffix, f"{aside}{suffix}")
    return aside


def _restore_events(store: Store, backup: Log | None, report: Restored, progress: Progress) -> set[str]:
    """Add the events of the backup and of any damaged logs. Returns the ids of the backup's notes."""

    def take(events: list[Event]) -> int:
        with store.log.transaction():
            head = store.log.head()
            store.log.receive(events)
            return store.log.head() - head

    with closing(Log(os.path.join(store.home.folder("backups"), ERASURES))) as erasure_log:
        take(erasure_log.erasures())
    notes: set[str] = set()
    done, total = 0, backup.head() if backup else 0
    for page in backup.pages() if backup else ():
        progress("Restoring", done := done + len(page), total)
        report.events += take(list(page))
        notes.update(event.refs[0] for event in page if event.kind == NOTE_REVISED)
    # Salvage every damaged log, since an earlier restore that set one aside may have been interrupted.
    for damaged in Path(store.home.path("trash")).glob("damaged-log-*.db"):
        report.events += sum(map(take, _salvage(damaged, Path(store.home.path("backups", ".salvage.part")))))
    store.state.catch_up(progress)
    return notes


def _salvage(file: Path, draft: Path) -> Iterator[list[Event]]:
    """Read what is still readable of a damaged log, which is the only record of the time since the last backup.

    This works on a copy, since opening a database may write to it.
    """
    try:
        for suffix in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copy(f"{file}{suffix}", f"{draft}{suffix}")
        with suppress(*_UNREADABLE), closing(Log(str(draft))) as log:
            for after in range(0, _event_count(log), BATCH):
                yield _readable_events(log, after, after + BATCH)
    finally:
        for copy in draft.parent.glob(f"{draft.name}*"):
            system.remove(copy)


def _event_count(log: Log) -> int:
    with suppress(*_UNREADABLE):
        return log.head()
    return log.count()  # The last page is lost.


def _readable_events(log: Log, after: int, through: int) -> list[Event]:
    with suppress(*_UNREADABLE):
        return events_of([list(event) for event in log.between(after, through)])
    middle = (after + through) // 2
    return _readable_events(log, after, middle) + _readable_events(log, middle, through) if middle > after else []


def _restore_files(store: Store, backup: Log, notes: set[str], replace_files: bool, report: Restored) -> None:
    def put(file: Path, data: bytes, is_same: bool, is_disposable: bool) -> None:
        if file.exists() and not (is_same or is_disposable or replace_files):
            report.kept.append(file)
        elif not is_same:
            if file.exists() and not is_disposable:
                shutil.copy(file, store.home.in_trash(file.name))
            system.create_private_folder(file.parent)
            write_atomically(file, data)
            report.files.append(file)

    def can_be_here(persona: str, path: str) -> bool:
        obstacle = paths.obstacle(_personas_folder(store.home), _checked_path(persona, path))
        report.impossible += [f"{persona}/{path}"] if obstacle else []
        return not obstacle

    # The settings come first, since they say where the personas are.
    for persona, name, data in backup.database.rows("SELECT * FROM files ORDER BY persona"):
        if name in METADATA and not can_be_here(persona, name):
            continue
        file = _personas_folder(store.home) / persona / name if name in METADATA else Path(store.home.config)
        put(file, data, file.is_file() and file.read_bytes() == data, is_disposable=name == "manifest.json")
    for note in _backed_up_notes(store, backup, notes):
        if not can_be_here(note.persona, path := note.ref or ""):
            continue
        file, sample = _personas_folder(store.home) / note.persona / path, SAMPLES / note.persona / path
        if not note.text:
            report.lost += [] if file.exists() else [file]
            continue
        current = recorded_text(file) if file.is_file() else None
        is_sample = sample.is_file() and read_text_or_empty(file).strip() == read_text(sample).strip()
        put(file, f"{note.text}\n".encode(), current == note.text, is_sample)
    file_cache.reset_stamps(store)


def _backed_up_notes(store: Store, backup: Log, ids: set[str]) -> Iterator[ItemRow]:
    """The persona files as the backup has them, except those that were forgotten since.

    If something was erased from one, the first revision without it stands in. Its text is empty if there is none.
    """
    histories = store.log.about(ids, store.log.head())
    for id, events in backup.about(ids, backup.head()).items():
        events = sorted(event for event in events if event.kind not in (NOTE_MISSING, NOTE_FOUND))
        later = [event for event in sorted(histories[id]) if (event.time, event.id) > (events[-1].time, events[-1].id)]
        for row in [] if is_forgotten(later) else fold(id, events):
            if type(row) is not ItemRow or (row.state, row.origin) != ("active", "file"):
                continue
            last = max(event for event in events if event.kind == NOTE_REVISED)
            if store.log.erased([event.id for event in (last, *pending_insertions(events))]):
                successor = next(
                    (it for it in later if it.kind in (NOTE_REVISED, NOTE_REMOVED) and it.body is not None), None
                )
                if successor and successor.kind == NOTE_REMOVED:
                    continue
                row = row._replace(text=successor.body["text"] if successor and successor.body else "")
            yield row


def _checked_path(persona: str, path: str) -> str:
    if {"", ".", ".."} & {*persona.split("/"), *path.split("/")}:
        raise InvalidInput(f"The backup names a file outside the personas' folder: {path!r}. Choose another backup.")
    return f"{persona}/{path}"


def _personas_folder(home: Home) -> Path:
    return Personas(home, Config(home).personas_folder).folder
