"""Reading items. Every query here is confined to a view, and to what has not been forgotten or replaced."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.ids import derived_id, former_id
from lorebook.base.paths import with_slashes
from lorebook.base.prefixes import expand
from lorebook.base.times import DAY, now, to_datetime
from lorebook.base.values.items import (
    KINDS,
    PERSONA_FILES,
    PROFILE_FILES,
    ROLES,
    DetailType,
    Excerpt,
    Item,
    Kind,
    Session,
    note_id,
)
from lorebook.base.values.search import Filters
from lorebook.base.values.views import PERSONAL, View
from lorebook.store import prefixes
from lorebook.store.database import Database
from lorebook.store.kinds.notes import FROM_FOLDER
from lorebook.store.table import ItemTable

_FIELDS = tuple(Item.__dataclass_fields__)
_REPLACED_BY = """(
    SELECT other FROM links WHERE relation = 'replaced_by'
    AND target IN (SELECT items.id UNION ALL SELECT target FROM links WHERE other = items.id AND relation = 'quotes')
)"""
_NEEDS_CHECK = """(
    SELECT changed_by FROM anchor_checks JOIN anchored ON target = entry WHERE checkout = '{}' AND entry = items.id
)"""
_ON_BRANCH = "SELECT id FROM items WHERE branch = ?"
# The wanted path is the end of a stored one, which is absolute or from the folder in which its session began.
_CHANGING_FILE = """
    SELECT other.id FROM (SELECT ? AS wanted) CROSS JOIN changed_files CROSS JOIN items AS own CROSS JOIN items AS other
    WHERE name = substr(wanted, length(rtrim(wanted, replace(wanted, '/', ''))) + 1) AND own.id = target
    AND (substr('/' || path, -length(wanted) - 1) = '/' || wanted OR path = wanted OR substr('/' || (
        SELECT folder FROM items WHERE session = own.session AND kind = 'message' AND folder IS NOT NULL
    ) || '/' || path, -length(wanted) - 1) = '/' || wanted)
    AND other.session = own.session AND other.kind = 'message' AND (other.ref = own.ref OR other.id = own.id)
