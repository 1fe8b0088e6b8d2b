"""Erasure, the one exception to append-only.

Which bodies are gone follows from the envelopes alone, so every copy of the log agrees on it, in whatever order
its events arrive. An erasure names items or single events. It strips those, the events about them, and the events
that have them as a source; an entry that is stripped counts as erased in its turn.
"""

import json
from collections.abc import Collection, Sequence

from lorebook.store.database import Database
from lorebook.store.kinds.entries import ENTRY_WRITTEN
from lorebook.store.kinds.items import ERASURES, ITEMS_EXPIRED
from lorebook.store.kinds.kind import KINDS
from lorebook.store.log.events import Event

_SUBJECT = "substr(refs, 1, instr(refs || ' ', ' ') - 1)"
_OUTLIVE_EXPIRY = ", ".join(f"'{kind}'" for kind in KINDS.values() if kind.outlives_expiry)
_REACHED = f"""
    WITH gone AS (SELECT value FROM json_each(?))
    SELECT position, NULL FROM events WHERE id IN gone
    UNION SELECT position, NULL FROM refs JOIN events USING (position) WHERE target IN gone AND target = {_SUBJECT}
    UNION SELECT position, iif(kind = '{ENTRY_WRITTEN}', {_SUBJECT}, NULL)
    FROM sources JOIN erased ON erased.id = source JOIN events USING (position)
    WHERE source IN gone AND NOT (only_expired AND kind IN ({_OUTLIVE_EXPIRY}))
"""


def strip(database: Database, arrived: Sequence[Event], cause: int) -> bool:
    """Remove the bodies that some new events erase, their own included, and say whether there were any."""
    gone: dict[str, bool] = {}
    if database.value("SELECT 1 FROM erased LIMIT 1"):
        mentioned = [id for event in arrived for id in (event.id, *event.refs[:1], *event.sources)]
        sql = "SELECT * FROM erased WHERE id IN (SELECT value FROM json_each(?))"
        gone |= database.rows(sql, json.dumps(mentioned))
    for event in arrived:
        if event.kind in ERASURES:
            gone |= {id: event.kind == ITEMS_EXPIRED and gone.get(id, True) for id in event.refs}
    followed: set[str] = set()
    positions: set[int] = set()
    while gone:
        database.run_many(
            "INSERT INTO erased VALUES (?1, ?2) ON CONFLICT DO UPDATE SET only_expired = min(only_expired, ?2)",
            list(gone.items()),
        )
        reached = database.rows(_REACHED, json.dumps(list(gone)))
        positions.update(position for position, _ in reached)
        gone = {entry: False for _, entry in reached if entry and entry not in followed}
        followed.update(gone)
    if not positions:
        return False
    # An empty body has nothing to hide, and still means something.
    stripped = database.rows(
        "UPDATE events SET body = NULL WHERE position IN (SELECT value FROM json_each(?)) AND body != '{}' "
        "RETURNING ?, position",
        *(json.dumps(list(positions)), cause),
    )
    database.run_many("INSERT INTO stripped VALUES (?, ?)", stripped)
    return bool(stripped)


def drawn_from(database: Database, ids: Collection[str]) -> list[str]:
    """The entries and edits that have some items as their sources, at any remove."""
    return database.column(
        f"WITH RECURSIVE drawn(id) AS (SELECT value FROM json_each(?1) UNION SELECT {_SUBJECT} FROM drawn "
        f"JOIN sources ON source = drawn.id JOIN events USING (position) WHERE kind IN ({_OUTLIVE_EXPIRY})) "
        "SELECT id FROM drawn EXCEPT SELECT value FROM json_each(?1)",
        json.dumps(list(ids)),
    )
