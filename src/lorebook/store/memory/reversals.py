"""Taking back a change to an entry. What can be taken back is read from the log, so it outlasts any process."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from lorebook.base.errors import Refused
from lorebook.base.ids import new_id
from lorebook.base.times import to_datetime
from lorebook.base.values.items import Item, State
from lorebook.base.values.views import View
from lorebook.store.kinds.entries import ENTRY_ANCHORED, ENTRY_JUDGED, ENTRY_UNDONE, ENTRY_WRITTEN, StoredAnchor
from lorebook.store.log.events import Draft, Event, own_events
from lorebook.store.memory.entries import check_is_own, judged
from lorebook.store.memory.provenance import chain_of
from lorebook.store.memory.reopening import reopened_by
from lorebook.store.memory.rival_assertions import check_can_hold_again, check_can_undo
from lorebook.store.reader import Reader
from lorebook.store.state.rows import Link
from lorebook.store.store import Store

ChangeKind = Literal[
    "correction", "closing", "reopening", "work_accepted", "work_refused", "acceptance", "withdrawal", "check", "choice"
]
"""An `acceptance` made a candidate active, and a `withdrawal` rejected, retired or retracted an entry. A `check`
confirmed an entry after its code had changed, and a `choice` kept it in a conflict."""

_WITHDRAWN = ("retracted", "stale")
_BY_STATUS: dict[tuple[str | None, str | None], ChangeKind] = {
    ("done", "open"): "reopening",
    ("reported_done", "accepted"): "work_accepted",
    ("requested", "accepted"): "work_accepted",
    ("reported_done", "failed"): "work_refused",
}


@dataclass(frozen=True)
class ReversibleChange:
    """A change that can be taken back. `restores` are the entries that would then hold as they did before."""

    kind: ChangeKind
    time: datetime
    restores: list[Item]


class _Reversal(NamedTuple):
    change: ReversibleChange
    drafts: list[Draft]


def changes(store: Store, view: View, name: str) -> list[ReversibleChange]:
    """The changes to an entry that can be taken back, the latest first."""
    entry = Reader(store.database, view).entry(name)
    if entry.origin == "team" or entry.domain in view.granted:
        return []
    return sorted((found.change for found in _reversals(store, view, entry)), key=lambda it: it.time, reverse=True)


def take_back(store: Store, view: View, name: str, kind: ChangeKind) -> Item:
    """Returns the entry that holds afterwards."""
    reader = Reader(store.database, view)
    with store.write() as drafts:
        check_is_own(view, entry := reader.entry(name))
        reversal = next((found for found in _reversals(store, view, entry) if found.change.kind == kind), None)
        if reversal is None:
            raise Refused("That change was taken back already, or a later one depends on it. Look at the entry again.")
        if kind == "withdrawal" and entry.predicate:
            check_can_hold_again(store, view, entry)
        elif kind == "correction":
            check_can_undo(store, view, entry.id)
        drafts += reversal.drafts
    return reader.entry(reversal.change.restores[0].id)


def _reversals(store: Store, view: View, entry: Item) -> list[_Reversal]:
    history = _history(store, entry)
    if entry.state == "superseded":
        return []
    if entry.state in _WITHDRAWN:
        # A digest is also stale once its entries have changed, which is nobody's verdict.
        verdict = None if (entry.type, entry.state) == ("digest", "stale") else _of_verdict(entry, history)
        return [verdict] if verdict else []
    found = (
        _of_verdict(entry, history),
        _of_check(entry, history),
        _of_choice(store, view, entry),
        _of_writing(store, view, entry, history),
    )
    return [reversal for reversal in found if reversal]


def _of_verdict(entry: Item, history: list[Event]) -> _Reversal | None:
    """A verdict that returned to the state before the last one took that back, and is no change of its own."""
    (first, body), *_ = ENTRY_WRITTEN.events(history)
    states: list[tuple[State, Event]] = [(body["state"], first)]
    for event, verdict in ENTRY_JUDGED.events(history):
        if len(states) > 1 and verdict["state"] == states[-2][0] and _kind_of(states[-2][0], states[-1][0]):
            states.pop()
        elif verdict["state"] != states[-1][0]:
            states.append((verdict["state"], event))
    before, (state, event) = states[-2][0] if len(states) > 1 else "active", states[-1]
    if not (kind := _kind_of(before, state)):
        return None
    return _Reversal(ReversibleChange(kind, to_datetime(event.wall_time), [entry]), [judged(entry.id, before)])


def _kind_of(before: State, after: State) -> ChangeKind | None:
    if after in _WITHDRAWN:
        return "withdrawal"
    return "acceptance" if (before, after) == ("candidate", "active") else None


def _of_check(entry: Item, history: list[Event]) -> _Reversal | None:
    """A confirmation holds for its anchor for good, so the lines as they were before it get a new anchor."""
    anchorings = ENTRY_ANCHORED.events(history)
    if len(anchorings) < 2 or entry.needs_check:
        return None
    event, latest = anchorings[-1]
    unconfirmed: list[StoredAnchor] = [anchor | {"id": new_id()} for anchor in latest["anchors"]]
    if not (unconfirmed := [anchor for anchor in unconfirmed if anchor.pop("confirmed", None)]):
        return None
    draft = ENTRY_ANCHORED.draft([entry.id], {"anchors": unconfirmed})
    return _Reversal(ReversibleChange("check", to_datetime(event.wall_time), [entry]), [draft])


def _of_choice(store: Store, view: View, entry: Item) -> _Reversal | None:
    """The rivals that lost to an entry are the retracted ends of the other branches of its history."""
    if not store.table(Link).first(other=entry.id, relation="replaced_by"):
        return None
    rivals = [
        other
        for other in chain_of(store, view, entry.id)
        if (other.state, other.type, other.replaced_by) == ("retracted", entry.type, None)
        and store.table(Link).first(other=other.id, relation="replaced_by")
    ]
    if not (found := [reversal for rival in rivals if (reversal := _of_verdict(rival, _history(store, rival)))]):
        return None
    change = ReversibleChange("choice", max(reversal.change.time for reversal in found), [entry, *rivals])
    return _Reversal(change, [draft for reversal in found for draft in reversal.drafts])


def _of_writing(store: Store, view: View, entry: Item, history: list[Event]) -> _Reversal | None:
    """Undoing an entry brings back those that it replaced or closed."""
    reader = Reader(store.database, view)
    links = store.table(Link).find(other=entry.id, relation=("replaced_by", "closed_by"))
    (first, body), *_ = ENTRY_WRITTEN.events(history)
    # An assertion is also linked to an earlier value that was only saved after it.
    earlier = reader.by_id([link.target for link in links if link.target in first.refs], include_past=True)
    if not earlier or store.table(Link).first(target=entry.id, relation="closed_by"):
        return None
    restored = list(earlier.values())
    kind = "closing" if body.get("closes") else _BY_STATUS.get((restored[0].status, entry.status), "correction")
    if kind == "closing" and all(task.state == "superseded" for task in restored):
        return None  # The tasks have been corrected or reopened since, and would stay as they are.
    drafts = [ENTRY_UNDONE.draft([entry.id, *(link.target for link in links)], {})]
    if kind == "work_refused":
        for task in reopened_by(store, view, entry.id):
            reopening = task.state == "active" and _of_writing(store, view, task, _history(store, task))
            if not reopening:
                return None
            drafts += reopening.drafts
    return _Reversal(ReversibleChange(kind, to_datetime(first.wall_time), restored), drafts)


def _history(store: Store, entry: Item) -> list[Event]:
    return sorted(own_events(entry.id, store.log.history(entry.id)))
