"""What is known about a task, packed into a budget. Each kind of knowledge has its own label, and its own standing."""

from dataclasses import dataclass
from itertools import zip_longest

from lorebook.base.errors import InvalidInput
from lorebook.base.values.citations import Citation, Findings, note_on, quote_lines
from lorebook.base.values.formatting import cite, fence
from lorebook.base.values.search import Hit

_SMALLEST = 500
_HEADINGS = (
    "## Repository: lines read back from Git",
    "## Entries: what was remembered",
    "## Conversation and notes: what was said",
)
_ABSTAINS = "Nothing in the repository answers this.\n\n"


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
    findings: Findings | None, entries: list[Hit], messages: list[Hit], budget: int, warnings: tuple[str, ...]
) -> Context:
    """The groups take turns, an item at a time, and an item is whole or absent."""
    if budget < _SMALLEST:
        raise InvalidInput(f"A context needs at least {_SMALLEST} bytes. Raise the budget.")
    citations = findings.answerable if findings else []
    groups = (
        {one.id: quote_lines(one, note_on(one)) for one in citations},
        {one.id: cite(one, 600) for one in entries},
        {one.id: cite(one, 400) for one in messages},
    )
    kept: set[str] = set()

    def render() -> str:
        sections = (
            (heading, [text for id, text in group.items() if id in kept])
            for heading, group in zip(_HEADINGS, groups, strict=True)
        )
        text = _ABSTAINS * bool(findings and findings.abstain)
        text += "".join(f"{heading}\n\n{fence(lines)}\n\n" for heading, lines in sections if lines)
        left_out = sum(map(len, groups)) - len(kept)
        return (text + f"{left_out} more left out for lack of room." * bool(left_out)).strip() or "Nothing found."

    for id in filter(None, (id for turn in zip_longest(*groups) for id in turn)):
        kept.add(id)
        if len(render().encode()) > budget:
            kept.remove(id)
    return Context(
        text := render(),
        len(text.encode()),
        [one for one in citations if one.id in kept],
        [one for one in entries if one.id in kept],
        [one for one in messages if one.id in kept],
        sum(map(len, groups)) - len(kept),
        warnings,
    )
