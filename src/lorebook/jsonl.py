"""JSON Lines as people and programs really save it."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lorebook.files import encoding_of
from lorebook.model import limits

Row = dict[str, Any]

_decoder = json.JSONDecoder(strict=False)


class Broken(NamedTuple):
    number: int
    reason: str
    start: str


class JsonLines:
    """The objects of a file, one at a time. While iterating, `number` and `offset` locate the current one.

    Lines that hold no object are passed over, and listed in `broken` with the reason.
    """

    def __init__(self, path: Path, start: int = 0) -> None:
        self.path = path
        self.number = 0
        self.offset = self._start = start
        self.broken: list[Broken] = []

    def __iter__(self) -> Iterator[Row]:
        with self.path.open("rb") as file:
            encoding = encoding_of(file.read(4))
            file.seek(self._start)
            # Latin-1 splits UTF-8 into lines without decoding it, so that one bad line spoils no other.
            is_utf8 = encoding == "utf-8-sig"
            lines = io.TextIOWrapper(file, "latin-1" if is_utf8 else encoding, errors="replace", newline="")
            end = self._start
            is_first = not self._start
            for self.number, line in enumerate(lines, 1):
                # Offsets in other encodings stay 0: such a file is read again from its start.
                self.offset, end = end, end + len(line) * is_utf8
                try:
                    text = (line.encode("latin-1").decode() if is_utf8 else line).strip("\ufeff\x1a \t\r\n")
                    if is_first and text.startswith(("[", "{")) and (rows := self._document(text, encoding)):
                        yield from rows
                        return
                    if text:
                        is_first = False
                        yield _object(_decoder.decode(text.removesuffix(",")))
                except UnicodeDecodeError:
                    self.broken.append(Broken(self.number, "is not UTF-8 text; save the file as UTF-8", line[:500]))
                except (ValueError, RecursionError):
                    self.broken.append(Broken(self.number, "is not a whole JSON object", line[:500]))

    def _document(self, first_line: str, encoding: str) -> list[Row]:
        """The objects of a file that was saved as one array, or spread over many lines by a formatter."""
        if (first_line != "{" and first_line[0] != "[") or self.path.stat().st_size > limits.JSON_FILE_BYTES:
            return []
        text = self.path.read_bytes().decode(encoding).strip()
        rows: list[Row] = []
        position = 0
        try:
            while position < len(text):
                value, position = _decoder.raw_decode(text, position)
                rows += map(_object, value if isinstance(value, list) else [value])
                while text[position : position + 1].isspace():
                    position += 1
        except ValueError:
            return []
        return rows


def _object(value: object) -> Row:
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return value
