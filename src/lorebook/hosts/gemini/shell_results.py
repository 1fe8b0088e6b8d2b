"""The text with which Gemini CLI answers a shell command. It calls a command a success however that ended."""

import re
from typing import NamedTuple

from lorebook.base.values.items import ActionStatus

_OUTPUT = re.compile(r"^Output: (?:\(empty\))?", re.MULTILINE)
# Older versions write every line, with "(none)". Newer ones leave out those that do not apply.
_TRAILER = re.compile(
    r"(?:\nError: \(none\))?"
    r"(?:\nExit Code: (?:(?P<exit>-?\d+)|\(none\)))?"
    r"(?:\nSignal: (?:\(none\)|(?P<signal>\w+)))?"
    r"(?:\nBackground PIDs: .*)?"
    r"(?:\nProcess Group PGID: .*)?\Z"
)
_TRAILER_CHARACTERS = 1_000
_WITHOUT_AN_EXIT: dict[str, ActionStatus] = {
    "Command moved to background": "unknown",
    "Command is running in background": "unknown",
    "Command was cancelled by user before it could complete": "unknown",
    "Command was cancelled by user before it could start": "rejected",
    "Command was automatically cancelled": "failed",
    "Tool execution denied by policy": "rejected",
}
_BRANCH = re.compile(
    r"^(?:(?:Switched to (?:a new |and reset )?branch|Already on) '(\S+)'\s*$"
    r"|On branch (\S+)\s*$"
    r"|\[(\S+) (?:\(root-commit\) )?[0-9a-f]{7,40}\] )",
    re.MULTILINE,
)
_ELSEWHERE = re.compile(r"\b(?:cd|pushd|git -C)\s")


class ShellResult(NamedTuple):
    status: ActionStatus
    exit: int | None
    printed: str


def parse(text: str, status: ActionStatus) -> ShellResult:
    """`status` is that of the tool call."""
    for opening, meaning in _WITHOUT_AN_EXIT.items():
        if text.startswith(opening):
            return ShellResult(meaning, None, text if meaning == "failed" else "")
    output = _OUTPUT.search(text)
    trailer = _TRAILER.search(text, max(0, len(text) - _TRAILER_CHARACTERS))
    if status == "rejected" or not (output and trailer):
        return ShellResult(status, None, text if status == "failed" else "")
    printed = text[output.end() : trailer.start()]
    if exit := int(trailer["exit"] or 0):
        return ShellResult("failed", exit, printed)
    if status == "failed" or trailer["signal"] not in (None, "0"):
        return ShellResult("failed", None, printed)
    return ShellResult("ok", 0, printed)


def branch_shown(command: str, printed: str) -> str:
    """The last branch that Git said it was on. Nothing, if the command may have been run in another repository."""
    shown = _BRANCH.findall(printed) if "git" in command and not _ELSEWHERE.search(command) else []
    return "".join(shown[-1]) if shown else ""
