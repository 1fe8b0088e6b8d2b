"""A simulated year: 50,000 messages and 10,000 entries. How long a briefing, an idle round and an erasure take."""

import json
import time

from common import against_bare_python, hook, lorebook, scratch_user
from simulated import live_a_year

from lorebook import Lorebook


def timed(name: str, *arguments: str) -> None:
    started = time.perf_counter()
    lorebook(*arguments)
    print(f"{name:28}{time.perf_counter() - started:7.2f} s")


with scratch_user():
    lorebook("config", "set", "embedder", "off")
    with Lorebook.open(worker=False) as book:
        live_a_year(book.view.domain, 50_000)
    timed("index and projections", "index")
    timed("the first round", "maintain")
    for _ in range(3):
        timed("a round with nothing to do", "maintain")
    lorebook("search", "start the worker")
    against_bare_python({"briefing hook": lambda round: json.loads(hook("SessionStart", source="startup"))})
    timed("erasing a session", "forget", "session:s600", "--erase", "--yes")
