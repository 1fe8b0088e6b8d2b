"""Finding the fenced code blocks in Markdown."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from lorebook.base import limits

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


class FencedBlock(NamedTuple):
    """Offsets of whole lines, including the fences. A block that is never closed runs to the end of the text."""

    start: int
    end: int
    is_closed: bool


def fenced_blocks(text: str, *, tildes: bool = True) -> Iterator[FencedBlock]:
    """Yield the blocks whose fences begin a line, paired by CommonMark's rules."""
    # The parser is slow, so it gets only the lines that could be fences. Most texts have none.
    marked = re.finditer(r"(?m)^ {0,3}(?:```|~~~).*\n?" if tildes else r"(?m)^ {0,3}```.*\n?", text)
    lines = list(islice(marked, limits.FENCE_LINES))
    source = "".join(line[0].rstrip().replace("\r", " ") + "\n" for line in lines)
    for token in _parser().parse(source) if lines else ():
        if token.type == "fence" and token.map:
            first, stop = token.map
            is_closed = token.content.count("\n") == stop - first - 2
            yield FencedBlock(lines[first].start(), lines[stop - 1].end() if is_closed else len(text), is_closed)


def split_keeping_code(piece: re.Pattern[str], text: str) -> list[str]:
    """Return the matches of `piece`, which sees each closed code block as a single line."""
    flattened, position = list[str](), 0
    for start, end, is_closed in fenced_blocks(text):
        if is_closed:
            flattened += text[position:start], text[start : end - 1].replace("\n", " ")
            position = end - 1
    return [text[match.start() : match.end()] for match in piece.finditer("".join(flattened) + text[position:])]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # A hook's briefing should not wait for this unless it has a fence.

    parser = MarkdownIt("zero").enable("fence").disable("inline")
    parser.parse("text")  # The first use builds its rule tables, which is not safe in threads.
    return parser
