"""Removing secrets and private text, before anything is written.

Every rule has trigger words, without which it cannot match. Most text has none of them, so a hook seldom compiles a
pattern, and an import seldom runs one. Every pattern starts at such a word and looks a bounded way ahead, or
consumes what it scans, which keeps the time linear.

No group is repeated possessively: early releases of Python 3.11, Debian 12's among them, match that wrongly.
"""

from collections.abc import Callable

from lorebook.base import markers
from lorebook.base.markers import without_spans
from lorebook.base.redaction import assignments, commands, formats
from lorebook.base.redaction.private_spans import private_tags, without_any_tagged_text, without_private_text

__all__ = ["clean", "clean_note", "private_tags", "storable", "without_secrets"]

_MAX_PASSES = 8


def clean(text: str) -> str:
    """Return what may be stored of a text: no secrets, nothing private, and nothing that Lorebook injected."""
    return _clean(text, without_private_text)


def clean_note(text: str) -> str:
    """Like `clean`, for a persona's file: anything like a `<private>` tag counts as one, and leaves no mark.

    The file keeps what the log leaves out, so a wrong guess loses nothing. A more lenient reading would send lines
    that have always been hidden to other machines, and a mark would be written into their copies.
    """
    return _clean(text, without_any_tagged_text)


def storable(text: str) -> str:
    """Replace lone surrogates, which cannot be written as UTF-8."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def without_secrets(text: str, *, keep_lines: bool = False) -> str:
    """With `keep_lines`, a secret that spans lines leaves a mark on each, so that no line changes its number."""
    return assignments.redact(commands.redact(formats.redact(text, keep_lines=keep_lines)))


def _clean(text: str, without_private: Callable[[str], str]) -> str:
    # NULs go first, since removing one later could join the halves of a secret.
    text = storable(text).replace("\0", "").strip()
    # Any other removal can join a new tag or secret too, so repeat until nothing changes.
    for _ in range(_MAX_PASSES):
        cleaned = without_secrets(without_private(_without_injected(text))).strip()
        if cleaned == text:
            return text
        text = cleaned
    # Only text that was built for it nests this deeply, and following it to the end would take quadratic time.
    return "[redacted text]"


def _without_injected(text: str) -> str:
    if "[lorebook:" not in text:
        return text
    text = without_spans(text, markers.BRIEFING_START, markers.BRIEFING_END)
    return without_spans(text, markers.RECALL_START, markers.RECALL_END)
