"""Entries, and all that can happen to one: being replaced, closed, reviewed, used, pinned or anchored to code."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, NotRequired, TypedDict

from lorebook.base.values.items import EntryType, Role, State, Status
from lorebook.store.kinds.items import ItemBody, amended, is_forgotten, item_row
from lorebook.store.kinds.kind import Constraint, Count, Empty, EventKind, Id, Label, Moment, Text, kind_of
from lorebook.store.log.events import Body, Event
from lorebook.store.state.rows import Anchored, Link, Rating, Row, Use

_SCORES = {"helpful": 1, "not_helpful": -1, "stale": -1}


class Span(TypedDict):
    """A quotation: some characters of a message or an action, in the text that one `observation` event gave it."""

    message: Id
    observation: Id
    start: Count
    end: Count


class Successor(TypedDict):
    id: Id
    time: Moment


class EntryBody(ItemBody):
    """`followed_by` is a later value that was there first. `record` is a team's, and `extra` is another tool's."""

    state: State
    type: EntryType
    status: NotRequired[Status | None]
    subject: NotRequired[str | None]
    role: NotRequired[Role | None]
    speaker: NotRequired[str | None]
    session: NotRequired[str | None]
    ref: NotRequired[str | None]
    reason: NotRequired[Text | None]
    batch: NotRequired[str]
    quotations: NotRequired[list[Span]]
    predicate: NotRequired[str | None]
    value: NotRequired[Label | None]
    until: NotRequired[Moment | None]
    replaces: NotRequired[list[Id]]
    closes: NotRequired[list[Id]]
    followed_by: NotRequired[Successor]
    record: NotRequired[dict[str, Any]]
    extra: NotRequired[Text]


class Verdict(TypedDict):
    state: State
    time: Moment


class Lookup(TypedDict):
    time: Moment


class Pin(TypedDict):
    pinned: bool


class StoredAnchor(TypedDict):
    """Some lines of a repository. A later one with the same id is a new version, or names a change as `confirmed`."""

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
    mark: Annotated[tuple[list[int], Count, Count], Constraint(strict=False)]  # JSON has a list for the tuple.
    confirmed: NotRequired[str]


class Anchoring(TypedDict):
    anchors: list[StoredAnchor]


class Review(TypedDict):
    id: Id
    by: str
    verdict: str
    text: NotRequired[Text]


class TeamReview(TypedDict):
    review: Review
    time: Moment
    replaces: NotRequired[list[Id]]


def _fold(target: str, history: list[Event]) -> Iterator[Row]:
    first, body = ENTRY_WRITTEN.events(history, target)[0]
    undone = {event.refs[0] for event, _ in ENTRY_UNDONE.events(history)}
    successors = {
        link: time for link, time in _successors(target, body, history) if link.other not in (target, *undone)
    }
    replaced, closed = (
        [time for link, time in successors.items() if link.relation == relation]
        for relation in ("replaced_by", "closed_by")
    )
    reviews = _by_time(TEAM_REVIEWED.bodies(history, target))
    verdicts = _team_verdicts(reviews) if "record" in body else ENTRY_JUDGED.bodies(history)
    state = verdicts[-1]["state"] if verdicts else body["state"]
    withdrawn = [verdicts[-1]["time"]] if verdicts and state in ("retracted", "stale") else []
    state = "superseded" if replaced and not withdrawn else state
    fields = amended(ENTRY_WRITTEN.declared_fields(body), history)
    fields["until"] = min([*replaced, *withdrawn, *filter(None, [body.get("until")])], default=None)
    if closed:
        fields |= {"status": "done", "closed": min(closed)}
    if target in undone or is_forgotten(history):
        state, fields = "retracted", fields | {"text": "", "value": None}
    yield item_row(target, "entry", state, first, fields)
    yield from successors
    quoted = {span["message"] for span in body.get("quotations", ())}
    yield from (Link(target, "quotes" if source in quoted else "draws_on", source) for source in first.sources)
    if state == "active" and (anchorings := ENTRY_ANCHORED.bodies(history)):
        yield Anchored(target, json.dumps([anchor for anchoring in anchorings for anchor in anchoring["anchors"]]))
    # Each member's last rating counts, once.
    opinions = (reviewed["review"] for reviewed in reviews)
    ratings = {review["by"]: _SCORES[review["verdict"]] for review in opinions if review["verdict"] in _SCORES}
    if score := sum(ratings.values()):
        yield Rating(target, score)
    lookups, pins = ENTRY_USED.bodies(history), ENTRY_PINNED.bodies(history)
    if lookups or pins:
        last = max((lookup["time"] for lookup in lookups), default=0)
        yield Use(target, len(lookups), last, bool(pins and pins[-1]["pinned"]))


def _team_verdicts(reviews: list[TeamReview]) -> list[Verdict]:
    """The verdicts that a team's reviews give a record, the strongest last. Their times do not decide the order."""

    def first_by_each_member(verdict: str) -> list[TeamReview]:
        agreeing = (body for body in reversed(reviews) if body["review"]["verdict"] == verdict)
        return _by_time({body["review"]["by"]: body for body in agreeing}.values())

    deciding: dict[State, list[TeamReview]] = {
        "retracted": first_by_each_member("reject"),
        "active": first_by_each_member("activate"),
        "stale": first_by_each_member("wrong") or first_by_each_member("stale")[1:],
    }
    return [{"state": state, "time": found[0]["time"]} for state, found in deciding.items() if found]


def _by_time(reviews: Iterable[TeamReview]) -> list[TeamReview]:
    return sorted(reviews, key=lambda body: (body["time"], body["review"]["id"]))


def _successors(target: str, entry: EntryBody, history: list[Event]) -> Iterator[tuple[Link, int]]:
    """The links to the entries that replace or close the target, each with the time at which it takes effect."""
    if successor := entry.get("followed_by"):
        yield Link(target, "replaced_by", successor["id"]), successor["time"]
    for event in history:
        if event.kind not in (ENTRY_WRITTEN, TEAM_REVIEWED):
            continue
        # Erasing a correction must not bring back what it corrected.
        erased = {"closes" if entry.get("status") == "open" else "replaces": [target], "time": event.wall_time}
        body: Body = kind_of(event).declared_fields(event.body) or erased
        for key, relation in (("replaces", "replaced_by"), ("closes", "closed_by")):
            if target in body.get(key, ()):
                yield Link(target, relation, event.refs[0]), body["time"]


# These two refer to the entry, and then to those that it replaces or closes.
ENTRY_WRITTEN = EventKind("entry.written", EntryBody, fold=_fold, item="entry", outlives_expiry=True)
ENTRY_UNDONE = EventKind("entry.undone", Empty)
ENTRY_JUDGED = EventKind("entry.judged", Verdict)
ENTRY_USED = EventKind("entry.used", Lookup)
ENTRY_PINNED = EventKind("entry.pinned", Pin)
ENTRY_ANCHORED = EventKind("entry.anchored", Anchoring)
TEAM_REVIEWED = EventKind("team.reviewed", TeamReview)
