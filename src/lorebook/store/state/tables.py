"""The fold's result, kept in a database that can be deleted at any time."""

import glob
import json
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing, suppress

import apsw

from lorebook.base import removal, system
from lorebook.base.home import Home
from lorebook.base.ids import new_id
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.store.database import Database
from lorebook.store.log.sqlite import Log
from lorebook.store.state import drawn_items, turn_parts
from lorebook.store.state.fold import fold, has_other_text
from lorebook.store.state.renames import Names
from lorebook.store.state.rows import TABLES, ItemRow, Row, Use
from lorebook.store.table import ItemTable

LAYOUT = "v5"
"""Names the cache's folder. Change it when anything derived changes its form or its meaning."""

BATCH = 4000
_LONGEST_CHAIN = 1_000
"""Entries cannot be drawn from each other, but a faulty machine could say that they are."""

_FOLLOWERS = {
    "copy": drawn_items.following_sources,
    "part": turn_parts.following_messages,
    "entry": drawn_items.following_sources,
}
"""How each sort of item follows others, in the order in which they are stored."""

_SCHEMA = """
    CREATE TABLE marks (name TEXT PRIMARY KEY, value ANY) STRICT, WITHOUT ROWID;
    CREATE TABLE items (
        -- A changed item gets a new number, so that followers need only remember the last one they saw.
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, state TEXT NOT NULL,
        persona TEXT NOT NULL, domain TEXT NOT NULL, sequence INTEGER NOT NULL, replica TEXT NOT NULL,
        text TEXT NOT NULL, time INTEGER NOT NULL, origin TEXT NOT NULL,
        session TEXT, ref TEXT, host TEXT, role TEXT, speaker TEXT, type TEXT, subject TEXT,
        status TEXT, branch TEXT, files TEXT, provisional INTEGER NOT NULL,
        predicate TEXT, value TEXT, until INTEGER, closed INTEGER,
        stated_time INTEGER, time_inferred INTEGER NOT NULL, title TEXT,
        conclusion_start INTEGER, reader_version INTEGER NOT NULL, description TEXT, exit INTEGER, error TEXT,
        reply_offset INTEGER, folder TEXT
    ) STRICT;
    CREATE INDEX items_by_domain ON items (persona, domain, kind, time, sequence);
    CREATE INDEX items_by_session ON items (session, time, sequence) WHERE session IS NOT NULL;
    CREATE INDEX items_by_session_part ON items (session, kind, type, time, sequence) WHERE session IS NOT NULL;
    CREATE INDEX messages_by_branch ON items (branch, persona, domain, kind, time, sequence) WHERE branch IS NOT NULL;
    CREATE INDEX commands_by_time ON items (persona, domain, time) WHERE type = 'command';
    CREATE INDEX commits_by_text ON items (text) WHERE type = 'commit';
    CREATE INDEX messages_counted ON items (persona, domain, host, session, time, id)
        WHERE kind = 'message' AND state = 'active';
    CREATE INDEX entries_by_subject ON items (persona, domain, subject, time, state, type, status, until)
        WHERE kind = 'entry';
    CREATE INDEX entries_by_type ON items (persona, domain, type, status, time) WHERE kind = 'entry';
    CREATE TABLE extended (target TEXT PRIMARY KEY) STRICT;
    CREATE TABLE other_text (target TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
    CREATE TABLE changed_files (target TEXT, name TEXT, path TEXT, PRIMARY KEY (target, path)) STRICT;
    CREATE INDEX changed_files_by_name ON changed_files (name);
    CREATE TABLE added_lines (target TEXT, hash TEXT, PRIMARY KEY (target, hash)) STRICT, WITHOUT ROWID;
    CREATE INDEX added_lines_by_hash ON added_lines (hash);
    CREATE TABLE uses (target TEXT PRIMARY KEY, days INTEGER, last INTEGER, pinned INTEGER) STRICT;
    CREATE TABLE ratings (target TEXT PRIMARY KEY, score INTEGER) STRICT;
    CREATE TABLE imports (target TEXT PRIMARY KEY, time INTEGER, stage TEXT, request TEXT, result TEXT) STRICT;
    CREATE TABLE anchored (target TEXT PRIMARY KEY, anchors TEXT) STRICT;
    CREATE TABLE declarations (
        target TEXT PRIMARY KEY, kind TEXT, persona TEXT, domain TEXT, name TEXT, value TEXT, detail TEXT,
        time INTEGER, sequence INTEGER
    ) STRICT;
    CREATE TABLE domains (persona TEXT, domain TEXT, PRIMARY KEY (persona, domain)) STRICT, WITHOUT ROWID;
    CREATE TABLE project_keys (target TEXT, key TEXT, domain TEXT, sequence INTEGER) STRICT;
    CREATE INDEX project_keys_by_key ON project_keys (key);
    CREATE INDEX project_keys_by_domain ON project_keys (domain);
    CREATE TABLE pauses (target TEXT, scope TEXT, since INTEGER, until INTEGER) STRICT;
    CREATE TABLE links (target TEXT, relation TEXT, other TEXT, PRIMARY KEY (target, relation, other)) STRICT;
    CREATE INDEX links_by_other ON links (other);
    CREATE INDEX citations ON links (other, target) WHERE relation = 'cites';
    CREATE TABLE handled (target TEXT, message TEXT, disposition TEXT, PRIMARY KEY (target, message)) STRICT;
    CREATE INDEX handled_by_message ON handled (message, disposition);
    CREATE TABLE owners (target TEXT PRIMARY KEY, owner TEXT, since INTEGER) STRICT;
    CREATE TABLE calls (
        target TEXT PRIMARY KEY, time INTEGER, model TEXT, batch TEXT,
        input_tokens INTEGER, output_tokens INTEGER, outcome TEXT
    ) STRICT;
    CREATE TABLE edits (
        target TEXT PRIMARY KEY, persona TEXT, path TEXT, appends INTEGER, text TEXT, stage TEXT
    ) STRICT;

    -- These are not folded from the log. They only save work, or count it.
    CREATE TABLE pages (
        number INTEGER PRIMARY KEY, persona TEXT, domain TEXT, path TEXT, stale INTEGER, UNIQUE (persona, domain, path)
    ) STRICT;
    CREATE TABLE projected (page INTEGER, item TEXT, PRIMARY KEY (page, item)) STRICT, WITHOUT ROWID;
    CREATE INDEX projected_by_item ON projected (item);
    CREATE TABLE anchor_checks (
        checkout TEXT, entry TEXT, stamp INTEGER, basis INTEGER, paths TEXT, changed_by TEXT,
        PRIMARY KEY (checkout, entry)
    ) STRICT;
    CREATE TABLE spent_turns (turn TEXT PRIMARY KEY, time INTEGER) STRICT;
    CREATE TABLE endings (session TEXT PRIMARY KEY, time INTEGER) STRICT;
    CREATE TABLE retrieved (item TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
    CREATE TABLE sessions (session TEXT PRIMARY KEY, persona TEXT, time INTEGER) STRICT;
    CREATE TABLE shown (session TEXT, item TEXT, time INTEGER, PRIMARY KEY (session, item)) STRICT;
    CREATE TABLE cursors (file INTEGER PRIMARY KEY, turn TEXT, offset INTEGER) STRICT;
    CREATE TABLE messages_read (file INTEGER, offset INTEGER, message TEXT, UNIQUE (file, message)) STRICT;
    CREATE TABLE file_stamps (persona TEXT, path TEXT, stamp TEXT, PRIMARY KEY (persona, path)) STRICT;
"""


