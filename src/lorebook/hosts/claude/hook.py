"""Claude Code's hook payloads."""

from lorebook.hosts.claude.prompts import typed
from lorebook.hosts.hook_event import HookEvent, ToolResult, fields_of, text_of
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
            event.brief = event.own_work_only = payload.get("source") == "compact"
        case "SessionStart" if payload.get("source") == "resume":
            event.brief = not event.is_briefed(
                carrier=b'"type":"hook_additional_context"', compaction=b'"subtype":"compact_boundary"'
            )
        case "SessionStart":
            event.brief = True
        case "SubagentStart":
            event.brief = event.for_subagent = True
        case "PostToolUse" | "PostToolUseFailure":
            event.tool = _tool_result(payload, event.folder, has_failed=event.name == "PostToolUseFailure")
        case _:
            prompt, reply = typed(text_of(payload, "prompt")), text_of(payload, "last_assistant_message")
            event.read_turn(text_of(payload, "prompt_id"), prompt, reply)
    return event


def _tool_result(payload: "Mapping[str, object]", folder: str, *, has_failed: bool) -> ToolResult | None:
    arguments, response = fields_of(payload, "tool_input"), fields_of(payload, "tool_response")
    command, subagent = text_of(arguments, "command"), text_of(payload, "agent_id")
    match payload.get("tool_name"):
        case "Read" if not has_failed:
            return ToolResult(folder, file=text_of(arguments, "file_path"), subagent=subagent)
        case "Bash" if not has_failed:
            output = "\n".join(filter(None, (text_of(response, "stdout"), text_of(response, "stderr"))))
            return ToolResult(folder, command=command, output=output, subagent=subagent)
        # Any other error is a refusal or a cancellation, and not the command's own.
        case "Bash" if text_of(payload, "error").startswith("Exit code ") and not payload.get("is_interrupt"):
            output = text_of(payload, "error").partition("\n")[2]
            return ToolResult(folder, command=command, output=output, has_failed=True, subagent=subagent)
    return None


def _unset_for_commands(environ: "Mapping[str, str]") -> None:
    """A plain `claude` that the agent starts has no briefing in its prompt, and must not think so."""
    if script := environ.get("CLAUDE_ENV_FILE"):
        with open(script, "a", encoding="utf-8", newline="\n") as file:
            file.write(f"unset {BRIEFED}\n")
