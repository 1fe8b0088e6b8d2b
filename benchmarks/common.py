"""What the speed benchmarks share: a scratch user, and timing commands against one another."""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("lorebook"))
EMBEDDED = 2048
BARE_PYTHON = 'python -c "import json"'


@contextmanager
def scratch_user(kept: Path | None = None) -> Iterator[Path]:
    """Give this process a clean environment and a throw-away or `kept` HOME, and work in a project there."""
    models = Path(__file__).resolve().parent.parent / ".models"
    with nullcontext(str(kept.resolve())) if kept else tempfile.TemporaryDirectory(prefix="lorebook-speed-") as home:
        for name in [name for name in os.environ if not name.upper().startswith(("HF_HUB_", "SSL_", "HTTP"))]:
            del os.environ[name]
        os.environ.update(HOME=home, HF_HUB_CACHE=str(models), LANG="C.UTF-8")
        os.makedirs(project := Path(home, "project"), exist_ok=True)
        os.chdir(project)
        try:
            yield Path(home)
        finally:
            lorebook("worker", "stop")


def lorebook(*arguments: str, input: str = "") -> str:
    return subprocess.run([COMMAND, *arguments], input=input, text=True, capture_output=True, check=True).stdout


def hook(event: str, **fields: object) -> str:
    payload = {"hook_event_name": event, "session_id": "timed", "cwd": os.getcwd()} | fields
    return lorebook("hook", "claude", input=json.dumps(payload))


def against_bare_python(commands: Mapping[str, Callable[[int], object]], rounds: int = 60) -> None:
    """Print median times. The commands take turns, so that a change in the machine's load hits all alike."""
    bare = {BARE_PYTHON: lambda _: subprocess.run([sys.executable, "-c", "import json"], capture_output=True)}
    times: dict[str, list[float]] = {name: [] for name in (*bare, *commands)}
    for round in range(rounds):
        for name, command in {**bare, **commands}.items():
            started = time.perf_counter()
            command(round)
            times[name].append(time.perf_counter() - started)
            time.sleep(0.15)  # The worker's follow-up belongs to no command.
    baseline = statistics.median(times[BARE_PYTHON])
    for name, seconds in times.items():
        print(f"{name:28}{statistics.median(seconds) * 1000:7.1f} ms {statistics.median(seconds) / baseline:5.2f}x")


def conversation(paths: list[Path]) -> tuple[list[str], list[str]]:
    """The sentences and the questions of some data sets."""
    from lorebook.doors.bench.datasets import load

    chats = [chat for path in paths for chat in load(path)[1]]
    texts = (message["text"] for chat in chats for message in chat.messages)
    sentences = [sentence for text in texts for sentence in re.split(r"(?<=[.!?])\s+|\n+", text) if len(sentence) > 20]
    return sentences, [question.text for chat in chats for question in chat.questions]


def messages(sentences: list[str], count: int, prefix: str) -> Iterator[dict[str, object]]:
    """Rows of the plain format, of three sentences each, in sessions of forty."""
    chance = random.Random(prefix)
    for number in range(count):
        text = " ".join(chance.choices(sentences, k=3))[:800]
        role, when = ("user", "assistant")[number % 2], 1_700_000_000 + 60 * number
        yield {"id": number, "session": f"{prefix}{number // 40}", "role": role, "text": text, "time": when}


def peak_megabytes(pid: int) -> float:
    return megabytes_of(pid, "VmHWM")


def megabytes_of(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:.*?([0-9]+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def reuse_vectors() -> None:
    """Embed the newest passages, and give the rest the same vectors: a scan costs the same whatever they hold."""
    import numpy as np

    from lorebook import Lorebook

    with Lorebook.open(worker=False) as book:
        index = book._core().index
        vectors = index.vectors(book.config, download=True)
        vectors.step(EMBEDDED)
        file = next(book.home.rglob("*.vectors"))
        rows = np.fromfile(file, [("id", "<u4"), ("vector", np.int8, vectors.rows.shape[1])])[1:]
        ids = np.arange(1, index.passages.last() + 1)
        waiting = ids[~vectors.has(ids)]
        with file.open("ab") as appended:
            for start in range(0, len(waiting), len(rows)):
                copies = rows[: len(waiting) - start]
                copies["id"] = waiting[start : start + len(rows)]
                appended.write(copies.tobytes())
