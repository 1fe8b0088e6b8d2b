"""Qwen Code's transcripts."""

import os
from collections.abc import Sequence
from pathlib import Path

from lorebook.base.jsonl import Row
from lorebook.base.settings import Config
from lorebook.base.times import parse_time
from lorebook.base.values.items import ActionStatus
from lorebook.hosts.activity.calls import Call, Calls
from lorebook.hosts.qwen.hook import printed_in
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader, UnknownRow

_STATUSES: dict[str, ActionStatus] = {"success": "ok", "error": "failed", "cancelled": "rejected"}


class Reader(TurnReader):
    has_header = False

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        super().__init__(path, known_folders)
        self._calls = Calls(self.left_out)

    @staticmethod
    def recognises(row: Row) -> bool:
        return (
            {"uuid", "sessionId"} <= row.keys()
            and isinstance(message := row.get("message"), dict)
            and "parts" in message
        )

    def take(self, row: Row) -> None:
        self.version = str(row.get("version", self.version))
        if row["type"] == "system" or row.get("isSidechain"):
            return
        parts = row["message"]["parts"]
        if row["type"] == "user":
            if row.get("provenance", "real_user") == "real_user":
                self.begin(row["uuid"], row, row["sessionId"], row["cwd"], row.get("gitBranch") or "")
                self.prompt((row.get("systemPayload") or {}).get("displayText") or _said(parts), row)
        elif row["type"] == "assistant":
            self.reply(_said(parts), row)
            for call in (part["functionCall"] for part in parts if "functionCall" in part):
                self._calls.start(
                    self.turn, call["id"], parse_time(row["timestamp"]), _call(call["name"], call["args"])
                )
        elif row["type"] == "tool_result":
            self._take_result(row["toolCallResult"], parts[0]["functionResponse"]["response"])
        else:
            raise UnknownRow

    def finish(self) -> None:
        self._calls.finish()

    def _take_result(self, result: Row, response: Row) -> None:
        shown = result["resultDisplay"] if isinstance(result.get("resultDisplay"), dict) else {}
        printed = shown.get("output") or printed_in(str(response.get("error") or response.get("output")))
        status = _STATUSES.get(result.get("status", "success"), "unknown")
        self._calls.end(result["callId"], status, exit=shown.get("exitCode"), printed=printed)


class History(TranscriptHistory):
    reader = Reader
    subfolder = "projects"

    def folder(self, config: Config | None = None) -> Path:
        return Path(moved, self.subfolder) if (moved := os.environ.get("QWEN_RUNTIME_DIR")) else super().folder()

    def files_in(self, folder: Path) -> list[Path] | None:
        return (files := super().files_in(folder)) and [file for file in files if file.parent.name == "chats"]


def _said(parts: Sequence[Row]) -> str:
    texts = (part["text"] for part in parts if "text" in part and not part.get("thought"))
    return "".join(text for text in texts if not text.startswith("<qwen:"))


def _call(tool: str, given: Row) -> Call:
    if tool == "run_shell_command":
        return Call(given["command"], given.get("description", ""))
    if tool in ("edit", "write_file"):
        replacement = given.get("old_string", ""), given.get("new_string", given.get("content", ""))
        return Call(paths=[given["file_path"]], replacements=[replacement])
    return Call(tasks=given["todos"] if tool == "todo_write" else ())
