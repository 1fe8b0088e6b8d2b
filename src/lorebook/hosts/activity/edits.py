"""Hashes of the lines that an edit added, by which a line can be traced to its turn. Their text is never kept."""

from binascii import crc32
from collections.abc import Iterable
from itertools import islice

from lorebook.base import limits
from lorebook.base.redaction import without_secrets
from lorebook.base.redaction.private_spans import without_private_text
from lorebook.base.secret_files import is_secret_file

_PUNCTUATION = "()[]{}<>,;:.'\"`/\\*#=-|"


def line_hashes(path: str, lines: Iterable[str]) -> list[str]:
    """Each hash once. A line with secret or private text has none, since guesses could be checked against it."""
    if is_secret_file(path):
        return []
    text = "\n".join(islice(lines, limits.HASHED_LINES))
    if len(text) > limits.SCANNED_OUTPUT_CHARACTERS:
        text = text[: limits.SCANNED_OUTPUT_CHARACTERS].rpartition("\n")[0]
    unchanged = set(without_secrets(without_private_text(text), keep_lines=True).split("\n"))
    hashes = (line_hash(line) for line in dict.fromkeys(text.split("\n")) if line in unchanged)
    return list(dict.fromkeys(filter(None, hashes)))


def line_hash(line: str) -> str | None:
    """Spacing does not count, since formatters change it. A line of mere punctuation could be anybody's."""
    packed = "".join(line.split())
    return f"{crc32(packed.encode(errors='replace')):08x}" if packed.strip(_PUNCTUATION) else None
