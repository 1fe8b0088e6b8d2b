"""The payloads of `plugin.js`, for a host that takes a plugin in place of hooks."""

import json

from lorebook.hosts.hook_event import HookEvent, ToolResult, text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class PluginEvent(HookEvent):
    """Nothing is captured from a payload. The host's own history has it all by the end of the turn."""

    def __init__(self, payload: "Mapping[str, object]") -> None:
        super().__init__(text_of(payload, "session"), text_of(payload, "folder"), text_of(payload, "transcript"))
        self.name = text_of(payload, "event")
        if self.name == "prompt":
            self.query, self.brief = text_of(payload, "prompt"), payload.get("brief") is True
        elif self.name == "tool":
            file, command, output = (text_of(payload, key) for key in ("file", "command", "output"))
            self.tool = ToolResult(
                self.folder, file=file, command=command, output=output, has_failed=payload.get("failed") is True
            )
        elif self.name in ("idle", "end"):
            self.settled, self.turn = True, text_of(payload, "turn")

    def answer(self, briefing: str, recall: str) -> str:
        return json.dumps({"briefing": briefing, "recall": recall})
