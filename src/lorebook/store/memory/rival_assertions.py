"""The assertions that cannot hold beside a given one."""

from lorebook.base.errors import Refused
from lorebook.base.times import to_milliseconds
from lorebook.base.values.items import Item
from lorebook.base.values.views import View
from lorebook.store.kinds.entries import ENTRY_WRITTEN
from lorebook.store.memory import predicates
from lorebook.store.reader import Reader
from lorebook.store.state.rows import Link
from lorebook.store.store import Store


def check_can_undo(store: Store, view: View, entry: str) -> None:
    """Refuse to undo an entry if an assertion that it replaced would then hold beside one that excludes it."""
    ids = [link.target for link in store.table(Link).find(other=entry, relation="replaced_by")]
    replaced = Reader(store.database, view).by_id(ids, include_past=True).values()
    for assertion in (item for item in replaced if item.predicate and item.state == "superseded"):
        check_can_hold_again(store, view, assertion, undone=entry)


def check_can_hold_again(store: Store, view: View, assertion: Item, *, undone: str | None = None) -> None:
    """Refuse to bring back an assertion if another has taken its place since. `undone` goes in the same change."""
    if any(link.other != undone for link in store.table(Link).find(target=assertion.id, relation="replaced_by")):
        return  # It comes back only into the history, and ends where its successor begins.
    # The item ends when it was retracted or replaced. Only the log has the end that it was saved with.
    (_, body), *_ = ENTRY_WRITTEN.events(store.log.history(assertion.id), assertion.id)
    predicate = predicates.predicates(store.database, view).get(str(assertion.predicate))
    for other in holding_beside(store, view, assertion, until=body.get("until")):
        if other.id != undone and ((predicate and predicate.one_valued) or has_value(other, str(assertion.value))):
            raise Refused(f"“{other.text}” holds now, and the two cannot both hold. Retract that one first.")


def holding_beside(store: Store, view: View, assertion: Item, *, until: int | None) -> list[Item]:
    """The other assertions of the same subject, predicate and domain that hold now, and began before `until`."""
    same = assertion.subject, assertion.predicate, assertion.domain, assertion.id
    others = Reader(store.database, view).entries("subject = ? AND predicate = ? AND domain = ? AND id != ?", *same)
    return [other for other in others if until is None or to_milliseconds(other.time) < until]


def has_value(assertion: Item, value: str) -> bool:
    return (assertion.value or "").casefold() == value.casefold()
