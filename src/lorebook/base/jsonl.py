"""JSON Lines as people and programs really save it."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO

from lorebook.base import limits
from lorebook.base.files import encoding_of
from lorebook.base.lazy import lazy_imports

with lazy_imports():
    from lorebook.base import compressed

Row = dict[str, Any]
WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)
"""The errors that a reader raises when a row lacks the shape that it expects."""

ZSTANDARD = b"\x28\xb5\x2f\xfd"
"""The first bytes of a compressed file."""

_MOST_LEADING_FAILURES = 1_000
"""A file that begins with this many broken lines is something else, and is not read to its end."""
_PADDING = "\ufeff\x1a \t\r\n"
_decoder = json.JSONDecoder(strict=False)


class BrokenLine(NamedTuple):
    number: int
    reason: str
    start: str


class JsonLines:
    """The objects of a file, one at a time. While iterating, `number` and `offset` locate the current one.

    Lines that hold no object are passed over, and listed in `broken` with the reason. A file may be compressed
    with Zstandard, and offsets are then in its contents.
    """

    def __init__(self, path: Path, start: int = 0) -> None:
        self.path = path
        self.number = 0
        self.offset = self._start = start
        self.broken: list[BrokenLine] = []

    def __iter__(self) -> Iterator[Row]:
        with self.path.open("rb") as file:
            if (head := file.read(4)) != ZSTANDARD:
                file.seek(self._start)
                yield from self._rows(file, encoding_of(head))
                return
            file.seek(0)
            try:
                yield from self._rows(compressed.unpacked(file, self._start), "utf-8")
            except EOFError:
                self.broken.append(BrokenLine(self.number + 1, "cannot be unpacked", ""))

    def _rows(self, file: BinaryIO, encoding: str) -> Iterator[Row]:
        # Latin-1 splits UTF-8 into lines without decoding it, so that one bad line spoils no other.
        is_utf8 = encoding.startswith("utf-8")
        lines = io.TextIOWrapper(file, "latin-1" if is_utf8 else encoding, errors="replace", newline="")
        end = self._start
        is_first = not self._start
        for self.number, (line, length) in enumerate(_bounded_lines(lines), 1):
            # Offsets in other encodings stay 0: such a file is read again from its start.
            self.offset, end = end, end + length * is_utf8
            try:
                if length > limits.LINE_BYTES:
                    raise _TooLarge(f"is over {limits.LINE_BYTES // 10**6} MB; put each object on its own line")
                if not (text := (line.encode("latin-1").decode() if is_utf8 else line).strip(_PADDING)):
                    continue
                may_open_document, is_first = is_first and (text == "{" or text[0] == "["), False
                if may_open_document and (rows := self._document(encoding)):
                    yield from rows
                    return
                yield _object(_decoder.decode(text.removesuffix(",")))
            except (ValueError, RecursionError) as error:
                self.broken.append(BrokenLine(self.number, _reason(error), line[:500]))
                if len(self.broken) == self.number == _MOST_LEADING_FAILURES:
                    return

    def _document(self, encoding: str) -> list[Row]:
        """The objects of a file that was saved as one array, or spread over many lines by a formatter."""
        if self.path.stat().st_size > limits.JSON_FILE_BYTES:
            most = limits.JSON_FILE_BYTES // limits.MIB
            raise _TooLarge(f"begins a document of over {most} MiB; put each object on its own line")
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


class _TooLarge(ValueError):
    pass


def _bounded_lines(file: TextIO) -> Iterator[tuple[str, int]]:
    """Yield each line with its length. Only the start of an overlong line is held in memory."""
    while piece := file.readline(limits.LINE_BYTES + 1):
        line, length = piece, len(piece)
        while length > limits.LINE_BYTES and piece and piece[-1] not in "\r\n":
            length += len(piece := file.readline(limits.MIB))
        yield line, length


def _reason(error: Exception) -> str:
    match error:
        case _TooLarge():
            return str(error)
        case UnicodeDecodeError():
            return "is not UTF-8 text; save the file as UTF-8"
        case RecursionError():
            return "is nested too deeply"
    return "is not a whole JSON object"


def _object(value: object) -> Row:
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return value
