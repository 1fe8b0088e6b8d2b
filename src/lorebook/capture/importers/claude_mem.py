"""claude-mem's database, in any of its schemas.

Its prompts are the user's words, and stand in until a transcript gives the whole turn. All else in it was written by a
model from tools' output. That becomes notes, which are searched, but never briefed, distilled or learned from.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from lorebook import hosts
from lorebook.base.errors import InvalidInput
from lorebook.base.files import read_text_or_empty
from lorebook.base.ids import derived_id, slug
from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.paths import with_slashes
from lorebook.base.redaction import clean
from lorebook.base.times import parse_time
from lorebook.base.values.turns import Observation, Turn
from lorebook.capture.importers.databases import DatabaseImporter, DatabaseReader
from lorebook.capture.importers.job import SQLITE, FileSample
from lorebook.capture.recording import SAME_MOMENT, same_words
from lorebook.capture.routing import Place
from lorebook.hosts.claude.prompts import typed
from lorebook.store.database import foreign_columns, foreign_database
from lorebook.store.memory.entries import erased_turns_scope
from lorebook.store.state.rows import ItemRow, Pause

_WRITTEN_BY_MODEL = {
    "observations": "observation",
    "session_summaries": "summary",
    "memories": "memory",
    "overviews": "overview",
}
"""The last two tables are those of its releases before 4.0."""
_RENAMED = {"claude_session_id": "content_session_id", "sdk_session_id": "memory_session_id"}
_PROSE = ("title", "subtitle", "narrative", "text", "content")
_LABELLED = ("type", "request", "investigated", "learned", "completed", "next_steps", "notes")
_LISTS = ("facts", "concepts", "files_read", "files_modified", "files_edited", "files_touched")
_BOOKKEEPING = re.compile(r"sqlite_.*|schema_versions|sessions|.*_fts(_\w+)?")
_OWN_PROJECT = "observer-sessions"
_NO_WORDS = ("", "[media prompt]")
_ATTRIBUTION = "Written by claude-mem's model about"
_BOILERPLATE = re.compile(rf"(?m)^(?:(?:Type|Concepts|Files \w+):|{_ATTRIBUTION}) .*")


def database_path() -> Path:
    usual, name = Path.home() / ".claude-mem", "CLAUDE_MEM_DATA_DIR"
    folder = os.environ.get(name)
    with suppress(OSError, InvalidInput, *WRONG_SHAPE):
        settings = json.loads(read_text_or_empty(usual / "settings.json"))
        folder = folder or os.fspath(settings.get("env", settings)[name])
    return Path(os.path.expanduser(folder or usual), "claude-mem.db")


def without_boilerplate(text: str) -> str:
    """A text less the lines that many of these notes share, if it is one: the attribution, tags and lists of files."""
    return _BOILERPLATE.sub("", text) if f"\n\n{_ATTRIBUTION} " in text else text


class ClaudeMem(DatabaseImporter):
    name = "claude-mem"
    tables = ("sdk_sessions", "user_prompts", *_WRITTEN_BY_MODEL)
    signature_columns = frozenset(("project", "user_prompt", "started_at_epoch"))

    def recognises(self, file: FileSample) -> bool:
        with suppress(InvalidInput, UnicodeDecodeError):
            columns = foreign_columns(file.path, ["memories"]) if file.head.startswith(SQLITE) else {}
            return {"archive_basename", "created_at_epoch"} <= columns.get("memories", set()) or super().recognises(
                file
            )
        return False

    def take(self, reading: DatabaseReader) -> None:
        contents = _Contents(reading)
        reading.each(contents.prompts(), contents.add_prompt)
        for table, kind in _WRITTEN_BY_MODEL.items():
            reading.each(contents.rows(table), partial(contents.add_note, kind))
        for table, count in _row_counts(reading.path).items():
            if table not in self.tables:
                reading.job.tally.left_out[f"row of claude-mem's table {clean(table)}"] += count


class _Origin(NamedTuple):
    session: str
    project: str
    host: str


class _Contents:
    def __init__(self, reading: DatabaseReader) -> None:
        self._reading, self._job = reading, reading.job
        self._sessions = list(self.rows("sdk_sessions"))
        self._by_id = {
            row[column]: row
            for row in self._sessions
            for column in ("memory_session_id", "content_session_id")
            if row.get(column)
        }
        self._known_folders = self._job.router.known_folders()
        self._captured = cache(self._captured_in)
        self._folders = cache(self._folders_called)
        self._last_prompts: dict[str, tuple[str, int]] = {}
        self._starts: dict[str, list[int]] = defaultdict(list)
        self._numbered_starts: dict[tuple[str, int], int] = {}
        for row in self.prompts():
            with suppress(InvalidInput, *WRONG_SHAPE):  # It is counted when it is added.
                session, start = self._origin(row).session, parse_time(row["created_at_epoch"])
                self._starts[session].append(start)
                self._numbered_starts[session, int(row.get("prompt_number") or 1)] = start
        self._turns = cache(self._captured_turns_in)
        self._erased: dict[str, list[int]] = defaultdict(list)
        for pause in self._job.store.table(Pause).find():
            self._erased[pause.scope].append(pause.since)
        self._forgotten = cache(self._forgotten_in)

    def rows(self, table: str) -> Iterator[Row]:
        return ({_RENAMED.get(name, name): value for name, value in row.items()} for row in self._reading.rows(table))

    def prompts(self) -> Iterator[Row]:
        """Before there was a table of prompts, a session kept its first."""
        listed = set()
        for row in self.rows("user_prompts"):
            listed.add(row.get("content_session_id"))
            yield row
        for row in self._sessions:
            if row["user_prompt"] and row.get("content_session_id") not in listed:
                yield row | {"prompt_text": row["user_prompt"], "created_at_epoch": row["started_at_epoch"]}

    def add_prompt(self, row: Row) -> None:
        origin, time, tally = self._origin(row), parse_time(row["created_at_epoch"]), self._job.tally
        session, text = origin.session, clean(typed(row["prompt_text"].replace("\r\n", "\n")))
        last_text, last_time = self._last_prompts.get(session, ("", 0))
        self._last_prompts[session] = text, time
        if text in _NO_WORDS:
            tally.left_out["prompt without words of the user's"] += 1
        elif text == last_text and time - last_time <= SAME_MOMENT:
            tally.left_out["prompt that claude-mem stored twice"] += 1
        elif _has_turn(self._captured(session), text, time):
            tally.already_there += 1
        elif place := self._place(origin, time, time):
            id, ref = _prompt_id(session, time), f"claude-mem:{time}"
            host = origin.host if origin.host in hosts.NAMES else None
            prompt = Observation(
                id=id,
                origin="import",
                role="user",
                text=text,
                time=time,
                session=session,
                ref=ref,
                host=host,
                provisional=True,
            )
            self._job.add(prompt, place)
            self._turns(session)[time].append(id)

    def add_note(self, kind: str, row: Row) -> None:
        origin, time = self._origin(row), parse_time(row["created_at_epoch"])
        # Its model may still be writing about one turn when the next has begun.
        about = self._numbered_starts.get((origin.session, row.get("prompt_number") or 0), time)
        if not (text := _text_of(row)):
            self._job.tally.left_out[f"empty {kind}"] += 1
        elif place := self._place(origin, time, about):
            name = f"claude-mem/model-{kind}-{row['id']}"
            text += f"\n\n{_ATTRIBUTION} session:{origin.session}. These are not the user's words."
            self._job.add_note(f"{name} {time}", name, text, time, place, sources=self._turn_at(origin.session, about))

    def _origin(self, row: Row) -> _Origin:
        id = row.get("content_session_id") or row.get("memory_session_id") or row["session_id"]
        session = self._by_id.get(id, {})
        project = row.get("merged_into_project") or row.get("project") or session.get("project") or "unknown-project"
        host = session.get("platform_source") or "claude"
        # A worktree is called PARENT/NAME.
        return _Origin(clean(session.get("content_session_id") or id), clean(project.partition("/")[0]), host)

    def _place(self, origin: _Origin, time: int, about: int) -> Place | None:
        """Where something belongs, or None if it is left out. `about` is a moment in its turn.

        claude-mem knows a project only by its folder's name.
        """
        job, captured = self._job, self._captured(origin.session)
        if origin.project == _OWN_PROJECT:
            job.tally.left_out["from a session of claude-mem's own model"] += 1
            return None
        began = max((start for start in self._starts[origin.session] if start <= about), default=None)
        if began in self._forgotten(origin.session):
            job.tally.skip("forgotten")
            return None
        folders = [row.folder for row in captured if row.folder][:1] or self._folders(origin.project)
        for folder in folders or [""]:
            if reason := job.router.skip_reason(Turn("", origin.session, time, time, folder)):
                job.tally.skip(reason)
                return None
        if captured:
            return Place(job.persona or captured[0].persona, job.domain or captured[0].domain)
        if len(places := {job.place(folder) for folder in folders}) == 1:
            return places.pop()
        domain = f"project:{slug(origin.project)[:40] or 'project'}"
        if not job.domain:
            job.tally.warn(
                f"No single known project is called {origin.project}, so its memory is in {domain}. "
                f"`lorebook domains merge {domain} PROJECT` joins it to one."
            )
        return job.place(domain=domain)

    def _turn_at(self, session: str, moment: int) -> list[str]:
        """The messages of the last turn that had begun by then. A prompt without words does not begin one."""
        turns = self._turns(session)
        return turns[max(begun)] if (begun := [start for start in turns if start <= moment]) else []

    def _captured_turns_in(self, session: str) -> dict[int, list[str]]:
        """The ids of a session's captured messages, by the time that claude-mem gives their prompt."""
        turns, starts = defaultdict[int, list[str]](list), self._starts[session]
        captured = [row for row in self._captured(session) if row.state == "active"]
        # The next prompt may follow a reply within seconds, so a reply is placed by the time of its own prompt.
        asked = {row.ref: row.time for row in captured if row.role == "user" and row.ref}
        for row in captured:
            moment = asked.get(row.ref or "", row.time)
            if near := _prompts_of_turn(starts, moment):
                turns[min(near, key=lambda start: abs(start - moment))].append(row.id)
        return turns

    def _forgotten_in(self, session: str) -> set[int]:
        """The times of a session's prompts whose turns were forgotten or erased here, wholly or in part."""
        starts = self._starts[session]
        moments = [row.time for row in self._captured(session) if row.state == "retracted"]
        moments += self._erased[erased_turns_scope(session)]
        copies = {start: self._job.stored(_prompt_id(session, start)) for start in starts}
        moments += (start for start, copy in copies.items() if copy and copy.state == "retracted")
        return {start for moment in moments for start in _prompts_of_turn(starts, moment)}

    def _folders_called(self, project: str) -> list[str]:
        return [folder for folder in self._known_folders if with_slashes(folder).rpartition("/")[2] == project]

    def _captured_in(self, session: str) -> list[ItemRow]:
        return self._job.store.items.find(session=session, kind="message", origin=("hook", "transcript"))