class State:
    """`database` is open to readers, and to other derived stores for tables and marks of their own."""

    def __init__(self, home: Home, log: Log, *, rebuild: bool = False) -> None:
        self._log = log
        self.folder = os.path.join(home.cache, LAYOUT)
        database = None if rebuild else self._existing()
        if database is None:
            with Lock(home, "state"):
                database = (None if rebuild else self._existing()) or self._create(home)
        self.database = database
        self.generation: str = database.value("SELECT value FROM marks WHERE name = 'generation'")
        """Differs after every rebuild. Files that follow this state carry it in their names."""

    def derived_folder(self, *parts: str) -> str:
        """A folder for files that a rebuild discards."""
        system.create_private_folder(folder := os.path.join(self.folder, self.generation, *parts))
        return folder

    def remove_leftovers(self, home: Home) -> None:
        """Delete what a rebuild could not: the indexes of earlier generations and layouts."""
        # This takes no lock, since on Windows a rebuild holds it while it waits for this database to be closed.
        folders = set(map(os.path.normpath, glob.glob(os.path.join("v[0-9]*", "*", ""), root_dir=home.cache)))
        # A rebuild deletes the state first. So if it is still there after the listing, no listed folder is newer.
        if not self.database.was_replaced():
            outdated = folders - {os.path.join(LAYOUT, self.generation)}
            removal.remove(home, *(os.path.join(home.cache, folder) for folder in outdated))

    def mark(self, name: str) -> int:
        return self.database.value("SELECT value FROM marks WHERE name = ?", name) or 0

    def set_mark(self, name: str, value: int | str | None) -> None:
        self.database.run("REPLACE INTO marks VALUES (?, ?)", name, value)

    def targets_with_other_text(self) -> list[str]:
        """The targets, items or not, whose events hold text that was not folded into an item."""
        return self.database.column("SELECT target FROM other_text")

    def catch_up(self, progress: Progress = silent) -> None:
        """Fold everything that the log holds now."""
        head = self._log.head()
        while (done := self.mark("log")) < head:
            progress("Reading the log", done, head)
            self._step()

    def _step(self) -> None:
        with self.database.transaction():
            after = self.mark("log")
            through = min(self._log.head(), after + BATCH)
            arrived = self._log.between(after, through)
            stripped = self._log.stripped_by(after, through)
            histories = self._log.about({target for event in arrived for target in event.refs} | stripped, after)
            # What was folded from a body that is now gone cannot be known, and is taken to have changed.
            before = {target: [] if target in stripped else fold(target, old) for target, old in histories.items()}
            for event in arrived:
                for target in event.refs:
                    histories[target].append(event)
            rows = {target: fold(target, events) for target, events in histories.items()}
            self.database.run_many("DELETE FROM other_text WHERE target = ?", [(target,) for target in before])
            self._insert(
                "other_text", ("target",), [(id,) for id in rows if has_other_text(id, histories[id], rows[id])]
            )
            changed = [target for target in rows if target in stripped or rows[target] != before.get(target)]
            old_names = Names(self.database)
            outdated = [target for target in changed if target in before]
            self._store_others([row for target in changed for row in rows[target]], outdated)
            names = Names(self.database)
            # An entry that was only used need not be indexed again.
            changed = [id for id in changed if id not in before or _without_use(rows[id]) != _without_use(before[id])]
            items = [row for target in changed for row in rows[target] if type(row) is ItemRow]
            self._store_items(items, names)
            parts = turn_parts.of_messages(self.database, [row.id for row in items if row.kind == "message"])
            self._refold(sorted(parts.difference(changed)), names, through)
            self._follow([row.id for row in items if row.id in before or _may_outdate(row)], names, through)
            if renamed := set(names.renamings) != set(old_names.renamings):
                involved = {name for row in names.renamings + old_names.renamings for name in (row.name, row.value)}
                self._rename(involved, names, through)
            if renamed or before:
                self.database.run(
                    "DELETE FROM domains WHERE NOT EXISTS "
                    "(SELECT 1 FROM items WHERE (persona, domain) = (domains.persona, domains.domain))"
                )
            self.set_mark("log", through)
            self.set_mark("event", self._log.id_at(through))

    def _store_items(self, items: list[ItemRow], names: Names, *, only_changed: bool = False) -> list[str]:
        """Store each sort of item after those that it may follow, and return the ids of those that were stored."""
        items = list(map(names.applied, items)) if names.renamings else items

        def store(rows: list[ItemRow]) -> list[str]:
            old = ItemTable(self.database).by_id([row.id for row in rows]) if only_changed else {}
            self._insert("items", ItemRow._fields, rows := [row for row in rows if row != old.get(row.id)])
            return [row.id for row in rows]

        sorts = defaultdict[str, list[ItemRow]](list)
        for row in items:
            sorts[_sort_of(row)].append(row)
        stored = store(sorts["original"])
        for sort, following in _FOLLOWERS.items():
            stored += store(following(self.database, sorts[sort])) if sorts[sort] else []
        domains = {(row.persona, row.domain) for row in items if row.domain}
        self.database.run_many("INSERT OR IGNORE INTO domains VALUES (?, ?)", list(domains))
        return stored

    def _follow(self, sources: list[str], names: Names, through: int) -> None:
        """Bring up to date the items that were drawn from some others, and those that were drawn from them."""
        for _ in range(_LONGEST_CHAIN):
            if not (drawn := sorted(drawn_items.of_sources(self.database, sources)) if sources else []):
                return
            sources = self._refold(drawn, names, through)

    def _store_others(self, rows: list[Row], outdated: list[str]) -> None:
        others = [row for row in rows if type(row) is not ItemRow]
        for row_type, table in TABLES.items():
            if outdated:
                sql = f"DELETE FROM {table} WHERE target IN (SELECT value FROM json_each(?))"
                self.database.run(sql, json.dumps(outdated))
            self._insert(table, row_type._fields, [row for row in others if type(row) is row_type])

    def _rename(self, involved: Collection[str], names: Names, through: int) -> None:
        """Refold the items whose domain or subject is one of `involved`, and store them under their new names."""
        ids = self.database.column(
            "WITH named AS (SELECT value FROM json_each(?)) "
            "SELECT id FROM items WHERE domain IN named OR subject IN named ORDER BY kind != 'message'",
            json.dumps(list(involved)),
        )
        self._refold(ids, names, through)

    def _refold(self, ids: Sequence[str], names: Names, through: int) -> list[str]:
        """Store anew those of some items that have changed although their own events have not, and return those."""
        changed = []
        for start in range(0, len(ids), BATCH):
            histories = self._log.about(ids[start : start + BATCH], through)
            rows = (row for target, events in histories.items() for row in fold(target, events))
            changed += self._store_items([row for row in rows if type(row) is ItemRow], names, only_changed=True)
        return changed

    def _insert(self, table: str, columns: tuple[str, ...], rows: Sequence[tuple[object, ...]]) -> None:
        places = ", ".join("?" * len(columns))
        self.database.run_many(f"REPLACE INTO {table} ({', '.join(columns)}) VALUES ({places})", rows)

    def _existing(self) -> Database | None:
        """The state on disk, unless it is missing, unreadable, or was folded from another log."""
        path = os.path.join(self.folder, "state.db")
        if not os.path.exists(path):
            return None
        with ExitStack() as unless_usable:
            try:
                database = unless_usable.enter_context(closing(Database(path, durable=False)))
                marks = dict(database.rows("SELECT * FROM marks WHERE name IN ('log', 'event')"))
            except (apsw.CorruptError, apsw.SQLError):
                return None
            if self._log.id_at(marks.get("log", 0)) == marks.get("event"):
                unless_usable.pop_all()
                return database
        return None

    def _create(self, home: Home) -> Database:
        # Remove the caches of other layouts too, since no erasure would reach them.
        for layout in glob.glob("v[0-9]*", root_dir=home.folder("cache")):
            folder = os.path.join(home.cache, layout)
            removal.remove(home, *(os.path.join(folder, f"state.db{suffix}") for suffix in ("", "-wal", "-shm")))
            # The rest is in the way of nothing. If some program has it open, the next erasure insists.
            with suppress(OSError):
                system.remove_tree(folder)
        database = Database(os.path.join(home.folder("cache", LAYOUT), "state.db"), durable=False)
        with database.transaction():
            database.run(_SCHEMA)
            database.run("INSERT INTO marks VALUES ('generation', ?)", new_id())
        return database


def _sort_of(row: ItemRow) -> str:
    if row.kind == "entry":
        return "entry"
    if row.kind in turn_parts.KINDS:
        return "part"
    return "copy" if row.kind == "note" or row.state == "superseded" else "original"


def _may_outdate(row: ItemRow) -> bool:
    """Whether a new item could change an entry that arrived before it."""
    return row.kind == "entry" or row.state != "active"


def _without_use(rows: list[Row]) -> list[Row]:
    return [row for row in rows if type(row) is not Use]
