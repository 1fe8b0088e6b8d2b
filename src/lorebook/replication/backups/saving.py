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
from lorebook.store.kinds.notes import NOTE_REVISED
from lorebook.store.log.sqlite import Log
from lorebook.store.store import Store

KEPT = 7
ERASURES = "erasures.db"
"""A log of nothing but erasures, so that they hold even if the log is lost and a backup from elsewhere restored."""
_OWN = re.compile(r"\d+-.*-(daily|manual)\.db")
_ELSEWHERE = "elsewhere.txt"


@dataclass(frozen=True)
class Backup:
    path: Path
    events: int
    bytes: int


def own(home: Home) -> list[Path]:
    """The backups in the home, oldest first."""
    folder = Path(home.path("backups"))
    return sorted(file for file in folder.glob("*.db") if _OWN.fullmatch(file.name))


def elsewhere(home: Home) -> list[str]:
    """Where the user has saved backups, which are theirs."""
    with suppress(FileNotFoundError):
        return list(dict.fromkeys(os.fsdecode(Path(home.path("backups", _ELSEWHERE)).read_bytes()).splitlines()))
    return []


def back_up(store: Store, personas: Personas, target: Path | None, kind: str = "manual") -> Backup:
    """The copy is of one moment, and holds up no writer."""
    folder = Path(store.home.folder("backups"))
    name = f"{times.to_datetime(times.now()):%Y%m%d-%H%M%S-%f}"[:-3] + f"-{kind}.db"
    if target is None:
        # Numbered, because a clock that was wrong once would leave the wrong one as the latest for good.
        numbers = (int(one.name.partition("-")[0]) for one in own(store.home))
        file = folder / f"{max(numbers, default=0) + 1:06}-{name}"
    else:
        file = target / f"lorebook-{name}" if target.is_dir() else target
    if file.exists():
        raise Refused(f"{file} exists already. Choose another name.")
    store.log.check()
    draft = file.with_name(f".{file.name}.part")
    with Lock(store.home, "backups"):
        try:
            draft.unlink(missing_ok=True)
            system.create_private_file(draft)
            store.log.database.run("VACUUM INTO ?", str(draft))
            with closing(Log(str(draft))) as copy:
                events = copy.head()
                copy.database.run("CREATE TABLE files (persona TEXT, name TEXT, data BLOB) STRICT")
                copy.database.run_many("INSERT INTO files VALUES (?, ?, ?)", _small_files(store.home, personas))
                copy.database.run("PRAGMA journal_mode = DELETE")
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        if target is not None:
            with open(folder / _ELSEWHERE, "ab") as listing:
                listing.write(os.fsencode(file) + b"\n")
    return Backup(file, events, file.stat().st_size)


def rotate(store: Store, personas: Personas) -> Backup | None:
    """Make the day's backup, unless there is one or nothing has changed, and keep the latest few."""
    daily = [file for file in own(store.home) if file.name.endswith("-daily.db")]
    today = f"{times.to_datetime(times.now()):%Y%m%d}"
    if daily and (f"-{today}-" in daily[-1].name or store.state.mark("backed up") == store.log.head()):
        return None
    made = back_up(store, personas, None, "daily")
    store.state.set_mark("backed up", made.events)
    for file in daily[: max(0, len(daily) + 1 - KEPT)]:
        file.unlink(missing_ok=True)
    return made


def pass_on_erasures(store: Store) -> None:
    folder, erasures = Path(store.home.folder("backups")), store.log.erasures()
    with Lock(store.home, "backups"):
        remove_drafts(store.home)
        for file in (folder / ERASURES, *own(store.home)):
            try:
                with closing(Log(str(file))) as copy:
                    with copy.transaction():
                        copy.receive(erasures)
                        # A file that lost one line must not go missing from the backup.
                        notes = store.log.about(copy.erased_targets(NOTE_REVISED), store.log.head())
                        copy.receive([event for history in notes.values() for event in history])
                    copy.database.purge()
                    copy.database.run("PRAGMA journal_mode = DELETE")
            except Damaged as error:
                if error.path != str(file):
                    raise
                file.unlink()  # It could not be restored, and cannot be cleaned.


def remove_drafts(home: Home) -> None:
    """Those of a process that was killed. The caller holds the lock."""
    for draft in Path(home.path("backups")).glob(".*.part*"):
        draft.unlink()


def _small_files(home: Home, personas: Personas) -> list[tuple[str, str, bytes]]:
    """A persona's Markdown is in the log already, and there it is redacted."""
    files = [
        ("", Path(home.config)),
        *((one, personas.path(one) / name) for one in personas.ids() for name in METADATA),
    ]
    return [(persona, file.name, file.read_bytes()) for persona, file in files if file.is_file()]
