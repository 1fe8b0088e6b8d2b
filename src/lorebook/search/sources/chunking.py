"""Cutting a file at its headings or definitions. Patterns, not parsers: they have to suit every language."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from lorebook.base.fences import fenced_blocks
from lorebook.search.sources.files import is_prose

LONGEST = 1_200

_MODIFIERS = (
    r"(?:(?:export|default|pub(?:\([a-z]+\))?|async|static|public|private|protected|abstract|final|data|unsafe) )*"
)
_DEFINITION = re.compile(
    rf"[ \t]{{0,12}}{_MODIFIERS}(?:def|class|fn|fun|func|function\*?|interface|struct|enum"
    r"|trait|impl|type|module|object)"
    r" (?:\([^()]*\) )?(?:self\.)?([A-Za-z_$][\w$]*)(?= ?(?:[(<{:=\[]|$|extends|implements|struct|interface|for ))"
    # A constant or a function that is assigned at the top level.
    rf"|{_MODIFIERS}(?:const|let|var) ([A-Za-z_$][\w$]*)(?=.* = )|([A-Z][A-Z0-9_]{{2,}})(?= ?(?::[^=]*)?=[^=])"
    # A function or a method in C and similar languages, which has no keyword.
    r"|(?: {2}| {4}|\t)?(?!(?:return|else|if|for|while|switch|catch|new|await|throw|match)\b)"
    r"(?:[\w:<>,*&\[\]]+ +){0,6}[*&]*"
    r"([A-Za-z_][\w:]*)\([^;()]*\)[^;()=]*\{$"
)
_COMMENT_OR_DECORATOR = re.compile(r"\s*(?:@|#|//|/\*|\*|--)")
_HEADING = re.compile(r"(#{1,6}|={1,6}) +(\S.*)")
_UNDERLINE = re.compile(r"([=\-~^\"'*+#])\1{2,}\s*")


class Span(NamedTuple):
    """Lines from 1, inclusive. `title` names what they are part of, outermost first: `Retry > sleep`."""

    start: int
    end: int
    title: str
    is_opening: bool
    """Whether the heading or the definition itself is here."""


def cut(path: str, lines: Sequence[str]) -> Iterator[Span]:
    """Spans of at most about `LONGEST` characters, with no blank line at either end."""
    for start, end, title, is_opening in _sections(path, lines):
        for piece, (first, last) in enumerate(_pieces(lines, start, end)):
            yield Span(first, last, title, is_opening and piece == 0)


def _sections(path: str, lines: Sequence[str]) -> Iterator[Span]:
    """Each heading or definition with what follows it, up to the next."""
    within: list[tuple[int, str]] = []
    starts = [(0, "")]
    for index, depth, name in _headings(path, lines) if is_prose(path) else _definitions(lines):
        within = [*(outer for outer in within if outer[0] < depth), (depth, name[:80])]
        starts.append((max(index, starts[-1][0]), " > ".join(name for _, name in within[-3:])))
    for (start, title), (end, _) in pairwise([*starts, (len(lines), "")]):
        if start < end:
            yield Span(start + 1, end, title, bool(title))


def extent(lines: Sequence[str], symbol: str) -> Iterator[tuple[int, int]]:
    """The lines of each definition of a name: its own, those indented under it, and a bracket that closes it."""
    for index, line in enumerate(lines):
        if symbol in line and _defined_name(line) == symbol:
            depth, end = _indentation(line), index
            for number, later in enumerate(lines[index + 1 :], index + 1):
                if later.strip() and _indentation(later) <= depth and not re.match(r"\s*([)\]}{]|end\b)", later):
                    break
                end = number if later.strip() else end
            yield index + 1, end + 1


def _defined_name(line: str) -> str | None:
    return found[found.lastindex or 0] if len(line) < 300 and (found := _DEFINITION.match(line)) else None


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _definitions(lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    for index, line in enumerate(lines):
        if name := _defined_name(line):
            while index and _COMMENT_OR_DECORATOR.match(lines[index - 1]):
                index -= 1
            yield index, _indentation(line), name


def _headings(path: str, lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    # Outside Markdown, a row of tildes underlines a heading.
    blocks = fenced_blocks("\n".join(lines), tildes=path.endswith((".md", ".mdx", ".markdown")))
    edges = [edge for block in blocks for edge in (block.start, block.end)]
    offsets = accumulate((len(line) + 1 for line in lines), initial=0)
    styles: dict[str, int] = {}
    for index, (line, below) in enumerate(pairwise([*lines, ""])):
        is_code = bisect(edges, next(offsets)) % 2
        if is_code or not line[:1].strip():
            continue
        if found := _HEADING.match(line):
            yield index, len(found[1]), found[2].strip("#= ")
        elif _UNDERLINE.fullmatch(below) and re.search(r"\w", line):
            # In reStructuredText, the order in which the styles first appear sets their levels.
            yield index, styles.setdefault(below[0], len(styles) + 1), line.strip()


def _pieces(lines: Sequence[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Pieces of like size, cut at a blank line where there is one."""
    total = sum(map(len, lines[start - 1 : end])) + end - start
    aim = total / (total // LONGEST + 1)
    first = last = size = 0
    for number in range(start, end + 1):
        line = lines[number - 1]
        is_blank = not line or line.isspace()
        if first and (size + len(line) > 1.25 * LONGEST or (is_blank and total > LONGEST and size >= 0.8 * aim)):
            yield first, last
            first = size = 0
        if not is_blank:
            first, last = first or number, number
        size += bool(first) * (len(line) + 1)
    if first:
        yield first, last
