"""Counting what a persona's memory holds. Messages are counted from an index, without reading one of them."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from lorebook.base import times
from lorebook.base.values.items import PERSONA_FILES
from lorebook.base.values.views import View
from lorebook.store.database import Database

_IN_DOMAINS = "persona = ? AND domain IN (SELECT value FROM json_each(?))"
_MESSAGES = f"items WHERE {_IN_DOMAINS} AND kind = 'message' AND state = 'active'"


class Group(NamedTuple):
    """A count of the items that share a domain, kind, host and session. Only messages have the last two."""

    domain: str
    kind: str
    host: str | None
    session: str | None
    size: int
    last: int


@dataclass(frozen=True)
class Activity:
    day: str
    host: str | None
    messages: int


def count_items(database: Database, persona: str, domains: Collection[str]) -> list[Group]:
    """Count the active and candidate items, apart from the files that define the persona."""
    others = database.rows(
        f"SELECT domain, kind, NULL, NULL, count(*), max(time) FROM items WHERE {_IN_DOMAINS} "
        "AND kind IN ('entry', 'note') AND state IN ('active', 'candidate') "
        "AND NOT (kind = 'note' AND ref IN (SELECT value FROM json_each(?))) GROUP BY 1, 2",
        *(persona, json.dumps(list(domains)), json.dumps(PERSONA_FILES)),
    )
    return [*_sessions(database, persona, domains), *map(Group._make, others)]


def totals(groups: Collection[Group], by: str) -> dict[str, int]:
    """The number of items for each value of a field, the largest first."""
    counts = Counter[str]()
    for group in groups:
        counts[getattr(group, by)] += group.size
    return {value: count for value, count in counts.most_common() if value is not None}


def retrieved_and_cited(database: Database, persona: str) -> list[int]:
    """How many items a search or recall has returned, and how many a reply has cited."""
    sql = "SELECT count(*) FROM items WHERE id IN ({}) AND +persona = ? AND state != 'retracted'"
    selections = ("SELECT item FROM retrieved", "SELECT other FROM links WHERE relation = 'cites'")
    return [database.value(sql.format(ids), persona) for ids in selections]


def activity(database: Database, view: View, since: date) -> list[Activity]:
    rows = database.rows(
        f"SELECT date(time / 1000, 'unixepoch', 'localtime'), host, count(*) FROM {_MESSAGES} AND time >= ? "
        "GROUP BY 1, 2 ORDER BY 1, 2",
        *(view.persona, json.dumps(view.reads), times.start_of(since)),
    )
    return [Activity(*row) for row in rows]


def _sessions(database: Database, persona: str, domains: Collection[str]) -> list[Group]:
    sql = f"SELECT domain, 'message', host, session, count(*), max(time) FROM {_MESSAGES} GROUP BY 1, 3, 4"
    return list(map(Group._make, database.rows(sql, persona, json.dumps(list(domains)))))
