"""Notes: the revisions of a persona's file or of an imported document, and changes that an agent asked for."""

from collections.abc import Iterator
from typing import Annotated, Any, NotRequired, TypedDict

from lorebook.base.values.items import State
from lorebook.store.kinds.items import ITEM_FORGOTTEN, ITEM_MOVED, ItemBody, item_row
from lorebook.store.kinds.kind import Constraint, Count, Empty, EventKind, Moment, Text
from lorebook.store.log.events import Event
from lorebook.store.state.rows import Edit, Extended, Link, Row

FROM_FOLDER = "folder"
"""The origin of a note in a folder that is a source."""


class NoteBody(ItemBody):
    """`ref` is its path. `origins` has for each line the revision in which it began, or nothing for this one."""

    ref: str
    origins: NotRequired[list[Annotated[str, Constraint(pattern=r"^([0-9a-z]{12})?$")]]]


class EditBody(TypedDict):
    persona: str
    path: str
    appends: bool
    text: Text


class Insertion(TypedDict):
    """Some lines, and the place in the note's text where they were added."""

    at: Count
    text: Text
    time: Moment


class Absence(TypedDict):
    """The hashes of the file's lines as it vanished: its `outline`, and those `inside` its code blocks."""

    outline: list[str]
    inside: list[str]


def _fold_note(target: str, history: list[Event]) -> Iterator[Row]:
    fields: dict[str, Any] = {}
    exists = forgotten = False
    sources = sorted({source for event, _ in NOTE_REVISED.events(history, target) for source in event.sources})
    for event in history:
        if event.kind == NOTE_REVISED:
            exists = event.body is not None
            fields = NOTE_REVISED.declared_fields(event.body) or fields
        elif event.kind == ITEM_FORGOTTEN:
            # Later revisions still hold the forgotten text, so only a new file starts afresh.
            forgotten = True
        elif event.kind == NOTE_REMOVED:
            exists = forgotten = False
        elif event.kind in (NOTE_MISSING, NOTE_FOUND):
            exists = event.kind == NOTE_FOUND
    if insertions := pending_insertions(history):
        fields |= {"text": extended(fields["text"], insertions), "time": NOTE_EXTENDED.bodies(insertions)[-1]["time"]}
    for move in ITEM_MOVED.bodies(history):
        fields |= {"domain": move["domain"]}
    state: State = "retracted" if forgotten else "active" if exists else "superseded"
    yield item_row(target, "note", state, history[0], fields | ({"text": ""} if forgotten else {}))
    yield from [Extended(target)] if insertions and exists else []
    yield from (Link(target, "draws_on", source) for source in sources)


def extended(text: str, insertions: list[Event]) -> str:
    for added in NOTE_EXTENDED.bodies(insertions):
        text = text[: added["at"]] + added["text"] + text[added["at"] :]
    return text


def pending_insertions(history: list[Event]) -> list[Event]:
    """The additions since the last revision, in order. Each names the event that it follows."""
    last, chain = "", list[Event]()
    for event in history:
        if event.kind in (NOTE_REVISED, NOTE_REMOVED):
            last, chain = event.id if event.body else "", []
        elif event.kind == NOTE_EXTENDED and event.body and event.refs[1] == last:
            last = event.id
            chain.append(event)
    return chain


def is_missing(history: list[Event]) -> bool:
    """Whether the file vanished from this machine with its folder, and has been neither found nor removed since."""
    kinds = [
        event.kind for event in sorted(history) if event.kind in (NOTE_MISSING, NOTE_FOUND, NOTE_REVISED, NOTE_REMOVED)
    ]
    return kinds[-1:] == [NOTE_MISSING]


def _fold_edit(target: str, history: list[Event]) -> Iterator[Row]:
    kinds = {event.kind for event in history}
    asked = EDIT_ASKED.declared_fields(EDIT_ASKED.bodies(history)[0])
    yield Edit(target, **asked, stage="undone" if EDIT_UNDONE in kinds else "made" if EDIT_MADE in kinds else "asked")


def _is_shared(body: NoteBody) -> bool:
    """Only the machine that has a folder can follow it, so its notes stay there."""
    return body.get("origin") != FROM_FOLDER


# These two refer to the note, and then to the revisions that they were made from. A note about a turn has that
# turn's messages as its sources.
NOTE_REVISED = EventKind("note.revised", NoteBody, fold=_fold_note, item="note", syncs=_is_shared, outlives_expiry=True)
NOTE_REMOVED = EventKind("note.removed", Empty, check=lambda body: "a removal has no fields" if body else None)

# A whole copy for each line that is added would make the log grow with the square of the file. Other machines get
# whole revisions, which every version can merge.
NOTE_EXTENDED = EventKind("note.extended", Insertion, syncs=False)
NOTE_MISSING = EventKind("note.missing", Absence, syncs=False)
NOTE_FOUND = EventKind("note.found", Empty, syncs=False)

# Each machine has its own files to edit. What an edit leads to syncs as a revision.
EDIT_ASKED = EventKind("edit.asked", EditBody, fold=_fold_edit, syncs=False, outlives_expiry=True)
EDIT_MADE = EventKind("edit.made", Empty, syncs=False)
EDIT_UNDONE = EventKind("edit.undone", Empty, syncs=False)
