"""The generated blocks that a user may ask for in MEMORY.md. Their markers are the only record of that wish."""

import re
from collections.abc import Mapping
from contextlib import suppress

from lorebook.base.errors import InvalidInput

FILE = "MEMORY.md"
NAMES = ("SNAPSHOT", "LAST SESSION")

_MARKER = re.compile(r"(?:^|(?<=\ufeff))[ \t]*<!--[ \t]*(BEGIN|END) LOREBOOK\b([^\r\n]*)(?:\r?\n|\Z)", re.MULTILINE)


def has_markers(text: str) -> bool:
    return _MARKER.search(text) is not None


def filled(text: str, contents: Mapping[str, str], *, add: bool) -> str:
    """Replace the contents of the generated blocks. With `add`, append the blocks that are missing."""
    newline, spans = "\r\n" if "\r\n" in text else "\n", _spans(text)

    def block(name: str) -> str:
        return f"<!-- BEGIN LOREBOOK {name} -->\n{contents[name]}<!-- END LOREBOOK {name} -->\n".replace("\n", newline)

    for name, (start, end) in reversed(spans.items()):
        text = text[:start] + block(name) + text[end:]
    for name in NAMES if add else ():
        if name not in spans:
            text += newline * (text.lstrip("\ufeff")[-1:] not in ("", "\n")) + block(name)
    return text


def removed(text: str) -> str:
    for start, end in reversed(_spans(text).values()):
        text = text[:start] + text[end:]
    return text


def only(text: str) -> str:
    return "".join(text[start:end] for start, end in _spans(text).values())


def user_text(text: str) -> str:
    """Return the text without its generated blocks. If the markers are damaged, all of it counts as the user's."""
    with suppress(InvalidInput):
        return removed(text)
    return text


def _spans(text: str) -> dict[str, tuple[int, int]]:
    spans: dict[str, tuple[int, int]] = {}
    markers = _MARKER.finditer(text)
    for begin in markers:
        end = next(markers, None)
        name = next((known for known in NAMES if begin[2].strip() == f"{known} -->"), "")
        is_paired = end and (begin[1], end[1], end[2].strip()) == ("BEGIN", "END", begin[2].strip())
        if not (name and end and is_paired) or name in spans:
            line = text.count("\n", 0, begin.start()) + 1
            raise InvalidInput(
                f"The Lorebook marker on line {line} of {FILE} is damaged, doubled or unpaired, so the file is left "
                "as it is. Delete the markers and the text between them."
            )
        spans[name] = begin.start(), end.end()
    return spans
