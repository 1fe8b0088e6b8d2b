"""Claude Code's hook payloads."""

from lorebook.hosts.claude.prompts import typed
from lorebook.hosts.hook_event import HookEvent, text_of
from lorebook.hosts.standard_hooks import StandardEvent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# A launch sets this variable, having put the briefing in the system prompt.
BRIEFED = "LOREBOOK_CLAUDE_BRIEFED"


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    event = StandardEvent(payload)
    match event.name:
        case "SessionStart" if environ.get(BRIEFED):
            _unset_for_commands(environ)
        case "SessionStart" if payload.get("source") == "resume":
            event.brief = not event.is_briefed(
                carrier=b'"type":"hook_additional_context"', compaction=b'"subtype":"compact_boundary"'
            )
        case "SessionStart":
            event.brief = True
        case "SubagentStart":
            event.brief = event.for_subagent = True
        case _:
            prompt, reply = typed(text_of(payload, "prompt")), text_of(payload, "last_assistant_message")
            event.read_turn(text_of(payload, "prompt_id"), prompt, reply)
    return event


def _unset_for_commands(environ: "Mapping[str, str]") -> None:
    """A plain `claude` that the agent starts has no briefing in its prompt, and must not think so."""
    if script := environ.get("CLAUDE_ENV_FILE"):
        with open(script, "a") as file:
            file.write(f"unset {BRIEFED}\n")
