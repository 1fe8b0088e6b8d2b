"""Antigravity CLI's transcripts. Calls have no ids: their results are the steps that follow, in order."""

from collections import deque
from collections.abc import Sequence, Set
from pathlib import Path

from lorebook.base.jsonl import JsonLines, Row
from lorebook.base.times import parse_time
from lorebook.hosts.activity.calls import Call, Calls
from lorebook.hosts.antigravity.hook import TRANSCRIPT, request_in, result_of, turn_id
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader

_LOGS = ".system_generated/logs"
_EDITS = ("write_to_file", "replace_file_content", "multi_replace_file_content", "write_file", "edit_file")


class Reader(TurnReader):
    has_header = False

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        super().__init__(path, known_folders)
        own = Path(*path.absolute().parts[:-3] or [path.stem])
        self._session = own.name if path.parent.match(_LOGS) else path.stem
        # No row names the project. The list of prompts does, but not of a headless run.
        prompts = (
            JsonLines(index)
            if (index := own.parent.with_name("history.jsonl") if own.parent.name else own).is_file()
            else ()
        )
        self._folder = next(
            (row.get("workspace", "") for row in prompts if row.get("conversationId") == self._session), ""
        )
        self._calls, self._waiting = Calls(self.left_out), deque[str]()

    @staticmethod
    def recognises(row: Row) -> bool:
        return {"step_index", "source", "type", "created_at"} <= row.keys()

    def take(self, row: Row) -> None:
        dated = {"timestamp": row["created_at"]}
        if row["source"] == "SYSTEM":
            return
        if row["type"] == "USER_INPUT":
            self.begin(turn_id(self._session, row), dated, self._session, self._folder)
            self.prompt(request_in(row["content"]), dated)
        elif row["type"] == "PLANNER_RESPONSE":
            self.reply(row.get("content", ""), dated)
            self._waiting = deque(f"{row['step_index']}.{number}" for number in range(len(row.get("tool_calls", ()))))
            for id, call in zip(self._waiting, row.get("tool_calls", ()), strict=True):
                self._calls.start(self.turn, id, parse_time(row["created_at"]), _call(call["name"], call["args"]))
        elif self._waiting:
            id, (code, printed) = self._waiting.popleft(), result_of(row.get("content", ""))
            if row["status"] != "RUNNING":
                self._calls.end(
                    id, "failed" if row["status"] == "ERROR" else "ok", exit=row.get("exit_code", code), printed=printed
                )

    def finish(self) -> None:
        self._calls.finish()


class History(TranscriptHistory):
    reader = Reader
    subfolder = "brain"

    def files_in(self, folder: Path) -> list[Path] | None:
        brains = (folder, folder / self.subfolder, folder / self.host.wiring.folder().name / self.subfolder)
        found = [file for it in brains if it.name == self.subfolder for file in it.glob(f"*/{_LOGS}/{TRANSCRIPT}")]
        return sorted(found) if found or folder == self.host.wiring.folder() else None

    def recognises(self, path: Path, head: bytes, rows: Sequence[Row]) -> bool:
        return path.name != "transcript.jsonl" and super().recognises(path, head, rows)

    def copies_of(self, sessions: Set[str]) -> list[Path]:
        return [file for file in sorted(self.folder().glob(f"*/{_LOGS}/*.jsonl")) if file.parts[-4] in sessions]


def _call(tool: str, given: Row) -> Call:
    if tool == "run_command":
        return Call(given["CommandLine"])
    if tool not in _EDITS:
        return Call()
    chunks = given.get("ReplacementChunks") or [given]
    texts = [(it.get("TargetContent", ""), it.get("ReplacementContent", it.get("CodeContent", ""))) for it in chunks]
    return Call(paths=[given.get("TargetFile") or given["Path"]], replacements=texts)
