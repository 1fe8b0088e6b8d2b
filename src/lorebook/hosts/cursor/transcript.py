"""Cursor's agent transcripts. They have no ids, no folder and no results, and a time only in some prompts."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from itertools import chain
from pathlib import Path

from lorebook.base import paths, times
from lorebook.base.jsonl import Row
from lorebook.hosts.activity.calls import Call, Calls, text_in
from lorebook.hosts.cursor.hook import turn_id
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader, UnknownRow

_MINUTE = 60_000
_FOLDER = "agent-transcripts"
_QUERY = re.compile(r"<user_query>\s*(.*)</user_query>", re.DOTALL)
_TIME = re.compile(r"<timestamp>\w+, (\w{3})\w* (\d+, \d{4}, \d+:\d\d [AP]M) \(UTC(?:([+-])(\d+)(?::(\d\d))?)?\)")


class Reader(TurnReader):
    has_header = False

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        super().__init__(path, known_folders)
        self._calls, self._time = Calls(self.left_out), 0
        self._folder = _project_of(path, known_folders)

    @staticmethod
    def recognises(row: Row) -> bool:
        return row.keys() == {"role", "message"} and "<user_query>" in str(row["message"])

    def take(self, row: Row) -> None:
        if "role" not in row:
            if row["type"] != "turn_ended":
                raise UnknownRow
            return
        parts = row["message"]["content"]
        text = text_in(parts)
        minute = _time_in(text) if row["role"] == "user" else 0
        # Each row is a millisecond after the last, which keeps them in order.
        self._time = max(self._time + 1, minute)
        dated = {"timestamp": self._time if self._time > times.DAY else times.modified(self.path) + self._time}
        if row["role"] == "user":
            first, last = _lifetime(self.path)
            if minute and self.turn and self.turn.possible_times:
                self.turn.possible_times = self.turn.possible_times[0], minute + _MINUTE
            turn = self.begin(turn_id(self.path.stem, self._offset), dated, self.path.stem, self._folder)
            turn.possible_times = minute or first, max(last, minute + _MINUTE)
            self.prompt(found[1] if (found := _QUERY.search(text)) else text, dated)
            return
        self.reply(text.replace("[REDACTED]", ""), dated)
        for number, part in enumerate(part for part in parts if part["type"] == "tool_use"):
            call, id = _call(part["name"], part["input"]), f"{self._offset}.{number}"
            self._calls.start(self.turn, id, dated["timestamp"], call)
            self._calls.end(id, "unknown" if call.command else "ok")


class History(TranscriptHistory):
    reader = Reader
    subfolder = "projects"

    def files_in(self, folder: Path) -> list[Path] | None:
        files = super().files_in(folder)
        return files and [file for file in files if _FOLDER in file.parts[-3:-1] and file.parent.name != "subagents"]


def _time_in(prompt: str) -> int:
    if not (found := _TIME.match(prompt)):
        return 0
    month, rest, sign, hours, minutes = found.groups("0")
    zone = timezone(timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1))
    return times.to_milliseconds(datetime.strptime(f"{month} {rest}", "%b %d, %Y, %I:%M %p").replace(tzinfo=zone))


def _lifetime(transcript: Path) -> tuple[int, int]:
    """A transcript's own folder was last changed when the transcript was made."""
    last = times.modified(transcript)
    return min(last, times.modified(transcript.parent)) if transcript.parent.name == transcript.stem else 0, last


def _project_of(transcript: Path, known_folders: Sequence[str]) -> str:
    """A project's folder is named after its path, with a hyphen for all punctuation. So paths are tried against it."""
    if (own := next((parent for parent in transcript.parents if parent.name == _FOLDER), None)) is None:
        return ""
    name = own.parent.name
    root = drive if paths.is_folder(drive := f"{name[:1]}:\\") else os.sep
    candidates = chain(known_folders, _on_disk(root, name), _named_in(transcript))
    return next((folder for folder in candidates if _is_named(folder, name)), "")


def _named_in(transcript: Path) -> Iterator[str]:
    """The folders above each file that the agent worked on, which may be gone by now."""
    for path in re.findall(r'"path": ?"((?:[^"\\]|\\\\)+)"', transcript.read_text("utf-8", "replace")):
        if paths.is_absolute(path := paths.of_url(path.replace("\\\\", "\\"))):
            yield from paths.ancestors(path)[1:]


def _on_disk(folder: str, name: str) -> Iterator[str]:
    with suppress(OSError):
        for path in (entry.path for entry in os.scandir(folder) if entry.is_dir()):
            if _is_named(path, name):
                yield path
            elif (slug := _slug(path)) != _slug(folder) and name.lower().startswith(f"{slug.lower()}-"):
                yield from _on_disk(path, name)


def _is_named(folder: str, name: str) -> bool:
    return _slug(folder).lower() == name.lower() if paths.is_windows(folder) else _slug(folder) == name


def _slug(folder: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", folder).strip("-")


def _call(tool: str, given: Row) -> Call:
    if tool == "Shell":
        return Call(given["command"], given.get("description", ""))
    if tool in ("Write", "StrReplace"):
        replacement = given.get("old_string", ""), given.get("new_string", given.get("contents", ""))
        return Call(paths=[given["path"]], replacements=[replacement])
    return Call()
