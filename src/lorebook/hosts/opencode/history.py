"""OpenCode's database. It also holds credentials, so only the tables of conversations are opened."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from lorebook.base.errors import InvalidInput
from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.redaction import clean
from lorebook.base.settings import Config
from lorebook.base.times import parse_time
from lorebook.base.values.turns import SessionDetail, Turn
from lorebook.hosts import history
from lorebook.hosts.activity.calls import Call, Calls, text_in
from lorebook.hosts.history import ImportContext, TurnGroup
from lorebook.hosts.host import Host
from lorebook.hosts.opencode.hook import data_folder, databases, is_database
from lorebook.hosts.transcripts import check_folder
from lorebook.store.database import foreign_columns, foreign_database

_TABLES = ("session", "message", "part", "session_v2", "session_message")
_MESSAGES = {
    # The newer table comes first: version 2 copies the sessions of version 1 under their ids, and leaves the old rows.
    "session_v2": "SELECT id, time_created, type, data, NULL FROM session_message "
    "WHERE session_id = ? AND time_created >= ? ORDER BY seq",
    "session": "SELECT message.id, message.time_created, NULL, message.data, part.data "
    "FROM message JOIN part ON message_id = message.id WHERE message.session_id = ? AND message.time_created >= ? "
    "ORDER BY message.time_created, message.id, part.id",
}
_NOISE = ("synthetic", "system", "shell", "compaction", "agent-switched", "model-switched", "idle")


class _Session(NamedTuple):
    id: str
    folder: str
    title: str | None
    version: str
    table: str


class History(history.History):
    description = "OpenCode's database"
    holds_many_sessions = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.hidden_folder = ""  # `.opencode` has only a project's settings.

    def folder(self, config: Config) -> Path:
        return Path(data_folder(os.environ))

    def files_in(self, folder: Path) -> list[Path] | None:
        own = databases(os.environ) if folder == Path(data_folder(os.environ)) else None
        if own is None and folder.name != self.host.name:
            return None
        found = sorted({*map(Path, own or ()), *(file for file in folder.glob("*.db") if is_database(file.name))})
        return found if found or own is not None else None

    def recognises(self, path: Path, head: bytes, rows: Sequence[Row]) -> bool:
        if not head.startswith(b"SQLite format 3\0"):
            return False
        with suppress(InvalidInput, UnicodeDecodeError):
            tables = foreign_columns(path, _TABLES)
            if any({"slug", "directory"} <= set(tables.get(name, ())) for name in _MESSAGES):
                return True
        return is_database(path.name)

    def read(self, path: Path, context: ImportContext) -> Iterator[TurnGroup]:
        tally = context.tally
        try:
            if not _MESSAGES.keys() & foreign_columns(path, _TABLES).keys():
                tally.skip("file in no known format", f"{path} has none of the tables of OpenCode 1 or 2.")
            for reader in _readers(path, None, 0):
                yield TurnGroup(reader.turns)
                tally.left_out += reader.left_out
                if reader.skipped:
                    detail = (
                        f"{path} has rows of OpenCode {reader.session.version} in a format that Lorebook cannot read."
                    )
                    tally.skip("torn or unknown line", detail, reader.skipped)
        except InvalidInput as error:
            tally.skip("unreadable file", str(error))

    def read_session(self, transcript: Path, session: str, offset: int) -> list[Turn]:
        """A turn's `offset` is its time."""
        try:
            return [turn for reader in _readers(transcript, session, offset) for turn in reader.turns]
        except InvalidInput as error:
            raise OSError(str(error)) from None

    def copies_of(self, sessions: Set[str]) -> list[Path]:
        def has_any(path: Path) -> bool:
            with suppress(InvalidInput):
                return any(session.id in sessions for session in _sessions(path, None))
            return True

        return list(filter(has_any, map(Path, databases(os.environ))))


def _sessions(path: Path, only: str | None) -> list[_Session]:
    """Subagents' sessions are left out."""
    found, tables = dict[str, _Session](), foreign_columns(path, _TABLES)
    with foreign_database(path, _TABLES) as database:
        for table in (name for name in _MESSAGES if name in tables):
            sql = f"SELECT id, directory, title, version FROM {table} WHERE parent_id IS NULL AND id = ifnull(?, id)"
            rows: Any = database.execute(sql, (only,))
            for row in rows:
                found.setdefault(f"{table} {row[0]}", _Session._make((*row, table)))
    return list(found.values())


