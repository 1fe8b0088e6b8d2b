"""How many messages the default model embeds for each second of processor time, from passages to stored vectors.

python benchmarks/embedding.py locomo10.json
"""

import json
import sys
import time
from pathlib import Path

from common import scratch_user

path = Path(sys.argv[1]).resolve()
with scratch_user() as home:
    from lorebook import Lorebook
    from lorebook.doors.bench.datasets import load

    chats = enumerate(load(path)[1])
    rows = [row | {"session": f"{number} {row['session']}"} for number, chat in chats for row in chat.messages]
    (home / "all.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    with Lorebook.open(worker=False) as book:
        book.remember("This loads the model, which is not timed.")
        book.index()
        added = book.import_paths([home / "all.jsonl"]).added
        before, started = book.status().index.embedded, time.process_time()
        status = book.index()
        seconds = time.process_time() - started
    print(f"{added:,} messages, {status.embedded - before:,} passages: {added / seconds:,.0f} messages a CPU-second")
