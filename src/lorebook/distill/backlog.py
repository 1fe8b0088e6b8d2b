"""How far distillation has got, for `status`, `doctor` and the briefing."""

from dataclasses import dataclass
from datetime import datetime

from lorebook.base import times
from lorebook.distill import owners
from lorebook.store import distill_queries
from lorebook.store.store import Store


@dataclass(frozen=True)
class Backlog:
    """Counts of messages. The background is `stalled` once it has given up on some, or is a day behind."""

    applied: int
    waiting: int
    set_aside: int
    oldest: datetime | None
    stalled: bool


def backlog(store: Store, persona: str, domains: list[str]) -> Backlog:
    total = waiting = set_aside = 0
    oldest, stalled = [], False
    for domain in domains:
        left, first_left = distill_queries.count_messages(store, persona, domain, set_aside=False)
        given_up, first_given_up = distill_queries.count_messages(store, persona, domain, set_aside=True)
        total += store.items.count(persona=persona, domain=domain, kind="message", state="active")
        waiting, set_aside = waiting + left, set_aside + given_up
        oldest += [time for time in (first_left, first_given_up) if time is not None]
        stalled |= bool(left or given_up) and is_stalled(store, persona, domain)
    first = times.to_datetime(min(oldest)) if oldest else None
    return Backlog(total - waiting - set_aside, waiting, set_aside, first, stalled)


def is_stalled(store: Store, persona: str, domain: str) -> bool:
    if (since := owners.background_since(store, persona, domain)) is None:
        return False
    set_aside, _ = distill_queries.count_messages(store, persona, domain, set_aside=True)
    return set_aside > 0 or distill_queries.has_waited(store, persona, domain, since, times.now() - times.DAY)
