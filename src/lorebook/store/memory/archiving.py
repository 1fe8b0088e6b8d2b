"""Archiving idle chats. An archived chat keeps all that it has, and no grant reads it until it is used again.

Only the limit is recorded. Whether a chat is archived is worked out when asked, so nothing has to wake it.
"""

from collections.abc import Collection

from lorebook.base import times
from lorebook.base.errors import InvalidInput, Refused
from lorebook.base.values.views import PERSONAL, is_pattern, matches
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import ARCHIVING_SET
from lorebook.store.memory.declarations import declare
from lorebook.store.state.renames import Names
from lorebook.store.state.rows import Declaration
from lorebook.store.store import Store
from lorebook.store.table import Table

MOST_DAYS = 36_500


def set_limit(store: Store, persona: str, name: str, days: int | None) -> None:
    """Archive a chat, or those of a pattern, after so many idle days. None means never."""
    if not name.startswith(("dm:", "group:", "topic:")):
        raise Refused(f'{name} is not a chat. Give a DM, a group or a topic, or a pattern such as "topic:*".')
    if days is not None and not 0 < days <= MOST_DAYS:
        raise InvalidInput(f"A chat cannot be archived after {days} days. Give 1 to {MOST_DAYS:,}, or off.")
    with store.write() as drafts:
        name = Names(store.database).domain(persona, name)
        if limits(store.database, persona).get(name, 0) != days:
            # A declaration's domain is listed as one, which a pattern must not be.
            drafts.append(
                declare(ARCHIVING_SET, persona, PERSONAL if is_pattern(name) else name, name, str(days or ""))
            )


def limits(database: Database, persona: str) -> dict[str, int | None]:
    """The days that were last set for each chat and pattern."""
    rows = Table(database, Declaration).find(persona=persona, kind=ARCHIVING_SET)
    rows.sort(key=lambda row: (row.sequence, row.target))
    return {row.name: int(row.value or 0) or None for row in rows}


def archived(database: Database, persona: str, domains: Collection[str]) -> list[str]:
    """Those of some domains that are archived now."""
    chosen = limits(database, persona) if domains else {}
    return [
        domain
        for domain in domains
        if (days := _limit_of(domain, chosen))
        and 0 < _last_use(database, persona, domain) < times.now() - days * times.DAY
    ]


def _limit_of(domain: str, chosen: dict[str, int | None]) -> int | None:
    """A chat's own limit, or else that of the longest pattern that it matches."""
    patterns = (name for name in chosen if is_pattern(name) and matches(name, domain))
    return chosen.get(domain if domain in chosen else max(patterns, key=len, default=""))


def _last_use(database: Database, persona: str, domain: str) -> int:
    """The time of the latest message, note or entry. Being given a rule is no use of the chat."""
    sql = (
        "SELECT time FROM items INDEXED BY items_by_domain WHERE persona = ? AND domain = ? AND kind = ? "
        "AND state = 'active' AND type IS NOT 'rule' ORDER BY time DESC LIMIT 1"
    )
    return max(int(database.value(sql, persona, domain, kind) or 0) for kind in ("message", "note", "entry"))
