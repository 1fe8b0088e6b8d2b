"""An error that was pasted into a query has details that differ each time that it occurs."""

import re

from lorebook.hosts.activity.error_patterns import SOUNDS_LIKE_AN_ERROR, kind_of

_DETAILS = (
    r"\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d[\d.,]*+Z?",  # When it was logged.
    r"(?<![\w./\\:-])(?:~|[A-Za-z]:)?(?:[/\\][^\s/\\:'\"]++)+(?=[/\\])",  # The folders of an absolute path.
    r"(?<=[\w\]])(?::\d++)++\b|(?<=\w)\(\d++,\d++\)|(?<=\b[Ll]ine )\d++|(?<=goroutine )\d++",  # Lines and ports.
    r"\b(?:\d++(?:\.\d++)?(?:[nµum]?s|m|h))++\b",  # Durations.
    r"\b0x[0-9a-fA-F]++\b|\b(?=[a-f]*+\d)(?:[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}|[0-9a-f]{7,64})\b",  # Hashes and ids.
)


def is_pasted_error(text: str) -> bool:
    """Whether a text has a line that a program printed about a failure. A question about an error has none."""
    lines = [line for line in text.splitlines() if re.search(r"\S: |^\W*+(?:FAIL|fail\))|:\d++:", line)]
    return any(kind_of(line[:300]) or re.search(SOUNDS_LIKE_AN_ERROR, line) for line in lines)


def without_details(error: str) -> str:
    """An error as it would be the same on another day and another machine."""
    return re.sub("|".join(_DETAILS), " ", error)
