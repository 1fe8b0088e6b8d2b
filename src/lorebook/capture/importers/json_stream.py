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

_CHUNK = 1 << 20
_TOKEN = 12
"""So near the end of what is held, a number, a word or an escape may be cut short."""
_SURELY_OPEN = 500
"""A value that is too deep for the decoder goes on for at least so many characters."""
_decode = json.JSONDecoder(strict=False).raw_decode
_GAP = re.compile(r"[\s,:]*")
_OPENING = re.compile(r'\{\s*"')


class Stream:
    """`broken` counts the elements that could not be read, and `consumed` roughly the bytes that are done.

    `excess` says which limit one of them passed, if any did.
    """

    def __init__(self, file: IO[bytes]) -> None:
        buffered = io.BufferedReader(file)  # type: ignore[type-var]
        self._file = io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)), errors="replace", newline="")
        self._text, self._at, self._dropped = "", 0, 0
        self.broken, self.excess = 0, ""

    @property
    def consumed(self) -> int:
        return self._dropped + self._at

    def next_character(self) -> str:
        """The first of the next value, or nothing at the end."""
        while (gap := _GAP.match(self._text, self._at)) and gap.end() == len(self._text):
            self._at = gap.end()
            if not self._more():
                return ""
        self._at = gap.end() if gap else self._at
        return self._text[self._at]

    def value(self) -> Any:
        self.next_character()
        while True:
            try:
                found, end = _decode(self._text, self._at)
                if end < len(self._text) - _TOKEN or not self._more():
                    self._at = end
                    return found
            except json.JSONDecodeError as error:
                is_unfinished = error.pos >= len(self._text) - _TOKEN or error.msg.startswith("Unterminated")
                if is_unfinished and len(self._text) - self._at >= limits.CONVERSATION_CHARACTERS:
                    self._pass(len(self._text), f"of over {limits.CONVERSATION_CHARACTERS:,} characters")
                if not (is_unfinished and self._more()):
                    raise
            except RecursionError:
                self._pass(self._at + _SURELY_OPEN, "that is nested too deeply")

    def fields(self) -> Iterator[str]:
        """An object's keys. The caller reads each one's value."""
        self._at += 1
        while self.next_character() == '"':
            yield self.value()

    def elements(self, *telling: str) -> Iterator[Any]:
        """An array's elements. After a broken one, the next is known by having one of the `telling` keys."""
        self.next_character()
        self._at += 1
        while (character := self.next_character()) != "]":
            try:
                yield self.value()
            except ValueError:
                self.broken += 1
                if not (character and (found := self._recover(telling))):
                    self._at = len(self._text)
                    return
                yield found
        self._at += 1

    def _pass(self, end: int, excess: str) -> NoReturn:
        """Give up on a value, and do not look for the next in its start: each try there would cost as much again."""
        self._at, self.excess = min(end, len(self._text)), f"has a conversation {excess}"
        raise ValueError(self.excess) from None

    def _recover(self, telling: tuple[str, ...]) -> Any:
        self._at += 1
        while True:
            while not (found := _OPENING.search(self._text, self._at)):
                self._at = max(self._at, len(self._text) - 200)
                if not self._more():
                    return None
            self._at = found.start()
            try:
                if (element := self.value()).keys() & set(telling):
                    return element
            except ValueError:
                self._at += 1

    def _more(self) -> bool:
        """At least double what is held, so that a large element is not decoded many times over."""
        held = len(self._text) - self._at
        if more := self._file.read(max(_CHUNK, min(held, limits.CONVERSATION_CHARACTERS - held))):
            self._text, self._dropped, self._at = self._text[self._at :] + more, self.consumed, 0
        return bool(more)
