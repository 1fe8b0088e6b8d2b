"""Claude Code's transcripts: one row for each block of a message, among many rows of bookkeeping."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from lorebook.base import paths
from lorebook.base.jsonl import JsonLines, Row
from lorebook.base.times import parse_time
from lorebook.base.values.items import DetailType
from lorebook.base.values.turns import SessionDetail, Turn
from lorebook.hosts.claude.prompt_queue import PromptQueue
from lorebook.hosts.claude.prompts import PLAN_APPROVED, approved_plan, element, typed, without_context
from lorebook.hosts.claude.tool_calls import ToolCalls, text_blocks
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader, UnknownRow, check_folder

# Each is a type of row, or the start of several.
_BOOKKEEPING = (
    *("agent-", "api-request", "atis-latch", "attachment", "attribution-snapshot", "bridge-session", "call-started"),
    *("content-replacement", "cost-state", "declined-call", "file-history", "last-prompt", "mode", "permission-mode"),
    *("progress", "queue-operation", "system", "tag", "tools-used", "worktree-state"),
)
_RECAP_HINT = re.compile(r"\([^()]*/config\)\s*$")
_NOT_THE_USERS = "message from the host or another agent"


class _DetailRow(NamedTuple):
    offset: int
    type: DetailType
    text: str
    key: str = ""


class Transcript(TurnReader):
    """No turn depends on a row before its own first, so a reading may start at any of them."""

    has_header = False

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        super().__init__(path, known_folders)
        self._project_of = cache(partial(_project_of, transcript=path))
        self._calls = ToolCalls(self.left_out)
        self._queue = PromptQueue()
        self._details: list[_DetailRow] = []
        self._summaries: dict[str, str] = {}
        """By the id of the last reply that each sums up."""
        self._reply_offsets: dict[str, int] = {}

    @staticmethod
    def recognises(row: Row) -> bool:
        return "sessionId" in row and "type" in row

    def take(self, row: Row) -> None:
        if row.get("isSidechain"):
            self.left_out["step of a subagent"] += 1
        elif row["type"] == "assistant":
            self._take_assistant(row)
        elif row["type"] == "user":
            self._take_user(row)
        else:
            self._take_other(row)

    def finish(self) -> None:
        self._calls.finish()
        if turns := [turn for turn in self._turns.values() if turn.prompts or turn.replies]:
            _restore_order(turns)
            self._place_details(turns)

    def _take_user(self, row: Row) -> None:
        content, previous = row["message"]["content"], self.turn
        results = [] if isinstance(content, str) else [block for block in content if block["type"] == "tool_result"]
        is_host = row.get("isMeta") or row.get("isCompactSummary")
        # Older versions have no prompt id, and there each prompt is a turn.
        if turn_id := row.get("promptId") or (not (is_host or results) and row["uuid"]):
            self._begin(turn_id, row)
        for block in results:
            self._calls.take_result(block, row)
        if is_host:
            self.left_out[_NOT_THE_USERS] += 1
        elif self.turn and not results:
            self._take_prompt(self.turn, text_blocks(content), row)
            if previous:
                _drop_repeated_command(previous, self.turn)

    def _take_prompt(self, turn: Turn, texts: list[str], row: Row) -> None:
        for text in map(without_context, texts):
            if text.startswith("<task-notification>"):
                self._calls.take_notification(text, self.activity(turn))
            elif plan := row.get("planContent") or approved_plan(text):
                self.activity(turn).plan(plan)
                self.prompt(typed(text) if approved_plan(text) else PLAN_APPROVED, row)
            elif words := typed(text):
                self.prompt(words, row)
                self._queue.note_written(words)
            else:
                self.left_out[_NOT_THE_USERS] += 1

    def _take_assistant(self, row: Row) -> None:
        if row.get("isApiErrorMessage") or row["message"].get("model") == "<synthetic>":
            self.left_out[_NOT_THE_USERS] += 1
            return
        content, time = row["message"]["content"], parse_time(row["timestamp"])
        # A continued session may begin in the middle of a turn.
        turn = self.turn or self._begin(row["uuid"], row)
        for typed_during, words in self._queue.pop_unwritten(time):
            self._add(typed_during, typed_during.prompts, words, row)
        for text in text_blocks(content):
            self.reply(text, row)
        turn = self.turn or turn
        if isinstance(branch := row.get("gitBranch"), str) and branch:
            turn.branch = branch
        self._reply_offsets[row.get("uuid", "")] = self._offset
        for block in [] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                self.touch(block["input"].get("file_path") or block["input"].get("notebook_path"))
                self._calls.take_call(block, time, self.activity(turn))

    def _take_other(self, row: Row) -> None:
        match row:
            case {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}} if self.turn:
                self._take_prompt(self.turn, text_blocks(prompt), row)
            case {"type": "queue-operation"} if self.turn:
                self._queue.take(row, "\n\n".join(text_blocks(row.get("content"))), self.turn)
            case {"type": "ai-title", "aiTitle": str(title)}:
                self._note("title", title)
            case {"type": "summary", "summary": str(title), "leafUuid": reply}:
                # The title in older versions. A file also holds those of other sessions.
                self._summaries[reply] = title
            case {"type": "custom-title", "customTitle": str(name)}:
                self._note("name", name)
            case {"type": "pr-link", "prUrl": str(url)}:
                self._note("link", url, key=url)
            case {"type": "system", "subtype": "away_summary", "content": str(recap)}:
                self._note("recap", _RECAP_HINT.sub("", recap), key=str(row["timestamp"]))
            case {"type": "system", "commandRun": {"command": "recap"}, "content": str(output)}:
                self._note("recap", element(output, "local-command-stdout"), key=str(row["timestamp"]))
            case _ if row["type"].startswith(_BOOKKEEPING):
                self.left_out["bookkeeping row"] += 1
            case _:
                raise UnknownRow

    def _begin(self, turn_id: str, row: Row) -> Turn:
        branch = row.get("gitBranch") or ""
        turn = self.begin(turn_id, row, row["sessionId"], row.get("cwd", ""), branch)
        turn.project = turn.project or self._project_of(turn.folder)
        turn.branch = branch or turn.branch
        return turn

    def _note(self, type: DetailType, text: str, key: str = "") -> None:
        if text := text.strip():
            self._details.append(_DetailRow(self._offset, type, text, key))

    def _place_details(self, turns: list[Turn]) -> None:
        """A detail is stored with a turn's messages, but its row may precede them all, or follow a bare `/exit`."""
        titles = [
            _DetailRow(self._reply_offsets[reply], "title", title)
            for reply, title in self._summaries.items()
            if reply in self._reply_offsets
        ]
        for offset, type, text, key in (*titles, *self._details):
            turn = turns[max(bisect_right(turns, offset, key=lambda turn: turn.offset) - 1, 0)]
            # Reading the first turn again has to find what came before it.
            turn.offset = min(turn.offset, offset)
            # The host repeats a title or a link many times in a turn.
            turn.details = [detail for detail in turn.details if (detail.type, detail.key) != (type, key)]
            turn.details.append(SessionDetail(type=type, text=text, time=turn.ended, key=key))


