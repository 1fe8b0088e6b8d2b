"""Cutting long text into passages that are short enough to embed and to show."""

import re
from collections.abc import Iterator
from itertools import pairwise

from lorebook.base.fences import fenced_blocks

LENGTH = 800

# Where to cut, best first: around code and between paragraphs, then at lines, sentences and words.
_BREAKS = tuple(map(re.compile, (r"\n\s*\n", r"\n", r"[.!?]\s+|[。！？]", r"\s+")))


def cut(text: str) -> list[tuple[int, int]]:
    """Spans that cover a text, none longer than `LENGTH`. A code block that fits is never split."""
    if len(text) <= LENGTH:
        return [(0, len(text))]
    edges = sorted({0, len(text), *(edge for block in fenced_blocks(text) for edge in (block.start, block.end))})
    spans = []
    start = end = 0
    for stop in (stop for span in pairwise(edges) for stop in _stops(text, *span)):
        if stop - start > LENGTH:
            spans.append((start, end))
            start = end
        end = stop
    return [*spans, (start, end)]


def _stops(text: str, start: int, end: int, level: int = 0) -> Iterator[int]:
    """Yield the ends of pieces that each fit, using the best kind of break that makes them short enough."""
    if end - start <= LENGTH:
        yield end
    elif level == len(_BREAKS):
        yield from (*range(start + LENGTH, end, LENGTH), end)
    else:
        edges = [start, *(match.end() for match in _BREAKS[level].finditer(text, start, end)), end]
        for span in pairwise(edges):
            yield from _stops(text, *span, level + 1)
