"""Citations: lines of a repository at a commit."""

import re
from dataclasses import dataclass
from typing import Literal

from lorebook.base.values.formatting import escape_markers

Support = Literal["direct", "partial", "unknown"]
Reason = Literal["uncommitted", "stale index", "generated", "redacted"]

_PRESENTED = re.compile(r"^ *(?:- )?\[(\w{12}|[^\n]{1,400}?:\d+-\d+)\]", re.MULTILINE)


def ids_in(text: str) -> list[str]:
    """The ids of the items and citations that a result presents, and not those that they happen to mention."""
    return _PRESENTED.findall(text)


@dataclass(frozen=True, kw_only=True)
class Lines:
    """`excerpt` is the lines from `line_start` to `line_end`, counted from 1. `title` is their heading or symbol."""

    id: str
    source: str
    commit: str
    path: str
    line_start: int
    line_end: int
    excerpt: str
    title: str = ""


@dataclass(frozen=True, kw_only=True)
class Citation(Lines):
    """Lines that were read back from their commit. The file is `dirty` if the working copy has changed since."""

    support: Support
    dirty: bool


@dataclass(frozen=True, kw_only=True)
class Candidate(Lines):
    """Lines that may be relevant, but that could not be verified against the commit."""

    reason: Reason


@dataclass(frozen=True, kw_only=True)
class Range(Lines):
    """Lines that were asked for. `redacted` are the numbers of those from which a secret was removed."""

    redacted: list[int]
    lines_in_file: int

    @property
    def text(self) -> str:
        return self.excerpt


@dataclass(frozen=True)
class Findings:
    """`answerable` are those of the `verified` that support the question. With none, the answer is to `abstain`."""

    abstain: bool
    answerable: list[Citation]
    verified: list[Citation]
    candidates: list[Candidate]


def quote_lines(lines: Lines, note: str = "") -> str:
    """Format an excerpt with each line marked as quoted, so that none can pass for a heading or another result."""
    quoted = "".join(f"\n| {line}" for line in lines.excerpt.splitlines())
    return escape_markers(
        " ".join(filter(None, (f"[{lines.id}]", " ".join(lines.title.split()), note and f"({note})"))) + quoted
    )


def note_on(lines: Lines) -> str:
    if isinstance(lines, Citation):
        return f"{lines.support} support" + ", changed since in the working copy" * lines.dirty
    return f"not verified: {lines.reason}" if isinstance(lines, Candidate) else ""