def _drop_repeated_command(previous: Turn, turn: Turn) -> None:
    """After `/plan WORDS`, the host sends the words again as a prompt."""
    if previous is not turn and len(previous.prompts) == 1 and not previous.replies:
        name, _, arguments = previous.prompts[0].partition(" ")
        if name.startswith("/") and [arguments] == turn.prompts:
            previous.prompts.clear()


def _restore_order(turns: list[Turn]) -> None:
    """On resuming, version 1 stamps every earlier reply with the present time. Prompts keep theirs."""
    for turn, following in pairwise(turns):
        if turn.started < following.started < turn.ended:
            turn.ended = following.started - 1
            for action in turn.actions.values():
                action.time = min(action.time, turn.ended)


class History(TranscriptHistory):
    reader = Transcript
    subfolder = "projects"

    def recognises(self, path: Path, head: bytes, rows: Sequence[Row]) -> bool:
        """Another host's rows have the same keys, but its messages have `parts`."""
        has_parts = any(isinstance(message := row.get("message"), dict) and "parts" in message for row in rows)
        return not has_parts and super().recognises(path, head, rows)

    def project_of(self, folder: str, transcript: Path) -> str:
        return _project_of(folder, transcript)

    def project_of_memory(self, folder: Path) -> str | None:
        transcripts = sorted(folder.parent.glob("*.jsonl")) if folder.parent.parent.name == self.subfolder else []
        return next(filter(None, map(_first_folder, transcripts)), None)


def _project_of(folder: str, transcript: Path) -> str:
    # The working folder follows the agent's `cd`. The transcript's folder is named after the first one.
    for candidate in paths.ancestors(folder):
        if re.sub(r"[^A-Za-z0-9]", "-", candidate).lower() == transcript.parent.name.lower():
            return candidate
    return _first_folder(transcript) or folder


def _first_folder(transcript: Path) -> str | None:
    with suppress(OSError, TypeError, ValueError):
        return next((check_folder(row["cwd"]) for row in islice(JsonLines(transcript), 100) if row.get("cwd")), None)
    return None
