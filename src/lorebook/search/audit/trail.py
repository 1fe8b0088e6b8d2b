"""The trail of calls: when, which tool, how it went and which ids it gave out. Never a query, and never any text."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lorebook.base import system, times
from lorebook.base.home import Home
from lorebook.base.ids import derived_id
from lorebook.base.values.citations import ids_in
from lorebook.base.values.views import View

KEPT_MONTHS = 3


class Call(NamedTuple):
    """`place` is a hash of the persona and the domain. `outcome` is `ok`, or the name of an error."""

    time: int
    place: str
    tool: str
    outcome: str
    ids: list[str]


def place_of(persona: str, domain: str) -> str:
    return derived_id("place", persona, domain)


def record(home: Home, view: View, tool: str, result: str, outcome: str = "ok") -> None:
    """Record a call with the ids in its `result`. A failure to write is ignored."""
    call = Call(times.now(), place_of(view.persona, view.domain), tool, outcome, list(dict.fromkeys(ids_in(result))))
    with suppress(OSError):
        path = os.path.join(home.folder("audit"), f"{times.to_datetime(call.time):%Y-%m}.jsonl")
        with open(path, "ab", buffering=0, opener=system.open_private) as file:
            file.write(f"{json.dumps(call._asdict())}\n".encode())


def calls(home: Home) -> Iterator[Call]:
    """Yield the recorded calls, oldest first."""
    for path in _files(home):
        with open(path, "rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # A full disk can tear a line.
                    yield Call(**json.loads(line))


def rotate(home: Home) -> None:
    for path in _files(home)[:-KEPT_MONTHS]:
        system.remove(path)


def _files(home: Home) -> list[str]:
    folder = home.path("audit")
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder))] if os.path.isdir(folder) else []
