"""Gemini CLI's hook payloads."""

from lorebook.hosts.events import HookEvent, text_of
from lorebook.model.spans import without_spans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

BRIEFING_LIMIT = 9_800

_NOT_TYPED = ("<session_context>", "- **Workspace Directories:**")


def typed(text: str) -> str:
    """The part of a user message that the person wrote: no hook text, and no contents of `@file`."""
    text = text.partition("\n--- Content from referenced files ---")[0]
    text = without_spans(text, "<hook_context>", "</hook_context>").strip()
    return "" if text.startswith(_NOT_TYPED) else text


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    prompt = typed(text_of(payload, "prompt"))
    match payload.get("hook_event_name"):
        case "BeforeAgent":
            return HookEvent(payload, brief=True, query=prompt)
        case "AfterAgent":
            return HookEvent(payload, prompt=prompt, reply=text_of(payload, "prompt_response"), settled=True)
        case "SessionEnd":
            return HookEvent(payload, settled=True)
    return HookEvent(payload)
