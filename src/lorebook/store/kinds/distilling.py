"""The records of distillation: what became of each batch, who distills, and the calls to a model."""

from collections.abc import Iterable, Iterator
from typing import Any, TypedDict

from lorebook.store.kinds.kind import Count, EventKind, Id, Moment, Text
from lorebook.store.log.events import Event
from lorebook.store.state.rows import Call, Handled, Ownership, Row


class ReceiptBody(TypedDict):
    time: Moment
    model: str
    prompt_version: int
    dispositions: dict[Id, str]
    entries: list[Id]


class RejectedProposal(TypedDict):
    text: Text
    reason: Text


class Refusal(TypedDict):
    rejected: list[RejectedProposal]


class SetAside(TypedDict):
    messages: list[Id]


class OwnerChange(TypedDict):
    owner: str
    time: Moment


class CallStart(TypedDict):
    """The tokens are those that were reserved."""

    time: Moment
    model: str
    batch: str
    input_tokens: Count
    output_tokens: Count


class CallEnd(TypedDict):
    outcome: Text
    input_tokens: Count
    output_tokens: Count


def _fold_batch(target: str, history: list[Event]) -> Iterable[Row]:
    if receipts := BATCH_APPLIED.bodies(history):
        return [Handled(target, *pair) for pair in receipts[0]["dispositions"].items()]
    return [Handled(target, message, "set_aside") for message in BATCH_SET_ASIDE.bodies(history)[-1]["messages"]]


def _fold_owner(target: str, history: list[Event]) -> Iterator[Row]:
    last = OWNER_CHANGED.bodies(history)[-1]
    yield Ownership(target, last["owner"], last["time"])


def _fold_call(target: str, history: list[Event]) -> Iterator[Row]:
    fields: dict[str, Any] = {"outcome": None} | CALL_STARTED.declared_fields(CALL_STARTED.bodies(history)[-1])
    for end in CALL_ENDED.bodies(history):
        fields |= CALL_ENDED.declared_fields(end)
    yield Call(target, **fields)


BATCH_APPLIED = EventKind("batch.applied", ReceiptBody, fold=_fold_batch)
BATCH_REFUSED = EventKind("batch.refused", Refusal)
BATCH_SET_ASIDE = EventKind("batch.set_aside", SetAside, fold=_fold_batch)

# Each machine has its own model.
OWNER_CHANGED = EventKind("owner.changed", OwnerChange, fold=_fold_owner, syncs=False)
CALL_STARTED = EventKind("call.started", CallStart, fold=_fold_call, syncs=False)
CALL_ENDED = EventKind("call.ended", CallEnd, syncs=False)
