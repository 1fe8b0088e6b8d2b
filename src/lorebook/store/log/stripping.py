"""Erasure, the one exception to append-only.

Which bodies are gone follows from the envelopes alone, so every copy of the log agrees on it, in whatever order
its events arrive. An erasure names items or single events. It strips those, the events about them, and the events
that have them as a source; an entry that is stripped counts as erased in its turn.
"""

import json
from collections.abc import Sequence

from lorebook.store.database import Database
from lorebook.store.kinds.entries import ENTRY_WRITTEN
from lorebook.store.kinds.items import ERASURES, ITEMS_EXPIRED
from lorebook.store.kinds.kind import KINDS
from lorebook.store.log.events import Event

TARGET = "substr(refs, 1, instr(refs || ' ', ' ') - 1)"
OUTLIVE_EXPIRY = ", ".join(f"'{kind}'" for kind in KINDS.values() if kind.outlives_expiry)
_AFFECTED = f"""
    WITH gone AS (SELECT value FROM json_each(?))
    SELECT position, NULL FROM events WHERE id IN gone
    UNION SELECT position, NULL FROM refs JOIN events USING (position) WHERE target IN gone AND target = {TARGET}
    UNION SELECT position, iif(kind = '{ENTRY_WRITTEN}', {TARGET}, NULL)
    FROM sources JOIN erased ON erased.id = source JOIN events USING (position)
    WHERE source IN gone AND NOT (only_expired AND kind IN ({OUTLIVE_EXPIRY}))
"""


def strip(database: Database, arrived: Sequence[Event], cause: int) -> bool:
    """Remove the bodies that newly arrived events erase, their own included. Returns whether any was removed."""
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
        sql = "INSERT INTO erased VALUES (?1, ?2) ON CONFLICT DO UPDATE SET only_expired = min(only_expired, ?2)"
        database.run_many(sql, list(gone.items()))
        affected = database.rows(_AFFECTED, json.dumps(list(gone)))
        positions.update(position for position, _ in affected)
        gone = {entry: False for _, entry in affected if entry and entry not in followed}
        followed.update(gone)
    if not positions:
        return False
    # An empty body holds no text, and removing it would cancel the event.
    sql = "UPDATE events SET body = NULL WHERE position IN (SELECT value FROM json_each(?)) AND body != '{}'"
    stripped = database.rows(f"{sql} RETURNING ?, position", json.dumps(list(positions)), cause)
    database.run_many("INSERT INTO stripped VALUES (?, ?)", stripped)
    return bool(stripped)
