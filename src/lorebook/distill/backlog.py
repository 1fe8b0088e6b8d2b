"""How far distillation has got, for `status`, `doctor` and the briefing."""

from dataclasses import dataclass
from datetime import datetime

from lorebook.distill import owners
from lorebook.memory.store import Store
from lorebook.model import times


@dataclass(frozen=True)
class Backlog:
    """Counts of messages. The background is `stalled` once it has given up on some, or is a day behind."""

    applied: int
    waiting: int
    set_aside: int
    oldest: datetime | None
    stalled: bool


def backlog(store: Store, persona: str, domains: list[str]) -> Backlog:
    counts = dict.fromkeys(("applied", "waiting", "set_aside"), 0)
    oldest = []
    for domain in domains:
        for standing, count, time in _standings(store, persona, domain, 0):
            counts[standing] += count
            oldest += [time] if standing != "applied" else []
    stalled = any(is_stalled(store, persona, domain) for domain in domains)
    return Backlog(**counts, oldest=times.to_datetime(min(oldest)) if oldest else None, stalled=stalled)


def is_stalled(store: Store, persona: str, domain: str) -> bool:
    if (since := owners.background_since(store, persona, domain)) is None:
        return False
    given_up = "AND id IN (SELECT message FROM handled WHERE disposition = 'set_aside')"
    return any(standing == "set_aside" for standing, _, _ in _standings(store, persona, domain, 0, given_up)) or any(
        standing == "waiting" and time < times.now() - times.DAY
        for standing, _, time in _standings(store, persona, domain, since, "AND origin != 'import'")
    )


def _standings(store: Store, persona: str, domain: str, since: int, condition: str = "") -> list[tuple[str, int, int]]:
    return store.database.rows(
        "SELECT ifnull((SELECT min(iif(disposition = 'set_aside', 'set_aside', 'applied')) FROM handled "
        "WHERE message = items.id), 'waiting'), count(*), min(time) FROM items WHERE persona = ? AND domain = ? "
        f"AND kind = 'message' AND time >= ? AND state = 'active' {condition} GROUP BY 1",
        *(persona, domain, since),
    )
