"""The parts of a turn that are not messages: what the agent did, and the session's title, recaps and links.

Each event has its turn's messages as its sources, so any version erases it with them. `state/turn_parts.py` has it
follow them in all else.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NotRequired

from lorebook.base.values.items import ActionStatus, ActionType, DetailType, State
from lorebook.store.kinds.items import ItemBody, is_forgotten, item_row
from lorebook.store.kinds.kind import Constraint, Count, EventKind, Text
from lorebook.store.log.events import Event
from lorebook.store.state.rows import AddedLine, Link, Row


class _Part(ItemBody):
    """`ref` is the host's id of the turn."""

    session: str
    host: str
    ref: str


class ActionBody(_Part):
    """`line_hashes` are those of the lines that an edit added, joined by spaces.

    `reply_offset` is the place in the turn's reply of what the agent said next. Only a turn with an error needs it.
    """

    type: ActionType
    status: ActionStatus
    description: NotRequired[Text]
    exit: NotRequired[Annotated[int, Constraint(ge=-(2**32), lt=2**32)]]
    error: NotRequired[Text]
    line_hashes: NotRequired[str]
    reply_offset: NotRequired[Count]


class DetailBody(_Part):
    type: DetailType


def progress(fields: Mapping[str, Any]) -> tuple[int, bool, bool]:
    """Of two observations of one part, the one that has got further stands, and then the later one."""
    return fields["time"], fields.get("status") != "unknown", bool(fields.get("error"))


def _fold(target: str, history: list[Event]) -> Iterator[Row]:
    kind: Any = ACTION_OBSERVED if ACTION_OBSERVED.events(history, target) else SESSION_DESCRIBED
    observed = kind.events(history, target)
    event, body = max(reversed(observed), key=lambda pair: progress(kind.declared_fields(pair[1])))
    state: State = "retracted" if is_forgotten(history) else "active"
    yield item_row(target, kind.item, state, observed[0][0], kind.declared_fields(body))
    yield from (Link(target, "part_of", message) for message in event.sources)
    yield from (AddedLine(target, line) for line in body.get("line_hashes", "").split() if state == "active")


ACTION_OBSERVED = EventKind("action.observed", ActionBody, fold=_fold, item="action")
SESSION_DESCRIBED = EventKind("session.described", DetailBody, fold=_fold, item="session_detail")
