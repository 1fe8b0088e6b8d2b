"""Letting a domain's raw messages expire. Its entries and receipts stay."""

from dataclasses import dataclass

from lorebook.base import times
from lorebook.base.errors import InvalidInput
from lorebook.base.values.views import View
from lorebook.core import Core
from lorebook.replication.erasure.erasing import bar_provisional_turns
from lorebook.store.kinds.declarations import RETENTION_SET
from lorebook.store.kinds.items import ITEMS_EXPIRED, erasures
from lorebook.store.memory.declarations import declare
from lorebook.store.memory.domains import kept_days
from lorebook.store.store import Store


@dataclass(frozen=True)
class Retention:
    """With no `days`, messages are kept for ever. `overdue` counts those that the next round would erase."""

    domain: str
    days: int | None
    overdue: int


def preview(store: Store, view: View, days: int | None) -> Retention:
    if days is not None and not 0 < days <= 36_500:
        raise InvalidInput(f"Messages cannot be kept for {days} days. Give a number from 1 to 36,500, or off.")
    return Retention(view.domain, days, len(_overdue(store, view.persona, view.domain, days)) if days else 0)


def set_days(store: Store, persona: str, domain: str, days: int | None) -> None:
    with store.write() as drafts:
        if kept_days(store.database, persona, domain) != days:
            drafts.append(declare(RETENTION_SET, persona, domain, domain, str(days or "")))


def _overdue(store: Store, persona: str, domain: str, days: int) -> list[str]:
    return store.items.ids(persona=persona, domain=domain, kind="message", before=times.now() - days * times.DAY)


def expire(core: Core, persona: str, domain: str) -> int:
    """Strip the messages that are too old, and count them. `scrub` then cleans the disk."""
    store = core.store
    if not (days := kept_days(store.database, persona, domain)):
        return 0
    with store.write() as drafts:
        ids = _overdue(store, persona, domain, days)
        drafts += [*bar_provisional_turns(core, ids), *erasures(ITEMS_EXPIRED, ids)]
    return len(ids)
