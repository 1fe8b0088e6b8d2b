"""Listing sessions, `why` and the briefing, against a search, in a project of 3,000 sessions.

python benchmarks/sessions.py [SESSIONS]
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from common import against_bare_python, hook, lorebook, reuse_vectors, scratch_user

from lorebook import Lorebook

FILES, TURNS = 200, 6
chance = random.Random(0)
WORDS = ["".join(chance.choices("bdfgklmnprstaeiou", k=7)) for _ in range(5_000)]


def sentences(count: int) -> str:
    return " ".join(" ".join(chance.choices(WORDS, k=12)).capitalize() + "." for _ in range(count))


def turn(name: str) -> Iterator[tuple[str, dict[str, object]]]:
    """A request, an edit that is really made, three commands and a conclusion."""
    path = Path(f"src/module{chance.randrange(FILES)}.py").absolute()
    added = "".join(f"{word} = load({chance.randrange(10**6)})\n" for word in chance.choices(WORDS, k=5))
    with path.open("a") as file:
        file.write(added)
    yield "user", {"type": "text", "text": sentences(2)}
    commands = "uv run pytest -q", "uv run ruff check .", f"python scripts/{chance.choice(WORDS)}.py"
    calls = [("Edit", {"file_path": str(path), "old_string": "", "new_string": added})]
    for number, (tool, arguments) in enumerate([*calls, *(("Bash", {"command": text}) for text in commands)]):
        yield "assistant", {"type": "tool_use", "id": f"{name}-{number}", "name": tool, "input": arguments}
        yield "user", {"type": "tool_result", "tool_use_id": f"{name}-{number}", "content": "ok"}
    yield "assistant", {"type": "text", "text": sentences(8)}


def write_history(folder: Path, count: int) -> None:
    """Everything is committed after each 30 sessions, so that Git has a history to blame."""
    folder.mkdir()
    for number in range(count):
        began, session = datetime.now(UTC) - timedelta(hours=2 * (count - number)), f"{chance.getrandbits(128):032x}"
        place = {"sessionId": session, "cwd": os.getcwd(), "gitBranch": chance.choice(["main", f"topic{number // 9}"])}
        blocks = (block for step in range(TURNS) for block in turn(f"{session}-{step}"))
        with (folder / f"{session}.jsonl").open("w") as file:
            for step, (role, block) in enumerate(blocks):
                row = {"type": role, "uuid": f"{session}-{step}", "timestamp": str(began + timedelta(seconds=step))}
                print(json.dumps(place | row | {"message": {"role": role, "content": [block]}}), file=file)
        if number % 30 == 29:
            git("add", "--all")
            git("commit", "--quiet", "--message", f"Part {number}")


def git(*arguments: str) -> None:
    subprocess.run(["git", "-c", "user.name=Sam", "-c", "user.email=sam@example.com", *arguments], check=True)


def main(count: int) -> None:
    with scratch_user() as home:
        git("init", "--quiet", "--initial-branch", "main")
        os.mkdir("src")
        write_history(home / "transcripts", count)
        with Lorebook.open(worker=False) as book:
            book.import_paths(home / "transcripts")
        reuse_vectors()
        lorebook("search", "start the worker")
        time.sleep(5)
        questions = [f"why is {' '.join(chance.choices(WORDS, k=3))}?" for _ in range(30)]
        places = [f"src/module{chance.randrange(FILES)}.py:3" for _ in range(30)]
        commands = {
            "search": lambda round: lorebook("search", questions[round]),
            "sessions": lambda _: lorebook("sessions"),
            "sessions QUERY": lambda round: lorebook("sessions", questions[round]),
            "why PATH:LINE": lambda round: lorebook("why", places[round]),
            "briefing hook": lambda round: hook("SessionStart", session_id=f"new{round}", source="startup"),
        }
        against_bare_python(commands, rounds=30)
        with Lorebook.open() as book:
            calls = {
                "search": lambda round: book.search(questions[round]),
                "sessions": lambda _: book.sessions(limit=10),
                "blame": lambda round: book.blame(places[round]),
            }
            for name, call in calls.items():
                times = [-time.perf_counter() + (call(round) and time.perf_counter()) for round in range(30)]
                print(f"Lorebook.{name:19}{statistics.median(times) * 1000:7.1f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3_000)
