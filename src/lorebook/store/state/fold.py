"""What a set of events means. Pure: it reads no clock and no settings, and it rejects nothing.

Every event names what it is about, and each such target is folded from its own events alone. A late arrival
therefore costs one refold of its targets, and the order of arrival cannot matter. An event whose body was erased
counts only where its envelope is enough.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from lorebook.base.ids import CITED
from lorebook.store.log.events import VERSION, Body, Event, EventKind
from lorebook.store.state.rows import (
    Anchored,
    Call,
    Declaration,
    Edit,
    Handled,
    Import,
    ItemRow,
    Link,
    Ownership,
    Pause,
    ProjectKey,
    Rating,
    Row,
    Use,
)

# The hook's payload holds only the last part of a reply; the transcript holds all of it.
_AUTHORITY = {"hook": 0, "import": 1, "transcript": 1}
_ITEM_KINDS: dict[str, str] = {
    EventKind.MESSAGE_OBSERVED: "message",
    EventKind.ENTRY_WRITTEN: "entry",
    EventKind.NOTE_REVISED: "note",
}
_SCORES = {"helpful": 1, "not_helpful": -1, "stale": -1}
UNDONE = "undone"
"""The origin of an item whose import was taken back."""


def fold(target: str, events: Iterable[Event]) -> list[Row]:
    """The rows of state that one target's events amount to. The first that can found something says what it is."""
    history = sorted(event for event in events if event.version <= VERSION)
    undone = {event.refs[0] for event in history if event.kind == EventKind.IMPORT_UNDONE}
    standing = [event for event in history if _body(event).get("job") not in undone] if undone else history
    founding = [event for event in standing if event.refs[0] == target and event.kind in _FOLDS]
    for event in founding:
        if event.body is not None:
            return list(_FOLDS[event.kind](target, standing))
    # An item that is gone keeps a row, which tells the indexes so, and tells an import whether it may come back.
    kinds = (_ITEM_KINDS[event.kind] for event in history if event.refs[0] == target and event.kind in _ITEM_KINDS)
    nothing = {"persona": "", "domain": "", "text": "", "time": 0, "origin": "erased" if founding else UNDONE}
    return [_item(target, kind, "retracted", history[0], nothing) for kind in islice(kinds, 1)]


def merit(origin: str, text: str) -> tuple[int, int]:
    """Of two observations of one message, the one with more merit stands."""
    return _AUTHORITY.get(origin, 0), len(text)


def _message(target: str, history: list[Event]) -> Iterator[Row]:
    own = [event for event in _of_kind(history, EventKind.MESSAGE_OBSERVED) if event.refs[0] == target]
    fields = _body(own[0])
    if len(own) > 1:
        bodies = list(map(_body, own))
        best = max(reversed(bodies), key=lambda body: merit(body["origin"], body["text"]))
        # A turn stays where it was captured, whatever a back-fill or a fork says later.
        placed = next((body for body in bodies if body.get("live")), bodies[0])
        fields = best | {key: placed[key] for key in ("persona", "domain", "session")}
    is_replaced = any(event.refs[0] != target and event.kind == EventKind.MESSAGE_OBSERVED for event in history)
    state = "retracted" if _forgotten(history) else "superseded" if is_replaced else "active"
    yield _item(target, "message", state, own[0], _amended(fields, history))
    if state == "active" and fields.get("role") == "assistant":
        yield from (Link(target, "cites", cited) for cited in dict.fromkeys(CITED.findall(fields["text"])))


def _entry(target: str, history: list[Event]) -> Iterator[Row]:
    first = next(event for event in _of_kind(history, EventKind.ENTRY_WRITTEN) if event.refs[0] == target)
    fields = _body(first)
    undone = {event.refs[0] for event in _of_kind(history, EventKind.ENTRY_UNDONE)}
    successors = {
        link: time for link, time in _successors(target, fields, history) if link.other not in (target, *undone)
    }
    replaced, closed = (
        [time for link, time in successors.items() if link.relation == relation]
        for relation in ("replaced_by", "closed_by")
    )
    reviews = [_body(event) for event in _of_kind(history, EventKind.TEAM_REVIEWED) if event.refs[0] == target]
    judgements = (
        _team_verdicts(reviews) if "record" in fields else map(_body, _of_kind(history, EventKind.ENTRY_JUDGED))
    )
    verdict = [fields, *judgements][-1]
    is_withdrawn = verdict is not fields and verdict["state"] in ("retracted", "stale")
    state = "superseded" if replaced and not is_withdrawn else verdict["state"]
    ends = [*replaced, *([verdict["time"]] if is_withdrawn else []), *filter(None, [fields.get("until")])]
    fields = _amended(fields, history) | {"until": min(ends, default=None)}
    if closed:
        fields |= {"status": "done", "closed": min(closed)}
    if target in undone or _forgotten(history):
        state, fields = "retracted", fields | {"text": "", "value": None}
    yield _item(target, "entry", state, first, fields)
    yield from successors
    quoted = dict.fromkeys(span["message"] for span in fields.get("quotations", ()))
    yield from (Link(target, "quotes" if source in quoted else "draws_on", source) for source in first.sources)
    if anchorings := [] if state != "active" else _of_kind(history, EventKind.ENTRY_ANCHORED):
        yield Anchored(target, json.dumps([anchor for event in anchorings for anchor in _body(event)["anchors"]]))
    # Each member's last word counts, once.
    ratings = {
        one["review"]["by"]: _SCORES[said] for one in _by_time(reviews) if (said := one["review"]["verdict"]) in _SCORES
    }
    if score := sum(ratings.values()):
        yield Rating(target, score)
    used, pins = (_of_kind(history, kind) for kind in (EventKind.ENTRY_USED, EventKind.ENTRY_PINNED))
    if used or pins:
        last = max((_body(event)["time"] for event in used), default=0)
        yield Use(target, len(used), last, bool(pins and _body(pins[-1])["pinned"]))


