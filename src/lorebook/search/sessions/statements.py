"""Picking out of a session's messages what was asked, decided, tried and left to do. The cues are English."""

import re
from collections.abc import Iterator, Sequence

from lorebook.base.values.items import Item
from lorebook.base.values.turns import PLAN_LABEL, REPORT_LABEL
from lorebook.search.analysis import content_terms
from lorebook.search.query import ROUTINE_TERMS

TAKE_OVER = "Take over the work of session:"
"""A hand-over's prompt begins with this and the id, by which the new session is known to go on with the old."""

_HOSTS_OWN = r"\s*(?:/[\w:-]+(?!\S)|\[Approved the plan\]|Implement the plan\.)"
_ASSENT = r"(?i)\W*(?:yes|yeah|yep|ok|okay|sure|thanks|great|good|go ahead)\b"
LONGEST_TYPED = 600
"""Characters. A longer prompt is mostly pasted."""
_LONGEST_SENTENCE = 400

_USERS_CHOICE = (
    r"(?i)\b(?:let'?s (?!see|try|do (?:it|this|that))|stick (?:to|with)|go with|instead|rather|prefer|never|always"
    r"|decided|must|I(?:'d like| want))\b"
    r"|(?:^|[,;] |\b(?:we|please|and|but) )(?:use|keep|don'?t(?! (?:know|see|think|get))|do not)\b"
)
_AGENTS_CHOICE = (
    r"(?i)\b(?:(?:I|we) (?:decided|chose|went with|settled on)|decision:|on purpose|deliberately|intentionally)"
    r"|\b(?:I|we) .*\b(?:instead|rather than)\b"
)
_PROPOSAL = r"(?i)\b(?:would|could|might|if you|want me|let me)\b|['’](?:d|ll)\b"
_DEAD_END = (
    r"(?i)\b(?:did(?: not|n['’]t) (?:work|help|fix)|dead end|gave up"
    r"|(?:I|we)(?:['’]ve| have)? (?:reverted|rolled back|backed out)"
    r"|tried\b.*\b(?:but|failed)|(?:approach|attempt) (?:failed|was wrong))\b"
)
_LEFT_TO_DO = (
    r"(?i)^next\b|\b(?:next (?:step|up|is|I|we)|still (?:needs?|to do|open|missing|fails?)|left to do|remains? to"
    r"|not yet|to-?do:|want me to|if you want|shall I|should I)\b"
)


def request_in(prompt: str) -> str:
    """What a prompt asks for, or nothing if it only steers, as "yes, commit and push" and "/simplify" do."""
    if prompt.startswith(TAKE_OVER):
        return ""
    typed = prompt.partition("\n\n> ")[0]
    text = typed[own.end() :].strip() if (own := re.match(_HOSTS_OWN, typed)) else typed
    topic, words = len(content_terms(text[:LONGEST_TYPED]) - ROUTINE_TERMS), len(text.split())
    return text if topic >= 2 or (words >= (3 if topic else 5) and not re.match(_ASSENT, text)) else ""


def goal_of(messages: Sequence[Item]) -> tuple[str, str]:
    """A title and a longer text: the first real request, or the plan that the session began by carrying out."""
    for message in messages:
        if message.role == "user" and (request := request_in(message.text)):
            return title_of(request), request
        if message.text.startswith(PLAN_LABEL) and (heading := re.search(r"(?m)^# (?:Plan: )?(.+)", message.text)):
            body = re.sub(r"(?m)^#.*", "", message.text[heading.end() :][:3_000])
            return heading[1], f"{heading[1]}. {body.strip()}"
    return (messages[0].text,) * 2 if messages else ("", "")


def title_of(request: str) -> str:
    """The first line, if it can stand alone."""
    first = request.partition("\n")[0].strip()
    has_topic = len(content_terms(first[:LONGEST_TYPED]) - ROUTINE_TERMS) >= 2
    return first if has_topic and not first.endswith(":") else request


def continued_session(messages: Sequence[Item]) -> str | None:
    found = re.match(rf"{TAKE_OVER}(\S+)", messages[0].text) if messages else None
    return found[1].rstrip(".,") if found else None


def conclusion_of(reply: Item) -> str:
    return reply.text[reply.conclusion_start or 0 :].partition(REPORT_LABEL)[0].strip()


def plain(markdown: str) -> str:
    """Prose on one line, without blocks of code, tables or the addresses of links."""
    text = re.sub(r"(?ms)^ *```.*?(?:^ *```|\Z)|^ *\|[^\n]*|^#+ |^ *-{3,}$|\*\*", "", markdown[:20_000])
    text = re.sub(r"\[([^\[\]\n]{1,200})\]\([^()\s]{1,400}\)", r"\1", text)
    # A heading or the item of a list ends where its line does.
    lines = [" ".join(line.split()).removeprefix("- ") for line in text.splitlines() if line.strip()]
    return " ".join([*(line if line[-1] in ".,:;!?。" else f"{line};" for line in lines[:-1]), *lines[-1:]])


def next_step(reply: Item) -> str | None:
    """The last thing that a conclusion offers or says is left."""
    sentences = [sentence for sentence in _sentences(conclusion_of(reply)) if sentence.count(" ") >= 3]
    found = [it for it in sentences if re.search(_LEFT_TO_DO, it) or (it is sentences[-1] and it.endswith("?"))]
    return found[-1] if found else None


def decisions(message: Item) -> Iterator[str]:
    """The user's answers in dialogs, and the sentences in which either side settles something."""
    if message.role != "user":
        said = _sentences(conclusion_of(message))
        yield from (it for it in said if re.search(_AGENTS_CHOICE, it) and not re.search(_PROPOSAL, it))
        return
    typed, *answers = message.text.split("\n\n> ")
    said = _sentences(typed if len(typed) <= LONGEST_TYPED and request_in(typed) else "")
    yield from (it for it in said if re.search(_USERS_CHOICE, it) and not it.endswith("?"))
    for answer in answers:
        question, _, choice = answer.replace("\n> ", " ").partition("\n")
        yield f"{question[-200:]} → {choice}"


def dead_ends(message: Item) -> Iterator[str]:
    is_pasted = message.role == "user" and len(message.text) > LONGEST_TYPED
    return (sentence for sentence in _sentences("" if is_pasted else message.text) if re.search(_DEAD_END, sentence))


def _sentences(markdown: str) -> Iterator[str]:
    """Those of a length that can be quoted whole. A line that introduces a list is joined to its first item."""
    text = re.sub(r"(?ms)^ *```.*?(?:^ *```|\Z)", "", markdown[-50_000:])
    for line in re.sub(r":\**\n+ *(?:[-*]|\d+\.) ", ": ", text).splitlines():
        for sentence in re.split(r"(?<=[a-z`)][.!?]) +(?=[A-Z`])", plain(re.sub(r"^ *\d+\. ", "", line))):
            if len(sentence) <= _LONGEST_SENTENCE and sentence.count(" ") >= 2 and not sentence.endswith(":"):
                yield sentence
