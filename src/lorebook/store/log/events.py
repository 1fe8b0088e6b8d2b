"""Events: a permanent envelope that holds no text, and a removable body that holds all of it."""

from enum import StrEnum
from typing import Any, NamedTuple

Body = dict[str, Any]


class EventKind(StrEnum):
    """The first id in `refs` is what the event is about. docs/formats.md describes each body."""

    MESSAGE_OBSERVED = "message.observed"
    ENTRY_WRITTEN = "entry.written"
    ENTRY_UNDONE = "entry.undone"
    ENTRY_JUDGED = "entry.judged"
    ENTRY_USED = "entry.used"
    ENTRY_PINNED = "entry.pinned"
    ENTRY_ANCHORED = "entry.anchored"
    NOTE_REVISED = "note.revised"
    NOTE_REMOVED = "note.removed"
    ITEM_FORGOTTEN = "item.forgotten"
    ITEM_MOVED = "item.moved"
    ITEMS_ERASED = "items.erased"
    ITEMS_EXPIRED = "items.expired"
    SUBJECT_DESCRIBED = "subject.described"
    SUBJECT_RENAMED = "subject.renamed"
    PREDICATE_REGISTERED = "predicate.registered"
    DOMAIN_ADDED = "domain.added"
    DOMAIN_GRANTED = "domain.granted"
    DOMAIN_BOUND = "domain.bound"
    DOMAIN_MERGED = "domain.merged"
    RETENTION_SET = "retention.set"
    SOURCE_ADDED = "source.added"
    TEAM_JOINED = "team.joined"
    TEAM_REVIEWED = "team.reviewed"
    PROJECT_SEEN = "project.seen"
    IMPORT_STARTED = "import.started"
    IMPORT_ENDED = "import.ended"
    IMPORT_UNDONE = "import.undone"
    CAPTURE_PAUSED = "capture.paused"
    CAPTURE_RESUMED = "capture.resumed"
    BATCH_APPLIED = "batch.applied"
    BATCH_REFUSED = "batch.refused"
    BATCH_SET_ASIDE = "batch.set_aside"
    OWNER_CHANGED = "owner.changed"
    CALL_STARTED = "call.started"
    CALL_ENDED = "call.ended"
    EDIT_ASKED = "edit.asked"
    EDIT_MADE = "edit.made"
    EDIT_UNDONE = "edit.undone"


ERASURES = (EventKind.ITEMS_ERASED, EventKind.ITEMS_EXPIRED)

VERSION = 1
"""The version of the bodies written today. The fold passes over later versions, and unknown kinds."""


class Draft(NamedTuple):
    """An event that the log has yet to stamp."""

    kind: EventKind
    refs: tuple[str, ...]
    body: Body
    sources: tuple[str, ...] = ()


class Event(NamedTuple):
    """The fields are in this order so that events sort by (logical time, id), the order of replay."""

    time: int
    id: str
    kind: str
    version: int
    replica: str
    refs: tuple[str, ...]
    body: Body | None
    sources: tuple[str, ...] = ()
    """The items whose words the body may repeat. Erasing any of them removes it."""

    @property
    def wall_time(self) -> int:
        return self.time >> 16


def next_time(latest: int, wall_clock: int) -> int:
    """A hybrid logical time: milliseconds above a 16-bit counter. It never goes back, whatever the clock."""
    return max(latest + 1, wall_clock << 16)
