"""How far distillation has got, for `status`, `doctor` and the briefing."""

from dataclasses import dataclass
from datetime import datetime

from lorebook.base import times
from lorebook.distill import owners
from lorebook.store.store import Store


@dataclass(frozen=True)
class Backlog:
    """Counts of messages. The background is `stalled` once it has given up on some, or is a day behind."""

    applied: int
    waiting: int
    set_aside: int
    oldest: datetime | None
    stalled: bool


_OF_A_DOMAIN = "persona = ? AND domain = ? AND kind = 'message' AND state = 'active'"
_WAITING = f"{_OF_A_DOMAIN} AND NOT EXISTS (SELECT 1 FROM handled WHERE message = items.id)"
# These are few, and the plus sign has SQLite begin with them.
_SET_ASIDE = f"""+{_OF_A_DOMAIN} AND id IN (
    SELECT message FROM handled AS given_up WHERE disposition = 'set_aside'
    AND NOT EXISTS (SELECT 1 FROM handled WHERE message = given_up.message AND disposition != 'set_aside')
)"""


def backlog(store: Store, persona: str, domains: list[str]) -> Backlog:
    total = waiting = set_aside = 0
    oldest, stalled = [], False
    for domain in domains:
        left, first_left = _count(store, persona, domain, _WAITING)
        given_up, first_given_up = _count(store, persona, domain, _SET_ASIDE)
        total += store.database.value(f"SELECT count(*) FROM items WHERE {_OF_A_DOMAIN}", persona, domain)
        waiting, set_aside = waiting + left, set_aside + given_up
        oldest += [time for time in (first_left, first_given_up) if time is not None]
        stalled |= bool(left or given_up) and is_stalled(store, persona, domain)
    first = times.to_datetime(min(oldest)) if oldest else None
    return Backlog(total - waiting - set_aside, waiting, set_aside, first, stalled)


def is_stalled(store: Store, persona: str, domain: str) -> bool:
    if (since := owners.background_since(store, persona, domain)) is None:
        return False
    overdue = f"+time BETWEEN {since:d} AND {times.now() - times.DAY:d} AND {_WAITING} AND origin != 'import'"
    overdue += f" AND replica = '{store.log.replica()}'"  # Another machine's turns are its own to distill.
    return bool(_count(store, persona, domain, _SET_ASIDE)[0] or _count(store, persona, domain, overdue)[0])


def _count(store: Store, persona: str, domain: str, condition: str) -> tuple[int, int | None]:
    """How many messages there are of some kind, and the time of the first."""
    sql = f"SELECT count(*), min(time) FROM items WHERE {condition}"
    found: tuple[int, int | None] = store.database.rows(sql, persona, domain)[0]
    return found
