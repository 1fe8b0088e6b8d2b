"""The predicates that assertions may use. A closed vocabulary is what lets a new value find the one it replaces."""

from dataclasses import dataclass

from lorebook.base.errors import InvalidInput, NotFound, Refused
from lorebook.base.ids import slug
from lorebook.base.redaction import clean
from lorebook.base.values.views import View
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import PREDICATE_REGISTERED
from lorebook.store.memory.declarations import declare, declared
from lorebook.store.memory.subjects import nearest
from lorebook.store.store import Store

_ONE_VALUE = """
    status version owner deadline url repository default_branch licence part_of
    role works_at reports_to lives_in timezone email birthday
"""
_MANY_VALUES = """
    is_a uses depends_on written_in runs_on stores_data_in replaces related_to
    works_on member_of knows speaks prefers avoids
"""


@dataclass(frozen=True)
class Predicate:
    name: str
    one_valued: bool


def predicates(database: Database, view: View) -> dict[str, Predicate]:
    found = dict.fromkeys(_ONE_VALUE.split(), True) | dict.fromkeys(_MANY_VALUES.split(), False)
    for row in declared(database, view.persona, view.reads, PREDICATE_REGISTERED):
        found[row.name] = row.value == "one"
    return {name: Predicate(name, found[name]) for name in sorted(found)}


def known(database: Database, view: View, name: str) -> Predicate:
    found, name = predicates(database, view), _normalised(name)
    if name not in found:
        raise NotFound(f"No predicate {name!r}.{nearest(name, found)} The user can add one: `lorebook graph register`.")
    return found[name]


def register(store: Store, view: View, name: str, *, one_valued: bool) -> Predicate:
    wanted = Predicate(_normalised(name), one_valued)
    if not 0 < len(wanted.name) <= 60:
        raise InvalidInput(f"{name[:40]!r} cannot name a predicate. Write one such as reviewed_by.")
    with store.write() as drafts:
        if (old := predicates(store.database, view).get(wanted.name)) is None:
            values = "one" if one_valued else "many"
            drafts.append(declare(PREDICATE_REGISTERED, view.persona, view.domain, wanted.name, values))
        elif old != wanted:
            raise Refused(f"{old.name} takes {'one value' if old.one_valued else 'many values'}. Choose another name.")
    return wanted


def _normalised(name: str) -> str:
    return slug(clean(name)).replace("-", "_")
