"""Letting a domain's raw messages expire. Its entries and receipts stay."""

from dataclasses import dataclass

from lorebook.base import times
from lorebook.base.errors import InvalidInput
from lorebook.base.values.views import View
from lorebook.core import Core
from lorebook.replication.erasure.erasing import barring_stand_ins
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import RETENTION_SET
from lorebook.store.kinds.items import ITEMS_EXPIRED, erasures
from lorebook.store.memory.declarations import declare
from lorebook.store.memory.domains import kept_days
from lorebook.store.store import Store
from lorebook.store.table import ItemTable


@dataclass(frozen=True)
class Retention:
    """With no `days`, messages are kept for ever. `overdue` counts those that the next round would erase."""

    domain: str
    days: int | None
    overdue: int


def preview(store: Store, view: View, count: int | None) -> Retention:
    if count is not None and not 0 < count <= 36_500:
        raise InvalidInput(f"Messages cannot be kept for {count} days. Give a number from 1 to 36,500, or off.")
    return Retention(view.domain, count, len(overdue(store.database, view.persona, view.domain, count)))


def set_days(store: Store, persona: str, domain: str, count: int | None) -> None:
    with store.write() as drafts:
        if kept_days(store.database, persona, domain) != count:
            drafts.append(declare(RETENTION_SET, persona, domain, domain, str(count or "")))


def overdue(database: Database, persona: str, domain: str, count: int | None) -> list[str]:
    before = times.now() - (count or 0) * times.DAY
    return ItemTable(database).ids(persona=persona, domain=domain, kind="message", before=before) if count else []


def expire(core: Core, persona: str, domain: str) -> int:
    """Strip the messages that are too old, and count them. `scrub` then cleans the disk."""
    store = core.store
    if not (count := kept_days(store.database, persona, domain)):
        return 0
    with store.write() as drafts:
        ids = overdue(store.database, persona, domain, count)
        drafts += [*barring_stand_ins(core, ids), *erasures(ITEMS_EXPIRED, ids)]
    return len(ids)