def _readers(path: Path, only: str | None, since: int) -> Iterator["_Reader"]:
    """A session that both versions have is read from both, since either may have gone on with it."""
    sessions, seen = _sessions(path, only), set[str]()
    with foreign_database(path, _TABLES) as database:
        for session in sessions:
            reader = _Reader(session)
            rows: Any = database.execute(_MESSAGES[session.table], (session.id, since))
            for (id, time, type, data), own in groupby(rows, lambda row: row[:4]):
                try:
                    parts = [json.loads(row[4]) for row in own if row[4]]
                    reader.take(id, parse_time(time), type, json.loads(data), parts)
                except WRONG_SHAPE:
                    reader.skipped += 1
            reader.finish(seen)
            yield reader


class _Reader:
    def __init__(self, session: _Session) -> None:
        self.session, self.skipped, self.left_out = session, 0, Counter[str]()
        self.turns: list[Turn] = []
        self._turn: Turn | None = None
        self._is_compacting = False
        self._calls = Calls(self.left_out)

    def take(self, id: str, time: int, type: str | None, message: Row, parts: list[Row]) -> None:
        """Version 2 gives the `type`, and has a message's parts inside it."""
        type = type or message["role"]
        if type == "user":
            typed = message["text"] if "text" in message else text_in(it for it in parts if not it.get("synthetic"))
            # The work goes on through an automatic compaction and the prompt that follows it. Any other message with
            # no words is a command of the user's own, and its reply is no turn.
            goes_on, self._is_compacting = self._is_compacting, any(part.get("auto") for part in parts)
            self._turn = self._turn if goes_on or self._is_compacting else None
            if typed:
                self._turn = Turn(id, self.session.id, time, time, check_folder(self.session.folder), offset=time)
                self._turn.prompts += filter(None, [clean(typed)])
                self.turns.append(self._turn)
        elif type == "assistant":
            for part in () if message.get("summary") is True else message.get("content", parts):
                self._take_part(part, time)
        elif type not in _NOISE:
            raise ValueError(type)
        elif type in ("idle", "shell"):
            self._turn = None

    def finish(self, seen: set[str]) -> None:
        self._calls.finish()
        self.turns = [turn for turn in self.turns if turn.id not in seen]
        seen.update(turn.id for turn in self.turns)
        if self.turns and self.session.title and not self.session.title.startswith("New session - "):
            self.turns[-1].details.append(
                SessionDetail(type="title", text=self.session.title, time=self.turns[-1].ended)
            )

    def _take_part(self, part: Row, time: int) -> None:
        if (turn := self._turn) is None:
            return
        turn.ended = max(turn.ended, time)
        if part["type"] == "text" and not part.get("synthetic"):
            turn.replies += filter(None, [clean(part["text"])])
        elif part["type"] == "tool":
            id, state = part.get("callID") or part["id"], part["state"]
            self._calls.start(turn, id, time, _call(part.get("tool") or part["name"], state))
            if state["status"] in ("completed", "error"):
                printed = state.get("output") or text_in((state.get("content") or [])[:1])
                exit = (state.get("metadata") or {}).get("exit")
                self._calls.end(id, "ok" if state["status"] == "completed" else "failed", exit=exit, printed=printed)


def _call(tool: str, state: Row) -> Call:
    given = state["input"] if isinstance(state.get("input"), dict) else {}
    if tool in ("bash", "shell"):
        return Call(given.get("command", ""), given.get("description", ""))
    if tool in ("edit", "write"):
        replacement = given.get("oldString", ""), given.get("newString", given.get("content", ""))
        return Call(paths=[given.get("filePath", given.get("path", ""))], replacements=[replacement])
    if tool in ("apply_patch", "patch"):
        return Call(paths=[it.get("filePath") or it["file"] for it in (state.get("metadata") or {}).get("files", ())])
    return Call(tasks=given.get("todos", ()) if tool == "todowrite" else ())