def _prompt_id(session: str, time: int) -> str:
    return derived_id(ClaudeMem.name, session, str(time))


def _prompts_of_turn(starts: list[int], moment: int) -> list[int]:
    """The prompts that a message of this moment may belong to: those of the same moment, or else the one before."""
    same = [start for start in starts if abs(start - moment) <= SAME_MOMENT]
    return same or sorted(start for start in starts if start < moment)[-1:]


def _has_turn(captured: list[ItemRow], prompt: str, time: int) -> bool:
    """Time decides too, because claude-mem cuts long prompts, and a forgotten turn has no words to compare."""
    moments = [row.time for row in captured]
    is_covered = bool(moments) and min(moments) - SAME_MOMENT <= time <= max(moments) + SAME_MOMENT
    return is_covered or any(row.role == "user" and same_words(row.text, prompt) for row in captured)


def _text_of(row: Row) -> str:
    values = {name: row.get(name) for name in (*_PROSE, *_LABELLED)} | {name: _joined(row.get(name)) for name in _LISTS}
    parts = {name: value.strip() for name, value in values.items() if value and value.strip()}
    lines = (
        text if name in _PROSE else f"{name.replace('_', ' ').capitalize()}: {text}" for name, text in parts.items()
    )
    return "\n\n".join(dict.fromkeys(lines)) if parts.keys() - {"type"} else ""


def _joined(value: str | None) -> str | None:
    """A list is JSON, but some releases wrote a bare path in its place."""
    with suppress(*WRONG_SHAPE):
        if isinstance(items := json.loads(value or "[]"), list):
            return "; ".join(map(str, items))
    return value


def _row_counts(path: Path) -> dict[str, int]:
    with foreign_database(path, ()) as database:
        listed = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        tables = [name for (name,) in listed if name.isidentifier() and not _BOOKKEEPING.fullmatch(name)]
    with foreign_database(path, tables) as database:
        return {table: database.execute(f'SELECT count(*) FROM "{table}"').get for table in tables}
