"""Claude Code's hook payloads."""

from lorebook.hosts.events import HookEvent, text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

BRIEFING_LIMIT = 9_800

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
    """The part of a user message that the person wrote."""
    return "" if text.lstrip().startswith(_NOT_TYPED) else text


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    turn = text_of(payload, "prompt_id")
    match payload.get("hook_event_name"):
        case "SessionStart" | "SubagentStart":
            return HookEvent(payload, brief=True)
        case "UserPromptSubmit":
            prompt = typed(text_of(payload, "prompt"))
            return HookEvent(payload, turn=turn, prompt=prompt, query=prompt)
        case "Stop":
            reply = text_of(payload, "last_assistant_message")
            return HookEvent(payload, turn=turn, reply=reply, settled=True)
        case "SessionEnd":
            return HookEvent(payload, settled=True)
    return HookEvent(payload)
