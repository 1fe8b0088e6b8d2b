"""An item follows those that it was drawn from.

It is gone once any of them is forgotten, and a digest is stale once one of its entries no longer holds. This is worked
out whenever either side changes, so it holds for an entry that an offline machine made, and after a restore.

Besides entries, two kinds of item are drawn from others: a note that another tool wrote about a turn, and a provisional
message, which follows the one that replaced it.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from lorebook.store.database import Database
from lorebook.store.state.rows import ERASED, UNDONE, ItemRow, Link
from lorebook.store.table import ItemTable, Table

STILL_OPEN = "Still open"
"""The heading under which a digest lists open tasks."""
_RELATIONS = ("quotes", "draws_on")


def of_sources(database: Database, sources: Collection[str]) -> set[str]:
    return {link.target for link in Table(database, Link).find(other=sources, relation=_RELATIONS)}


def following_sources(database: Database, items: Sequence[ItemRow]) -> list[ItemRow]:
    """The items as their stored sources make them."""
    links = Table(database, Link).find(target=[item.id for item in items], relation=_RELATIONS)
    stored, sources = ItemTable(database).by_id({link.other for link in links}), defaultdict[str, list[ItemRow]](list)
    for link in links:
        sources[link.target] += [stored[link.other]] if link.other in stored else []
    return [_following(item, sources[item.id]) for item in items]


def _following(item: ItemRow, sources: list[ItemRow]) -> ItemRow:
    # An item outlives a message that expired, and an erasure strips the item itself. What another tool recorded does
    # not depend on an import of the same turn.
    outlived = (ERASED,) if item.kind == "entry" else (ERASED, UNDONE)
    if any(source.state == "retracted" and not source.text and source.origin not in outlived for source in sources):
        return item._replace(state="retracted", text="", value=None)
    if item.type == "digest" and item.state in ("active", "candidate"):
        listed_as_open = "".join(re.findall(rf"(?m)^{STILL_OPEN}:\n(?:- .*\n?)*", item.text))
        ends = [source.until for source in sources if source.kind == "entry" and source.state != "active"]
        ends += [source.closed for source in sources if source.closed and source.id in listed_as_open]
        if ends:
            return item._replace(state="stale", until=min(end or item.time for end in ends))
    return item
