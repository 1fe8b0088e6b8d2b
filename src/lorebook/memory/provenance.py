"""Where an entry came from, read back from the log."""

from dataclasses import dataclass, replace
from datetime import datetime

from lorebook.log.events import Body, Event, EventKind
from lorebook.memory.reading import Reader
from lorebook.memory.store import Store
from lorebook.model.errors import InvalidInput
from lorebook.model.items import Item, Session
from lorebook.model.times import to_datetime
from lorebook.model.views import View

_CONTEXT = 200


@dataclass(frozen=True)
class Quotation:
    """Words of a message, between the text that stood before and after them."""

    message: Item
    before: str
    text: str
    after: str


@dataclass(frozen=True)
class Rejection:
    text: str
    reason: str


@dataclass(frozen=True)
class Receipt:
    """What became of a batch: a disposition for each of its messages, its entries, and what was rejected."""

    id: str
    time: datetime
    model: str
    prompt_version: int
    dispositions: dict[str, str]
    entries: list[str]
    rejected: list[Rejection]


@dataclass(frozen=True)
class Provenance:
    """`chain` has every entry tied to this one by replacing or closing, itself included, oldest first."""

    entry: Item
    reason: str | None
    quotations: list[Quotation]
    receipt: Receipt | None
    chain: list[Item]


def provenance(store: Store, view: View, name: str) -> Provenance:
    reader = Reader(store.database, view)
    entry = reader.get(name)
    if isinstance(entry, Session) or entry.kind != "entry":
        raise InvalidInput(f"{name} is not an entry, and so is its own evidence. `lorebook get` shows it.")
    body = _founding(store, entry.id, EventKind.ENTRY_WRITTEN) or {}
    spans = body.get("quotations", ())
    # A forgotten message is not shown here either.
    messages = reader.by_id([span["message"] for span in spans])
    quotations = [_quotation(store, messages[span["message"]], span) for span in spans if span["message"] in messages]
    tied = store.database.column(
        "WITH RECURSIVE ties AS NOT MATERIALIZED (SELECT * FROM links WHERE relation IN ('replaced_by', 'closed_by')), "
        "chain(id) AS (VALUES (?) UNION SELECT other FROM ties JOIN chain ON target = id "
        "UNION SELECT target FROM ties JOIN chain ON other = id) "
        "SELECT id FROM chain JOIN items USING (id) ORDER BY time, sequence",
        entry.id,
    )
    found = reader.by_id(tied, replaced_too=True)
    chain = [found[id] for id in tied if id in found]
    if stored := receipt(store, body.get("batch", "")):
        # What was rejected may repeat something that has been forgotten since.
        stored = replace(stored, rejected=[replace(rejection, text="") for rejection in stored.rejected])
    return Provenance(found[entry.id], body.get("reason"), quotations, stored, chain)


def receipt(store: Store, batch: str) -> Receipt | None:
    if (body := _founding(store, batch, EventKind.BATCH_APPLIED)) is None:
        return None
    return Receipt(
        *(batch, to_datetime(body["time"]), body["model"], body["prompt_version"]),
        *(body["dispositions"], body["entries"], [Rejection(**rejection) for rejection in body["rejected"]]),
    )


def earlier_rejections(store: Store, batch: str) -> list[Body]:
    refusals = (event.body or {} for event in _history(store, batch) if event.kind == EventKind.BATCH_REFUSED)
    return [rejection for refusal in refusals for rejection in refusal.get("rejected", ())]


def first_text(store: Store, entry: str) -> str:
    """An entry's text even if it is forgotten, so that it can be kept from coming back."""
    return str((_founding(store, entry, EventKind.ENTRY_WRITTEN) or {}).get("text", ""))


def observation_of(store: Store, message: Item) -> str:
    """The id of the event that gave a message its present text, to which a quotation's span is tied."""
    return next(event.id for event in _history(store, message.id) if (event.body or {}).get("text") == message.text)


def _quotation(store: Store, message: Item, span: Body) -> Quotation:
    events = (event for event in _history(store, message.id) if event.id == span["observation"])
    text, start, end = next(((event.body or {}).get("text", "") for event in events), ""), span["start"], span["end"]
    return Quotation(message, text[max(0, start - _CONTEXT) : start], text[start:end], text[end : end + _CONTEXT])


def _founding(store: Store, target: str, kind: EventKind) -> Body | None:
    return next((event.body for event in _history(store, target) if event.kind == kind), None)


def _history(store: Store, target: str) -> list[Event]:
    return sorted(event for event in store.log.about([target], store.log.head())[target] if event.refs[0] == target)
