"""An entry follows the items that it was drawn from.

It is gone once any of them is forgotten, and a digest is stale once one of its entries no longer holds. This is worked
out whenever either side changes, so it holds for an entry that an offline machine made, and after a restore.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from lorebook.store.database import Database
from lorebook.store.state.rows import ERASED, ItemRow, Link
from lorebook.store.table import ItemTable, Table

STILL_OPEN = "Still open"
"""The heading under which a digest lists open tasks."""
_RELATIONS = ("quotes", "draws_on")


def of_sources(database: Database, sources: Collection[str]) -> set[str]:
    return {link.target for link in Table(database, Link).find(other=sources, relation=_RELATIONS)}


def following_sources(database: Database, entries: Sequence[ItemRow]) -> list[ItemRow]:
    """The entries as their stored sources make them."""
    links = Table(database, Link).find(target=[entry.id for entry in entries], relation=_RELATIONS)
    stored, sources = ItemTable(database).by_id({link.other for link in links}), defaultdict[str, list[ItemRow]](list)
    for link in links:
        sources[link.target] += [stored[link.other]] if link.other in stored else []
    return [_following(entry, sources[entry.id]) for entry in entries]


def _following(entry: ItemRow, sources: list[ItemRow]) -> ItemRow:
    # An entry outlives a message that expired. An erasure strips the entry itself.
    if any(source.state == "retracted" and not source.text and source.origin != ERASED for source in sources):
        return entry._replace(state="retracted", text="", value=None)
    if entry.type == "digest" and entry.state in ("active", "candidate"):
        listed_as_open = "".join(re.findall(rf"(?m)^{STILL_OPEN}:\n(?:- .*\n?)*", entry.text))
        ends = [source.until for source in sources if source.kind == "entry" and source.state != "active"]
        ends += [source.closed for source in sources if source.closed and source.id in listed_as_open]
        if ends:
            return entry._replace(state="stale", until=min(end or entry.time for end in ends))
    return entry
