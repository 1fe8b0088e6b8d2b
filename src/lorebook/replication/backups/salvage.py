"""Reading what can still be read of a damaged log, which is all there is of the time since the last backup."""

import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import apsw

from lorebook.base.errors import LorebookError
from lorebook.store.log.events import Event
from lorebook.store.log.sqlite import Log
from lorebook.store.log.validation import events_of
from lorebook.store.state.tables import BATCH

_UNREADABLE = (apsw.CorruptError, apsw.SQLError, LorebookError, ValueError)


def salvage(file: Path, draft: Path) -> Iterator[list[Event]]:
    """From a copy, since opening a database may write to it."""
    try:
        for suffix in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copy(f"{file}{suffix}", f"{draft}{suffix}")
        with suppress(*_UNREADABLE), closing(Log(str(draft))) as log:
            for after in range(0, _length(log), BATCH):
                yield _readable(log, after, after + BATCH)
    finally:
        for copy in draft.parent.glob(f"{draft.name}*"):
            copy.unlink()


def _length(log: Log) -> int:
    with suppress(*_UNREADABLE):
        return log.head()
    return log.count()  # The last page is lost.


def _readable(log: Log, after: int, through: int) -> list[Event]:
    with suppress(*_UNREADABLE):
        return events_of([list(event) for event in log.between(after, through)])
    middle = (after + through) // 2
    return _readable(log, after, middle) + _readable(log, middle, through) if middle > after else []
