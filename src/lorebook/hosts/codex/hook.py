"""Codex's hook payloads."""

from lorebook.hosts.codex.prompts import typed
from lorebook.hosts.hook_event import HookEvent, text_of
from lorebook.hosts.standard_hooks import StandardEvent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    event = StandardEvent(payload)
    if payload.get("agent_id"):
        # A subagent inherits the briefing with the history, and its prompts are not the user's.
        return event
    if event.name == "SessionStart":
        event.brief = not event.is_briefed(carrier=b'"role":"developer"', compaction=b'"type":"compacted"')
    prompt, reply = typed(text_of(payload, "prompt")), text_of(payload, "last_assistant_message")
    event.read_turn(text_of(payload, "turn_id"), prompt, reply)
    return event
