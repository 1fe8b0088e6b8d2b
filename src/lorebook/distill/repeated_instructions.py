"""The instructions that a user gives again and again in passing, such as "…, do meaningful commits, …".

Two clauses say the same if they have the same telling words, in any order and form. The cues are English.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorebook.base.values.items import Item
from lorebook.search.analysis import content_terms
from lorebook.search.query import ROUTINE_TERMS

SESSIONS = 3
_MOST_TERMS = 7
_ALIKE = 0.7

_CLAUSE_END = r"[\n\0;:]|[,.!?](?!\w)| - | (?:and|then|but)(?= )"
_OPENING = re.compile(
    r"(?i)\W*(?:(?:yes|yeah|ok|okay|no|now|and|also|then|just|again|remember to|be sure to|make sure (?:to|you|that)"
    r"|(?P<asks>please|let['’]?s|(?:can|could|would) (?:you|we)|i(?: want| need|['’]d like)(?: you to)?))\b\W*)*"
)
_VERBS = """
    add always answer ask avoid branch build bump check commit create delete do document don't don’t dont explain follow
    format give include keep leave lint make mention move name never open prefer push put rebase remove reply run show
    sign skip split squash start stick stop tell test try update use verify wait write
"""
_ORDERS = re.compile(rf"(?i)(?:{'|'.join(_VERBS.split())})\b(?! (?:you|we|i|they)\b)|.*\b(?:please|should|must)\b")
_FORBIDS = re.compile(r"(?i)\b(?:never|don['’]?t|not|no|stop|avoid|without|skip)\b")
_LIGHT = content_terms(
    "make take put keep use create give write always never stop avoid dont go going way time well thing things "
    "necessary needed meantime"
)
"""Words that differ between two wordings of one instruction."""
_OF_THE_MOMENT = re.compile(r"(?i)\b(?:this|that|these|those|here|now|above|both|all|is|are|was|were|\d+)\b")
_LABELLED = re.compile(
    r"(?i)(?<![^\n,.!?])[^\n,.!?]*?(?:\b(?:not|never|don.?t|avoid)\b[^\n]*:(?:\s*\n[ \t]*[-*\d].*)+|:.*)"
)
"""What follows a colon may be pasted, as "hint: use --force" is, or be what the user forbids."""
_CONDITIONAL = re.compile(r"(?i)(?<![^\n.!?]) ?(?:if|when|unless|once)\b[^\n.!?]*")
"""Without its condition, such an instruction would be another."""


class Clause(NamedTuple):
    message: Item
    span: tuple[int, int]
    terms: frozenset[str]
    forbids: bool


def repeated(prompts: Sequence[tuple[Item, str]]) -> list[list[Clause]]:
    """Each instruction's clauses, with the plainest first. A prompt comes with its text, less what it quotes."""
    clauses = [clause for prompt, text in prompts for clause in _clauses(prompt, text)]
    having = defaultdict[str, list[Clause]](list)
    for clause in clauses:
        for term in clause.terms:
            having[term].append(clause)
    groups = []
    for core in {(it.terms, it.forbids): it for it in sorted(clauses, key=lambda it: -_length(it))}.values():
        # "Commit and push" is said in every session too, but about that moment.
        if len(core.terms) >= 2 and (telling := core.terms - ROUTINE_TERMS):
            near = {(it.message.id, it.span): it for term in telling for it in having[term]}
            groups.append([core, *(it for it in near.values() if it is not core and _says(it, core))])
    found, taken = [], set[tuple[str, tuple[int, int]]]()
    for alike in sorted(groups, key=lambda group: (-len(sessions_of(group)), len(group[0].terms))):
        group = [it for it in alike if (it.message.id, it.span) not in taken]
        if alike[0] in group and len(sessions_of(group)) >= SESSIONS:
            found.append(group)
            taken.update((it.message.id, it.span) for it in group)
    return found


def sessions_of(clauses: Sequence[Clause]) -> set[str | None]:
    return {clause.message.session for clause in clauses}


def _says(clause: Clause, core: Clause) -> bool:
    shared = len(clause.terms & core.terms)
    has_it_all = shared == len(core.terms) and len(clause.terms) <= 2 * shared
    return clause.forbids == core.forbids and (has_it_all or shared >= _ALIKE * max(len(clause.terms), len(core.terms)))


def _length(clause: Clause) -> int:
    return clause.span[1] - clause.span[0]


def _clauses(prompt: Item, text: str) -> Iterator[Clause]:
    for left_out in (_LABELLED, _CONDITIONAL):
        text = left_out.sub(lambda found: "\0" * len(found[0]), text)
    ends = [found.span() for found in re.finditer(_CLAUSE_END, text)]
    for start, end in zip([0, *(span[1] for span in ends)], [*(span[0] for span in ends), len(text)], strict=True):
        opening = _OPENING.match(text, start, end)
        said = text[(start := opening.end() if opening else start) : end].rstrip()
        is_order = bool(opening and opening["asks"]) or (_ORDERS.match(said) and not text.startswith("?", end))
        terms = frozenset(content_terms(said) - _LIGHT)
        if is_order and len(terms) <= _MOST_TERMS and not _OF_THE_MOMENT.search(said):
            yield Clause(prompt, (start, start + len(said)), terms, bool(_FORBIDS.search(said)))
