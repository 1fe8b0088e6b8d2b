"""How a command or a patch ended, in each of the forms in which Codex has recorded that."""

import json
import re
from typing import Any, NamedTuple

from lorebook.base.jsonl import Row
from lorebook.base.values.items import ActionStatus

_STATE = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (?P<exit>-?\d+)|Process running with session ID (?P<process>\d+))$",
    re.MULTILINE,
)
_REJECTION = re.compile(r"rejected by user", re.IGNORECASE)
_QUOTED_EXIT = re.compile(r"\bexit_code: (\d+)")
_QUOTED_OUTPUT = re.compile(r'(?:aggregated_output: StreamOutput \{ text|SandboxDenied \{ message): (\\?")')
_KILLED_AT_EXIT = -1


class Result(NamedTuple):
    """`process` is the number by which later calls ask after a command that is still running."""

    status: ActionStatus
    exit: int | None = None
    printed: str = ""
    process: str = ""


def of_event(event: Row) -> Result:
    """From an item, or from the `exec_command_end` or `patch_apply_end` of older versions."""
    if event.get("status") == "declined":
        return Result("rejected")
    printed = text_of(event.get("aggregated_output") or "")
    if (exit := event.get("exit_code")) is not None:
        return _exited(exit, printed)
    has_failed = event.get("status") == "failed" or event.get("success") is False
    return Result("failed" if has_failed else "ok", printed=printed)


def of_output(output: str) -> Result:
    """From the text that the model was given."""
    match json_in(output):
        case {"output": str(printed), "metadata": {"exit_code": exit}}:
            return _exited(exit, printed)
    header, has_header, printed = output.partition("\nOutput:\n")
    if has_header and (state := _STATE.search(header)):
        if state["process"]:
            return Result("unknown", printed=printed, process=state["process"])
        return _exited(state["exit"], printed)
    if output.startswith("Success."):
        return Result("ok")
    if output.startswith("aborted"):
        return Result("unknown")
    return Result("rejected") if _REJECTION.search(output.partition("\n")[0][-100:]) else _not_run(output)


def text_of(content: Any) -> str:
    """A message's content and a call's output are text, or a list of parts of which some are."""
    if isinstance(content, str):
        return content
    if isinstance(content, dict):
        return text_of(content["content"])
    return "\n".join(part["text"] for part in content if "text" in part)


def json_in(text: str) -> Any:
    """None where it is not JSON, as when a tool answers with an error."""
    try:
        return json.loads(text)
    except ValueError:
        return None


def _exited(code: int | str, printed: str) -> Result:
    if (exit := int(code)) == _KILLED_AT_EXIT:
        return Result("unknown", printed=printed)
    return Result("failed" if exit else "ok", exit, printed)


def _not_run(error: str) -> Result:
    """The sandbox's refusal is a dump of Rust values, with the command's output quoted once or twice inside."""
    exit = _QUOTED_EXIT.search(error)
    if quoted := _QUOTED_OUTPUT.search(error):
        printed = error[quoted.start(1) :]
        for _ in quoted[1]:
            printed = _unescaped(printed)
        error = printed or error
    return Result("failed", int(exit[1]) if exit else None, error)


def _unescaped(quoted: str) -> str:
    """Take off one level of quoting, and stop at that level's closing quote."""
    inside = re.match(r'"?((?>(?:[^"\\]|\\.)*))', quoted)
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    return re.sub(r"\\(.)", lambda escape: escapes.get(escape[1], escape[1]), inside[1]) if inside else ""
