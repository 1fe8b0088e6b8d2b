"""Where an entry came from, read back from the log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from lorebook.base.times import to_datetime
from lorebook.base.values.items import Item
from lorebook.base.values.references import Anchor
from lorebook.base.values.views import View
from lorebook.store.kinds.distilling import BATCH_APPLIED, BATCH_REFUSED
from lorebook.store.kinds.entries import ENTRY_WRITTEN, Span
from lorebook.store.log.events import Event, own_events
from lorebook.store.memory.usage import Standing, usage_of
from lorebook.store.reader import Reader
from lorebook.store.state.rows import Link
from lorebook.store.store import Store

_CONTEXT = 200


@dataclass(frozen=True)
class Quotation:
    """Words of a message or of an action, between the text that stood before and after them."""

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
    """`chain` has every entry tied to this one by replacing or closing, itself included, oldest first.

    `sources` are what it draws on without quoting: an assertion's turn, a digest's entries. `missing` counts the
    quotations whose messages have expired or are out of view.
    """

    entry: Item
    reason: str | None
    quotations: list[Quotation]
    missing: int
    sources: list[Item]
    receipt: Receipt | None
    chain: list[Item]
    use: Standing
    anchors: Sequence[Anchor] = ()

    @property
    def account(self) -> str:
        """How the entry came to be, in a sentence."""
        if receipt := self.receipt:
            made = f"Distilled by {receipt.model} on {receipt.time.astimezone():%F}"
            counts = f"{len(receipt.dispositions)} messages read, {len(receipt.entries)} kept"
            return f"{made} (prompt {receipt.prompt_version}, batch {receipt.id}): {counts}."
        return {
            "distilled": "Distilled in another home, and imported without its evidence.",
            "import": f"Imported from another tool, which called it {self.entry.ref}.",
            "learned": "Made by Lorebook, without a model.",
            "derived": "Made by Lorebook, without a model.",
            "team": f"Published to the team by {self.entry.speaker}.",
            "agent": "Written directly by an agent.",
        }.get(self.entry.origin, "Written directly by you.")


@dataclass(frozen=True)
class Observed:
    """A message that has not been distilled has no `disposition`. `entries` are those that quote it."""

    message: Item
    disposition: str | None
    entries: list[Item]


def observed(store: Store, view: View, messages: list[Item]) -> list[Observed]:
    reader, found = Reader(store.database, view), []
    for message in messages:
        sql = "SELECT disposition FROM handled WHERE message = ? ORDER BY disposition = 'set_aside'"
        quoting = [link.target for link in store.table(Link).find(other=message.id, relation="quotes")]
        found.append(Observed(message, store.database.value(sql, message.id), list(reader.by_id(quoting).values())))
    return found


def provenance(store: Store, view: View, name: str) -> Provenance:
    reader = Reader(store.database, view)
    entry = reader.entry(name)
    body = ENTRY_WRITTEN.bodies(_history(store, entry.id))[0]
    spans = body.get("quotations", [])
    messages = reader.by_id([span["message"] for span in spans])
    quotations = [_quotation(store, messages[span["message"]], span) for span in spans if span["message"] in messages]
    drawn_on = [link.other for link in store.table(Link).find(target=entry.id, relation="draws_on")]
    sources = sorted(reader.by_id(drawn_on, include_past=True).values(), key=lambda item: (item.time, item.id))
    if stored := receipt(store, body.get("batch", "")):
        # What was rejected may repeat something that has been forgotten since.
        stored = replace(stored, rejected=[replace(rejection, text="") for rejection in stored.rejected])
    missing = len(spans) - len(quotations)
    chain, use = chain_of(store, view, entry.id), usage_of(store.database, entry)
    return Provenance(entry, body.get("reason"), quotations, missing, sources, stored, chain, use)


def chain_of(store: Store, view: View, entry: str) -> list[Item]:
    ids = store.database.column(
        "WITH RECURSIVE ties AS NOT MATERIALIZED (SELECT * FROM links WHERE relation IN ('replaced_by', 'closed_by')), "
        "chain(id) AS (VALUES (?) UNION SELECT other FROM ties JOIN chain ON target = id "
        "UNION SELECT target FROM ties JOIN chain ON other = id) "
        "SELECT id FROM chain JOIN items USING (id) ORDER BY time, sequence",
        entry,
    )
    found = Reader(store.database, view).by_id(ids, include_past=True)
    return [found[id] for id in ids if id in found]


def receipt(store: Store, batch: str) -> Receipt | None:
    if (body := next(iter(BATCH_APPLIED.bodies(_history(store, batch))), None)) is None:
        return None
    time, rejected = to_datetime(body["time"]), rejections(store, batch)
    return Receipt(batch, time, body["model"], body["prompt_version"], body["dispositions"], body["entries"], rejected)


def rejections(store: Store, batch: str) -> list[Rejection]:
    """Those of every attempt at a batch, in order."""
    refusals = BATCH_REFUSED.bodies(_history(store, batch))
    return [Rejection(proposal["text"], proposal["reason"]) for refusal in refusals for proposal in refusal["rejected"]]


def quotable(fields: Mapping[str, Any]) -> str:
    """The text of an item or of its event, in which quotations are counted. A command's error follows it."""
    return "\n".join(filter(None, (fields.get("text"), fields.get("error"))))


def first_text(store: Store, entry: str) -> str:
    """An entry's text even if it is forgotten, so that it can be kept from coming back."""
    return next((body["text"] for body in ENTRY_WRITTEN.bodies(_history(store, entry))), "")


def span_of(store: Store, message: Item, start: int, end: int) -> Span:
    """A quotation as it is stored: tied to the event that gave the message its present text."""
    events = (event for event in _history(store, message.id) if quotable(event.body or {}) == quotable(vars(message)))
    return {"message": message.id, "observation": next(events).id, "start": start, "end": end}


def _quotation(store: Store, message: Item, span: Span) -> Quotation:
    events = (event for event in _history(store, message.id) if event.id == span["observation"])
    text, start, end = next((quotable(event.body or {}) for event in events), ""), span["start"], span["end"]
    return Quotation(message, text[max(0, start - _CONTEXT) : start], text[start:end], text[end : end + _CONTEXT])


def _history(store: Store, target: str) -> list[Event]:
    return own_events(target, store.log.history(target))
