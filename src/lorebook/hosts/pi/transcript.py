"""Pi's transcripts. Each is a tree, in which an abandoned branch stays, so a row's turn is that of its parent."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from lorebook.base.jsonl import Row
from lorebook.base.settings import Config
from lorebook.base.times import parse_time
from lorebook.base.values.turns import Turn
from lorebook.hosts.activity.calls import Call, Calls, text_in
from lorebook.hosts.pi.hook import turn_id
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader, UnknownRow

_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_[\w-]+\.jsonl")
_EXIT = re.compile(r"\n*Command exited with code (-?\d+)$", re.MULTILINE)
_NOISE = ("system", "bashExecution", "custom", "branchSummary", "compactionSummary")


class Reader(TurnReader):
    has_header = True

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        super().__init__(path, known_folders)
        self._session = self._folder = ""
        self._turn_of: dict[str, Turn | None] = {}
        self._calls = Calls(self.left_out)

    @staticmethod
    def recognises(row: Row) -> bool:
        return row.get("type") == "session" and {"id", "cwd"} <= row.keys()

    def take(self, row: Row) -> None:
        if row["type"] == "session":
            self._session, self._folder, self.version = row["id"], row["cwd"], f"of format {row.get('version', 1)}"
            return
        self.turn = self._turn_of.get(row.get("parentId") or "", self.turn)
        if row["type"] == "message":
            self._take_message(row, row["message"])
        elif row["type"] == "session_info" and row.get("name"):
            self.describe("name", row["name"])
        self._turn_of[row["id"]] = self.turn

    def finish(self) -> None:
        self._calls.finish()

    def _take_message(self, row: Row, message: Row) -> None:
        if message["role"] == "user":
            self.begin(turn_id(row), row, self._session, self._folder)
            self.prompt(text_in(message["content"]), row)
        elif message["role"] == "assistant":
            self.reply(text_in(message["content"]), row)
            for part in (part for part in message["content"] if part["type"] == "toolCall"):
                self._calls.start(
                    self.turn, part["id"], parse_time(row["timestamp"]), _call(part["name"], part["arguments"])
                )
        elif message["role"] == "toolResult":
            printed, has_failed = text_in(message["content"][:1]), bool(message.get("isError"))
            code = int(found[-1]) if has_failed and (found := _EXIT.findall(printed)) else None if has_failed else 0
            self._calls.end(
                message["toolCallId"], "failed" if has_failed else "ok", exit=code, printed=_EXIT.sub("", printed)
            )
        elif message["role"] not in _NOISE:
            raise UnknownRow


class History(TranscriptHistory):
    reader = Reader
    subfolder = "sessions"

    def folder(self, config: Config | None = None) -> Path:
        return Path(os.environ.get("PI_CODING_AGENT_SESSION_DIR") or super().folder())

    def files_in(self, folder: Path) -> list[Path] | None:
        if folder.resolve() == self.folder().resolve():
            return sorted(folder.rglob("*.jsonl"))
        is_own = folder.name == self.hidden_folder or folder.resolve() == self.host.wiring.folder().resolve()
        return sorted(folder.glob("**/sessions/*/*.jsonl")) if is_own else None

    def recognises(self, path: Path, head: bytes, rows: Sequence[Row]) -> bool:
        """Programs that are built on Pi write the same rows, under other names or in a folder for each agent."""
        is_own = _NAME.fullmatch(path.name) and not path.match("agents/*/sessions/*")
        return bool(is_own) and super().recognises(path, head, rows[:1])


def _call(tool: str, given: Row) -> Call:
    if tool in ("bash", "powershell"):
        return Call(given["command"])
    if tool not in ("edit", "write"):
        return Call()
    edits = given.get("edits") or [given]
    return Call(
        paths=[given["path"]],
        replacements=[(it.get("oldText", ""), it.get("newText", it.get("content", ""))) for it in edits],
    )
