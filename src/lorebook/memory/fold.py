"""What a set of events means. Pure: it reads no clock and no settings, and it rejects nothing.

Every event names what it is about, and each such target is folded from its own events alone. A late arrival
therefore costs one refold of its targets, and the order of arrival cannot matter.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from lorebook.log.events import VERSION, Body, Event, EventKind

# The hook's payload holds only the last part of a reply; the transcript holds all of it.
_AUTHORITY = {"hook": 0, "import": 1, "transcript": 1}


class ItemRow(NamedTuple):
    id: str
    kind: str
    state: str
    persona: str
    domain: str
    sequence: int
    """The logical time of the item's first event, which orders items of equal time."""
    text: str
    time: int
    origin: str
    session: str | None
    ref: str | None
    host: str | None
    role: str | None
    speaker: str | None
    type: str | None
    subject: str | None
    branch: str | None
    files: str | None
    provisional: bool


class ProjectKey(NamedTuple):
    target: str
    key: str
    domain: str
    sequence: int


class Pause(NamedTuple):
    """A time without capture, in a folder and below it, or in `session:<id>`. It has no end while it lasts."""

    target: str
    scope: str
    since: int
    until: int | None


def fold(target: str, events: Iterable[Event]) -> list[ItemRow] | list[ProjectKey] | list[Pause]:
    """The rows of state that one target's events amount to."""
    history = sorted(event for event in events if event.version <= VERSION and event.body is not None)
    for event in history:
        if event.refs[0] != target:
            continue
        match event.kind:
            case EventKind.MESSAGE_OBSERVED:
                return [_message(target, history)]
            case EventKind.ENTRY_WRITTEN:
                return [_entry(target, history)]
            case EventKind.NOTE_REVISED:
                return [_note(target, history)]
            case EventKind.PROJECT_SEEN:
                return _project(target, history)
            case EventKind.CAPTURE_PAUSED:
                return _pauses(target, history)
    return []


def merit(origin: str, text: str) -> tuple[int, int]:
    """Of two observations of one message, the one with more merit stands."""
    return _AUTHORITY.get(origin, 0), len(text)


def _message(target: str, history: list[Event]) -> ItemRow:
    observed = [event for event in history if event.kind == EventKind.MESSAGE_OBSERVED]
    own = [_body(event) for event in observed if event.refs[0] == target]
    fields = own[0]
    if len(own) > 1:
        best = max(reversed(own), key=lambda body: merit(body["origin"], body["text"]))
        # A turn stays where it was captured, whatever a back-fill or a fork says later.
        placed = next((body for body in own if body.get("live")), own[0])
        fields = best | {key: placed[key] for key in ("persona", "domain", "session")}
    state = "superseded" if len(own) < len(observed) else "active"
    return _item(target, "message", "retracted" if _forgotten(history) else state, history[0].time, fields)


def _entry(target: str, history: list[Event]) -> ItemRow:
    written = [event for event in history if event.kind == EventKind.ENTRY_WRITTEN]
    first = next(event for event in written if event.refs[0] == target)
    state = "superseded" if any(event.refs[0] != target for event in written) else _body(first)["state"]
    return _item(target, "entry", "retracted" if _forgotten(history) else state, first.time, _body(first))


def _note(target: str, history: list[Event]) -> ItemRow:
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
    state = "retracted" if forgotten else "active" if exists else "superseded"
    return _item(target, "note", state, history[0].time, fields)


def _project(target: str, history: list[Event]) -> list[ProjectKey]:
    keys: dict[str, ProjectKey] = {}
    for event in history:
        if event.kind == EventKind.PROJECT_SEEN:
            body = _body(event)
            keys |= {key: ProjectKey(target, key, body["domain"], event.time) for key in body["keys"]}
    return list(keys.values())


def _pauses(target: str, history: list[Event]) -> list[Pause]:
    pauses: list[Pause] = []
    for event in history:
        body = _body(event)
        paused = bool(pauses) and pauses[-1].until is None
        if event.kind == EventKind.CAPTURE_PAUSED and not paused:
            pauses.append(Pause(target, body["scope"], body["time"], None))
        elif event.kind == EventKind.CAPTURE_RESUMED and paused:
            pauses[-1] = pauses[-1]._replace(until=body["time"])
    return pauses


def _forgotten(history: list[Event]) -> bool:
    return any(event.kind == EventKind.ITEM_FORGOTTEN for event in history)


def _body(event: Event) -> Body:
    return event.body or {}


def _item(target: str, kind: str, state: str, sequence: int, fields: Mapping[str, Any]) -> ItemRow:
    get = fields.get
    return ItemRow(
        target,
        kind,
        state,
        fields["persona"],
        fields["domain"],
        sequence,
        "" if state == "retracted" else fields["text"],
        fields["time"],
        fields["origin"],
        get("session"),
        get("ref"),
        get("host"),
        get("role"),
        get("speaker"),
        get("type"),
        get("subject"),
        get("branch"),
        json.dumps(fields["files"]) if get("files") else None,
        get("provisional", False),
    )
