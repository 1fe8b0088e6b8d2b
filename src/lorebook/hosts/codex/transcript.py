"""Codex's rollouts, old and new. Words are read from `event_msg` rows: the others repeat them, with noise."""

import json
from collections.abc import Iterator, Sequence, Set
from itertools import islice
from pathlib import Path

from lorebook.base.errors import InvalidInput
from lorebook.base.jsonl import ZSTANDARD, JsonLines, Row
from lorebook.base.times import parse_time
from lorebook.base.values.turns import Turn
from lorebook.hosts.codex import bare_rows
from lorebook.hosts.codex.prompts import ANSWERS_TAG, NOTIFICATION_TAG, tagged, typed
from lorebook.hosts.codex.results import json_in, text_of
from lorebook.hosts.codex.titles import indexed_title
from lorebook.hosts.codex.tool_calls import ToolCalls
from lorebook.hosts.history import ImportContext, TurnGroup
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader, UnknownRow, check_folder

_ROW_TYPES = (
    *("compacted", "event_msg", "inter_agent_communication_metadata", "response_item", "retained_context"),
    *("session_meta", "token_usage_record", "turn_context", "world_state"),
)
_BOOKKEEPING = "bookkeeping row"
_ARCHIVE = "archived_sessions"
_COMPRESSED = ".jsonl.zst"


class Transcript(TurnReader):
    """A reading from the middle knows no branch but the session's first, until a command shows another."""

    has_header = True

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        super().__init__(path, known_folders)
        self._calls = ToolCalls(self.left_out)
        self._bare_rows = bare_rows.BareRows()
        self._session = self._folder = self._remote = self._early_title = ""
        self._is_subagent = self._has_turn_ids = False

    @staticmethod
    def recognises(row: Row) -> bool:
        return ("payload" in row and row.get("type") in _ROW_TYPES) or bare_rows.is_header(row)

    def read(self, start: int = 0) -> list[Turn]:
        super().read(start)
        self._calls.finish()
        turns = [turn for turn in self._turns.values() if turn.prompts or turn.replies or turn.actions]
        for turn in turns:
            self._complete(turn)
        # A title is stored with a turn's messages.
        self.turn = next((turn for turn in reversed(turns) if turn.prompts or turn.replies), None)
        if title := indexed_title(self.path, self._session) or self._early_title:
            self.describe("title", title)
        return turns

    def take(self, row: Row) -> None:
        if self._is_subagent:
            self.left_out["row of a subagent's own transcript"] += 1
            return
        if "payload" not in row:
            row = self._bare_rows.enveloped(row)
        match row["type"], row["payload"]:
            case "session_meta", meta if not self._session:
                self._take_header(meta)
            case "turn_context", {"cwd": str(folder)}:
                # A session can be resumed in another folder.
                self._folder = check_folder(folder)
                if self.turn and self._has_turn_ids:
                    self.turn.folder = folder
            case "event_msg", event:
                self._take_event(event, row)
            case "response_item", item:
                self._take_model_item(item, row)
            case type, _ if type in _ROW_TYPES:
                self.left_out[_BOOKKEEPING] += 1
            case _:
                raise UnknownRow

    def _take_header(self, meta: Row) -> None:
        self._session, self._folder = meta["id"], meta.get("cwd", "")
        self._is_subagent = meta.get("thread_source") == "subagent" or (
            isinstance(meta.get("source"), dict) and "subagent" in meta["source"]
        )
        git = meta.get("git") or {}
        self._calls.branch, self._remote = git.get("branch") or "", str(git.get("repository_url") or "")

    def _take_event(self, event: Row, row: Row) -> None:
        match event["type"]:
            case "task_started" if "turn_id" in event:
                self._has_turn_ids = True
                self._begin(row, event["turn_id"])
            case "user_message":
                if not self._has_turn_ids:
                    self._begin(row)
                self._take_prompt(event["message"], row)
            case "agent_message":
                self._current(row)
                self.reply(event["message"], row)
            case "item_completed":
                self._take_item(event["item"], event, row)
            case "exec_command_end" | "patch_apply_end":
                self._take_end(event.get("call_id", ""), event, event, row)
            case "thread_name_updated" if isinstance(title := event.get("thread_name"), str):
                self._early_title = "" if self.turn else title
                self.describe("title", title)
            case _:
                self.left_out[_BOOKKEEPING] += 1

    def _take_item(self, item: Row, event: Row, row: Row) -> None:
        match item["type"]:
            case "UserMessage":
                self._begin(row, event["turn_id"])
                self._take_prompt(text_of(item["content"]), row)
            case "AgentMessage":
                self._begin(row, event["turn_id"])
                self.reply(text_of(item["content"]), row)
            case "Plan":
                turn = self._current(row)
                self.activity(turn).plan(item["text"])
                turn.ended = max(turn.ended, parse_time(row["timestamp"]))
            case "CommandExecution" | "FileChange":
                self._take_end(item["id"], item, event, row)
            case _:
                self.left_out[_BOOKKEEPING] += 1

    def _take_model_item(self, item: Row, row: Row) -> None:
        match item["type"]:
            case "function_call" | "custom_tool_call" | "local_shell_call":
                self._calls.take_call(item, self._current(row), parse_time(row["timestamp"]))
            case "function_call_output" | "custom_tool_call_output" if self.turn:
                self._calls.take_output(item, self.turn)
            case "agent_message":
                self.activity(self._current(row)).report(text_of(item["content"]).partition("Payload:\n")[2])
            case "message" if item["role"] == "user" and (notice := tagged(text_of(item["content"]), NOTIFICATION_TAG)):
                self._calls.take_agent_status(json.loads(notice)["status"], self._current(row))
            case _:
                self.left_out[_BOOKKEEPING] += 1

    def _take_prompt(self, text: str, row: Row) -> None:
        turn = self._current(row)
        answers = json_in(tagged(text, ANSWERS_TAG)) or ()
        for answer in answers:
            self.activity(turn).answer(answer["question"], answer["answer"])
        if words := typed(text):
            self.prompt(words, row)
        elif text and not answers:
            self.left_out["prompt that the host wrote"] += 1

    def _take_end(self, id: str, ended: Row, event: Row, row: Row) -> None:
        turn, time = self._current(row), parse_time(row["timestamp"])
        is_from_this_turn = not self._has_turn_ids or event.get("turn_id", turn.id) == turn.id
        self._calls.take_end(id, ended, turn, time, is_from_this_turn=is_from_this_turn)

    def _current(self, row: Row) -> Turn:
        """What comes before any prompt has a turn of its own."""
        return self.turn or self._begin(row)

    def _begin(self, row: Row, turn_id: str | None = None) -> Turn:
        # A torn first row leaves only the file's name, which ends in the session's id.
        session = self._session or Path(self.path.name.removesuffix(".zst")).stem[-36:]
        turn_id = f"{self._session}@{row['timestamp']}" if turn_id is None else turn_id
        return self.begin(turn_id, row, session, self._folder, self._calls.branch)

    def _complete(self, turn: Turn) -> None:
        self.turn, turn.remote = turn, self._remote
        # Actions were added as they ended.
        turn.actions = dict(sorted(turn.actions.items(), key=lambda pair: pair[1].time))
        for action in turn.actions.values():
            if action.type == "edit" and action.status == "ok":
                self.touch(action.text)


