"""Finding an item or a session of a view by the start of its id."""

import json

from lorebook.base.prefixes import LISTED, expand
from lorebook.base.values.views import View
from lorebook.store.database import Database

_IN_VIEW = "+persona = ?2 AND +domain IN (SELECT value FROM json_each(?3))"


def items_starting(database: Database, view: View, start: str, *, with_hidden: bool = False) -> list[str]:
    """Enough of the ids to tell whether there is one, and to offer a choice."""
    return _starting(database, view, "id", start, f"kind != 'session_detail' AND (text != '' OR {with_hidden:d})")


def undoable_starting(database: Database, view: View, start: str) -> list[str]:
    """Also a change to a persona's file and a declaration have ids, which `undo` takes."""
    others = (
        f"SELECT target FROM edits WHERE persona = ?2 UNION ALL SELECT target FROM declarations WHERE {_IN_VIEW} "
        f"UNION ALL SELECT id FROM items WHERE id >= ?1 AND id < ?1 || char(1114111) AND +kind = 'entry' AND {_IN_VIEW}"
    )
    return database.column(others, start, view.persona, json.dumps(view.reads))


def full_session(database: Database, view: View, name: str, *, with_hidden: bool = False) -> str:
    """The name of a session that is gone, or out of view, never stands for a longer one."""
    name = name.removeprefix("session:")
    known = "SELECT 1 FROM items WHERE session = ?1 UNION ALL SELECT 1 FROM pauses WHERE scope = 'session:' || ?1"
    if database.value(f"{known} LIMIT 1", name):
        return name
    return expand(
        name, _starting(database, view, "session", name, f"+kind = 'message' AND (text != '' OR {with_hidden:d})")
    )


def _starting(database: Database, view: View, column: str, start: str, condition: str) -> list[str]:
    sql = f"SELECT DISTINCT {column} FROM items WHERE {column} >= ?1 AND {column} < ?1 || char(1114111) AND {_IN_VIEW}"
    values = start, view.persona, json.dumps(view.reads), LISTED + 1
    return database.column(f"{sql} AND {condition} LIMIT ?4", *values) if start else []
