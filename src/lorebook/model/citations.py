"""Citations: lines of a repository at a commit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lorebook.model.quoting import defused

Support = Literal["direct", "partial", "unknown"]
Reason = Literal["uncommitted", "stale index", "generated", "redacted"]

_LINES = r"(?::(?P<start>\d{1,9})(?:-(?P<end>\d{1,9}))?)"
_PINNED = r"(?P<source>[\w+#-]+)@(?P<commit>[0-9a-f]{7,64}):"
_REFERENCE = re.compile(rf"(?:{_PINNED})?(?P<path>.+?){_LINES}?", re.DOTALL)
_IN_TEXT = re.compile(
    rf"\[({_PINNED}[^\n]{{1,300}}?:\d+(?:-\d+)?)\]"
    r"|(?<![\w@:/.-])((?:[\w+#-]{1,80}@[0-9a-f]{7,64}:)?[\w./-]{1,300}\.[A-Za-z]\w{0,9}:\d{1,9}(?:-\d{1,9})?)(?![\w.]?\d)"
)
_PRESENTED = re.compile(r"^ *(?:- )?\[(\w{12}|[^\n]{1,400}?:\d+-\d+)\]", re.MULTILINE)


class Reference(NamedTuple):
    """`SOURCE@COMMIT:PATH:10-20`, which is also a citation's id. All but the path may be left out."""

    source: str | None
    commit: str | None
    path: str
    start: int | None
    end: int | None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        text = text.strip()
        found = _REFERENCE.fullmatch(text[1:-1] if text[:1] + text[-1:] == "[]" else text)
        if found is None:
            return cls(None, None, text, None, None)
        start = int(found["start"]) if found["start"] else None
        return cls(
            found["source"],
            found["commit"],
            found["path"].removeprefix("./"),
            start,
            int(found["end"]) if found["end"] else start,
        )

    def __str__(self) -> str:
        pinned = f"{self.source}@{self.commit[:12]}:" if self.commit else ""
        return pinned + self.path + (f":{self.start}-{self.end}" if self.start else "")


def references_in(text: str) -> Iterator[Reference]:
    """Those that name lines."""
    return (Reference.parse(found[1] or found[4]) for found in _IN_TEXT.finditer(text))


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
    """Lines that may be relevant, but that the commit does not vouch for."""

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


@dataclass(frozen=True)
class Anchor:
    """`reference` is where the lines are now; or if they have `changed`, where they were before that `commit`.

    They are `absent` where the branch never had them: they are uncommitted, on another branch, or out of reach.
    """

    reference: str
    state: Literal["holds", "changed", "absent"]
    commit: str | None = None
    diff: str | None = None


def quote_lines(lines: Lines, note: str = "") -> str:
    """Each line is marked as quoted, so that none can pose as anything else."""
    quoted = "".join(f"\n| {line}" for line in lines.excerpt.splitlines())
    return defused(
        " ".join(filter(None, (f"[{lines.id}]", " ".join(lines.title.split()), note and f"({note})"))) + quoted
    )


def note_on(lines: Lines) -> str:
    if isinstance(lines, Citation):
        return f"{lines.support} support" + ", changed since in the working copy" * lines.dirty
    return f"not verified: {lines.reason}" if isinstance(lines, Candidate) else ""
