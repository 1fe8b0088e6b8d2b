"""Reading sessions and the turns that changed a file, without reading all of their messages."""

import heapq
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lorebook.base.times import DAY, now
from lorebook.base.values.items import Item
from lorebook.base.values.search import Filters
from lorebook.store.reader import IN_ORDER, NEWEST_FIRST, Reader, filter_conditions

_PAGE = 400
_IN_VIEW = "+persona = ?1 AND +domain IN (SELECT value FROM json_each(?2)) AND state = 'active'"


class Span(NamedTuple):
    """A session's size. Its `folder` is the one that it began in, and its `branch` the last that it was on."""

    messages: int
    turns: int
    started: int
    ended: int
    folder: str | None
    branch: str | None


class Change(NamedTuple):
    """A turn changed the file at `path`, which is from the session's `folder` unless it is absolute."""

    message: str
    session: str
    ref: str | None
    time: int
    path: str
    folder: str | None


class Written(NamedTuple):
    """An edit that added a line with this hash."""

    hash: str
    session: str
    ref: str
    time: int
    path: str


class SessionReader(Reader):
    def latest_sessions(self, filters: Filters, *, own: bool = False) -> Iterator[str]:
        """The sessions with a message that passes some filters, by the latest such. `own` leaves out other domains."""
        domains, seen = self._view.own if own else self._view.reads, set[str]()
        # A date in the future is a mistake, and would always come first.
        filters = replace(filters, until=filters.until or now() + DAY) if own else filters
        for *_, session in heapq.merge(*(self._messages_of(domain, filters) for domain in domains), reverse=True):
            if session not in seen:
                seen.add(session)
                yield session

    def span(self, session: str) -> Span:
        messages = f"FROM items WHERE {_IN_VIEW} AND session = ?3 AND kind = 'message' AND type IS NULL"
        (row,) = self._database.rows(
            "SELECT count(*), max(1, ifnull(sum(role = 'user'), 0)), min(time), max(time), "
            f"(SELECT folder {messages} AND folder IS NOT NULL {IN_ORDER}), "
            f"(SELECT branch {messages} AND branch NOT IN ('HEAD', '.invalid') {NEWEST_FIRST}) {messages}",
            *self._in_view(),
            session,
        )
        return Span._make(row)

    def opening(self, session: str, limit: int) -> list[Item]:
        return self._select(f"session = ? AND kind = 'message' AND type IS NULL {IN_ORDER} LIMIT ?", session, limit)

    def last_reply(self, session: str) -> Item | None:
        condition = f"session = ? AND kind = 'message' AND type IS NULL AND role = 'assistant' {NEWEST_FIRST} LIMIT 1"
        return next(iter(self._select(condition, session)), None)

    def notes_on(self, session: str) -> list[Item]:
        """A session's details and entries, and its actions but for the many commands and edits, in order."""
        kinds = "kind IN ('session_detail', 'entry') OR kind = 'action' AND type IN ('commit', 'pull_request', 'task')"
        ids = f"SELECT id FROM items INDEXED BY items_by_session_part WHERE session = ? AND ({kinds})"
        return self._select(f"id IN ({ids}) ORDER BY +time, +sequence", session)

    def files_of(self, session: str) -> list[str]:
        """The files that a session changed, the latest first."""
        sql = f"SELECT files FROM items WHERE {_IN_VIEW} AND session = ? AND kind = 'message' AND files IS NOT NULL"
        lists = self._database.column(f"{sql} {NEWEST_FIRST}", *self._in_view(), session)
        return list(dict.fromkeys(path for files in lists for path in json.loads(files)))

    def has_commands(self, session: str) -> bool:
        return bool(self._select("session = ? AND kind = 'action' AND type = 'command' LIMIT 1", session))

    def latest_commands(self, limit: int) -> list[tuple[str, str, str]]:
        """The text, status and session of the latest commands in the view's own domains, the newest first."""
        sql = (
            "SELECT time, text, status, session FROM items WHERE persona = ? AND domain = ? AND type = 'command' "
            "AND state = 'active' ORDER BY time DESC LIMIT ?"
        )
        rows = (self._database.rows(sql, self._view.persona, domain, limit) for domain in self._view.own)
        return [row[1:] for row in heapq.merge(*rows, reverse=True)][:limit]

    def turn(self, session: str, ref: str | None, message: str = "") -> list[Item]:
        """The messages of a turn. One that has no `ref` is known by one `message`."""
        condition = f"session = ? AND kind = 'message' AND (ref = ? OR id = ?) {IN_ORDER}"
        return self._select(condition, session, ref, message)

    def changes_to(self, names: Collection[str]) -> list[Change]:
        """The changes to files with one of some base names, in order."""
        rows = self._database.rows(
            "SELECT id, session, ref, time, path, folder FROM changed_files CROSS JOIN items ON id = target "
            f"WHERE {_IN_VIEW} AND name IN (SELECT value FROM json_each(?)) ORDER BY time",
            *(*self._in_view(), json.dumps(list(names))),
        )
        return list(map(Change._make, rows))

    def edits_adding(self, hashes: Collection[str]) -> list[Written]:
        rows = self._database.rows(
            "SELECT hash, session, ref, time, text FROM added_lines CROSS JOIN items ON id = target "
            f"WHERE {_IN_VIEW} AND hash IN (SELECT value FROM json_each(?)) ORDER BY time",
            *(*self._in_view(), json.dumps(list(hashes))),
        )
        return list(map(Written._make, rows))

    def edits_with_hashes(self, session: str) -> set[tuple[str, str]]:
        """The turn and the path of each edit whose lines are known."""
        sql = f"SELECT ref, text FROM items WHERE {_IN_VIEW} AND session = ? AND kind = 'action' AND type = 'edit'"
        has_lines = "EXISTS (SELECT 1 FROM added_lines WHERE target = id)"
        return set(self._database.rows(f"{sql} AND {has_lines}", *self._in_view(), session))

    def recorded_commit(self, commit: str, subject: str) -> Item | None:
        """The action that made a commit. A rebase changes its hash, so a subject that only one has will do."""
        starts = json.dumps([commit[:length] for length in range(7, len(commit) + 1)])
        hash_of, subject_of = "substr(text, 1, instr(text || ' ', ' ') - 1)", "substr(text, instr(text, ' ') + 1)"
        same = self._select(f"type = 'commit' AND {hash_of} IN (SELECT value FROM json_each(?))", starts)
        named = same or self._select(f"type = 'commit' AND {subject_of} = ? LIMIT 2", subject)
        return named[0] if same or len(named) == 1 else None

    def of_session(self, session: str, type: str) -> Sequence[Item]:
        """A session's actions of one type, in order."""
        return self._select(f"session = ? AND kind = 'action' AND type = ? {IN_ORDER}", session, type)

    def _messages_of(self, domain: str, filters: Filters) -> Iterator[tuple[int, int, str]]:
        # A message has its own branch. The general condition would first collect everything on it.
        tests = filter_conditions(replace(filters, branch=None)) | (
            {"branch = ?": filters.branch} if filters.branch else {}
        )
        before = 2**62, 0
        columns = "SELECT time, sequence, session FROM items WHERE"
        where = " AND ".join(["persona = ? AND domain = ? AND kind = 'message' AND state = 'active'", *tests])
        sql = f"{columns} {where} AND (time, sequence) < (?, ?) {NEWEST_FIRST} LIMIT {_PAGE}"
        while rows := self._database.rows(sql, self._view.persona, domain, *tests.values(), *before):
            yield from rows
            before = rows[-1][:2]

    def _in_view(self) -> tuple[str, str]:
        return self._view.persona, json.dumps(self._view.reads)
