"""Text for a person at a terminal: wrapped to its width, with dates as people write them."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from unicodedata import combining, east_asian_width

import click

_NARROWEST, _WIDEST = 40, 120
# A break may come before a word or a wide character. A short command in backticks stays whole, to be copied.
# The text between two such commands has backticks around it too, but begins or ends with a space.
_WIDE = "\u3000-\u9fff\uff00-\uffef"
_PIECE = re.compile(rf" *(?:[{_WIDE}]|(?:`(?! )[^`]{{1,60}}(?<! )`|[^ {_WIDE}])+)")
_LIST_MARK = re.compile(r" *(?:[-*] |\d+\. )?")


@dataclass(frozen=True)
class Screen:
    columns: int

    @property
    def width(self) -> int:
        return max(_NARROWEST, min(self.columns, _WIDEST) - 1)

    def wrap(self, text: str, first: str = "", rest: str | None = None) -> list[str]:
        """Break styled text between words. `first` begins the first line, and `rest` each of the others.

        A word that is too long, such as an address, is left whole.
        """
        rest = " " * cells(first) if rest is None else rest
        lines: list[str] = []
        for paragraph in text.expandtabs(4).split("\n"):
            mark = _LIST_MARK.match(paragraph)
            hanging = rest + " " * min(mark.end() if mark else 0, self.width // 3)
            line = rest if lines else first
            used = start = cells(line)
            for piece in _PIECE.findall(paragraph.rstrip()):
                if used + cells(piece) > self.width and used > start:
                    lines.append(line)
                    line, used, piece = hanging, cells(hanging), piece.lstrip()
                line, used = line + piece, used + cells(piece)
            lines.append(line.rstrip())
        return lines

    def facts(self, facts: Iterable[str], first: str = "", rest: str | None = None) -> list[str]:
        """Short facts in a dim row. Where it is too long, it breaks between two of them."""
        rows: list[str] = []
        for fact in facts:
            if rows and cells(f"{first}{rows[-1]} · {fact}") <= self.width:
                rows[-1] += f" · {fact}"
            else:
                rows.append(fact)
        return self.wrap("\n".join(map(dim, rows)), first, rest) if rows else []

    def fit(self, text: str, taken: int = 0) -> str:
        """Cut plain text to one line, of which `taken` columns are used already."""
        text, room = " ".join(text.split()), self.width - taken
        if cells(text) <= room:
            return text
        text = text[: max(room, 0)]
        while text and cells(text) >= room:
            text = text[:-1]
        return f"{text.rstrip()}…"

    def table(self, rows: Iterable[tuple[str, str]], indent: str = "") -> Iterator[str]:
        """Two columns, of which the second is wrapped. A long name gets a line of its own."""
        rows = list(rows)
        room = max((size for name, _ in rows if (size := cells(name)) <= self.width * 0.6), default=2)
        for name, text in rows:
            if cells(name) > room:
                yield indent + name
                name = ""
            yield from self.wrap(text, indent + name + " " * (room + 2 - cells(name)))


def cells(text: str) -> int:
    """How many columns a text takes."""
    if (text := click.unstyle(text)).isascii():
        return len(text)
    return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def day(moment: datetime) -> str:
    local = moment.astimezone()
    return {0: "today", 1: "yesterday"}.get((date.today() - local.date()).days) or f"{local.day} {local:%b %Y}"


def on_day(moment: datetime) -> str:
    return f"on {name}" if (name := day(moment))[0].isdigit() else name


def day_and_time(moment: datetime) -> str:
    return f"{day(moment)} at {moment.astimezone():%H:%M}"


def short_path(path: str | os.PathLike[str]) -> str:
    """A path with `~` for the user's own folder."""
    path, user = os.fspath(path), os.path.expanduser("~")
    return f"~{path[len(user) :]}" if (path + os.sep).startswith(user + os.sep) else path


def bold(text: str) -> str:
    return click.style(text, bold=True)


def dim(text: str) -> str:
    return click.style(text, dim=True)
