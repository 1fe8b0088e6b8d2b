"""Gemini CLI's sessions. The file is an edit log; its removals are ignored, because they drop real turns."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

from lorebook.base import paths
from lorebook.base.files import read_text
from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.times import parse_time
from lorebook.base.values.turns import Turn
from lorebook.hosts.gemini.hook import typed
from lorebook.hosts.gemini.tool_calls import ToolCalls, has_ended
from lorebook.hosts.history import ImportContext, TurnGroup
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader, UnknownRow

_INTERRUPTED = "[The previous response was interrupted before it completed.]"


class Transcript(TurnReader):
    has_header = True

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        super().__init__(path, known_folders)
        self._session = path.stem
        self._folder = ""
        self._is_subagent = False
        self._is_replaying = False
        self._taken: set[str] = set()
        self._calls: dict[str, ToolCalls] = {}
        self._unfinished: dict[str, tuple[Turn, Row, Row]] = {}

    @staticmethod
    def recognises(row: Row) -> bool:
        return ("sessionId" in row and "projectHash" in row) or "$set" in row

    def finish(self) -> None:
        for turn, call, row in self._unfinished.values():
            with self._skipping_damage():
                self._add_call(turn, call, row)

    def take(self, row: Row) -> None:
        match row:
            case {"sessionId": _}:
                self._take_header(row)
            case {"$set": {"summary": str(title)}}:
                self.describe("title", title)
            case {"$patch": _} | {"$set": {"messages": _}}:
                self._is_replaying = False
                self.left_out["bookkeeping row"] += 1
            case _ if self._is_subagent:
                self.left_out["subagent's own row"] += 1
            case _ if self._is_replaying:
                self.left_out["bookkeeping row"] += 1
            case {"type": "user"}:
                self._take_user(row)
            case {"type": "gemini"}:
                self._take_reply(row)
            case {"$set": _} | {"$rewindTo": _} | {"type": "info" | "warning" | "error"}:
                self.left_out["bookkeeping row"] += 1
            case _:
                raise UnknownRow

    def _take_header(self, row: Row) -> None:
        self._session, self._is_subagent = row["sessionId"], row.get("kind") == "subagent"
        self._folder = _project_root(self.path.parent.parent, row.get("projectHash"), self.known_folders)
        # Older versions saved a session as one document.
        for message in row.get("messages", ()):
            with self._skipping_damage():
                self.take(message)
        if isinstance(title := row.get("summary"), str):
            self.describe("title", title)

    def _take_user(self, row: Row) -> None:
        text = typed(_text(row.get("displayContent") or row["content"]))
        if text.startswith("<state_snapshot>"):
            # Compression writes recent turns again under new ids, up to the next patch.
            self._is_replaying = True
        if self._is_replaying or not text:
            self.left_out["bookkeeping row"] += 1
        elif row["id"] not in self._taken:
            self._taken.add(row["id"])
            self.begin(row["id"], row, self._session, self._folder)
            self.prompt(text, row)

    def _take_reply(self, row: Row) -> None:
        text, calls = _text(row["content"]).strip(), row.get("toolCalls") or ()
        if text == _INTERRUPTED:
            self.left_out["bookkeeping row"] += 1
            return
        if self.turn is None:
            self.begin(row["id"], row, self._session, self._folder)
        # A message is written again each time that one of its tool calls makes progress.
        if text and row["id"] not in self._taken:
            self._taken.add(row["id"])
            self.reply(text, row)
        for call in calls:
            with self._skipping_damage():
                self._take_call(call, row)

    def _take_call(self, call: Row, row: Row) -> None:
        self.touch(call["args"].get("file_path") or call["args"].get("absolute_path"))
        if self.turn is None or (key := f"{row['id']} {call['id']}") in self._taken:
            return
        if has_ended(call):
            self._taken.add(key)
            self._unfinished.pop(key, None)
            self._add_call(self.turn, call, row)
        else:
            self._unfinished[key] = self.turn, call, row

    def _add_call(self, turn: Turn, call: Row, row: Row) -> None:
        if turn.id not in self._calls:
            self._calls[turn.id] = ToolCalls(turn, self.left_out)
        time = parse_time(call.get("timestamp") or row["timestamp"])
        self._calls[turn.id].add(call, time)

    @contextmanager
    def _skipping_damage(self) -> Iterator[None]:
        """For one of the many messages or calls in a row, so that an odd one costs no other."""
        try:
            yield
        except WRONG_SHAPE:
            self.skipped += 1


class History(TranscriptHistory):
    reader = Transcript
    subfolder = "tmp"

    def files_in(self, folder: Path) -> list[Path] | None:
        # `logs.json` only repeats the prompts, for the up arrow, and its rows would pass for another host's.
        files = super().files_in(folder)
        return files and [file for file in files if file.name != "logs.json"]

    def read(self, path: Path, context: ImportContext) -> Iterator[TurnGroup]:
        """A branch that a command showed holds until another is shown. Live capture asks Git instead."""
        for group in super().read(path, context):
            for earlier, turn in pairwise(group.turns):
                turn.branch = turn.branch or earlier.branch
            yield group

    def project_of_memory(self, folder: Path) -> str | None:
        root = folder.parent / ".project_root"
        return read_text(root, lenient=True).strip() if root.is_file() else None


def _text(content: str | Row | list[str | Row]) -> str:
    if isinstance(content, list):
        return "".join(map(_text, content))
    if isinstance(content, str):
        return content
    return "" if content.get("thought") else content.get("text", "")


def _project_root(store: Path, project_hash: object, known_folders: Sequence[str]) -> str:
    """A session names its project only by a hash. The path is beside it, or else has to be guessed."""
    with suppress(OSError):
        return paths.decode((store / ".project_root").read_bytes()).strip()
    folders = list(known_folders)
    with suppress(OSError, *WRONG_SHAPE):
        folders += json.loads((store.parent.parent / "projects.json").read_bytes())["projects"]
    return next((folder for folder in folders if sha256(os.fsencode(folder)).hexdigest() == project_hash), "")
