"""Copilot CLI's hook payloads. They do not name their event, so each is known by its fields."""

import json
import os
import time

from lorebook.hosts.hook_event import HookEvent, ToolResult, fields_of, last_prompt, last_row, text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

HOOKS_FILE = "hooks/lorebook.json"
LAUNCHED = "LOREBOOK_COPILOT_LAUNCHED"
_PROMPT = '"type":"user.message"'
_EXIT = "completed with exit code "
_WAITS, _WAIT = 20, 0.05


class _Event(HookEvent):
    def answer(self, briefing: str, recall: str) -> str:
        return json.dumps({"additionalContext": super().answer(briefing, recall)})


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    # A hook that was written for another host gets the same fields in snake case.
    session = text_of(payload, "sessionId") or text_of(payload, "session_id")
    transcript = os.path.join(home_folder(environ), "session-state", os.path.basename(session), "events.jsonl")
    event = _Event(
        session,
        text_of(payload, "cwd"),
        text_of(payload, "transcriptPath") or text_of(payload, "transcript_path") or transcript,
    )
    # The last is from Copilot Chat in VS Code, which is another program that reads the same hooks.
    if payload.keys() & {"parentAgentId", "parent_agent_id", "agentId", "agent_id", "hookEventName"}:
        return event
    if "source" in payload:
        event.brief = True  # On a resume, no answer would take the old briefing away.
    elif "prompt" in payload and "transformedPrompt" not in payload:
        event.prompt = event.query = text_of(payload, "prompt")
        # A compaction drops the briefing, and no session starts.
        event.brief = (
            last_row(event.transcript, '"type":"session.compaction_complete"')[0]
            > last_row(event.transcript, _PROMPT)[0]
        )
    elif "toolResult" in payload:
        event.tool = _tool_result(payload, event.folder)
    elif payload.keys() & {"stopReason", "stop_reason"}:
        event.settled, event.turn = True, _turn_once_written(event.transcript)
    elif "reason" in payload:
        event.settled = True
    return event


def is_installed(environ: "Mapping[str, str]") -> bool:
    return LAUNCHED in environ or os.path.exists(os.path.join(home_folder(environ), HOOKS_FILE))


def home_folder(environ: "Mapping[str, str]") -> str:
    return environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")


def without_status(result: str) -> str:
    """A command's own output."""
    printed, _, last = result.rpartition("\n")
    return printed if last.startswith("<") and _EXIT in last else result


def _turn_once_written(transcript: str) -> str:
    """The reply, and even the file, may reach the disk only after the hook has started."""
    for _attempt in range(_WAITS):
        asked, _ = last_prompt(transcript, _PROMPT)
        answered, reply = last_row(transcript, '"type":"assistant.message"')
        if answered > asked and not fields_of(reply, "data").get("toolRequests"):
            break
        time.sleep(_WAIT)
    return text_of(fields_of(last_prompt(transcript, _PROMPT)[1], "data"), "messageId")


def _tool_result(payload: "Mapping[str, object]", folder: str) -> ToolResult | None:
    arguments, result = fields_of(payload, "toolArgs"), text_of(fields_of(payload, "toolResult"), "textResultForLlm")
    if payload.get("toolName") == "view":
        return ToolResult(folder, file=text_of(arguments, "path"))
    if payload.get("toolName") not in ("bash", "powershell"):
        return None
    has_failed = (output := without_status(result)) != result and not result.endswith(f"{_EXIT}0>")
    return ToolResult(folder, command=text_of(arguments, "command"), output=output, has_failed=has_failed)
