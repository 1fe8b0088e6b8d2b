"""Copilot CLI's transcripts."""

from collections.abc import Sequence, Set
from pathlib import Path

from lorebook.base.jsonl import Row
from lorebook.base.times import parse_time
from lorebook.hosts.activity.calls import Call, Calls
from lorebook.hosts.copilot.hook import without_status
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader

_FILE = "events.jsonl"


class Reader(TurnReader):
    """Most kinds of row are about the host itself, and new ones come often, so those are passed over uncounted."""

    has_header = True

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        super().__init__(path, known_folders)
        self._session, self._context = path.parent.name, dict[str, str]()
        self._calls = Calls(self.left_out)

    @staticmethod
    def recognises(row: Row) -> bool:
        return row.get("type") == "session.start" and isinstance(row.get("data"), dict) and "sessionId" in row["data"]

    def take(self, row: Row) -> None:
        data = row["data"]
        match None if row.get("agentId") else row["type"]:
            case "session.start" | "session.resume":
                self._session, self._context = data.get("sessionId", self._session), data.get("context", self._context)
                self.version = data.get("copilotVersion", self.version)
            case "user.message":
                folder, branch = self._context.get("cwd", ""), self._context.get("branch") or ""
                self.begin(data.get("messageId") or row["id"], row, self._session, folder, branch)
                self.prompt(data["content"], row)
            case "assistant.message":
                self.reply(data["content"], row)
            case "tool.execution_start":
                call = _call(data["toolName"], data.get("arguments"))
                self._calls.start(self.turn, data["toolCallId"], parse_time(row["timestamp"]), call)
            case "tool.execution_complete":
                self._calls.end(
                    data["toolCallId"],
                    "ok" if data["success"] else "failed",
                    exit=(data.get("shellExecution") or {}).get("exitCode"),
                    printed=without_status((data.get("result") or {}).get("content", "")),
                    paths=[edit["path"] for edit in data.get("fileEdits", ())],
                )

    def finish(self) -> None:
        self._calls.finish()


class History(TranscriptHistory):
    reader = Reader
    subfolder = "session-state"

    def files_in(self, folder: Path) -> list[Path] | None:
        return (files := super().files_in(folder)) and [file for file in files if file.name == _FILE]

    def copies_of(self, sessions: Set[str]) -> list[Path]:
        return [file for file in sorted(self.folder().glob(f"*/{_FILE}")) if file.parent.name in sessions]


def _call(tool: str, given: Row | str | None) -> Call:
    if not isinstance(given, dict):
        return Call(paths=[""] * (tool == "apply_patch"))  # Its result names the files.
    if tool in ("bash", "powershell"):
        return Call(given["command"], given.get("description", ""))
    if tool not in ("edit", "create"):
        return Call()
    return Call(
        paths=[given["path"]],
        replacements=[(given.get("old_str", ""), given.get("new_str", given.get("file_text", "")))],
    )
