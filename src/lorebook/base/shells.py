"""Command lines as text: quoting for the shells of Windows, and reading a line that the user wrote."""

import re
import shlex
from collections.abc import Iterable

from lorebook.base import system

# PowerShell takes the typographic ones for quotes too.
_SINGLE_QUOTES = "'‘’‚‛"
_PLAIN = re.compile(r"[\w./:-]+")


def powershell_line(words: Iterable[str]) -> str:
    """The first word has to need no quotes, or PowerShell takes it for a string and not for a command."""
    # Windows PowerShell cuts a bare option in two at a dot or a colon.
    return " ".join(
        word if re.fullmatch(r"[A-Za-z][\w.-]*|--?[A-Za-z-]+", word) else _powershell_string(word) for word in words
    )


def _powershell_string(text: str) -> str:
    return "'" + re.sub(f"[{_SINGLE_QUOTES}]", r"\g<0>\g<0>", text) + "'"


def portable_line(words: Iterable[str]) -> str:
    """A line that both PowerShell and bash read as these words, each of which is an absolute path or needs no quotes.

    PowerShell runs a quoted path only after `&`, which bash rejects. Both accept quotes that begin inside the path.
    """
    return " ".join(_portable_word(word.replace("\\", "/")) for word in words)


def _portable_word(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    root, slash, rest = word.partition("/")
    # The shells escape a quote differently, but agree on one inside the other kind.
    runs = re.findall(f"[{_SINGLE_QUOTES}]+|[^{_SINGLE_QUOTES}]+", rest)
    return root + slash + "".join(f'"{run}"' if run[0] in _SINGLE_QUOTES else f"'{run}'" for run in runs)


def cmd_escape(text: str) -> str:
    """Text for a built-in command of cmd that takes the rest of its line, spaces included."""
    return re.sub(r"[&|<>()^%]", r"^\g<0>", text)


def cmd_unescape(text: str) -> str:
    return re.sub(r"\^(.)", r"\1", text)


def split(line: str) -> list[str]:
    """The words of a command in a setting. On Windows only double quotes group, and a backslash is part of a path."""
    if not system.IS_WINDOWS:
        return shlex.split(line)
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape, lexer.quotes = True, "", "", '"'
    return list(lexer)
