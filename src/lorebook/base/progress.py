"""The callback through which long work reports its progress, since the core never prints."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of a step, how much of it is done, and its total."""


def silent(step: str, done: int, total: int) -> None:
    """Ignore the progress."""
