"""Hashes of the lines that an edit added, by which a line can be traced to its turn. Their text is never kept."""

from collections.abc import Iterable
from itertools import islice

from lorebook.base import limits
from lorebook.base.ids import derived_id


def line_hashes(path: str, lines: Iterable[str]) -> list[str]:
    return [derived_id(line.strip())[:6] for line in islice(lines, limits.HASHED_LINES) if line.strip()]
