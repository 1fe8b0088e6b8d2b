"""Cutting long text into passages that are short enough to embed and to show."""

import re
from collections.abc import Iterator
from itertools import pairwise

from lorebook.base.fences import fenced_blocks

LENGTH = 800

# Where to cut, best first: around code and between paragraphs, then at lines, sentences and words.
_BREAKS = tuple(map(re.compile, (r"\n\s*\n", r"\n", r"[.!?]\s+|[。！？]", r"\s+")))
_SHORTEST_GROUP = 160
_SHORTEST_PARAGRAPH = 60
# `re` skips quickly to a pattern's first character only if that is a plain set. So the set comes first, and each
# alternative looks back at what it matched.
_SENTENCE_END = re.compile(
    r"[\n.!?。！？](?:(?<=\n)(?>(?:[^\S\n]*+\n)*)|(?<=[^\s\d.][.!?])(?<!\.\w\.) ++(?![a-z\n])|(?<=[。！？])(?!\n))"
)
_INTRODUCTION = re.compile(r"#+ .*|\*\*.*\*\*|.*:\**")


def cut(text: str, length: int = LENGTH) -> list[tuple[int, int]]:
    """Spans that cover a text, none longer than `length`. A code block that fits is never split."""
    if len(text) <= length:
        return [(0, len(text))]
    edges = sorted({0, len(text), *(edge for block in fenced_blocks(text) for edge in (block.start, block.end))})
    spans = []
    start = end = 0
    for stop in (stop for span in pairwise(edges) for stop in _stops(text, *span, length)):
        if stop - start > length:
            spans.append((start, end))
            start = end
        end = stop
    return [*spans, (start, end)]


def _stops(text: str, start: int, end: int, length: int, level: int = 0) -> Iterator[int]:
    """Yield the ends of pieces that each fit, using the best kind of break that makes them short enough."""
    if end - start <= length:
        yield end
    elif level == len(_BREAKS):
        # Small steps let a passage be filled, so that a word before such a run is not left on its own.
        yield from (*range(start, end, max(1, length // 10))[1:], end)
    else:
        edges = [start, *(match.end() for match in _BREAKS[level].finditer(text, start, end)), end]
        for span in pairwise(edges):
            yield from _stops(text, *span, length, level + 1)


def sentence_groups(text: str, *, joins_paragraphs: bool = True) -> list[tuple[int, int]]:
    """Spans of a few whole sentences or lines, which are what is shown of a passage.

    Where paragraphs may be joined, a short one, a heading or a line that ends in a colon stays with what follows.
    """
    spans, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        group, ends_paragraph = text[start : end.end()].rstrip(), end[0].count("\n") > 1
        is_long_enough = len(group) >= (_SHORTEST_PARAGRAPH if ends_paragraph else _SHORTEST_GROUP)
        is_whole = is_long_enough and not _INTRODUCTION.fullmatch(group[-200:].rpartition("\n")[2])
        if is_whole or (ends_paragraph and not joins_paragraphs):
            spans.append((start, start := end.end()))
    if spans and len(text[start:].strip()) < (_SHORTEST_PARAGRAPH if joins_paragraphs else 1):
        start = spans.pop()[0]
    return [*spans, (start, len(text))]
