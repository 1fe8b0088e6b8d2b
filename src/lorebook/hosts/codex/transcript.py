"""Codex's rollouts, old and new. Only `event_msg` rows are read: the others repeat them, with noise."""

from lorebook.base.jsonl import Row
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader, UnknownRow, check_folder

_BOOKKEEPING = (
    *("compacted", "event_msg", "inter_agent_communication_metadata", "response_item", "session_meta"),
    *("token_usage_record", "turn_context", "world_state"),
)


class Transcript(TurnReader):
    has_header = True

    _session = ""
    _folder = ""
    _branch = ""
    _is_subagent = False
    _has_turn_ids = False

    @staticmethod
    def recognises(row: Row) -> bool:
        return "payload" in row and row.get("type") in _BOOKKEEPING

    def take(self, row: Row) -> None:
        if self._is_subagent:
            return
        match row["type"], row["payload"]:
            case "session_meta", meta if not self._session:
                self._session, self._folder = meta["id"], meta.get("cwd", "")
                self._branch = (meta.get("git") or {}).get("branch") or ""
                self._is_subagent = meta.get("thread_source") == "subagent" or (
                    isinstance(meta.get("source"), dict) and "subagent" in meta["source"]
                )
            case "turn_context", {"cwd": str(folder)}:
                # A session can be resumed in another folder.
                self._folder = check_folder(folder)
                if self.turn and self._has_turn_ids:
                    self.turn.folder = folder
            case "event_msg", event:
                self._take_event(event, row)
            case type, _ if type not in _BOOKKEEPING:
                raise UnknownRow

    def _take_event(self, event: Row, row: Row) -> None:
        match event:
            case {"type": "task_started", "turn_id": turn_id}:
                self._has_turn_ids = True
                self._begin(turn_id, row)
            case {"type": "user_message", "message": text}:
                if not self._has_turn_ids:
                    self._begin(f"{self._session}@{row['timestamp']}", row)
                self.prompt(text, row)
            case {"type": "agent_message", "message": text}:
                self.reply(text, row)
            case {"type": "item_completed", "item": {"type": "UserMessage", "content": parts}}:
                self._begin(event["turn_id"], row)
                self.prompt(_text(parts), row)
            case {"type": "item_completed", "item": {"type": "AgentMessage", "content": parts}}:
                self._begin(event["turn_id"], row)
                self.reply(_text(parts), row)
            case {"type": "patch_apply_end", "changes": paths} | {"item": {"type": "FileChange", "changes": paths}}:
                for path in paths:
                    self.touch(path)

    def _begin(self, turn_id: str, row: Row) -> None:
        # A torn first row leaves only the file's name, which ends in the session's id.
        self.begin(turn_id, row, self._session or self.path.stem[-36:], self._folder, self._branch)


class History(TranscriptHistory):
    reader = Transcript
    subfolder = "sessions"


def _text(parts: list[Row]) -> str:
    return "\n".join(part["text"] for part in parts if "text" in part)
