"""Faults that the rules for writing prevent on one machine, but that a restore, a merge or a move can bring about."""

from collections.abc import Iterator

from lorebook.base.values.views import View
from lorebook.store.database import Database
from lorebook.store.memory.predicates import predicates
from lorebook.store.reader import UNEXPIRED


def inconsistencies(database: Database, persona: str, domain: str) -> Iterator[str]:
    here = "persona = ? AND domain = ? AND kind = 'entry'"
    known = predicates(database, View.of(persona, domain))
    holding = f"{here} AND predicate IS NOT NULL AND state = 'active' AND {UNEXPIRED}"
    sql = f"SELECT subject, predicate FROM items WHERE {holding} GROUP BY 1, 2 HAVING count(*) > 1"
    for subject, predicate in database.rows(sql, persona, domain):
        if predicate in known and known[predicate].one_valued:
            yield f"{subject} has several values for {predicate}. Save the right one with `lorebook graph save`."
    is_lost = "NOT EXISTS (SELECT 1 FROM items AS message WHERE message.id = other)"
    sql = f"SELECT DISTINCT id FROM items JOIN links ON target = id WHERE {here} AND relation = 'quotes' AND text != ''"
    for entry in database.column(f"{sql} AND {is_lost}", persona, domain):
        yield f"[{entry}] quotes a message that is not in the log. Restore a backup that has it."
