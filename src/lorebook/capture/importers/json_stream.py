"""JSON that is too large to load, one element at a time.

A streaming parser gives up for good at the first bad byte or lone surrogate. This decodes each element by itself, and
finds its way to the next after a broken one.
"""

import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any, NoReturn

from lorebook.base import limits
from lorebook.base.files import encoding_of

_CHUNK = 1 << 20
_LONGEST_TOKEN = 12
"""Within this distance of the buffer's end, a number, a word or an escape may be cut short."""
_SURELY_OPEN = 500
"""A value that is too deep for the decoder goes on for at least so many characters."""
_decode = json.JSONDecoder(strict=False).raw_decode
_SEPARATORS = re.compile(r"[\s,:]*")
_OPENING = re.compile(r'\{\s*"')


class Stream:
    """`broken` counts the elements that could not be read, and `consumed` roughly the bytes that are done.

    `excess` says which limit one of them passed, if any did.
    """

    def __init__(self, file: IO[bytes]) -> None:
        buffered = io.BufferedReader(file)  # type: ignore[type-var]
        self._file = io.TextIOWrapper(buffered, encoding_of(buffered.peek(4)), errors="replace", newline="")
        self._text, self._position, self._dropped = "", 0, 0
        self.broken, self.excess = 0, ""

    @property
    def consumed(self) -> int:
        return self._dropped + self._position

    def next_character(self) -> str:
        """Return the first character of the next value, or "" at the end of the file."""
        while (separators := _SEPARATORS.match(self._text, self._position)) and separators.end() == len(self._text):
            self._position = separators.end()
            if not self._read_more():
                return ""
        self._position = separators.end() if separators else self._position
        return self._text[self._position]

    def value(self) -> Any:
        self.next_character()
        while True:
            try:
                found, end = _decode(self._text, self._position)
                if end < len(self._text) - _LONGEST_TOKEN or not self._read_more():
                    self._position = end
                    return found
            except json.JSONDecodeError as error:
                is_unfinished = error.pos >= len(self._text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
                if is_unfinished and len(self._text) - self._position >= limits.CONVERSATION_CHARACTERS:
                    self._skip_value(len(self._text), f"of over {limits.CONVERSATION_CHARACTERS:,} characters")
                if not (is_unfinished and self._read_more()):
                    raise
            except RecursionError:
                self._skip_value(self._position + _SURELY_OPEN, "that is nested too deeply")

    def fields(self) -> Iterator[str]:
        """An object's keys. The caller reads each one's value."""
        self._position += 1
        while self.next_character() == '"':
            yield self.value()

    def elements(self, *identifying_keys: str) -> Iterator[Any]:
        """Yield an array's elements. After a broken one, resume at the next object with one of `identifying_keys`."""
        self.next_character()
        self._position += 1
        while (character := self.next_character()) != "]":
            try:
                yield self.value()
            except ValueError:
                self.broken += 1
                if not (character and (found := self._recover(identifying_keys))):
                    self._position = len(self._text)
                    return
                yield found
        self._position += 1

    def _skip_value(self, end: int, excess: str) -> NoReturn:
        """Give up on a value and move to `end`. Searching its start for the next value would take quadratic time."""
        self._position, self.excess = min(end, len(self._text)), f"has a conversation {excess}"
        raise ValueError(self.excess) from None

    def _recover(self, identifying_keys: tuple[str, ...]) -> Any:
        self._position += 1
        while True:
            while not (found := _OPENING.search(self._text, self._position)):
                self._position = max(self._position, len(self._text) - 200)
                if not self._read_more():
                    return None
            self._position = found.start()
            try:
                if (element := self.value()).keys() & set(identifying_keys):
                    return element
            except ValueError:
                self._position += 1

    def _read_more(self) -> bool:
        """At least double the buffer, so that a large element is not decoded many times over."""
        unread = len(self._text) - self._position
        if more := self._file.read(max(_CHUNK, min(unread, limits.CONVERSATION_CHARACTERS - unread))):
            self._text, self._dropped, self._position = self._text[self._position :] + more, self.consumed, 0
        return bool(more)
