"""A bound on the requests that the server works on at once. Beyond it, they are refused and do not queue."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lorebook.base.errors import Unavailable


class Admission:
    """Only the event loop uses this, so it needs no lock."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._taken: set[object] = set()

    @contextmanager
    def place(self) -> Iterator[Callable[[], None]]:
        """Take a place or raise `Unavailable`. Yields a function that gives the place up early."""
        if len(self._taken) >= self._places:
            raise Unavailable("The server has more requests than it can answer, and did nothing. Try again shortly.")
        self._taken.add(ticket := object())
        try:
            yield lambda: self._taken.discard(ticket)
        finally:
            self._taken.discard(ticket)
