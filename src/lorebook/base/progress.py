"""How long work reports to a door, since the core never prints."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of a step, how much of it is done, and its total."""


def silent(step: str, done: int, total: int) -> None:
    """Report to nobody."""
