"""Validation of events from other machines. The fold rejects nothing, so unreadable events must be stopped here."""

from functools import cache
from typing import Annotated, Any, NotRequired, cast, get_args, get_origin, get_type_hints, is_typeddict

import typing_extensions
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from lorebook.base.errors import InvalidInput
from lorebook.base.times import DAY, now
from lorebook.store.kinds.kind import UNKNOWN, Count, EventKind, Id, kind_of
from lorebook.store.log.events import VERSION, Event

Row = tuple[
    Annotated[int, Field(ge=0, lt=2**62)],
    Id,
    Annotated[str, Field(pattern=r"^[a-z_.]{1,64}$")],
    Count,
    Id,
    Annotated[tuple[Id, ...], Field(min_length=1)],
    dict[str, Any] | None,
    tuple[Id, ...],
]
"""An event in JSON: its time, id, kind, version, replica, refs, body and sources."""
_ROWS = TypeAdapter(list[Row])


def events_of(rows: object) -> list[Event]:
    """Parse and validate events. Kinds and versions that a later Lorebook may add are accepted."""
    where, latest = "The list of events", now() + 36_525 * DAY
    try:
        events = list(map(Event._make, _ROWS.validate_python(rows)))
        # A lone surrogate or deep nesting cannot be serialised, and would block the sync of every replica that got it.
        from_json(to_json({"events": events}), allow_inf_nan=False)
        for event in events:
            where = f"The event {event.id}"
            # Our own events get later times than this one, so under a fixed bound they would soon be refused too.
            if event.wall_time > latest:
                raise InvalidInput(f"{where} is dated over a century ahead. Check the clocks of both machines.")
            if fault := _fault(event):
                raise InvalidInput(f"{where} is malformed: {fault}. Send it as `lorebook push` does.")
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))[:80]}: {first['msg']}"
        if first["type"] == "missing" and len(first["loc"]) == 1:
            fault = f"it lacks {first['loc'][0]}"
        raise InvalidInput(f"{where} is malformed: {fault}. Send it as `lorebook push` does.") from None
    except (ValueError, PydanticSerializationError):
        raise InvalidInput(f"{where} is too deep, or is not plain JSON. Send it as `lorebook push` does.") from None
    return events


def _fault(event: Event) -> str | None:
    if event.id in event.refs:
        return "it refers to itself"
    _validator(UNKNOWN).validate_python(event.body)
    if event.body is None or event.version > VERSION:
        return None
    _validator(kind_of(event)).validate_python(event.body)
    return kind_of(event).check(event.body)


@cache
def _validator(kind: EventKind[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(_for_pydantic(kind.body_type) | None, config=ConfigDict(strict=True))


def _for_pydantic(hint: Any) -> Any:
    """Before Python 3.12, pydantic takes only the `TypedDict` of `typing_extensions`, which would slow every start."""
    if is_typeddict(hint):
        fields = {name: _for_pydantic(field) for name, field in get_type_hints(hint, include_extras=True).items()}
        return cast("Any", typing_extensions.TypedDict)(hint.__name__, fields, total=hint.__total__)
    return get_origin(hint)[_for_pydantic(*get_args(hint))] if get_origin(hint) in (list, NotRequired) else hint
