"""Rollouts from before September 2025: a header, and then the model's own items, with no envelope and no time."""

import re

from lorebook.base.jsonl import Row
from lorebook.base.times import parse_time
from lorebook.hosts.codex.prompts import tagged, typed
from lorebook.hosts.codex.results import text_of
from lorebook.hosts.transcripts import UnknownRow

_ITEMS = ("message", "reasoning", "function_call", "function_call_output", "local_shell_call", "web_search_call")
_FOLDER = re.compile(r"(?:<cwd>|Current working directory: )([^<\n]+)")


def is_header(row: Row) -> bool:
    return {"id", "timestamp"} <= row.keys() <= {"id", "timestamp", "instructions", "git"} and len(row) > 2


class BareRows:
    """Gives such rows the form of later ones."""

    def __init__(self) -> None:
        self._time = 0

    def enveloped(self, row: Row) -> Row:
        if is_header(row):
            self._time = self._time or parse_time(row["timestamp"])
        if not self._time:
            raise UnknownRow
        # A millisecond for each row keeps their order, and gives each turn an id of its own.
        self._time += 1
        type, payload = _type_and_payload(row)
        return {"timestamp": self._time, "type": type, "payload": payload}


def _type_and_payload(row: Row) -> tuple[str, Row]:
    match row:
        case {"type": "message", "role": "user"}:
            text = text_of(row["content"])
            if not typed(text) and (folder := _FOLDER.search(tagged(text, "environment_context"))):
                return "turn_context", {"cwd": folder[1].strip()}
            return "event_msg", {"type": "user_message", "message": text}
        case {"type": "message", "role": "assistant"}:
            return "event_msg", {"type": "agent_message", "message": text_of(row["content"])}
        case {"type": str(type)} if type in _ITEMS or type.startswith("custom_tool_call"):
            return "response_item", row
        case {"record_type": "state"}:
            return "world_state", row
    if is_header(row):
        return "session_meta", row
    raise UnknownRow
