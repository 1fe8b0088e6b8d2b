"""The width of the terminal. A relayed search needs it too, so this imports nothing slow."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO

USUAL_COLUMNS = 80


def columns(stream: "TextIO | None") -> int | None:
    """None if the stream is not a terminal."""
    if not (stream and stream.isatty()):
        return None
    try:
        return int(os.environ.get("COLUMNS") or os.get_terminal_size(stream.fileno()).columns) or USUAL_COLUMNS
    except (OSError, ValueError):
        return USUAL_COLUMNS
