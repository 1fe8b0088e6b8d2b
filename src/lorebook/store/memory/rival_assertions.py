"""The assertions that cannot hold beside a given one."""

from lorebook.base.errors import Refused
from lorebook.base.values.items import Item
from lorebook.base.values.views import View
from lorebook.store.memory import predicates
from lorebook.store.reader import Reader
from lorebook.store.store import Store


def check_can_hold_again(store: Store, view: View, assertion: Item) -> None:
    """Refuse to bring back a retracted assertion if another has taken its place since."""
    predicate = predicates.predicates(store.database, view).get(str(assertion.predicate))
    for other in holding_beside(store, view, assertion):
        if (predicate and predicate.one_valued) or has_value(other, str(assertion.value)):
            raise Refused(f"“{other.text}” holds now, and the two cannot both hold. Retract that one first.")


def holding_beside(store: Store, view: View, assertion: Item) -> list[Item]:
    """The other assertions of the same subject, predicate and domain that hold now."""
    same = assertion.subject, assertion.predicate, assertion.domain, assertion.id
    return Reader(store.database, view).entries("subject = ? AND predicate = ? AND domain = ? AND id != ?", *same)


def has_value(assertion: Item, value: str) -> bool:
    return (assertion.value or "").casefold() == value.casefold()
