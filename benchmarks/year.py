"""A simulated year: 50,000 messages and 10,000 entries. How long a briefing, an idle round and an erasure take."""

import json
import random
import time

from common import against_bare_python, hook, lorebook, scratch_user

from lorebook import Lorebook
from lorebook.core import Core
from lorebook.home import Home
from lorebook.log.events import Draft, EventKind
from lorebook.memory.entries import entry_body, written
from lorebook.model import times
from lorebook.model.ids import new_id

MESSAGES, ENTRIES, SUBJECTS, USES = 50_000, 10_000, 400, 3_000
TYPES = ["fact"] * 8 + ["decision"] * 4 + ["event"] * 3 + ["preference", "solution", "failure", "task", "question"]
chance = random.Random(1)
WORDS = ["".join(chance.choices("abcdefghiklmnoprstu", k=chance.randint(3, 9))) for _ in range(8_000)]


def words(count: int) -> str:
    return " ".join(WORDS[int(len(WORDS) * chance.random() ** 3)] for _ in range(count)) + "."


def when(share: float) -> int:
    return times.now() - round((1 - share) * 365 * times.DAY)


def live_a_year(domain: str) -> None:
    store, ids = Core(Home()).store, [new_id() for _ in range(ENTRIES)]
    with store.write() as drafts:
        for number, id in enumerate(ids):
            subject = WORDS[int(SUBJECTS * chance.random() ** 2)]
            body = entry_body(
                "default", domain, words(14), chance.choice(TYPES), subject, "user", when(number / ENTRIES)
            )
            drafts.append(written(id, body))
        drafts += (Draft(EventKind.ENTRY_USED, (chance.choice(ids),), {"time": when(n / USES)}) for n in range(USES))
        for number in range(MESSAGES):
            role = ("user", "assistant")[number % 2]
            cites = f" [{chance.choice(ids)}]" if number % 20 == 1 else ""
            body = {"persona": "default", "domain": domain, "origin": "transcript", "session": f"s{number // 40}"}
            body |= {"role": role, "time": when(number / MESSAGES), "text": words(20 if role == "user" else 90) + cites}
            drafts.append(Draft(EventKind.MESSAGE_OBSERVED, (new_id(),), body))
    store.close()


def timed(name: str, *arguments: str) -> None:
    started = time.perf_counter()
    lorebook(*arguments)
    print(f"{name:28}{time.perf_counter() - started:7.2f} s")


with scratch_user():
    lorebook("config", "set", "embedder", "off")
    with Lorebook.open(worker=False) as book:
        live_a_year(book.view.domain)
    timed("index and projections", "index")
    timed("the first round", "maintain")
    for _ in range(3):
        timed("a round with nothing to do", "maintain")
    lorebook("search", "start the worker")
    against_bare_python({"briefing hook": lambda round: json.loads(hook("SessionStart", source="startup"))})
    timed("erasing a session", "forget", "session:s600", "--erase", "--yes")
