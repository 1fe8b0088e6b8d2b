"""Usage counts and recency tiers. A lookup or a citation is a use; appearing in a briefing or a search is not."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

import apsw

from lorebook.base import times
from lorebook.base.errors import Unavailable
from lorebook.base.values.items import Item
from lorebook.store.database import Database
from lorebook.store.kinds.entries import ENTRY_PINNED, ENTRY_USED
from lorebook.store.store import Store

Tier = Literal["hot", "warm", "cold"]
TIERS: tuple[Tier, ...] = ("hot", "warm", "cold")
HOT, WARM = 7 * times.DAY, 30 * times.DAY

USES = """
    SELECT id, sum(count) AS uses, max(last) AS last, max(pinned) AS pinned FROM (
        SELECT target AS id, days AS count, last, pinned FROM uses
        UNION ALL SELECT other, 1, time, 0 FROM links JOIN items ON items.id = target WHERE relation = 'cites'
    ) GROUP BY id
"""
"""A row for each entry that was ever used or pinned."""


@dataclass(frozen=True)
class Standing:
    """`uses` counts the replies that cited an entry, and the days on which it was looked up."""

    tier: Tier
    uses: int
    last_used: datetime | None
    pinned: bool


def tier(touched: int, now: int, *, lasting: bool) -> Tier:
    """An entry is touched when it is said or used. A `lasting` one is pinned, or still open."""
    return "hot" if lasting or now - touched <= HOT else "warm" if now - touched <= WARM else "cold"


def usage_of(database: Database, entry: Item) -> Standing:
    rows = database.rows(f"SELECT uses, last, pinned FROM ({USES}) WHERE id = ?", entry.id)
    uses, last, pinned = rows[0] if rows else (0, 0, 0)
    touched = max(last, times.to_milliseconds(entry.time))
    found = tier(touched, times.now(), lasting=bool(pinned) or entry.status == "open")
    return Standing(found, uses, times.to_datetime(last) if last else None, bool(pinned))


def tiers(database: Database, persona: str, domain: str) -> dict[Tier, int]:
    """How many of a domain's active entries are in each tier."""
    counts, now = dict.fromkeys(TIERS, 0), times.now()
    entries = f"items LEFT JOIN ({USES}) USING (id) WHERE persona = ? AND domain = ? AND kind = 'entry'"
    sql = f"SELECT max(time, ifnull(last, 0)), pinned OR status IS 'open' FROM {entries} AND state = 'active'"
    for touched, lasting in database.rows(sql, persona, domain):
        counts[tier(touched, now, lasting=lasting)] += 1
    return counts


def count_use(store: Store, items: Iterable[Item]) -> None:
    """Log that entries were looked up, each at most once a day. A locked or full log never fails the read."""

    def uncounted() -> set[str]:
        sql = "SELECT target FROM uses WHERE target IN (SELECT value FROM json_each(?)) AND last >= ?"
        return set(ids) - set(store.database.column(sql, json.dumps(ids), today))

    ids = [item.id for item in items if item.kind == "entry"]
    today = times.start_of(date.fromtimestamp(times.now() / 1000))
    if uncounted():
        failures = (apsw.BusyError, apsw.ReadOnlyError, apsw.FullError, Unavailable)
        with suppress(*failures), store.impatient(), store.write() as drafts:
            drafts += (ENTRY_USED.draft([id], {"time": times.now()}) for id in sorted(uncounted()))


def pin(store: Store, entry: Item, pinned: bool) -> None:
    with store.write() as drafts:
        if usage_of(store.database, entry).pinned != pinned:
            drafts.append(ENTRY_PINNED.draft([entry.id], {"pinned": pinned}))
