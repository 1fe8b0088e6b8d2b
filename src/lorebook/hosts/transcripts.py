"""The history of a host that keeps a JSON Lines transcript for each session."""

import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import ClassVar

from lorebook.base.jsonl import WRONG_SHAPE, JsonLines, Row
from lorebook.base.redaction import clean
from lorebook.base.settings import Config
from lorebook.base.times import parse_time
from lorebook.base.values.items import DetailType
from lorebook.base.values.turns import SessionDetail, Turn
from lorebook.hosts.activity.recorder import TurnActivity
from lorebook.hosts.history import History, ImportContext, TurnGroup

_LONGEST_PATH = 4096
_USER_ROW = re.compile(r'"type": ?"user"|"promptId"')


class UnknownRow(ValueError):
    """A row of a kind that this version has never seen."""


def check_folder(folder: str) -> str:
    """Raises `ValueError` for what no system could have as a path."""
    if b"\0" in os.fsencode(folder) or len(folder) > _LONGEST_PATH:
        raise ValueError("not a path")
    return folder


class TurnReader(ABC):
    """Reads one transcript. Afterwards `skipped` counts the rows that were torn or unknown, and `left_out`
    what is by design not kept.
    """

    has_header: ClassVar[bool]
    """Whether the first row describes the session, so that a reading from the middle needs it too."""

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        self.known_folders = known_folders
        self.path = path
        self.skipped = 0
        self.version = ""
        """The version of the host that wrote it, if a row says."""
        self.left_out = Counter[str]()
        self.turn: Turn | None = None
        self._turns: dict[str, Turn] = {}
        self._offset = 0
        self._prompt_was_torn = False

    @staticmethod
    @abstractmethod
    def recognises(row: Row) -> bool:
        """Whether only this host writes such a row."""

    @abstractmethod
    def take(self, row: Row) -> None:
        """Add a row to the turns. A row of the wrong shape may simply raise."""

    def finish(self) -> None:  # noqa: B027
        """Called after the last row, for a reader that holds something back until then."""

    def read(self, start: int = 0) -> list[Turn]:
        """The turns from a byte offset on, in order."""
        if start and self.has_header:
            self._take_or_skip(next(iter(JsonLines(self.path)), {}))
        lines = JsonLines(self.path, start)
        for row in lines:
            self._offset = lines.offset
            if lines.broken and lines.broken[-1].number == lines.number - 1:
                self._prompt_was_torn |= _USER_ROW.search(lines.broken[-1].start) is not None
            self._take_or_skip(row)
        self.skipped += len(lines.broken)
        self.finish()
        return [turn for turn in self._turns.values() if turn.prompts or turn.replies or turn.actions]

    def begin(self, turn_id: str, row: Row, session: str, folder: str, branch: str = "") -> Turn:
        """Make a turn the current one, creating it at this row if it is new."""
        if not all(isinstance(value, str) for value in (turn_id, session, folder, branch)):
            raise TypeError("not text")
        check_folder(folder)
        if turn_id not in self._turns:
            time = parse_time(row["timestamp"])
            self._turns[turn_id] = Turn(turn_id, session, time, time, folder, branch=branch, offset=self._offset)
        self.turn, self._prompt_was_torn = self._turns[turn_id], False
        return self.turn

    def prompt(self, text: str, row: Row) -> None:
        if self.turn:
            self._add(self.turn, self.turn.prompts, text, row)

    def reply(self, text: str, row: Row) -> None:
        if self.turn and self._prompt_was_torn:
            # This answers a prompt that was lost, and must not pass for more of the last answer.
            last = self.turn
            self.begin(f"{last.id}+{self._offset}", row, last.session, last.folder, last.branch).project = last.project
        if self.turn:
            self._add(self.turn, self.turn.replies, text, row)

    def activity(self, turn: Turn) -> TurnActivity:
        """For adding tool calls and dialogs to a turn, which need not be the current one."""
        return TurnActivity(turn, self.left_out)

    def describe(self, type: DetailType, text: str, key: str = "") -> None:
        """Note the session's title, a recap or a link. It takes the place of any of the same type and `key`."""
        if self.turn:
            self.turn.details.append(SessionDetail(type=type, text=text, time=self.turn.ended, key=key))

    def touch(self, path: object) -> None:
        if self.turn and isinstance(path, str) and path:
            self.activity(self.turn).touch(path)

    @staticmethod
    def _add(turn: Turn, parts: list[str], text: str, row: Row) -> None:
        # Each part is cleaned alone, as in a hook, so that an unclosed <private> takes no later part with it.
        if text := clean(text):
            turn.ended = max(turn.ended, parse_time(row["timestamp"]))
            parts.append(text)

    def _take_or_skip(self, row: Row) -> None:
        try:
            self.take(row)
        except WRONG_SHAPE:
            self.skipped += 1


class TranscriptHistory(History):
    reader: ClassVar[type[TurnReader]]
    subfolder: ClassVar[str]
    """Where the transcripts are, within the folder that the host's wiring names."""

    def folder(self, config: Config | None = None) -> Path:
        return self.host.wiring.folder() / self.subfolder

    def files_in(self, folder: Path) -> list[Path] | None:
        transcripts = self.folder()
        if folder.resolve() not in (transcripts.resolve(), transcripts.parent.resolve()):
            if folder.name != transcripts.parent.name:
                return None
            transcripts = folder / self.subfolder
        files = [
            file
            for file in sorted(transcripts.rglob("*"))
            if file.suffix in (".jsonl", ".json") or (file.suffix == ".md" and "memory" in file.parent.parts[-2:])
        ]
        return [*files, *sorted(folder.glob("memories/**/*.md"))]

    def recognises(self, path: Path, head: bytes, rows: Sequence[Row]) -> bool:
        return any(map(self.reader.recognises, rows))

    def read(self, path: Path, context: ImportContext) -> Iterator[TurnGroup]:
        reader = self.reader(path, context.known_folders)
        yield TurnGroup(reader.read())
        context.tally.left_out += reader.left_out
        if reader.skipped:
            detail = reader.version and (
                f"{path}, from {self.host.title} {reader.version}, has lines that are incomplete or in an unknown "
                "format. They were skipped."
            )
            context.tally.skip("torn or unknown line", detail, reader.skipped)

    def read_from(self, transcript: Path, offset: int) -> list[Turn]:
        return self.reader(transcript).read(offset)

    def copies_of(self, sessions: Set[str]) -> list[Path]:
        # Some hosts put only the start of a session's id into its file's name.
        starts = {session[:8] for session in sessions}
        return [file for file in sorted(self.folder().rglob("*.json*")) if any(start in file.name for start in starts)]