"""
_WITH_THEIR_ACTIONS = (
    "SELECT id FROM said UNION ALL SELECT target FROM links WHERE other IN said AND relation = 'part_of'"
)
UNEXPIRED = "(until IS NULL OR until > (SELECT now()))"
STANDING = f"state IN ('active', 'candidate') AND {UNEXPIRED}"
_CURRENT_OR_PAST = "text != '' AND (state = 'active' OR kind = 'entry')"
IN_ORDER = "ORDER BY time, sequence"
NEWEST_FIRST = "ORDER BY time DESC, sequence DESC"


class Reader:
    """Reads the current items of a view, or with `as_of` the items that were current at that moment."""

    def __init__(self, database: Database, view: View, as_of: int | None = None) -> None:
        self._database = database
        self._view = view
        self._standing = STANDING
        computed = {"replaced_by": _REPLACED_BY, "needs_check": _NEEDS_CHECK.format(derived_id(view.checkout))}
        if as_of is not None:
            self._standing = f"{_CURRENT_OR_PAST} AND time <= {as_of:d} AND ifnull(until, 1e18) > {as_of:d}"
            computed["status"] = _status_at(as_of)
        computed["time"] = "ifnull(stated_time, time)"
        self._columns = ", ".join(computed.get(field, field) for field in _FIELDS)

    def by_id(self, ids: Sequence[str], *, include_past: bool = False) -> dict[str, Item]:
        """`include_past` adds the entries that no longer hold, but were not forgotten."""
        found = self._select("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)), include_past=include_past)
        return {item.id: item for item in found}

    def visible(self, ids: Iterable[str]) -> set[str]:
        """Those of some ids that `by_id` would find."""
        return {id for (id,) in self._rows("id", "id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))}

    def entries(self, condition: str = "1", *values: object, include_past: bool = False) -> list[Item]:
        """The entries that meet an SQL condition, oldest first. Only `store/` passes a condition."""
        rows = self._in_domains(self._view.reads, f"kind = 'entry' AND {condition}", *values, include_past=include_past)
        return _newest(rows, 0)[::-1]

    def rules(self, *, include_past: bool) -> list[Item]:
        return self.entries("type = 'rule'", include_past=include_past)

    def withdrawn(self) -> list[Item]:
        """The entries that were rejected, retired or retracted, the newest first."""
        is_withdrawn = "state IN ('retracted', 'stale') AND NOT (type = 'digest' AND state = 'stale')"
        return self.entries(is_withdrawn, include_past=True)[::-1]

    def awaiting_review(self) -> list[Item]:
        """The candidates, and the entries whose code has changed. A team reviews its own."""
        found = self.entries("origin != 'team' AND (state = 'candidate' OR id IN (SELECT target FROM anchored))")
        return [entry for entry in found if entry.state == "candidate" or entry.needs_check]

    def proposed_instructions(self) -> tuple[int, int]:
        """How many rules and preferences wait for review, and when the latest was proposed."""
        sql = (
            "SELECT sequence >> 16 FROM items INDEXED BY entries_by_type WHERE persona = ? AND domain = ? "
            "AND kind = 'entry' AND type IN ('rule', 'preference') AND state = 'candidate' AND origin != 'team'"
        )
        found = [time for it in self._view.reads for time in self._database.column(sql, self._view.persona, it)]
        return len(found), max(found, default=0)

    def replies_since(self, time: int, domains: Sequence[str]) -> list[tuple[Item, int]]:
        """The replies that were captured from a host, each with the time of its prompt, or 0."""
        rows = self._database.rows(
            "SELECT id, (SELECT max(time) FROM items AS prompt WHERE prompt.session = reply.session AND prompt.time <= "
            "reply.time AND role = 'user') FROM items AS reply WHERE persona = ? "
            "AND domain IN (SELECT value FROM json_each(?)) "
            "AND kind = 'message' AND time >= ? AND role = 'assistant' AND origin != 'import' ORDER BY time",
            *(self._view.persona, json.dumps(domains), time),
        )
        found = self.by_id([id for id, _ in rows])
        return [(found[id], began or 0) for id, began in rows if id in found]

    def entry(self, name: str) -> Item:
        found = self.get(name)
        if isinstance(found, Session) or found.kind != "entry":
            raise InvalidInput(
                f"{name} is not an entry. `lorebook get` shows it, and `lorebook log` lists the entries."
            )
        return Item(**{field: getattr(found, field) for field in _FIELDS})

    def get(self, name: str, around: int = 0) -> Excerpt | Session:
        """Look up an id, `session:<id>`, or the path of a note."""
        name = name.strip().removeprefix("[").removesuffix("]")
        if name.startswith("session:"):
            return self._session(self.full_session(name))
        ids = possible_ids(self._database, self._view, name)
        found = self.by_id(ids, include_past=True)
        item = next((found[item_id] for item_id in ids if item_id in found), None)
        if item is None:
            raise NotFound(
                f"Nothing in {self._view.domain} has the id {name!r}. Give an id from a search, "
                "session:<id>, or a note's path such as memory/2026-03-01.md. If the id is right, the item was "
                "forgotten, or belongs to another project or persona."
            )
        if item.session is None or item.kind != "message":
            return Excerpt(**vars(item))
        position = "(SELECT time, sequence FROM items WHERE id = ?)"
        beside = f"session = ? AND +kind = 'message' AND (time, sequence) {{}} {position} {{}} LIMIT ?"
        before = self._select(beside.format("<", NEWEST_FIRST), item.session, item.id, around)
        after = self._select(beside.format(">", IN_ORDER), item.session, item.id, around)
        return Excerpt(
            **vars(item), before=tuple(reversed(before)), after=tuple(after), actions=self.actions_of(item.id)
        )

    def actions(
        self,
        words: Sequence[str] = (),
        session: str | None = None,
        type: str | None = None,
        *,
        failed: bool = False,
        limit: int = 0,
    ) -> list[Item]:
        """The latest actions that have all of some words, oldest first. A limit of 0 is all of them."""
        has_word = " AND instr(lower(concat_ws(' ', text, description, error)), lower(?))"
        condition = (
            f"kind = 'action' AND type = ifnull(?, type) AND (status = 'failed' OR NOT ?){has_word * len(words)}"
        )
        condition, values = f"{condition} {NEWEST_FIRST} LIMIT ?", (type, failed, *words, limit or -1)
        if session is None:
            return _newest(self._in_domains(self._view.reads, condition, *values), limit)[::-1]
        self.timeline(session, 1)  # An unknown session is an error, and one without actions is not.
        return self._select(f"session = ? AND +{condition}", session, *values)[::-1]

    def full_session(self, name: str) -> str:
        """A session's id, from the start of it."""
        return prefixes.full_session(self._database, self._view, name)

    def title_of(self, session: str) -> str | None:
        """The name that the user gave a session, or else the title that its host gave it."""
        return self._given_titles([session]).get(session)

    def titles(self, sessions: Iterable[str | None]) -> dict[str | None, str | None]:
        """Each session's title. An imported chat has its own in its first message."""
        given = self._given_titles(named := [session for session in sessions if session])
        first = f"session = ? AND +kind = 'message' {IN_ORDER} LIMIT 1"
        return {it: given.get(it) or next(iter(self._rows("title", first, it)), [None])[0] for it in named}

    def _given_titles(self, sessions: Sequence[str]) -> dict[str, str]:
        details = "session IN (SELECT value FROM json_each(?)) AND kind = 'session_detail'"
        # The last row of each session stays: its first name, or else its first title.
        condition = f"{details} AND type IN ('name', 'title') ORDER BY type DESC, time DESC, sequence DESC"
        return dict(self._rows("session, text", condition, json.dumps(sessions)))

    def _session(self, session: str) -> Session:
        messages, actions = tuple(self.timeline(session)), tuple(self.actions(session=session))
        opened = (action.text for action in actions if action.type == "pull_request")
        links = tuple(dict.fromkeys((*opened, *self._details(session, "link"))))
        recaps = tuple(self._details(session, "recap"))
        return Session(f"session:{session}", messages, actions, self.title_of(session), recaps, links)

    def _details(self, session: str, type: DetailType) -> list[str]:
        found = self._select(f"session = ? AND +kind = 'session_detail' AND type = ? {IN_ORDER}", session, type)
        return [detail.text for detail in found]

    def actions_of(self, message: str) -> tuple[Item, ...]:
        parts = "SELECT target FROM links WHERE other = ? AND relation = 'part_of'"
        return tuple(self._select(f"id IN ({parts}) AND +kind = 'action' {IN_ORDER}", message))

    def timeline(self, session: str | None = None, limit: int = 0, during: Filters | None = None) -> list[Item]:
        """The last messages, oldest first. A limit of 0 is all of them."""
        tests = filter_conditions(during or Filters())
        condition = f"kind = 'message' AND {' AND '.join(tests)} {NEWEST_FIRST} LIMIT ?"
        values = *tests.values(), limit or -1
        if session is None:
            return _newest(self._in_domains(self._view.reads, condition, *values), limit)[::-1]
        messages = self._select(f"session = ? AND {condition}", session, *values)
        if not (messages or self.first_message(session)):
            raise NotFound(
                f"No session in {self._view.domain} has the id {session!r}. "
                "`lorebook sessions --all` lists the sessions of all projects, and finds one if you add some words."
            )
        return messages[::-1]

    def newest(self, kind: Kind, limit: int = 0) -> list[Item]:
        rows = self._in_domains(self._view.reads, f"kind = ? {NEWEST_FIRST} LIMIT ?", kind, limit or -1)
        return _newest(rows, limit)

    def turns_containing(self, phrase: str, limit: int) -> list[tuple[Item, ...]]:
        """The latest turns in which a phrase was said, in any case. The newest comes first."""
        condition = f"kind = 'message' AND instr(casefold(text), ?) {NEWEST_FIRST} LIMIT ?"
        rows = self._in_domains(self._view.reads, condition, phrase.casefold(), 2 * limit)
        turns = {turn[0].id: turn for turn in map(self._turn_of, _newest(rows, 2 * limit))}
        return list(turns.values())[:limit]

    def _turn_of(self, message: Item) -> tuple[Item, ...]:
        found = self.get(message.id, around=1)
        assert isinstance(found, Excerpt)
        pair = (message, *found.after) if message.role == "user" else (*found.before, message)
        return pair if tuple(item.role for item in pair) == ROLES else (message,)

    def short_prompts(self, longest: int, limit: int) -> list[Item]:
        """The latest first."""
        condition = f"kind = 'message' AND role = 'user' AND length(text) <= ? {NEWEST_FIRST} LIMIT ?"
        return _newest(self._in_domains(self._view.own, condition, longest, limit), limit)

    def matching(self, filters: Filters, limit: int) -> list[Item]:
        """The newest items that pass some filters."""
        is_not_persona = "(kind != 'note' OR ifnull(ref, '') NOT IN (SELECT value FROM json_each(?)))"
        # Actions are so many that they would crowd out all else.
        kinds = [kind for kind in filters.kinds() if kind != "action" or filters.type == kind]
        tests = filter_conditions(filters) | {is_not_persona: json.dumps(PERSONA_FILES)}
        condition = f"{' AND '.join(['kind = ?', *tests])} {NEWEST_FIRST} LIMIT ?"
        domains, values = self._view.reads, (*tests.values(), limit)
        rows = [row for kind in kinds for row in self._in_domains(domains, condition, kind, *values)]
        return _newest(rows, limit)

    def first_message(self, session: str) -> Item | None:
        return next(iter(self._select(f"session = ? AND +kind = 'message' {IN_ORDER} LIMIT 1", session)), None)

    def has_reply(self, session: str) -> bool:
        return bool(self._select("session = ? AND +kind = 'message' AND role = 'assistant' LIMIT 1", session))

    def edits_after(self, message: Item, path: str, most: int) -> int:
        """How many later turns of its domain changed a file, up to `most`. Only the latest messages are looked at."""
        count: int = self._database.value(
            "SELECT count(*) FROM (SELECT 1 FROM (SELECT files FROM items WHERE persona = ? AND domain = ? "
            f"AND kind = 'message' AND time > (SELECT time FROM items WHERE id = ?) {NEWEST_FIRST} LIMIT 5000), "
            "json_each(files) WHERE substr('/' || value, -length(?4) - 1) = '/' || ?4 LIMIT ?5)",
            *(self._view.persona, message.domain, message.id, path, most),
        )
        return count

    def summary_of(self, session: str) -> Item | None:
        return next(iter(self._select(f"session = ? AND type = 'session_summary' {NEWEST_FIRST}", session)), None)

    def persona_files(self) -> dict[str, str]:
        """The text of the persona's own files. Outside the owner's views, only of SOUL.md and IDENTITY.md."""
        names = (*PERSONA_FILES, *PROFILE_FILES) if PERSONAL in self._view.reads else PERSONA_FILES[:2]
        ids = json.dumps([note_id(self._view.persona, name) for name in names])
        sql = "SELECT ref, text FROM items WHERE id IN (SELECT value FROM json_each(?)) AND state = 'active'"
        return dict(self._database.rows(sql, ids))

    def daily_notes(self, count: int) -> list[Item]:
        """The latest notes that are named after a day, oldest first."""
        condition = "kind = 'note' AND ref GLOB 'memory/[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'"
        condition += f" AND origin != '{FROM_FOLDER}'"  # A source can be called `memory` too.
        rows = self._in_domains([PERSONAL], f"{condition} {NEWEST_FIRST} LIMIT ?", count)
        return [_item(row) for row in reversed(rows)]

    def last_session(self, other_than: str | None) -> str | None:
        """The session that was most recently active in the view's own domain. A date in the future is a mistake."""
        condition = f"kind = 'message' AND time < {now() + DAY:d} AND session IS NOT ? {NEWEST_FIRST} LIMIT 1"
        rows = self._in_domains(self._view.own, condition, other_than)
        return _item(max(rows, key=lambda row: row[-2:])).session if rows else None

    def everything(self) -> Iterator[Item]:
        """Every item, a page at a time, by domain and kind and then in order."""
        for domain in self._view.reads:
            for kind in KINDS:
                after = (-(2**62), 0)
                condition = f"kind = ? AND (time, sequence) > (?, ?) {IN_ORDER} LIMIT 1000"
                while rows := self._in_domains([domain], condition, kind, *after):
                    yield from map(_item, rows)
                    after = rows[-1][-2:]

    def _select(self, condition: str, *values: object, include_past: bool = False) -> list[Item]:
        return list(map(_item, self._rows(self._columns, condition, *values, include_past=include_past)))

    def _rows(self, columns: str, condition: str, *values: object, include_past: bool = False) -> list[Any]:
        # The plus signs keep SQLite on the narrower index that the condition offers.
        return self._database.rows(
            f"SELECT {columns} FROM items WHERE +persona = ? AND +domain IN (SELECT value FROM json_each(?)) "
            f"AND {_CURRENT_OR_PAST if include_past else self._standing} AND {condition}",
            *(self._view.persona, json.dumps(self._view.reads), *values),
        )

    def _in_domains(
        self, domains: Sequence[str], condition: str, *values: object, include_past: bool = False
    ) -> list[Any]:
        # One query for each domain walks its index in order; one for all would sort every row.
        visible = _CURRENT_OR_PAST if include_past else self._standing
        sql = f"SELECT {self._columns}, time, sequence FROM items WHERE persona = ? AND domain = ? AND {visible} AND "
        readable = (domain for domain in domains if domain in self._view.reads)
        persona = self._view.persona
        return [row for domain in readable for row in self._database.rows(sql + condition, persona, domain, *values)]


