"""Packs what is known about a task into a byte budget, with citations, entries and conversation kept apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from lorebook.base.errors import InvalidInput
from lorebook.base.values.citations import Citation, Findings, note_on, quote_lines
from lorebook.base.values.formatting import cite_hit, fence
from lorebook.base.values.search import Hit
from lorebook.base.values.sessions import Conversation, cite_session

_MIN_BUDGET = 500
_HEADINGS = (
    "## Repository: the nearest lines, read back from Git",
    "## Entries: what was remembered",
    "## Conversation and notes: what was said",
)
_ABSTAINS = "Nothing in the repository was found to bear on this.\n\n"


@dataclass(frozen=True)
class Context:
    text: str
    bytes: int
    citations: list[Citation]
    entries: list[Hit]
    messages: list[Hit]
    left_out: int
    warnings: tuple[str, ...]


def pack(
    findings: Findings | None,
    entries: list[Hit],
    messages: list[Hit],
    budget: int,
    warnings: tuple[str, ...],
    sessions: Sequence[Conversation] = (),
) -> Context:
    """Add one item from each group in turn. An item that does not fit whole is left out."""
    if budget < _MIN_BUDGET:
        raise InvalidInput(f"A context needs at least {_MIN_BUDGET} bytes. Raise the budget.")
    citations = findings.answerable if findings else []
    messages = [hit for hit in messages if not hit.weak]
    has_strong_memory = bool(messages or sessions) or not all(hit.weak for hit in entries)
    # An entry about the right code may share few words with a task. With nothing else, it is there by chance.
    entries = entries if citations or has_strong_memory else []
    groups = (
        {citation.id: quote_lines(citation, note_on(citation)) for citation in citations},
        {hit.id: cite_hit(hit) for hit in entries},
        {session.id: cite_session(session) for session in sessions} | {hit.id: cite_hit(hit) for hit in messages},
    )
    kept: set[str] = set()
    # Code has the first claim on the budget, but it runs to many lines, and memory would be lost below it.
    order = (1, 2, 0) if has_strong_memory else (0, 1, 2)

    def render() -> str:
        sections = ((_HEADINGS[at], [text for id, text in groups[at].items() if id in kept]) for at in order)
        text = _ABSTAINS * bool(findings and findings.abstain)
        text += "".join(f"{heading}\n\n{fence(lines)}\n\n" for heading, lines in sections if lines)
        left_out = sum(map(len, groups)) - len(kept)
        return (text + f"{left_out} more left out for lack of room." * bool(left_out)).strip() or "Nothing found."

    for id in filter(None, (id for turn in zip_longest(*groups) for id in turn)):
        kept.add(id)
        if len(render().encode()) > budget:
            kept.remove(id)
    citations = [citation for citation in citations if citation.id in kept]
    entries, messages = ([hit for hit in hits if hit.id in kept] for hits in (entries, messages))
    text, left_out = render(), sum(map(len, groups)) - len(kept)
    return Context(text, len(text.encode()), citations, entries, messages, left_out, warnings)
