"""Codex's hook payloads."""

from lorebook.base import paths
from lorebook.hosts.codex.prompts import typed
from lorebook.hosts.hook_event import HookEvent, ToolResult, fields_of, text_of
from lorebook.hosts.standard_hooks import StandardEvent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    event = StandardEvent(payload)
    if event.name == "PostToolUse" and payload.get("tool_name") == "Bash":
        event.tool = _tool_result(event, payload)
    if payload.get("agent_id"):
        # A subagent inherits the briefing with the history, and its prompts are not the user's.
        return event
    if event.name == "SessionStart":
        event.brief = not event.is_briefed(carrier=b'"role":"developer"', compaction=b'"type":"compacted"')
    prompt, reply = typed(text_of(payload, "prompt")), text_of(payload, "last_assistant_message")
    event.read_turn(text_of(payload, "turn_id"), prompt, reply)
    return event


def _tool_result(event: StandardEvent, payload: "Mapping[str, object]") -> ToolResult:
    # The payload has neither the exit status nor the command's own folder. The transcript has both by now.
    row = event.last_row_with(f'"CommandExecution","id":"{text_of(payload, "tool_use_id")}"')
    item = fields_of(fields_of(row, "payload"), "item")
    return ToolResult(
        _path_of(text_of(item, "cwd")) or event.folder,
        command=text_of(fields_of(payload, "tool_input"), "command"),
        output=text_of(payload, "tool_response"),
        has_failed=item.get("status") == "failed",
        shell_reads_files=True,
        subagent=text_of(payload, "agent_id"),
    )


def _path_of(url: str) -> str:
    if "%" in url:
        from urllib.parse import unquote  # Slow to load, and few folders need it.

        url = unquote(url)
    return paths.of_url(url)
