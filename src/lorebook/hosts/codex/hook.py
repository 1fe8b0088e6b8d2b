"""Codex's hook payloads."""

from lorebook.base import markers
from lorebook.hosts.briefing_check import holds_briefing
from lorebook.hosts.hook_event import HookEvent, text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

BRIEFING_LIMIT = markers.BRIEFING_LIMIT


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    turn = text_of(payload, "turn_id")
    if payload.get("agent_id"):
        # A subagent inherits the briefing with the history, and its prompts are not the user's.
        return HookEvent(payload)
    match payload.get("hook_event_name"):
        case "SessionStart":
            briefed = holds_briefing(
                text_of(payload, "transcript_path"),
                carrier=b'"role":"developer"',
                compaction=b'"type":"compacted"',
            )
            return HookEvent(payload, brief=not briefed)
        case "UserPromptSubmit":
            prompt = text_of(payload, "prompt")
            return HookEvent(payload, turn=turn, prompt=prompt, query=prompt)
        case "Stop":
            reply = text_of(payload, "last_assistant_message")
            return HookEvent(payload, turn=turn, reply=reply, settled=True)
        case "SessionEnd":
            return HookEvent(payload, settled=True)
    return HookEvent(payload)
