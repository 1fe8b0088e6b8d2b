"""What 400 and 4,000 one-line additions to MEMORY.md cost, in space and in the time of an erasure."""

import os
import random
import time

from common import scratch_user

from lorebook import Lorebook

chance = random.Random(1)
WORDS = ["".join(chance.choices("bcdfghklmnprstaeiou", k=6)) for _ in range(3_000)]

with scratch_user() as home:
    os.environ["LOREBOOK_WORKER"] = "off"
    costs = []
    # The first round only loads the code.
    for count in (40, 400, 4_000):
        with Lorebook.open(home / str(count)) as book:
            book.configure("embedder", "off")
            lines = [" ".join(chance.choices(WORDS, k=10)) for _ in range(count)]
            for line in lines:
                book.write(None, [], long_term=[line])
            file = book.personas.path("default") / "MEMORY.md"
            entry = book.remember(lines[0])
            book.close()
            size = sum(part.stat().st_size for part in book.home.glob("log.db*"))
        with Lorebook.open(home / str(count)) as book:
            started = time.process_time()
            book.erase(entry.id, repeats=True)
            costs.append((size, seconds := time.process_time() - started))
        text = file.read_text()
        assert [line for line in lines if line not in text] == lines[:1]
        print(f"{count:5} additions: file {len(text) // 1000} KB, log {size // 1000} KB, erasure {seconds:.2f} CPU s")
    print(f"Ten times the additions: {costs[2][0] / costs[1][0]:.1f}x space, {costs[2][1] / costs[1][1]:.1f}x time")
