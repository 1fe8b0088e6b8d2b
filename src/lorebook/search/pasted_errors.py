"""An error that was pasted into a query has details that differ each time that it occurs."""

import re

from lorebook.base import limits
from lorebook.hosts.activity.error_patterns import SOUNDS_LIKE_AN_ERROR, kind_of

_SHORT_PASTE = 4
"""In lines."""
_DETAILS = (
    r"\b[a-z]{2,10}://[^\s'\"]++",  # Addresses.
    r"\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d[\d.,]*+Z?",  # When it was logged.
    r"(?<![\w./\\:-])(?:~|[A-Za-z]:)?(?:[/\\][^\s/\\:'\"]++){1,40}(?=[/\\])",  # The folders of an absolute path.
    r"(?<=[\w\]])(?::\d++){1,3}\b|(?<=\w)\(\d++,\d++\)|(?<=\b[Ll]ine )\d++|(?<=goroutine )\d++",  # Lines and ports.
    r"\b(?:\d++(?:\.\d++)?(?:[nµum]?s|m|h)){1,3}\b",  # Durations.
    r"\b0x[0-9a-fA-F]++\b|\b(?=[a-f]*+\d)(?:[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}|[0-9a-f]{7,64})\b",  # Hashes and ids.
)


def is_pasted_error(text: str) -> bool:
    """Whether a text has a line that a program printed about a failure. A question about an error has none."""
    return any(map(_tells_of_failure, text.splitlines()))


def error_part(text: str) -> str:
    """Of a long log, the lines that tell of the failure. The rest would match every other run."""
    lines = text[: limits.SCANNED_OUTPUT_CHARACTERS].splitlines()
    return (len(lines) > _SHORT_PASTE and failure_lines("\n".join(lines))) or text


def failure_lines(text: str) -> str:
    return "\n".join(filter(_tells_of_failure, text.splitlines()))


def _tells_of_failure(line: str) -> bool:
    line = line[: limits.ERROR_LINE_CHARACTERS]
    is_printed = re.search(r"\S: |^\W*+(?:FAIL|fail\))|:\d++:", line)
    return bool(is_printed and (kind_of(line) not in (None, "passed") or re.search(SOUNDS_LIKE_AN_ERROR, line)))


def without_details(error: str) -> str:
    """An error as it would be the same on another day and another machine."""
    return re.sub("|".join(_DETAILS), " ", error)


def quoted_names(error: str) -> set[str]:
    """The modules, keys and properties that an error names, apart from files."""
    return set(re.findall(r"(?<!\w)['\"`]([\w@][\w@./-]{0,80})['\"`]", without_files(error)))


def without_files(error: str) -> str:
    """What an error says, without the file, or the test in that file, where it occurred."""
    return re.sub(
        r"(?<![\w./\\-])([\w./\\-]++)(?:::[\w:]++)?", lambda word: "" if _is_file(word[1]) else word[0], error
    )


def _is_file(word: str) -> bool:
    return bool(re.search(r"\.[a-z]{1,4}\Z", word))
