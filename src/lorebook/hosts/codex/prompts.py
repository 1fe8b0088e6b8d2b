"""Telling what the user typed from what Codex, or an editor around it, sends in the user's role."""

ANSWERS_TAG = "send_user_message_question_reply"
NOTIFICATION_TAG = "subagent_notification"

_HOST_TAGS = (
    *(ANSWERS_TAG, NOTIFICATION_TAG, "environment_context", "user_instructions", "user_shell_command"),
    *("turn_aborted", "in-app-browser-context"),
)
_REQUEST_HEADINGS = ("\n## My request for Codex:", "\n## My request:")
_APPROVAL = "Implement the plan."
_PLAN_SENT_BACK = ("A previous agent produced the plan below", "PLEASE IMPLEMENT THIS PLAN:")


def typed(text: str) -> str:
    """The part of a user message that the person wrote or pasted. A tag within a sentence is theirs."""
    for tag in _HOST_TAGS:
        text = _without_blocks(text, tag)
    if text.lstrip().startswith(("# ", "## My request")):
        # An editor lists its open files and selections under headings of their own, and puts the prompt last.
        for heading in _REQUEST_HEADINGS:
            _, found, request = f"\n{text}".rpartition(heading)
            text = request if found else text
    text = text.strip()
    return "" if text == _APPROVAL or text.startswith(_PLAN_SENT_BACK) else text


def tagged(text: str, tag: str) -> str:
    """What is inside a tag with which the text begins."""
    before, _, rest = text.partition(f"<{tag}>")
    inside, closed, _ = rest.rpartition(f"</{tag}>")
    return inside if closed and not before.strip() else ""


def _without_blocks(text: str, tag: str) -> str:
    """A block opens at the start of a line. One that is never closed is kept."""
    if f"</{tag}>" not in text:
        return text
    *closed, last = f"\n{text}".split(f"</{tag}>")
    kept = []
    for piece in closed:
        before, opened, _ = piece.partition(f"\n<{tag}")
        kept.append(before if opened else f"{piece}</{tag}>")
    return "".join([*kept, last])
