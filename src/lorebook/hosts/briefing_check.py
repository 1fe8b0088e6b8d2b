"""Whether a session's history still holds a briefing, so that a hook need not repeat it."""

from lorebook.base.markers import BRIEFING_START

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

BRIEFING = BRIEFING_START.encode()


def lines(transcript: str) -> "Iterator[bytes]":
    """A transcript's lines, unparsed for speed. A new session may have no transcript yet."""
    try:
        with open(transcript, "rb") as file:
            yield from file
    except OSError:
        return


def holds_briefing(transcript: str, *, carrier: bytes, compaction: bytes) -> bool:
    """Whether a row marked by `carrier` has held a briefing since the last one marked by `compaction`."""
    held = False
    for line in lines(transcript):
        held = (carrier in line and BRIEFING in line) or (held and compaction not in line)
    return held
