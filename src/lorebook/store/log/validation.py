"""Checking events that come from elsewhere. The fold rejects nothing, so what it could not read must not get in."""

import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError, with_config
from pydantic_core import PydanticSerializationError, from_json, to_json
from typing_extensions import TypedDict

from lorebook.base.errors import InvalidInput
from lorebook.base.times import DAY, LATEST, now
from lorebook.base.values.items import EntryType, Role, State, Status
from lorebook.store.log.events import VERSION, Event, EventKind

Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-z]{12}$")]
Moment = Annotated[int, Field(ge=-LATEST // 8, lt=LATEST)]
Count = Annotated[int, Field(ge=0, lt=2**31)]

Row = tuple[
    Annotated[int, Field(ge=0, lt=2**62)],
    Id,
    Annotated[str, StringConstraints(pattern=r"^[a-z_.]{1,64}$")],
    Count,
    Id,
    Annotated[tuple[Id, ...], Field(min_length=1)],
    dict[str, Any] | None,
    tuple[Id, ...],
]
"""An event in JSON: its time, id, kind, version, replica, refs, body and sources."""


class _Span(TypedDict):
    message: Id
    observation: Id
    start: Count
    end: Count


class _Follower(TypedDict):
    id: Id
    time: Moment


class _Review(TypedDict):
    id: Id
    by: str
    verdict: str


class _Rejection(TypedDict):
    text: str
    reason: str


def _as_tuple(value: object) -> object:
    """JSON has only lists, and strict validation takes none for a tuple."""
    return tuple(value) if isinstance(value, list) else value


class _Anchor(TypedDict):
    id: Id
    location: str
    branch: str | None
    identity: list[str]
    domain: str
    commit: str
    on: str | None
    path: str
    start: Count
    end: Count
    mark: Annotated[tuple[list[int], Count, Count], BeforeValidator(_as_tuple)]


class _Always(TypedDict, total=False):
    """These are read in a body of any kind and any version."""

    persona: str
    domain: str
    text: str
    origin: str
    job: str


@with_config(ConfigDict(strict=True))
class _Body(_Always, total=False):
    """A field has one meaning, whatever the event's kind."""

    time: Moment
    session: str | None
    ref: str | None
    host: str | None
    role: Role | None
    speaker: str | None
    branch: str | None
    title: str | None
    files: list[str]
    provisional: bool
    time_inferred: bool
    stated_time: Moment | None
    state: State
    type: EntryType
    status: Status | None
    subject: str | None
    predicate: str | None
    value: str | None
    reason: str | None
    batch: str
    until: Moment | None
    closed: Moment | None
    replaces: list[Id]
    closes: list[Id]
    followed_by: _Follower
    quotations: list[_Span]
    anchors: list[_Anchor]
    pinned: bool
    origins: list[Id | Literal[""]]
    name: str
    detail: str
    keys: list[str]
    scope: str
    model: str
    prompt_version: str | int
    dispositions: dict[Id, str]
    entries: list[Id]
    messages: list[Id]
    rejected: list[_Rejection]
    record: dict[str, Any]
    review: _Review
    owner: str
    path: str
    appends: bool
    input_tokens: Count
    output_tokens: Count
    outcome: str
    request: dict[str, Any]


_ITEM = "persona domain origin time text"
_DECLARATION = "persona domain name value detail time"
_NEEDED = {
    EventKind.MESSAGE_OBSERVED: f"{_ITEM} session role",
    EventKind.ENTRY_WRITTEN: f"{_ITEM} state type",
    EventKind.NOTE_REVISED: f"{_ITEM} ref",
    EventKind.ENTRY_JUDGED: "state time",
    EventKind.ENTRY_USED: "time",
    EventKind.ENTRY_PINNED: "pinned",
    EventKind.ENTRY_ANCHORED: "anchors",
    EventKind.ITEM_MOVED: "domain",
    EventKind.TEAM_REVIEWED: "review time",
    EventKind.PROJECT_SEEN: "domain keys",
    EventKind.CAPTURE_PAUSED: "scope time",
    EventKind.CAPTURE_RESUMED: "scope time",
    EventKind.BATCH_APPLIED: "time model prompt_version dispositions entries",
    EventKind.BATCH_REFUSED: "rejected",
    EventKind.BATCH_SET_ASIDE: "messages",
    EventKind.OWNER_CHANGED: "owner time",
    EventKind.CALL_STARTED: "time model batch input_tokens output_tokens",
    EventKind.EDIT_ASKED: "persona path appends text",
    EventKind.IMPORT_STARTED: "time request",
} | dict.fromkeys(
    (
        *(EventKind.SUBJECT_DESCRIBED, EventKind.SUBJECT_RENAMED, EventKind.PREDICATE_REGISTERED),
        *(EventKind.DOMAIN_ADDED, EventKind.DOMAIN_GRANTED, EventKind.DOMAIN_BOUND, EventKind.DOMAIN_MERGED),
        *(EventKind.RETENTION_SET, EventKind.SOURCE_ADDED, EventKind.TEAM_JOINED),
    ),
    _DECLARATION,
)
_KINDS = frozenset(EventKind)
_ROWS, _ALWAYS, _BODY = TypeAdapter(list[Row]), TypeAdapter(_Always), TypeAdapter(_Body)


def events_of(rows: object) -> list[Event]:
    """Kinds and versions that a later Lorebook may add are let through."""
    where, latest = "The list of events", now() + 36_525 * DAY
    try:
        events = list(map(Event._make, _ROWS.validate_python(rows)))
        # What no batch can carry would stop every replica that it is passed on to: half a character, or deep nesting.
        from_json(to_json({"events": events}), allow_inf_nan=False)
        for event in events:
            where = f"The event {event.id}"
            # Our own events come after it. Near a fixed bound they would soon pass that, and be refused everywhere.
            if event.wall_time > latest:
                raise InvalidInput(f"{where} is dated over a century ahead. Check the clocks of both machines.")
            if event.id in event.refs:
                raise InvalidInput(f"{where} is malformed: it refers to itself. Send it as `lorebook push` does.")
            if event.body is not None:
                is_understood = event.version <= VERSION and event.kind in _KINDS
                (_BODY if is_understood else _ALWAYS).validate_python(event.body, strict=True)
                if is_understood and (fault := _fault(EventKind(event.kind), event.body)):
                    raise InvalidInput(f"{where} is malformed: {fault}. Send it as `lorebook push` does.")
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))[:80]}: {first['msg']}"
        raise InvalidInput(f"{where} is malformed: {fault}. Send it as `lorebook push` does.") from None
    except (ValueError, PydanticSerializationError):
        raise InvalidInput(f"{where} is too deep, or is not plain JSON. Send it as `lorebook push` does.") from None
    return events


def _fault(kind: EventKind, body: dict[str, Any]) -> str | None:
    if missing := [name for name in _NEEDED.get(kind, "").split() if body.get(name) is None]:
        return f"it lacks {missing[0]}"
    if kind == EventKind.NOTE_REMOVED and body:
        return "a removal has no fields"
    if kind == EventKind.RETENTION_SET and not (len(days := body["value"] or "0") < 10 and days.isdecimal()):
        return "its value is no number of days"
    if kind == EventKind.SOURCE_ADDED:
        try:
            detail = json.loads(body["detail"])
            " ".join([detail["branch"] or "", *detail["identity"]])
        except (ValueError, LookupError, TypeError, RecursionError):
            return "its detail names no branch and identity"
    return None
