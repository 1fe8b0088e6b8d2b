"""References to a repository's lines, as people and agents write them, and whether one still holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lorebook.base import paths

_LINES = r"(?::(?P<start>\d{1,9})(?:-(?P<end>\d{1,9}))?)"
_PINNED = r"(?P<source>[\w+#-]+)?@(?P<commit>[0-9a-f]{7,64}):"
_REFERENCE = re.compile(rf"(?:{_PINNED})?(?P<path>.+?){_LINES}?", re.DOTALL)
_IN_TEXT = re.compile(
    rf"\[({_PINNED}[^\n]{{1,300}}?:\d+(?:-\d+)?)\]"
    r"|(?<![\w@:/\\.-])((?:[\w+#-]{1,80}@[0-9a-f]{7,64}:|[A-Za-z]:(?=[/\\]))?"
    r"[\w./\\-]{1,300}\.[A-Za-z]\w{0,9}:\d{1,9}(?:-\d{1,9})?)(?![\w.]?\d)"
)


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
            paths.with_slashes(found["path"]).removeprefix("./"),
            start,
            int(found["end"]) if found["end"] else start,
        )

    def __str__(self) -> str:
        pinned = f"{self.source or ''}@{self.commit[:12]}:" if self.commit else ""
        return pinned + self.path + (f":{self.start}-{self.end}" if self.start else "")


def references_in(text: str) -> Iterator[Reference]:
    """Yield the references in a text that name line numbers."""
    return (Reference.parse(found[1] or found[4].replace("\\", "/")) for found in _IN_TEXT.finditer(text))


@dataclass(frozen=True)
class Anchor:
    """`reference` is where the lines are now; or if they have `changed`, where they were before that `commit`.

    They are `absent` where the branch never had them: they are uncommitted, on another branch, or out of reach.
    """

    reference: str
    state: Literal["holds", "changed", "absent"]
    commit: str | None = None
    diff: str | None = None
