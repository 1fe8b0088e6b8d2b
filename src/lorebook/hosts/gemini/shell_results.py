"""The text with which Gemini CLI answers a shell command. It calls a command a success however that ended."""

import re

from lorebook.base.markers import without_spans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lorebook.base.values.items import ActionStatus

_WRAPPER = re.compile(r"</?untrusted_context\b[^<>\n]*>")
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
_WITHOUT_AN_EXIT: "dict[str, ActionStatus]" = {
    "Command moved to background": "unknown",
    "Command is running in background": "unknown",
    "Command was cancelled by user before it could complete": "unknown",
    "Command was cancelled by user before it could start": "rejected",
    "Command was automatically cancelled": "failed",
    "Tool execution denied by policy": "rejected",
}


class ShellResult:
    """A plain class, because a hook loads this file."""

    def __init__(self, status: "ActionStatus", exit: int | None, printed: str) -> None:
        self.status = status
        self.exit = exit
        self.printed = printed


def unwrapped(text: str) -> str:
    """A tool's own text, without the host's wrapper and without what hooks added, our recall among it."""
    # From the end first: an opening tag in the output itself must not take the exit code with it.
    if text.endswith("</hook_context>"):
        text = text.rpartition("<hook_context>")[0]
    return _WRAPPER.sub("", without_spans(text, "<hook_context>", "</hook_context>")).strip()


def parse(text: str, status: "ActionStatus") -> ShellResult:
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
