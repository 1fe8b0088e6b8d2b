"""Telling the person's words from all else that Claude Code writes in the user's role. A hook loads this file."""

import re

PLAN_APPROVED = "[Approved the plan]"
"""Stands for the prompt in which the host sends a plan back. The plan is the agent's, and the approval the user's."""

_PLAN_START = "Implement the following plan:\n"
_PLAN_END = "\nIf you need specific details from before exiting plan mode"
_PLAN_FEEDBACK = "\nUser feedback on this plan:"

_CONTEXT = ("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics")
_OUTPUT = r"local-command-\w+|bash-(?:input|stdout|stderr)"
_ELEMENTS = "|".join((*_CONTEXT, _OUTPUT, "task-notification", "teammate-message"))
_NOTICE = (
    # Up to the last closing tag, so that an agent cannot speak as the user by writing one.
    r"(?s)<teammate-message\b.*</teammate-message>|\[Request interrupted[^\]]*\]"
    r"|<local-command-caveat>[^<]*</local-command-caveat>"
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
    rest = _without_leading_context(text) if text.startswith(("<", "[")) else text
    if rest.startswith("<") and re.match(rf"(?s)<({_OUTPUT})>.*</\1>", rest):
        return ""
    words = _without_trailing_context(rest) if rest.endswith(">") else rest
    # If the leading context seemed to end inside a later element, what is left is the end of that element.
    dropped = text.removesuffix(rest)
    last = dropped and re.search(f"</({_ELEMENTS})>$", words)
    if last and not words.startswith(f"<{last[1]}>") and re.search(f"<(?:{last[1]}|{_OUTPUT})[ >]", dropped):
        return ""
    return words


def element(text: str, tag: str) -> str:
    """What lies between the first opening of a tag and its last closing."""
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def _without_leading_context(text: str) -> str:
    ends, start = _far_edges(text, of_opening_tags=True), 0
    while end := ends.get(start) or ((notice := re.compile(_NOTICE).match(text, start)) and notice.end()):
        start = end
        while text[start : start + 1].isspace():
            start += 1
    return text[start:]


def _without_trailing_context(text: str) -> str:
    starts, end = _far_edges(text, of_opening_tags=False), len(text)
    while end in starts:
        end = starts[end]
        while text[end - 1 : end].isspace():
            end -= 1
    return text[:end]


def _far_edges(text: str, *, of_opening_tags: bool) -> dict[int, int]:
    """From where each element of context starts to where it ends, or else the other way round.

    The host escapes nothing, so an element may hold its own tags, paired or not. It reaches to the nearest tag beyond
    which the nesting gets no shallower. A prompt has only one selection, which therefore reaches to the furthest.
    """
    edges = {}
    for name in (name for name in _CONTEXT if name in text):
        tags = list(re.finditer(f"<(/?){name}>", text))
        depth, shallowest, edge = 0, 0, None
        for tag in reversed(tags) if of_opening_tags else tags:
            is_far = bool(tag[1]) == of_opening_tags
            outer = tag.end() if tag[1] else tag.start()
            if is_far and (edge is None or (depth <= shallowest and name != "ide_selection")):
                shallowest, edge = depth, outer
            elif not is_far and edge is not None:
                edges[outer] = edge
            depth += 1 if is_far else -1
    return edges


def _slash_command(text: str) -> str:
    name = text.partition("<command-name>")[2].partition("</command-name>")[0]
    arguments = element(text, "command-args").strip()
    # The host's own commands put the name first, and a bare one, such as /clear, says nothing.
    return f"{name} {arguments}".strip() if arguments or text.startswith("<command-message>") else ""
