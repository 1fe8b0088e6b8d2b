"""Qwen Code's hook payloads."""

from lorebook.hosts.hook_event import HookEvent, ToolResult, fields_of, last_prompt, text_of
from lorebook.hosts.standard_hooks import StandardEvent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    event = StandardEvent(payload)
    match event.name:
        case "SessionStart":
            event.brief = True  # The host never stores it.
        case "UserPromptSubmit":
            # This comes again after every tool, with an empty prompt. `prompt` may have text that nobody typed.
            event.prompt = text_of(payload, "submitted_prompt") if payload.get("prompt") else ""
            event.query = event.prompt or text_of(payload, "prompt")
        case "PostToolUse" | "PostToolUseFailure":
            event.tool = _tool_result(payload, event.folder)
        case "Stop":
            # The transcript does not have the payload's `prompt_id`, and may not have the reply yet.
            turn = text_of(last_prompt(event.transcript, '"provenance":"real_user"')[1], "uuid")
            event.read_turn(turn, "", text_of(payload, "last_assistant_message"))
        case "SessionEnd":
            event.settled = True
    return event


def printed_in(report: str) -> str:
    """A command's own output, from the host's report on it."""
    return report.partition("\nOutput: ")[2].rpartition("\nError: ")[0]


def _tool_result(payload: "Mapping[str, object]", folder: str) -> ToolResult | None:
    arguments, error = fields_of(payload, "tool_input"), text_of(payload, "error")
    if payload.get("tool_name") == "read_file" and not error:
        return ToolResult(folder, file=text_of(arguments, "file_path"))
    if payload.get("tool_name") != "run_shell_command" or payload.get("is_interrupt"):
        return None
    output = printed_in(error or text_of(fields_of(payload, "tool_response"), "llmContent"))
    return ToolResult(folder, command=text_of(arguments, "command"), output=output, has_failed=bool(error))
