"""What a set of events means. Pure: it reads no clock and no settings, and it rejects nothing.

Every event names what it is about, and each such target is folded from its own events alone. A late arrival
therefore costs one refold of its targets, and the order of arrival cannot matter.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from lorebook.log.events import VERSION, Body, Event, EventKind
from lorebook.memory.rows import Call, Edit, Handled, ItemRow, Link, Ownership, Pause, ProjectKey, Row

# The hook's payload holds only the last part of a reply; the transcript holds all of it.
_AUTHORITY = {"hook": 0, "import": 1, "transcript": 1}
_CITATION = re.compile(r"\[([0-9a-z]{12})\]")


def fold(target: str, events: Iterable[Event]) -> list[Row]:
    """The rows of state that one target's events amount to. The first that can found something says what it is."""
    history = sorted(event for event in events if event.version <= VERSION and event.body is not None)
    for event in history:
        if event.refs[0] == target and event.kind in _FOLDS:
            return list(_FOLDS[event.kind](target, history))
    return []


def merit(origin: str, text: str) -> tuple[int, int]:
    """Of two observations of one message, the one with more merit stands."""
    return _AUTHORITY.get(origin, 0), len(text)


def _message(target: str, history: list[Event]) -> Iterator[Row]:
    observed = _of_kind(history, EventKind.MESSAGE_OBSERVED)
    own = [event for event in observed if event.refs[0] == target]
    fields = _body(own[0])
    if len(own) > 1:
        bodies = list(map(_body, own))
        best = max(reversed(bodies), key=lambda body: merit(body["origin"], body["text"]))
        # A turn stays where it was captured, whatever a back-fill or a fork says later.
        placed = next((body for body in bodies if body.get("live")), bodies[0])
        fields = best | {key: placed[key] for key in ("persona", "domain", "session")}
    state = "retracted" if _forgotten(history) else "superseded" if len(own) < len(observed) else "active"
    yield _item(target, "message", state, own[0], fields)
    if state == "active" and fields.get("role") == "assistant":
        yield from (Link(target, "cites", cited) for cited in dict.fromkeys(_CITATION.findall(fields["text"])))


def _entry(target: str, history: list[Event]) -> Iterator[Row]:
    written = _of_kind(history, EventKind.ENTRY_WRITTEN)
    first = next(event for event in written if event.refs[0] == target)
    fields = _body(first)
    undone = {event.refs[0] for event in _of_kind(history, EventKind.ENTRY_UNDONE)}
    links = [
        Link(target, relation, event.refs[0])
        for event in written
        for key, relation in (("replaces", "replaced_by"), ("closes", "closed_by"))
        if target in _body(event).get(key, ()) and event.refs[0] not in undone
    ]
    relations = {link.relation for link in links}
    is_gone = target in undone or _forgotten(history)
    state = "retracted" if is_gone else "superseded" if "replaced_by" in relations else fields["state"]
    yield _item(target, "entry", state, first, fields | ({"status": "done"} if "closed_by" in relations else {}))
    yield from links
    yield from {Link(target, "quotes", span["message"]): None for span in fields.get("quotations", ())}


def _note(target: str, history: list[Event]) -> Iterator[Row]:
    fields: Body = {}
    exists = forgotten = False
    for event in history:
        match event.kind:
            case EventKind.NOTE_REVISED:
                fields, exists = _body(event), True
            case EventKind.ITEM_FORGOTTEN:
                # Later revisions still hold the forgotten text, so only a new file starts afresh.
                forgotten = True
            case EventKind.NOTE_REMOVED:
                exists = forgotten = False
    yield _item(target, "note", "retracted" if forgotten else "active" if exists else "superseded", history[0], fields)


def _project(target: str, history: list[Event]) -> Iterable[Row]:
    seen = [(event, _body(event)) for event in _of_kind(history, EventKind.PROJECT_SEEN)]
    return {
        key: ProjectKey(target, key, body["domain"], event.time) for event, body in seen for key in body["keys"]
    }.values()


def _pauses(target: str, history: list[Event]) -> Iterable[Row]:
    pauses: list[Pause] = []
    for event in history:
        body = _body(event)
        paused = bool(pauses) and pauses[-1].until is None
        if event.kind == EventKind.CAPTURE_PAUSED and not paused:
            pauses.append(Pause(target, body["scope"], body["time"], None))
        elif event.kind == EventKind.CAPTURE_RESUMED and paused:
            pauses[-1] = pauses[-1]._replace(until=body["time"])
    return pauses


def _batch(target: str, history: list[Event]) -> Iterable[Row]:
    for receipt in _of_kind(history, EventKind.BATCH_APPLIED):
        return [Handled(target, *pair) for pair in _body(receipt)["dispositions"].items()]
    last = _of_kind(history, EventKind.BATCH_SET_ASIDE)[-1]
    return [Handled(target, message, "set_aside") for message in _body(last)["messages"]]


def _ownership(target: str, history: list[Event]) -> Iterator[Row]:
    body = _body(_of_kind(history, EventKind.OWNER_CHANGED)[-1])
    yield Ownership(target, body["owner"], body["time"])


def _call(target: str, history: list[Event]) -> Iterator[Row]:
    fields: Body = {"outcome": None}
    for event in _of_kind(history, EventKind.CALL_STARTED) + _of_kind(history, EventKind.CALL_ENDED):
        fields |= _body(event)
    yield Call(target, *(fields[name] for name in Call._fields[1:]))


def _edit(target: str, history: list[Event]) -> Iterator[Row]:
    body = _body(_of_kind(history, EventKind.EDIT_ASKED)[0])
    kinds = {event.kind for event in history}
    stage = "undone" if EventKind.EDIT_UNDONE in kinds else "made" if EventKind.EDIT_MADE in kinds else "asked"
    yield Edit(target, body["persona"], body["path"], body["appends"], body["text"], stage)


_FOLDS: dict[str, Callable[[str, list[Event]], Iterable[Row]]] = {
    EventKind.MESSAGE_OBSERVED: _message,
    EventKind.ENTRY_WRITTEN: _entry,
    EventKind.NOTE_REVISED: _note,
    EventKind.PROJECT_SEEN: _project,
    EventKind.CAPTURE_PAUSED: _pauses,
    EventKind.BATCH_APPLIED: _batch,
    EventKind.BATCH_SET_ASIDE: _batch,
    EventKind.OWNER_CHANGED: _ownership,
    EventKind.CALL_STARTED: _call,
    EventKind.EDIT_ASKED: _edit,
}


def _of_kind(history: list[Event], kind: EventKind) -> list[Event]:
    return [event for event in history if event.kind == kind]


def _forgotten(history: list[Event]) -> bool:
    return bool(_of_kind(history, EventKind.ITEM_FORGOTTEN))


def _body(event: Event) -> Body:
    return event.body or {}


def _item(target: str, kind: str, state: str, first: Event, fields: Mapping[str, Any]) -> ItemRow:
    get = fields.get
    return ItemRow(
        *(target, kind, state, fields["persona"], fields["domain"], first.time, first.replica),
        *("" if state == "retracted" else fields["text"], fields["time"], fields["origin"]),
        *(get("session"), get("ref"), get("host"), get("role"), get("speaker")),
        *(get("type"), get("subject"), get("status"), get("branch")),
        json.dumps(fields["files"]) if get("files") else None,
        get("provisional", False),
    )
