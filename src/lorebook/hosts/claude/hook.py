"""Claude Code's hook payloads."""

import re

from lorebook.hosts.hook_event import HookEvent, text_of
from lorebook.hosts.standard_hooks import StandardEvent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# A launch sets this variable, having put the briefing in the system prompt.
BRIEFED = "LOREBOOK_CLAUDE_BRIEFED"

# The host writes these in the user's role.
_NOT_TYPED = (
    "<task-notification>",
    "<command-name>",
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "[Request interrupted",
)


def typed(text: str) -> str:
    """The part of a user message that the person wrote or pasted."""
    if text.lstrip().startswith(_NOT_TYPED):
        return ""
    if "<pasted_content" in text:
        return re.sub(r'</?pasted_content id="\w+">\n?', "", text).strip()
    return text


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
