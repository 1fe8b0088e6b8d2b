"""Processor time and peak memory for one large input, and for one ten times that size, by keywords alone.

Usage: python benchmarks/sizes.py [CASE...]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import COMMAND, lorebook, scratch_user

chance = random.Random(1)
WORDS = ["".join(chance.choices("abcdefghiklmnoprstu", k=chance.randint(3, 9))) for _ in range(30_000)]
Arguments = list[str]


def prose(size: int) -> str:
    def line() -> str:
        return " ".join(WORDS[int(len(WORDS) * chance.random() ** 3)] for _ in range(14)) + ".\n"

    return "".join(line() + "\n" * (number % 5 == 4) for number in range(size // 80))[:size]


def imported(name: str, *rows: object) -> Arguments:
    with open(name, "w") as file:
        file.writelines(row if isinstance(row, str) else json.dumps(row) + "\n" for row in rows)
    return ["import", name]


def message(size: int) -> Arguments:
    return imported("rows.jsonl", {"id": 1, "session": "s", "role": "user", "text": prose(size), "time": 1.7e9})


def payload(size: int) -> Arguments:
    fields = {"hook_event_name": "Stop", "session_id": "s", "prompt_id": "t", "cwd": os.getcwd()}
    imported("stdin", fields | {"last_assistant_message": f"The token is in the key file. {prose(size)}"})
    return ["hook", "claude"]


def transcript(size: int) -> Arguments:
    """As in a real one, nine tenths of the bytes are the output of tools."""
    with open("session.jsonl", "w") as file:
        for turn in range(size // 20_000):
            common = {"sessionId": "s", "cwd": os.getcwd(), "timestamp": 1.7e9 + turn, "promptId": str(turn)}
            output = [{"type": "tool_result", "content": "x" * 17_500}]
            for role, content in (("user", prose(400)), ("user", output), ("assistant", prose(1_600))):
                print(json.dumps(common | {"type": role, "message": {"content": content}}), file=file)
    return ["import", "session.jsonl"]


def conversation(size: int) -> Arguments:
    """Of Grok's, and with every parent missing, which is the most work to put in order."""
    turns = [
        {"_id": str(turn), "parent_response_id": "lost", "create_time": 1.7e9 + turn, "message": prose(500)}
        for turn in range(size)
    ]
    chat = {"conversation": {"id": "c"}, "responses": [{"response": turn} for turn in turns]}
    return imported("export.json", {"conversations": [chat]})


def persona_file(size: int) -> Arguments:
    """One that is known already, and has a line added."""
    lorebook("init")
    (file := Path(os.environ["LOREBOOK_HOME"], "personas/default/MEMORY.md")).write_text(text := prose(size))
    lorebook("brief")
    file.write_text(f"{text}\nOne more line.\n")
    return ["brief"]


def query(size: int) -> Arguments:
    lorebook(*message(1_000_000))
    return ["search", prose(size)]


CASES: dict[str, tuple[Callable[[int], Arguments], int, str]] = {
    "hook": (payload, 500_000, "characters"),
    "message": (message, 500_000, "characters"),
    "transcript": (transcript, 20_000_000, "bytes"),
    "conversation": (conversation, 2_000, "messages"),
    "note": (lambda size: imported("note.md", prose(size)), 500_000, "characters"),
    "persona": (persona_file, 100_000, "characters"),
    "entry": (lambda size: ["remember", prose(size)], 2_000, "characters"),
    "query": (query, 10_000, "characters"),
}

# A child's peak includes that of the process that started it, so a small one does.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
"""


def measure(prepare: Callable[[int], Arguments], size: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=Path.home()) as home:
        os.environ["LOREBOOK_HOME"] = home
        Path("stdin").touch()
        command = [sys.executable, "-c", _MEASURE, COMMAND, *prepare(size)]
        with open("stdin") as stdin:
            seconds, megabytes = map(float, subprocess.check_output(command, stdin=stdin).split())
        assert not Path(home, "trace.jsonl").exists(), "A hook failed."
    return seconds, megabytes


if __name__ == "__main__":
    with scratch_user():
        os.environ.update(LOREBOOK_WORKER="off", LOREBOOK_EMBEDDER="off")
        for name in sys.argv[1:] or CASES:
            prepare, size, unit = CASES[name]
            usual, large = measure(prepare, size), measure(prepare, 10 * size)
            figures = "".join(f"{seconds:7.2f} s {megabytes:4.0f} MB" for seconds, megabytes in (usual, large))
            print(f"{name:13}{size:11,} {unit:11}{figures} {large[0] / usual[0]:5.1f}x", flush=True)