def filter_conditions(filters: Filters, id_column: str = "id") -> dict[str, object]:
    """Pieces of SQL that hold for items and for passages, each with its value. `id_column` has the item's id."""
    conditions: dict[str, object] = {f"{column} = ?": value for column, value in filters.labels().items()}
    conditions |= {"time >= ?": filters.since, "time < ?": filters.until}
    for messages, value in ((_CHANGING_FILE, filters.file), (_ON_BRANCH, filters.branch)):
        conditions[f"{id_column} IN (WITH said (id) AS ({messages}) {_WITH_THEIR_ACTIONS})"] = value
    if (moment := filters.as_of) is None:
        conditions[f"{UNEXPIRED} = ?"] = True
    else:
        conditions |= {
            "time <= ?": moment,
            "ifnull(until, 1e18) > ?": moment,
            f"{_status_at(moment)} = ?": filters.status,
        }
    return {condition: value for condition, value in conditions.items() if value is not None}


def _status_at(moment: int) -> str:
    """SQL for the status that an entry had."""
    return f"iif(closed > {moment:d}, 'open', status)"


def possible_ids(database: Database, view: View, name: str, *, with_hidden: bool = False) -> list[str]:
    """What a name may stand for: an id of ours or the start of one, an id of another tool, or a note's path."""
    name = name.strip().removeprefix("[").removesuffix("]")
    path = with_slashes(name)
    paths = (path, f"memory/{path}", path.rpartition(f"/{view.persona}/")[2])
    ids = [name.lower(), former_id(name), *(note_id(view.persona, path) for path in paths)]
    if name.startswith("imports/"):
        return ids + _imported_as(database, view, name)
    if "/" in path:
        states = ("active", "superseded", "retracted") if with_hidden else ("active",)
        ids += ItemTable(database).ids(
            persona=view.persona, domain=view.reads, kind="note", origin=FROM_FOLDER, state=states, ref=path
        )
    if ItemTable(database).first(id=ids):
        return ids
    return [expand(name.lower(), prefixes.items_starting(database, view, name.lower(), with_hidden=with_hidden))]


def _imported_as(database: Database, view: View, path: str) -> list[str]:
    """The imported notes with this path. Only the end of a path is kept, so several notes may share it."""
    rows = database.rows(
        "SELECT id, text != '' FROM items WHERE persona = ? AND domain IN (SELECT value FROM json_each(?)) "
        "AND kind = 'note' AND ref = ? ORDER BY id",
        *(view.persona, json.dumps(view.reads), path),
    )
    if len(shown := [id for id, is_shown in rows if is_shown]) > 1:
        raise InvalidInput(f"Several notes are called {path}. Give one of their ids: {', '.join(shown)}.")
    return shown or [id for id, _ in rows]


def _newest(rows: list[Any], limit: int) -> list[Item]:
    return [_item(row) for row in sorted(rows, key=lambda row: row[-2:], reverse=True)[: limit or None]]


def _item(row: Sequence[Any]) -> Item:
    fields = dict(zip(_FIELDS, row, strict=False))
    fields["time"] = to_datetime(fields["time"])
    fields["until"] = None if fields["until"] is None else to_datetime(fields["until"])
    fields["time_inferred"] = bool(fields["time_inferred"])
    fields["files"] = tuple(json.loads(fields["files"])) if fields["files"] else ()
    return Item(**fields)
