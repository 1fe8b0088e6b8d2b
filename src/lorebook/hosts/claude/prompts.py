"""Telling the person's words from all else that Claude Code writes in the user's role. A hook loads this file."""

import re

PLAN_APPROVED = "[Approved the plan]"
"""Stands for the prompt in which the host sends a plan back. The plan is the agent's, and the approval the user's."""

_PLAN_START = "Implement the following plan:\n"
_PLAN_END = "\nIf you need specific details from before exiting plan mode"
_PLAN_FEEDBACK = "\nUser feedback on this plan:"

_CONTEXT = ("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics")
_LEADING = (
    rf"(?s)\s*(?:<({'|'.join(_CONTEXT)}|local-command-\w+|bash-(?:input|stdout|stderr))>.*?</\1>"
    # Up to the last closing tag, so that an agent cannot speak as the user by writing one.
    r"|<teammate-message\b.*</teammate-message>"
    r"|\[Request interrupted[^\]]*\])"
)


def typed(text: str) -> str:
    """The part of a user message that the person wrote or pasted."""
    text = without_context(text)
    if text.startswith("<task-notification>"):
        return ""
    if text.startswith(("<command-name>", "<command-message>")):
        return _slash_command(text)
    if approved_plan(text):
        feedback = text.rpartition(_PLAN_END)[2].partition(_PLAN_FEEDBACK)[2]
        return f"{PLAN_APPROVED}\n{feedback.strip()}".strip()
    if "<pasted_content" in text:
        return re.sub(r'</?pasted_content id="\w+">\n?', "", text).strip()
    return text


def approved_plan(text: str) -> str:
    """The plan, if this is the prompt with which the host starts on one in a cleared context."""
    return text.removeprefix(_PLAN_START).rpartition(_PLAN_END)[0] if text.startswith(_PLAN_START) else ""


def without_context(text: str) -> str:
    """Drop what the host joined to either end of a prompt. A tag in the middle is one that the person quoted."""
    text = text.strip()
    start, end = 0, len(text)
    while text.startswith(("<", "[")) and (joined := re.compile(_LEADING).match(text, start)):
        start = joined.end()
    while tag := next((tag for tag in _CONTEXT if text.endswith(f"</{tag}>", start, end)), None):
        if (opened := text.rfind(f"<{tag}>", start, end)) < 0:
            break
        end = opened
        while end > start and text[end - 1].isspace():
            end -= 1
    return text[start:end].strip()


def element(text: str, tag: str) -> str:
    """What lies between the first opening of a tag and its last closing."""
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def _slash_command(text: str) -> str:
    name = text.partition("<command-name>")[2].partition("</command-name>")[0]
    arguments = element(text, "command-args").strip()
    # The host's own commands put the name first, and a bare one, such as /clear, says nothing.
    return f"{name} {arguments}".strip() if arguments or text.startswith("<command-message>") else ""
