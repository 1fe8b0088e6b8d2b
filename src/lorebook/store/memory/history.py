"""The history of an entry or a subject, in order."""

from dataclasses import dataclass
from datetime import datetime

from lorebook.base.times import to_datetime
from lorebook.base.values.items import Item
from lorebook.base.values.views import View
from lorebook.store.kinds.declarations import SUBJECT_RENAMED
from lorebook.store.kinds.entries import ENTRY_JUDGED, ENTRY_PINNED, ENTRY_WRITTEN
from lorebook.store.kinds.items import ITEM_MOVED
from lorebook.store.log.events import Event, own_events
from lorebook.store.memory import subjects
from lorebook.store.memory.declarations import declared
from lorebook.store.memory.provenance import chain_of
from lorebook.store.reader import Reader
from lorebook.store.store import Store

_VERDICTS = {"active": "made active", "candidate": "returned to review", "stale": "retired", "retracted": "retracted"}


@dataclass(frozen=True)
class Step:
    """Something that happened to an `entry`, or else to the subject. `id` is that of the entry or the change.

    The step that `creates` an entry has the ids of those that it `replaces` or `closes`.
    """

    time: datetime
    id: str
    what: str
    entry: Item | None = None
    creates: bool = False
    replaces: tuple[str, ...] = ()
    closes: tuple[str, ...] = ()


def history(store: Store, view: View, entry: str | None, subject: str | None) -> list[Step]:
    """The history of an entry and those that replaced or closed it, or of a subject, or of everything in view."""
    reader, steps = Reader(store.database, view), []
    if entry:
        entries = chain_of(store, view, reader.entry(entry).id)
    elif subject:
        found = subjects.known(store.database, view, subject)
        entries = reader.entries("subject = ?", found.name, include_past=True)
        for rename in declared(store.database, view.persona, view.reads, SUBJECT_RENAMED):
            if rename.name in (found.name, *found.aliases):
                steps.append(Step(to_datetime(rename.time), rename.target, f"{rename.name} became {rename.value}"))
    else:
        entries = reader.entries("type != 'session_summary'", include_past=True)
    events = store.log.about([item.id for item in entries], store.log.head())
    for item in entries:
        for event in own_events(item.id, events[item.id]):
            if event.kind == ENTRY_WRITTEN:
                steps.append(_creation(item, event))
            elif what := _describe(event):
                steps.append(Step(to_datetime(event.wall_time), item.id, what, item))
    return sorted(steps, key=lambda step: step.time)


def _creation(entry: Item, event: Event) -> Step:
    earlier = {verb: tuple((event.body or {}).get(verb, ())) for verb in ("replaces", "closes")}
    what = ", ".join(f"{verb} [{id}]" for verb, ids in earlier.items() for id in ids) or "new"
    return Step(entry.time, entry.id, what, entry, creates=True, **earlier)


def _describe(event: Event) -> str | None:
    body = event.body or {}
    if body and event.kind == ENTRY_JUDGED:
        return _VERDICTS.get(body["state"])
    if body and event.kind == ENTRY_PINNED:
        return "pinned" if body["pinned"] else "unpinned"
    return "moved" if event.kind == ITEM_MOVED else None
