"""Conflicts: entries that two machines or people replaced independently. Both replacements stay active."""

from dataclasses import dataclass
from pathlib import Path

from lorebook.base.errors import NotFound
from lorebook.base.values.items import Item
from lorebook.base.values.views import View
from lorebook.store.memory.entries import current_entry, judged
from lorebook.store.reader import Reader
from lorebook.store.store import Store

_DESCENDANTS = """
    WITH RECURSIVE later(fork, id) AS (
        SELECT target, target FROM links WHERE relation = 'replaced_by' GROUP BY target HAVING count(*) > 1
        UNION SELECT fork, other FROM later JOIN links ON target = id AND relation = 'replaced_by'
    ) SELECT fork, group_concat(id, ' ') FROM later GROUP BY fork ORDER BY count(*)
"""


@dataclass(frozen=True)
class Conflict:
    """`replaced` is None if it has been forgotten since."""

    replaced: Item | None
    rivals: list[Item]


@dataclass(frozen=True)
class Conflicts:
    """`files` are the persona's files in which both versions of a line were kept."""

    entries: list[Conflict]
    files: list[Path]


def conflicts(store: Store, view: View) -> list[Conflict]:
    reader, found = Reader(store.database, view), dict[frozenset[str], Conflict]()
    for fork, ids in store.database.rows(_DESCENDANTS):
        rivals = {id: item for id, item in reader.by_id(ids.split()).items() if item.state == "active"}
        if len(rivals) > 1:
            ordered = sorted(rivals.values(), key=lambda item: (item.time, item.id))
            found.setdefault(frozenset(rivals), Conflict(reader.by_id([fork], include_past=True).get(fork), ordered))
    return list(found.values())


def resolve(store: Store, view: View, name: str) -> list[str]:
    """Keep one entry and retract its rivals, whose ids are returned."""
    with store.write() as drafts:
        kept = current_entry(store, view, name)
        groups = [[item.id for item in conflict.rivals] for conflict in conflicts(store, view)]
        if not (rivals := sorted({id for group in groups if kept.id in group for id in group} - {kept.id})):
            raise NotFound(f"[{kept.id}] is not part of a conflict. `lorebook conflicts` lists them.")
        drafts += (judged(id, "retracted") for id in rivals)
    return rivals
