"""Cursor's hook payloads."""

import json
import os

from lorebook.base import paths
from lorebook.hosts.hook_event import HookEvent, ToolResult, fields_of, last_prompt, text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

HOOKS_FILE = "~/.cursor/hooks.json"


class _Event(HookEvent):
    def answer(self, briefing: str, recall: str) -> str:
        return json.dumps(
            {**({"continue": True} if self.query else {}), "additional_context": super().answer(briefing, recall)}
        )


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    # A hook runs in Cursor's own folder, and not in the project.
    roots = payload.get("workspace_roots")
    folder = paths.of_url(str(roots[0])) if isinstance(roots, list) and roots else environ.get("CURSOR_PROJECT_DIR", "")
    event = _Event(text_of(payload, "conversation_id"), folder, text_of(payload, "transcript_path"))
    match text_of(payload, "hook_event_name"):
        case "sessionStart":
            event.brief = True
        case "beforeSubmitPrompt":
            event.prompt = event.query = text_of(payload, "prompt")
        case "afterAgentResponse" if not os.path.isfile(event.transcript):
            event.reply = text_of(payload, "text")
        case "postToolUse":
            event.tool = _tool_result(payload, folder)
        case "stop":
            event.settled, event.turn = True, turn_id(event.session, last_prompt(event.transcript, '"role":"user"')[0])
        case "sessionEnd":
            event.settled = True
    return event


def turn_id(session: str, offset: int) -> str:
    """The transcript has no ids, and only grows."""
    return f"{session}+{offset}"


def is_installed(environ: "Mapping[str, str]") -> bool:
    try:
        with open(os.path.expanduser(HOOKS_FILE), "rb") as file:
            return b" hook cursor " in file.read()
    except OSError:
        return False


def _tool_result(payload: "Mapping[str, object]", folder: str) -> ToolResult | None:
    arguments = fields_of(payload, "tool_input")
    if payload.get("tool_name") == "Read":
        return ToolResult(folder, file=text_of(arguments, "file_path") or text_of(arguments, "path"))
    if payload.get("tool_name") != "Shell" or not (text := text_of(payload, "tool_output")).startswith("{"):
        return None
    result = json.loads(text)
    output = "\n".join(filter(None, (text_of(result, key) for key in ("output", "stdout", "stderr"))))
    return ToolResult(
        folder, command=text_of(arguments, "command"), output=output, has_failed=bool(result.get("exitCode"))
    )
