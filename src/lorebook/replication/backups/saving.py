"""Making backups, rotating them, and keeping erased text out of them."""

import os
import re
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from lorebook.base import system, times
from lorebook.base.errors import Refused
from lorebook.base.home import Home
from lorebook.base.locks import Lock
from lorebook.personas.folders import METADATA, Personas
from lorebook.store.database import Damaged
from lorebook.store.kinds.notes import NOTE_EXTENDED, NOTE_REVISED
from lorebook.store.log.sqlite import Log
from lorebook.store.store import Store

_DAILY_BACKUPS_KEPT = 7
ERASURES = "erasures.db"
"""A log of erasures only, so that they still apply if the log is lost and an outside backup is restored."""
KEEPS_ACTIONS = "keeps_actions"
"""An empty table that marks the backup of a home which keeps actions by default."""
_LOCAL_NAME = re.compile(r"\d+-.*-(daily|manual)\.db")
_ELSEWHERE = "elsewhere.txt"


@dataclass(frozen=True)
class Backup:
    path: Path
    events: int
    bytes: int


def local_backups(home: Home) -> list[Path]:
    """The backups in the home, oldest first."""
    folder = Path(home.path("backups"))
    return sorted(file for file in folder.glob("*.db") if _LOCAL_NAME.fullmatch(file.name))


def external_backups(home: Home) -> list[str]:
    """The paths of the backups that the user saved outside the home. Lorebook never changes those."""
    with suppress(FileNotFoundError):
        return list(dict.fromkeys(os.fsdecode(Path(home.path("backups", _ELSEWHERE)).read_bytes()).splitlines()))
    return []


def back_up(store: Store, personas: Personas, target: Path | None, kind: str = "manual") -> Backup:
    """Copy a consistent snapshot of the log, without blocking writers."""
    folder = Path(store.home.folder("backups"))
    name = f"{times.to_datetime(times.now()):%Y%m%d-%H%M%S-%f}"[:-3] + f"-{kind}.db"
    if target is None:
        # Backups are numbered. Sorted by date, one made while the clock was ahead would stay the latest forever.
        numbers = (int(backup.name.partition("-")[0]) for backup in local_backups(store.home))
        file = folder / f"{max(numbers, default=0) + 1:06}-{name}"
    else:
        file = target / f"lorebook-{name}" if target.is_dir() else target
    if file.exists():
        raise Refused(f"{file} exists already. Choose another name.")
    store.log.check()
    draft = file.with_name(f".{file.name}.part")
    with Lock(store.home, "backups"):
        try:
            system.remove(draft)
            system.create_private_file(draft)
            store.log.database.run("VACUUM INTO ?", str(draft))
            with closing(Log(str(draft))) as copy:
                events = copy.head()
                copy.database.run("CREATE TABLE files (persona TEXT, name TEXT, data BLOB) STRICT")
                copy.database.run_many("INSERT INTO files VALUES (?, ?, ?)", _config_files(store.home, personas))
                if not store.home.predates_actions():
                    copy.database.run(f"CREATE TABLE {KEEPS_ACTIONS} (unused ANY) STRICT")
                copy.database.run("PRAGMA journal_mode = DELETE")
            system.replace(draft, file)
        finally:
            system.remove(draft)
        if target is not None:
            with open(folder / _ELSEWHERE, "ab") as listing:
                listing.write(os.fsencode(file) + b"\n")
    return Backup(file, events, file.stat().st_size)


def rotate(store: Store, personas: Personas) -> Backup | None:
    """Make the day's backup, unless there is one or nothing has changed, and keep the latest few."""
    daily = [file for file in local_backups(store.home) if file.name.endswith("-daily.db")]
    today = f"{times.to_datetime(times.now()):%Y%m%d}"
    if daily and (f"-{today}-" in daily[-1].name or store.state.mark("backed up") == store.log.head()):
        return None
    backup = back_up(store, personas, None, "daily")
    store.state.set_mark("backed up", backup.events)
    for file in daily[: max(0, len(daily) + 1 - _DAILY_BACKUPS_KEPT)]:
        system.remove(file)
    return backup


def apply_erasures(store: Store) -> None:
    folder, erasures = Path(store.home.folder("backups")), store.log.erasures()
    with Lock(store.home, "backups"):
        remove_drafts(store.home)
        for file in (folder / ERASURES, *local_backups(store.home)):
            try:
                with closing(Log(str(file))) as copy:
                    with copy.transaction():
                        copy.receive(erasures)
                        # Add the later revisions too, or a file with one erased line would be missing from the backup.
                        notes = store.log.about(
                            [
                                refs.split()[0]
                                for kind in (NOTE_REVISED, NOTE_EXTENDED)
                                for refs in copy.erased_targets(kind)
                            ],
                            store.log.head(),
                        )
                        copy.receive([event for history in notes.values() for event in history])
                    copy.database.purge()
                    copy.database.run("PRAGMA journal_mode = DELETE")
            except Damaged as error:
                if error.path != str(file):
                    raise
                system.remove(file)  # It could not be restored, and cannot be cleaned.


def remove_drafts(home: Home) -> None:
    """Delete the temporary files that a killed process left behind. The caller holds the lock."""
    for draft in Path(home.path("backups")).glob(".*.part*"):
        system.remove(draft)


def _config_files(home: Home, personas: Personas) -> list[tuple[str, str, bytes]]:
    """The settings and each persona's metadata. Markdown is left out, since the log has it in redacted form."""
    metadata = [(persona, personas.path(persona) / name) for persona in personas.ids() for name in METADATA]
    files = [("", Path(home.config)), *metadata]
    return [(persona, file.name, file.read_bytes()) for persona, file in files if file.is_file()]
