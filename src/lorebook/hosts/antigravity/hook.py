"""Antigravity's hook payloads. Older versions do not name the event, so each is known by its fields."""

import json
import os
import re

from lorebook.hosts.hook_event import HookEvent, ToolResult, fields_of, last_prompt, last_row, text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

TRANSCRIPT = "transcript_full.jsonl"


class _Event(HookEvent):
    def answer(self, briefing: str, recall: str) -> str:
        return json.dumps({"injectSteps": [{"systemMessage": {"systemMessage": super().answer(briefing, recall)}}]})


def read(payload: "Mapping[str, object]", environ: "Mapping[str, str]") -> HookEvent:
    folders, named = payload.get("workspacePaths"), text_of(payload, "transcriptPath")
    folder = str(folders[0]) if isinstance(folders, list) and folders else text_of(payload, "cwd")
    # Its sibling has the same steps, cut short.
    event = _Event(
        text_of(payload, "conversationId"), folder, named and os.path.join(os.path.dirname(named), TRANSCRIPT)
    )
    if "terminationReason" in payload:
        event.settled, event.turn = True, turn_id(event.session, last_prompt(event.transcript, '"USER_INPUT"')[1])
    elif payload.get("invocationNum") == 0:
        prompt = text_of(payload, "lastUserInput") or text_of(last_row(event.transcript, '"USER_INPUT"')[1], "content")
        event.query = request_in(prompt)
    elif "invocationNum" in payload:
        event.tool = _last_command(event)
    elif "toolCall" not in payload:
        event.brief = True
    return event


def turn_id(session: str, prompt: "Mapping[str, object]") -> str:
    return f"{session}+{prompt.get('step_index')}"


def request_in(content: str) -> str:
    _, opened, rest = content.partition("<USER_REQUEST>")
    return rest.rpartition("</USER_REQUEST>")[0].strip() if opened else content


def result_of(content: str) -> tuple[int | None, str]:
    """A command's exit code and its output."""
    code = re.search(r"(?:exited with code|failed with exit code:) (-?\d+)", content)
    return int(code[1]) if code else None, re.split(r"(?i)output:\s*", content, maxsplit=1)[-1] if code else ""


def _last_command(event: HookEvent) -> ToolResult | None:
    """The hook after a tool cannot add text, so this is asked before the next request to the model."""
    asked, step = last_row(event.transcript, '"PLANNER_RESPONSE"')
    ended, result = last_row(event.transcript, " code")
    commands = [text_of(fields_of(call, "args"), "CommandLine") for call in step.get("tool_calls", ())]
    if ended <= asked or not any(commands):
        return None
    code, output = result_of(text_of(result, "content"))
    return ToolResult(event.folder, command=list(filter(None, commands))[-1], output=output, has_failed=bool(code))
