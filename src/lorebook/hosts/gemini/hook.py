"""Gemini CLI's hook payloads."""

import json

from lorebook.base.markers import BRIEFING_START, without_spans
from lorebook.hosts.hook_event import HookEvent, ToolResult, fields_of, text_of
from lorebook.hosts.standard_hooks import BRIEFING, StandardEvent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

_NOT_TYPED = ("<session_context>", "- **Workspace Directories:**")


def typed(text: str) -> str:
    """The part of a user message that the person wrote: no hook text, and no contents of `@file`."""
    text = text.partition("\n--- Content from referenced files ---")[0]
    text = without_spans(text, "<hook_context>", "</hook_context>").strip()
    return "" if text.startswith(_NOT_TYPED) else text


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    event, prompt = StandardEvent(payload), typed(text_of(payload, "prompt"))
    match event.name:
        case "BeforeAgent":
            # Text from SessionStart is lost on resume, on /clear and at compression, which has no event.
            event.brief, event.query = not _is_briefed(event), prompt
        case "AfterAgent":
            event.prompt, event.reply, event.settled = prompt, text_of(payload, "prompt_response"), True
        case "AfterTool":
            event.tool = _tool_result(event, payload)
        case "SessionEnd":
            event.settled = True
    return event


def _tool_result(event: StandardEvent, payload: "Mapping[str, object]") -> ToolResult | None:
    arguments, response = fields_of(payload, "tool_input"), fields_of(payload, "tool_response")
    if payload.get("tool_name") == "read_file" and not response.get("error"):
        return ToolResult(event.folder, file=text_of(arguments, "file_path"), subagent=_running_subagent(event))
    if payload.get("tool_name") != "run_shell_command":
        return None

    from lorebook.hosts.gemini import shell_results  # No other event needs its patterns compiled.

    text = shell_results.unwrapped(text_of(response, "llmContent"))
    result = shell_results.parse(text, "failed" if response.get("error") else "ok")
    return ToolResult(
        event.folder,
        command=text_of(arguments, "command"),
        output=result.printed,
        has_failed=result.status == "failed",
        subagent=_running_subagent(event),
    )


def _running_subagent(event: StandardEvent) -> str:
    """A subagent's payloads look like its parent's, but the parent's transcript then ends with the call that waits."""
    calls = event.last_row_with('"toolCalls":[').get("toolCalls", ())
    waiting = (call for call in calls if call.get("status") not in ("success", "error", "cancelled"))
    return next((text_of(call, "id") for call in waiting if call.get("name") == "invoke_agent"), "")


def _is_briefed(event: StandardEvent) -> bool:
    """Replay the transcript's edits, following only the messages that carry a briefing."""
    carriers = set()
    for line in event.transcript_lines():
        if BRIEFING not in line and not line.startswith(b'{"$patch"'):
            continue
        try:
            row = json.loads(line)
        except ValueError:
            continue
        patch = row.get("$patch", {})
        for message in patch.get("updates", [row]):
            if BRIEFING_START in str(message.get("content")):
                carriers.add(message.get("id"))
            elif "content" in message:
                carriers.discard(message.get("id"))
        carriers.difference_update(patch.get("removeIds", ()))
    return bool(carriers)
