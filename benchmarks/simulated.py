"""A made-up year of memory, written straight to the log."""

import random

from lorebook.base import times
from lorebook.base.home import Home
from lorebook.base.ids import new_id
from lorebook.core import Core
from lorebook.store.kinds.distilling import BATCH_APPLIED
from lorebook.store.kinds.entries import ENTRY_USED
from lorebook.store.kinds.messages import MESSAGE_OBSERVED
from lorebook.store.memory.entries import entry_body, written

ENTRIES, SUBJECTS, USES, SESSION = 10_000, 400, 3_000, 40
TYPES = ["fact"] * 8 + ["decision"] * 4 + ["event"] * 3 + ["preference", "solution", "failure", "task", "question"]
chance = random.Random(1)
WORDS = ["".join(chance.choices("abcdefghiklmnoprstu", k=chance.randint(3, 9))) for _ in range(8_000)]


def words(count: int) -> str:
    return " ".join(WORDS[int(len(WORDS) * chance.random() ** 3)] for _ in range(count)) + "."


def when(share: float) -> int:
    return times.now() - round((1 - share) * 365 * times.DAY)


def live_a_year(domain: str, messages: int) -> None:
    """All messages are distilled. One entry in ten is an assertion, and one in a hundred a candidate."""
    store, ids, said = Core(Home()).store, [new_id() for _ in range(ENTRIES)], [new_id() for _ in range(messages)]
    with store.write() as drafts:
        for number, id in enumerate(ids):
            subject, type = WORDS[int(SUBJECTS * chance.random() ** 2)], chance.choice(TYPES)
            body = entry_body("default", domain, words(14), type, subject, "user", when(number / ENTRIES))
            if number % 10 == 0:
                body |= {"type": "fact", "status": None, "predicate": "uses", "value": chance.choice(WORDS[:800])}
            drafts.append(written(id, body | ({"state": "candidate"} if number % 100 == 1 else {})))
        drafts += (ENTRY_USED.draft((chance.choice(ids),), {"time": when(n / USES)}) for n in range(USES))
        for number, id in enumerate(said):
            role, session = ("user", "assistant")[number % 2], number // SESSION
            cites = f" [{chance.choice(ids)}]" if number % 20 == 1 else ""
            body = {"persona": "default", "domain": domain, "origin": "transcript", "session": f"s{session}"}
            body |= {"role": role, "time": when(number / messages), "text": words(20 if role == "user" else 90) + cites}
            drafts.append(MESSAGE_OBSERVED.draft([id], body | {"host": ("claude", "codex")[session % 2]}))
        for start in range(0, messages, SESSION):
            receipt = {"persona": "default", "domain": domain, "session": f"s{start // SESSION}", "entries": []}
            receipt |= {"time": when(start / messages), "model": "agent", "prompt_version": 1}
            receipt["dispositions"] = dict.fromkeys(said[start : start + SESSION], "nothing")
            drafts.append(BATCH_APPLIED.draft((new_id(),), receipt))
    store.close()
