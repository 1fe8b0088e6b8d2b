"""What all items have in common: their basic fields, and being moved, forgotten or erased."""

from collections.abc import Sequence
from typing import Any, TypedDict

from lorebook.base.values.items import State, StoredKind
from lorebook.store.kinds.kind import Empty, EventKind, Moment, Text
from lorebook.store.log.events import Draft, Event
from lorebook.store.state.rows import ItemRow

MOST_REFS = 1_000
"""An event that refers to more ids than this is split into several."""
_COLUMNS = frozenset(ItemRow._fields) - {"state"}


class ItemBody(TypedDict):
    persona: str
    domain: str
    origin: str
    time: Moment
    text: Text


class Move(TypedDict):
    domain: str


ITEM_MOVED = EventKind("item.moved", Move)
ITEM_FORGOTTEN = EventKind("item.forgotten", Empty)
"""It also undoes a declaration."""
ITEMS_ERASED = EventKind("items.erased", Empty)
ITEMS_EXPIRED = EventKind("items.expired", Empty)
ERASURES = (ITEMS_ERASED, ITEMS_EXPIRED)
REMOVALS = (ITEM_FORGOTTEN, *ERASURES)


def forgotten(target: str) -> Draft:
    return ITEM_FORGOTTEN.draft([target], {})


def erasures(kind: EventKind[Empty], ids: Sequence[str]) -> list[Draft]:
    return [kind.draft(ids[start : start + MOST_REFS], {}) for start in range(0, len(ids), MOST_REFS)]


def is_removal(event: Event) -> bool:
    """Whether an event forgets or erases, and brings no text of its own."""
    return event.kind in REMOVALS and not event.body


def is_forgotten(history: list[Event]) -> bool:
    return bool(ITEM_FORGOTTEN.events(history))


def amended(fields: dict[str, Any], history: list[Event]) -> dict[str, Any]:
    """An item's fields after it was moved or forgotten."""
    for move in ITEM_MOVED.bodies(history):
        fields = fields | {"domain": move["domain"]}
    return fields | {"text": ""} if is_forgotten(history) else fields


def item_row(target: str, kind: StoredKind, state: State, first: Event, fields: dict[str, Any]) -> ItemRow:
    """Each field of a body goes into the column of the same name, if there is one."""
    columns = {name: value for name, value in fields.items() if name in _COLUMNS}
    return ItemRow(**columns, state=state, id=target, kind=kind, sequence=first.time, replica=first.replica)
