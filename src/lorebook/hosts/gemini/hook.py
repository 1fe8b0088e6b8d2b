"""Gemini CLI's hook payloads."""

import json

from lorebook.base.markers import BRIEFING_START, without_spans
from lorebook.hosts.hook_event import HookEvent, text_of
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
        case "SessionEnd":
            event.settled = True
    return event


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
