"""Reading a command's output for whether it failed, and for the few lines that say how."""

import re
from bisect import bisect
from typing import NamedTuple

from lorebook.base import limits, markers
from lorebook.base.redaction import clean
from lorebook.hosts.activity import shell
from lorebook.hosts.activity.error_patterns import SOUNDS_LIKE_AN_ERROR, LineKind, kind_of

_ESCAPE = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\a\x1b\n]*+(?:\a|\x1b\\)?|[()].|.)"
_INVISIBLE = r"[\a\u200b-\u200f\u202a-\u202e\u2066-\u2069]"
_BINARY = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffd]"
_MESSAGE = r"(?!hint:)[\w\[][^\s=]*+(?:=error)? ++[^=\s]"
"""Unlike indented code, a line of a diff, a setting or a piece of a key."""
_CHECKS = r"test|spec\b|check|lint|build|\b(?:vet|tsc|make|mypy|cargo|mvnw?|gradlew?)\b"
_PROOF = ("test", "diagnostic", "summary")
_NEAR = 12
"""Lines. An error that is further from every failing test was logged by another test."""


class _Line(NamedTuple):
    number: int
    kind: LineKind | None
    text: str


def readable(output: str) -> str:
    """Both ends of an output as a terminal would show them, without what Lorebook put there. It is not redacted."""
    for start, end in (markers.BRIEFING_START, markers.BRIEFING_END), (markers.RECALL_START, markers.RECALL_END):
        # `head` or `tail` may have taken one of the markers away.
        output = markers.without_spans(output, start, end).partition(start)[0].rpartition(end)[2]
    if len(output) > limits.SCANNED_OUTPUT_CHARACTERS:
        half = limits.SCANNED_OUTPUT_CHARACTERS // 2
        is_private = output.rfind("<private", 0, -half) > output.rfind("</private", 0, -half)
        # Whole lines, since half a secret would not be recognised.
        tail = "" if is_private else output[-half:].partition("\n")[2]
        output = output[: output.rfind("\n", 0, half) + 1] + tail
    output = re.sub(_INVISIBLE, "", re.sub(_ESCAPE, "", output))
    if "\r" in output:
        output = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    return output


def error_lines(command: str, output: str, *, has_failed: bool) -> list[str]:
    """Redacted. If the command is not known to have failed, there are none unless its `readable` output shows it."""
    if shell.prints_page_or_memory(command):
        # Nothing says which part printed a line, and only curl marks its own.
        output = "\n".join(re.findall(r"(?m)^curl: \(\d+\) .*", clean(output))) if "curl: (" in output else ""
        has_failed = True
    if not (has_failed or _shows_failure(command, output)):
        return []
    # All of it is redacted at once, since a secret may span lines. The dot saves the first line's indentation.
    lines = _lines(clean(".\n" + output.replace("\0", "\ufffd")).removeprefix("."))
    chosen = _most_telling(lines)
    if not shell.prints_stored_text(command) and all(line.kind == "summary" for line in chosen):
        chosen = [*_unrecognised_error(lines, has_summary=bool(chosen)), *chosen][: limits.ERROR_LINES]
    return [shell.shortened(line.text, limits.ERROR_LINE_CHARACTERS) for line in sorted(chosen)]


def _lines(output: str) -> list[_Line]:
    texts = filter(None, map(str.rstrip, output.split("\n")))
    return [_Line(number, kind_of(text[: limits.ERROR_LINE_CHARACTERS]), text) for number, text in enumerate(texts)]


def _shows_failure(command: str, output: str) -> bool:
    lines = _lines(output)
    is_proven = any(line.kind in _PROOF for line in lines)
    if not (is_proven or any(line.kind == "error" for line in lines)):
        return False
    checks = [
        part
        for part in shell.parts(command)
        if re.search(_CHECKS, " ".join(part.words[:4])) and part.program != "git" and not shell.is_looking(part)
    ]
    if shell.prints_stored_text(command):
        # Nothing says which part printed a line, so it takes a check whose status is hidden, and its own words.
        return is_proven and any(part.is_piped for part in checks)
    # Tests log the errors that they expect, and go on. An error that ends a run comes last.
    verdicts = [line.kind for line in (lines[-3:] if checks else lines) if line.kind in ("error", "passed")]
    return is_proven or verdicts[-1:] == ["error"]


def _most_telling(lines: list[_Line]) -> list[_Line]:
    tests = [line for line in lines if line.kind == "test"]
    start = 0 if tests else _end_of_passing_run(lines)
    causes = [line for line in lines[start:] if line.kind in ("error", "detail")]
    diagnostics = [line for line in lines if line.kind == "diagnostic"]
    # The nearest to a failure come first, or else the last.
    anchors = [line.number for line in tests or diagnostics or lines[-1:]]
    distances = sorted((_distance(line.number, anchors), line) for line in causes)
    causes = _distinct(diagnostics + [line for distance, line in distances if distance <= _NEAR or not tests])
    summaries = _distinct([line for line in lines if line.kind == "summary" and line.text != "FAIL"])
    # However many tests fail, leave room to say why.
    names = _distinct(tests)[: limits.ERROR_LINES - len(causes[:2])]
    return (names + causes + summaries[:2])[: limits.ERROR_LINES]


def _end_of_passing_run(lines: list[_Line]) -> int:
    """What was logged before it was expected. A count of passes may be followed by one of failures, though."""
    last = max((line.number for line in lines if line.kind == "passed"), default=0)
    return 0 if any(line.kind == "summary" for line in lines[last : last + 3]) else last


def _unrecognised_error(lines: list[_Line], *, has_summary: bool) -> list[_Line]:
    """The last lines that sound like an error, or else the last messages. A page of usage does not count."""
    usage = next((line.number for line in lines if line.text.lower().startswith("usage:")), None)
    lines = [line for line in lines[: usage or None] if not line.kind and re.match(_MESSAGE, line.text)]
    hints = [line for line in lines if re.search(SOUNDS_LIKE_AN_ERROR, line.text)]
    messages = [] if has_summary else lines
    return _distinct(hints[::-1] or messages[::-1])[:2]


def _distance(number: int, others: list[int]) -> int:
    position = bisect(others, number)
    return min(abs(number - other) for other in others[max(0, position - 1) : position + 1])


def _distinct(lines: list[_Line]) -> list[_Line]:
    """Without binary lines, padding, and repeats that differ only in how long they took."""
    first: dict[str, _Line] = {}
    for line in lines:
        if not re.search(_BINARY, line.text):
            text = " ".join(line.text.rstrip("━").split())
            first.setdefault(re.sub(r" [(\[][\d.]++ ?m?s[)\]]$", "", text), line._replace(text=text))
    return list(first.values())