class History(TranscriptHistory):
    reader = Transcript
    subfolder = "sessions"

    def files_in(self, folder: Path) -> list[Path] | None:
        if (files := super().files_in(folder)) is None:
            return None
        home = folder.resolve().parent if folder.resolve() == self.folder().resolve() else folder
        compressed = (home / self.subfolder).rglob(f"*{_COMPRESSED}")
        archived = (file for file in (home / _ARCHIVE).rglob("*") if file.name.endswith((".jsonl", _COMPRESSED)))
        return [*sorted([*archived, *compressed]), *files]

    def recognises(self, path: Path, head: bytes, rows: Sequence[Row]) -> bool:
        if head.startswith(ZSTANDARD) and path.name.endswith(_COMPRESSED):
            # By its name if possible, so that damage is reported as such.
            return path.name.startswith("rollout-") or any(map(Transcript.recognises, islice(JsonLines(path), 20)))
        return super().recognises(path, head, rows)

    def read(self, path: Path, context: ImportContext) -> Iterator[TurnGroup]:
        try:
            yield from super().read(path, context)
        except InvalidInput as error:
            context.tally.skip("oversized session", str(error))

    def copies_of(self, sessions: Set[str]) -> list[Path]:
        # Ids begin with the time, so only a whole one tells a session from its neighbours.
        folders = (self.folder(), self.folder().with_name(_ARCHIVE))
        files = (file for folder in folders for file in sorted(folder.rglob("*.json*")))
        return [file for file in files if any(session in file.name for session in sessions)]
