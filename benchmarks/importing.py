"""A generated ChatGPT export: the time and memory that it takes at two sizes, and what is there after a kill.

Usage: python benchmarks/importing.py [MEGABYTES]
"""

import hashlib
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import apsw
from common import COMMAND, scratch_user

chance = random.Random(1)
WORDS = ["".join(chance.choices("abcdefghiklmnoprstu", k=chance.randint(3, 9))) for _ in range(30_000)]
SENTENCES = [" ".join(WORDS[int(len(WORDS) * chance.random() ** 3)] for _ in range(14)) + "." for _ in range(200_000)]


def conversation(number: int) -> dict:
    """Twenty turns. As in a real export, about half of the bytes are not text."""
    mapping, parent = {}, None
    for turn in range(20):
        id, role = f"{number:030}{turn:06}", ("user", "assistant")[turn % 2]
        text = " ".join(chance.choices(SENTENCES, k=2 if role == "user" else 16))
        message = {"id": id, "author": {"role": role}, "create_time": 1.7e9 + number * 600 + turn, "recipient": "all"}
        message |= {"content": {"content_type": "text", "parts": [text]}, "metadata": {"padding": "x" * 600}}
        mapping[id], parent = {"id": id, "parent": parent, "message": message}, id
    return {"id": f"c{number}", "title": f"Chat {number}", "mapping": mapping, "current_node": parent}


def generate(file: Path, megabytes: int) -> Path:
    with file.open("w") as export:
        number = 0
        while export.tell() < megabytes * 10**6:
            export.write(("," if number else "[") + json.dumps(conversation(number)))
            number += 1
        export.write("]")
    return file


def start(home: Path, *words: object) -> subprocess.Popen:
    """With no worker, so that one process does all the work and holds all the memory."""
    environment = os.environ | {"LOREBOOK_WORKER": "off", "LOREBOOK_EMBEDDER": "off"}
    return subprocess.Popen([COMMAND, "--home", home, "import", *words], env=environment, stdout=subprocess.DEVNULL)


def finish(name: str, process: subprocess.Popen) -> float:
    started = time.perf_counter()
    _, status, usage = os.wait4(process.pid, 0)
    seconds, processor = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    assert status == 0, f"{name} failed."
    print(
        f"{name:12}{seconds:7.1f} s, {processor:7.1f} s of processor time, {usage.ru_maxrss / 1000:4.0f} MB", flush=True
    )
    return seconds


def messages(home: Path) -> tuple[int, int]:
    """How many times a message was logged, and a checksum of them that does not depend on their order."""
    sql = "SELECT refs || json_remove(body, '$.job') FROM events WHERE kind = 'message.observed'"
    sums = [
        int(hashlib.sha1(row.encode()).hexdigest(), 16) for (row,) in apsw.Connection(f"{home}/log.db").execute(sql)
    ]
    return len(sums), sum(sums)


def main(megabytes: int) -> None:
    with scratch_user() as home:
        finish(f"{megabytes // 4} MB", start(home / "small", generate(home / "small.json", megabytes // 4)))
        seconds = finish(f"{megabytes} MB", start(home / "whole", export := generate(home / "export.json", megabytes)))
        process = start(home / "killed", export)
        time.sleep(seconds / 2)
        process.kill()
        process.wait()
        print(f"Killed after {messages(home / 'killed')[0]:,} messages.")
        finish("Resumed", start(home / "killed", "resume"))
        whole, resumed = messages(home / "whole"), messages(home / "killed")
        print(f"{whole[0]:,} messages, and after the kill {'the same' if whole == resumed else 'OTHERS'}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
