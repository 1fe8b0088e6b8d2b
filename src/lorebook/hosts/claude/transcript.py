"""Claude Code's transcripts: one row for each block of a message, among many rows of bookkeeping."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lorebook.base.jsonl import JsonLines, Row
from lorebook.hosts.claude.hook import typed
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader, UnknownRow, check_folder

_BOOKKEEPING = (
    *("ai-title", "api-request", "atis-latch", "attachment", "cost-state", "custom-title", "file-history"),
    *(
        "last-prompt",
        "mode",
        "permission-mode",
        "progress",
        "queue-operation",
        "summary",
        "system",
        "tools-used",
    ),
)
_COMMAND = re.compile(r"<command-name>([^<]*)</command-name>(?:\s*<command-args>(.*)</command-args>)?", re.DOTALL)
# The host adds these to a prompt as blocks of their own.
_ADDED = ("<system-reminder>", "<ide_opened_file>", "<ide_selection>")


class Transcript(TurnReader):
    has_header = False

    @staticmethod
    def recognises(row: Row) -> bool:
        return "sessionId" in row and "type" in row

    def take(self, row: Row) -> None:
        if row.get("isSidechain"):
            return
        match row:
            case {"type": "user"}:
                self._take_user(row)
            case {"type": "assistant"}:
                self._take_assistant(row)
            case {"attachment": {"type": "queued_command", "prompt": str(text)}}:
                # Typed while the agent was still working.
                self.prompt(typed(text), row)
            case _ if not row["type"].startswith(_BOOKKEEPING):
                raise UnknownRow

    def _take_user(self, row: Row) -> None:
        blocks = _blocks(row)
        is_host = row.get("isMeta") or row.get("isCompactSummary") or _of_type(blocks, "tool_result")
        # Older versions have no prompt id, and there each prompt is a turn.
        if turn_id := row.get("promptId") or (not is_host and row["uuid"]):
            turn = self.begin(turn_id, row, row["sessionId"], row.get("cwd", ""), row.get("gitBranch") or "")
            turn.project = turn.project or _project_of(turn.folder, self.path)
        if is_host:
            return
        for block in _of_type(blocks, "text"):
            text = block["text"]
            if text.startswith("<command-message>") and (command := _COMMAND.search(text)):
                text = " ".join(command.groups(""))
            if not text.startswith(_ADDED):
                self.prompt(typed(text), row)

    def _take_assistant(self, row: Row) -> None:
        if row.get("isApiErrorMessage") or row["message"].get("model") == "<synthetic>":
            return
        blocks = _blocks(row)
        for block in _of_type(blocks, "text"):
            self.reply(block["text"], row)
        for block in _of_type(blocks, "tool_use"):
            self.touch(block["input"].get("file_path") or block["input"].get("notebook_path"))


class History(TranscriptHistory):
    reader = Transcript
    subfolder = "projects"

    def project_of(self, folder: str, transcript: Path) -> str:
        return _project_of(folder, transcript)

    def project_of_memory(self, folder: Path) -> str | None:
        transcripts = sorted(folder.parent.glob("*.jsonl")) if folder.parent.parent.name == self.subfolder else []
        return next(filter(None, map(_first_folder, transcripts)), None)


def _project_of(folder: str, transcript: Path) -> str:
    # The working folder follows the agent's `cd`. The transcript's folder is named after the first one.
    for candidate in (Path(folder), *Path(folder).parents):
        if re.sub(r"[^A-Za-z0-9]", "-", str(candidate)) == transcript.parent.name:
            return str(candidate)
    return _first_folder(transcript) or folder


def _blocks(row: Row) -> list[Row]:
    content = row["message"]["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _of_type(blocks: list[Row], type: str) -> list[Row]:
    return [block for block in blocks if block["type"] == type]


def _first_folder(transcript: Path) -> str | None:
    with suppress(OSError, TypeError, ValueError):
        return next((check_folder(row["cwd"]) for row in islice(JsonLines(transcript), 100) if row.get("cwd")), None)
    return None
