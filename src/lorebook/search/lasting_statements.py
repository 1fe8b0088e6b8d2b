"""The sentences of a conversation that give a reason, a constraint or a warning, and are likely to stay true.

Most that name a file do not: they list what was changed, propose something, or report a fault that is fixed an hour
later. The rules are English.
"""

import re
from collections.abc import Iterator

from lorebook.base.fences import fenced_blocks
from lorebook.base.values.items import Item
from lorebook.base.values.turns import PLAN_LABEL, REPORT_LABEL
from lorebook.search.analysis import analyse

_LONGEST_TYPED = 1_500
"""Characters. A longer prompt is mostly pasted: a log, or another agent's review."""

_REASONS = (
    *("because", "on purpose", "deliberate", "deliberately", "intentionally", "by design", "is why", "that's why"),
    *("must", "mustn't", "in sync", "is generated", "careful", "beware", "gotcha", "caveat", "watch out"),
)
_ORDERS = ("never", "always", "do not", "don't")
"""These count at the start of a clause. Elsewhere they describe, as in "it never closes the file"."""
_PURPOSES = ("so that", "to avoid", "to prevent", "needed for", "required by", "prevents", "avoids")
"""These are loose, and count only where they explain a change that the turn made to the file."""
TERMS = [analyse(cue.removesuffix(" that"))[-1] for cue in (*_REASONS, *_ORDERS, *_PURPOSES)]
"""A passage with none of these terms has no such sentence."""

_CLAUSE_START = r"(?:^|[.,;:—] |\b(?:so|please|we) )"
_FIRM_CUE = rf"\b(?:{'|'.join(_REASONS)})\b|{_CLAUSE_START}(?:{'|'.join(_ORDERS)}) (?!on\b|off\b)"
_ANY_CUE = rf"{_FIRM_CUE}|\b(?:{'|'.join(_PURPOSES)})\b"

_PASSING = r"\?|\b(?:maybe|probably|i think|confused|currently|today|right now|for now|let me|i'll|can you)\b"
_PASSING_IN_A_REPLY = r"\b(?:your?|still|already|yet|regression|coverage|added (?:\w+ ){0,2}tests?|lint|conflicts?)\b"
"""About one run, the progress of the work, or the chores around it."""
_PROPOSAL = r"\b(?:would|could|might|may|should|will|if)\b|'d\b"
"""Only before the cue. After it, this is what would go wrong."""
_TASK = r"(?:/\w+|(?:please |now |let's )?(?:fix|update|add|change|implement|check|look|read|run|review|commit))\b"
_POINTS_BACK = r"(?:but|and|so|then|they|it|its|both|these|those|otherwise|the (?:one|same))\b"
_REVIEW = r"(?im)^[\W\d]{0,8}(?:critical|high|medium|low|major|minor|nit|p[0-3])\W{0,3}[:\]—]"

_SENTENCE_END = r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+(?=[A-Z`\[]|[\w/-]++\.\w)"
# A list's mark, bold type, and the address of a link. Code is matched so that it stays as it is.
_MARKUP = r"^\s*(?:[-*+]|\d+[.)])\s+|(`[^`]*`)|\*\*|\[([^\[\]]{1,200})\]\([^()]{1,400}\)"
_QUOTED = r'`[^`]*`|"[^"]*"|“[^“”]*”'
_LONGEST_LINE = 2_000


def naming(name: str, message: Item, *, was_edited: bool) -> Iterator[tuple[int, str]]:
    """The statements of a prompt or a conclusion that have a file's name, each after the number of its line.

    `was_edited` says whether the message's turn changed that file.
    """
    text, is_prompt = message.text[message.conclusion_start or 0 :], message.role == "user"
    is_relayed = len(text) > _LONGEST_TYPED if is_prompt else text.startswith((PLAN_LABEL, REPORT_LABEL))
    if is_relayed or name not in text:
        return
    cue, end = _ANY_CUE if was_edited and not is_prompt else _FIRM_CUE, 0
    for number, line in enumerate(text.split("\n")):
        start, end = end, end + len(line) + 1
        # Quotations, tables, headings and code are no sentences of the speaker's.
        if name not in line or len(line) > _LONGEST_LINE or line.startswith((">", "|", "#", "    ")):
            continue
        statement = next((it for it in _statements(name, line) if _is_lasting(it, cue, is_prompt=is_prompt)), None)
        if not statement or any(block.start <= start < block.end for block in fenced_blocks(text)):
            continue
        # A review's findings are there to be fixed.
        if re.search(_REVIEW, text):
            return
        yield number, statement


def _statements(name: str, line: str) -> Iterator[str]:
    """Each sentence that has the name, and then the same with the next one, if that goes on about it."""
    sentences = re.split(_SENTENCE_END, re.sub(_MARKUP, r"\1\2", line).strip())
    for sentence, following in zip(sentences, [*sentences[1:], ""], strict=True):
        if name in sentence:
            yield sentence
            if following.startswith(("This ", "That ", "It ", "Never ", "Always ", "Do not ", "Don't ")):
                yield f"{sentence} {following}"


def _is_lasting(statement: str, cue: str, *, is_prompt: bool) -> bool:
    words = re.sub(_QUOTED, "_", statement).replace("’", "'").lower()
    if not (found := re.search(cue, words)):
        return False
    if statement.endswith(":") or re.match(_POINTS_BACK, words) or re.search(_PASSING, words):
        return False
    if is_prompt:
        return not re.match(_TASK, words)
    return not (re.search(_PASSING_IN_A_REPLY, words) or re.search(_PROPOSAL, words[: found.start()]))
