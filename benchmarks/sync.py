"""100,000 messages through an encrypted folder: the first pull against an import, and a sync with nothing new."""

import json
import os
import random
import statistics
import time
from collections.abc import Callable

from common import lorebook, scratch_user

from lorebook import Lorebook
from lorebook.replication.sync.storage import Storage

MESSAGES = 100_000
chance = random.Random(1)
WORDS = ["".join(chance.choices("abcdefghiklmnoprstu", k=chance.randint(3, 9))) for _ in range(8_000)]


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def requests_of(action: Callable[[], object]) -> int:
    """Every call to a remote passes through one place."""
    calls, reaching = [], Storage._translating_errors
    Storage._translating_errors = lambda storage: calls.append(1) or reaching(storage)
    action()
    Storage._translating_errors = reaching
    return len(calls) - 1  # The first only makes the client.


with scratch_user() as home:
    os.environ |= {"LOREBOOK_WORKER": "off", "LOREBOOK_PASSPHRASE": "a passphrase"}
    with (file := home / "messages.jsonl").open("w") as lines:
        for number in range(MESSAGES):
            text = " ".join(WORDS[int(len(WORDS) * chance.random() ** 3)] for _ in range(40))
            row = {"id": number, "session": number // 40, "role": ("user", "assistant")[number % 2], "text": text}
            print(json.dumps(row | {"time": 1.7e9 + number * 60}), file=lines)
    first, second = (("--home", str(home / name)) for name in ("first", "second"))
    for machine in (first, second):
        lorebook(*machine, "config", "set", "embedder", "off")
        lorebook(*machine, "remote", "add", "origin", str(home / "remote"))
    importing = seconds(lambda: lorebook(*first, "import", str(file)))
    print(f"Import       {importing:6.2f} s")
    print(f"First push   {seconds(lambda: lorebook(*first, 'push')):6.2f} s")
    pulling = seconds(lambda: lorebook(*second, "pull"))
    print(f"First pull   {pulling:6.2f} s, {importing / pulling:.2f} times the speed of the import")
    print(f"Next sync    {seconds(lambda: lorebook(*second, 'sync')):6.2f} s")
    idle = statistics.median(seconds(lambda: lorebook(*second, "sync")) for _ in range(5))
    print(f"Nothing new  {idle:6.2f} s, {requests_of(Lorebook.open(home / 'second').sync)} requests")
