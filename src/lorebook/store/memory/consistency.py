"""Faults that the rules for writing prevent on one machine, but that a restore, a merge or a move can bring about."""

from collections.abc import Iterator

from lorebook.base.values.views import View
from lorebook.store.database import Database
from lorebook.store.memory.predicates import predicates
from lorebook.store.reader import UNEXPIRED


def inconsistencies(database: Database, persona: str, domain: str) -> Iterator[str]:
    here = "persona = ? AND domain = ? AND kind = 'entry'"
    known = predicates(database, View.of(persona, domain))
    for subject, predicate in database.rows(
        f"SELECT subject, predicate FROM items WHERE {here} AND predicate IS NOT NULL AND state = 'active' "
        f"AND {UNEXPIRED} GROUP BY 1, 2 HAVING count(*) > 1",
        *(persona, domain),
    ):
        if predicate in known and known[predicate].one_valued:
            yield f"{subject} has several values for {predicate}. Save the right one with `lorebook graph save`."
    for entry in database.column(
        f"SELECT DISTINCT id FROM items JOIN links ON target = id WHERE {here} AND relation = 'quotes' AND text != '' "
        "AND NOT EXISTS (SELECT 1 FROM items AS message WHERE message.id = other)",
        *(persona, domain),
    ):
        yield f"[{entry}] quotes a message that is not in the log. Restore a backup that has it."