def _team_verdicts(reviews: list[Body]) -> Iterator[Body]:
    """What a team's reviews make of a record, the weightiest last. No clock decides between them."""

    def first(verdict: str) -> list[Body]:
        """The first by each member, oldest first."""
        said = (one for one in reversed(_by_time(reviews)) if one["review"]["verdict"] == verdict)
        return _by_time({one["review"]["by"]: one for one in said}.values())

    deciding = {
        "retracted": first("reject"),
        "active": first("activate"),
        "stale": first("wrong") or first("stale")[1:],
    }
    return ({"state": state, "time": found[0]["time"]} for state, found in deciding.items() if found)


def _by_time(reviews: Iterable[Body]) -> list[Body]:
    return sorted(reviews, key=lambda one: (one["time"], one["review"]["id"]))


def _successors(target: str, fields: Body, history: list[Event]) -> Iterator[tuple[Link, int]]:
    """The entries that replace or close one, each with the time from which it does."""
    if follower := fields.get("followed_by"):
        yield Link(target, "replaced_by", follower["id"]), follower["time"]
    for event in history:
        if event.kind not in (EventKind.ENTRY_WRITTEN, EventKind.TEAM_REVIEWED):
            continue
        # Erasing a correction must not bring back what it corrected.
        erased = {"closes" if fields.get("status") == "open" else "replaces": [target], "time": event.wall_time}
        body: Body = event.body or erased
        for key, relation in (("replaces", "replaced_by"), ("closes", "closed_by")):
            if target in body.get(key, ()):
                yield Link(target, relation, event.refs[0]), body["time"]


def _import(target: str, history: list[Event]) -> Iterator[Row]:
    started, ended = _body(_of_kind(history, EventKind.IMPORT_STARTED)[0]), _of_kind(history, EventKind.IMPORT_ENDED)
    stage = "undone" if _of_kind(history, EventKind.IMPORT_UNDONE) else "done" if ended else "started"
    yield Import(
        target, started["time"], stage, json.dumps(started["request"]), json.dumps(ended[-1].body) if ended else None
    )


def _declaration(target: str, history: list[Event]) -> Iterator[Row]:
    event = next(one for one in history if one.body and one.refs[0] == target and _FOLDS.get(one.kind) is _declaration)
    if not _forgotten(history):
        said = (_body(event)[name] for name in Declaration._fields[2:-1])
        yield Declaration._make((target, event.kind, *said, event.time))


def _note(target: str, history: list[Event]) -> Iterator[Row]:
    fields: Body = {}
    exists = forgotten = False
    for event in history:
        match event.kind:
            case EventKind.NOTE_REVISED if event.body is None:
                exists = False
            case EventKind.NOTE_REVISED:
                fields, exists = _body(event), True
            case EventKind.ITEM_FORGOTTEN:
                # Later revisions still hold the forgotten text, so only a new file starts afresh.
                forgotten = True
            case EventKind.NOTE_REMOVED:
                exists = forgotten = False
    state = "retracted" if forgotten else "active" if exists else "superseded"
    yield _item(target, "note", state, history[0], fields | ({"text": ""} if forgotten else {}))


def _project(target: str, history: list[Event]) -> Iterable[Row]:
    seen = [(event, _body(event)) for event in _of_kind(history, EventKind.PROJECT_SEEN)]
    return {
        key: ProjectKey(target, key, body["domain"], event.time) for event, body in seen for key in body["keys"]
    }.values()


def _pauses(target: str, history: list[Event]) -> Iterable[Row]:
    pauses: list[Pause] = []
    for event in (event for event in history if event.body):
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
    EventKind.SUBJECT_DESCRIBED: _declaration,
    EventKind.SUBJECT_RENAMED: _declaration,
    EventKind.PREDICATE_REGISTERED: _declaration,
    EventKind.DOMAIN_ADDED: _declaration,
    EventKind.DOMAIN_GRANTED: _declaration,
    EventKind.DOMAIN_BOUND: _declaration,
    EventKind.DOMAIN_MERGED: _declaration,
    EventKind.RETENTION_SET: _declaration,
    EventKind.IMPORT_STARTED: _import,
    EventKind.SOURCE_ADDED: _declaration,
    EventKind.TEAM_JOINED: _declaration,
}


def _of_kind(history: list[Event], kind: EventKind) -> list[Event]:
    return [event for event in history if event.kind == kind and event.body is not None]


def _forgotten(history: list[Event]) -> bool:
    return bool(_of_kind(history, EventKind.ITEM_FORGOTTEN))


def _amended(fields: Body, history: list[Event]) -> Body:
    """An item's fields after it was moved or forgotten."""
    for event in history:
        if event.kind == EventKind.ITEM_MOVED and event.body:
            fields = fields | {"domain": event.body["domain"]}
    return fields | {"text": ""} if _forgotten(history) else fields


def _body(event: Event) -> Body:
    return event.body or {}


def _item(target: str, kind: str, state: str, first: Event, fields: Mapping[str, Any]) -> ItemRow:
    get = fields.get
    return ItemRow(
        *(target, kind, state, fields["persona"], fields["domain"], first.time, first.replica),
        *(fields["text"], fields["time"], fields["origin"]),
        *(get("session"), get("ref"), get("host"), get("role"), get("speaker")),
        *(get("type"), get("subject"), get("status"), get("branch")),
        json.dumps(fields["files"]) if get("files") else None,
        get("provisional", False),
        *(get("predicate"), get("value"), get("until"), get("closed")),
        *(get("stated_time"), get("time_inferred", False), get("title")),
    )
