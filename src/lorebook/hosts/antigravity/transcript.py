"""Antigravity CLI's transcripts. Calls have no ids: their results are the steps that follow, in order."""

from collections import deque
from collections.abc import Sequence, Set
from contextlib import suppress
from pathlib import Path

from lorebook.base.jsonl import WRONG_SHAPE, JsonLines, Row
from lorebook.base.times import parse_time
from lorebook.hosts.activity.calls import Call, Calls
from lorebook.hosts.antigravity.hook import TRANSCRIPT, request_in, result_of, turn_id
from lorebook.hosts.host import Host
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader

_LOGS = ".system_generated/logs"
_SAME_MOMENT = 60_000
_EDITS = ("write_to_file", "replace_file_content", "multi_replace_file_content", "write_file", "edit_file")


class Reader(TurnReader):
    has_header = False

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        super().__init__(path, known_folders)
        is_in_place = path.absolute().match(f"*/*/{_LOGS}/*")
        self._session = path.absolute().parts[-4] if is_in_place else path.stem
        self._folder = _project_of(path.absolute(), self._session) if is_in_place else ""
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

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.hidden_folder = ""  # Its folder lies in another host's.

    def files_in(self, folder: Path) -> list[Path] | None:
        brains = (folder, folder / self.subfolder, folder / self.host.wiring.folder().name / self.subfolder)
        found = [file for it in brains if it.name == self.subfolder for file in it.glob(f"*/{_LOGS}/{TRANSCRIPT}")]
        return sorted(found) if found or folder in (self.folder(), self.host.wiring.folder()) else None

    def recognises(self, path: Path, head: bytes, rows: Sequence[Row]) -> bool:
        return path.name != "transcript.jsonl" and super().recognises(path, head, rows)

    def copies_of(self, sessions: Set[str]) -> list[Path]:
        return [file for file in sorted(self.folder().glob(f"*/{_LOGS}/*.jsonl")) if file.parts[-4] in sessions]


def _project_of(transcript: Path, session: str) -> str:
    """No row names it. The list of prompts does, where a first prompt is known only by its words and its time."""
    if not (index := transcript.parents[4] / "history.jsonl").is_file():
        return ""
    first = next((row for row in JsonLines(transcript) if row.get("type") == "USER_INPUT"), {})
    by_distance = []
    for row in JsonLines(index):
        with suppress(*WRONG_SHAPE):
            if row.get("conversationId") == session:
                return str(row["workspace"])
            if "conversationId" not in row and row["display"].strip() == request_in(first["content"]):
                by_distance.append((abs(row["timestamp"] - parse_time(first["created_at"])), str(row["workspace"])))
    distance, folder = min(by_distance, default=(0, ""))
    return folder if distance < _SAME_MOMENT else ""


def _call(tool: str, given: Row) -> Call:
    if tool == "run_command":
        return Call(given["CommandLine"])
    if tool not in _EDITS:
        return Call()
    chunks = given.get("ReplacementChunks") or [given]
    texts = [(it.get("TargetContent", ""), it.get("ReplacementContent", it.get("CodeContent", ""))) for it in chunks]
    return Call(paths=[given.get("TargetFile") or given["Path"]], replacements=texts)
