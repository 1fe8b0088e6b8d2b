"""A first `init` over a long history, and the hooks while its vectors are made. Linux only.

The history is the Claude Code and Codex transcripts in the folders, repeated under new ids in one project.

Usage: python benchmarks/first_init.py FOLDER... [--megabytes 1000] [--rounds 20]
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import numpy as np
from common import BARE_PYTHON, COMMAND, hook, lorebook, peak_megabytes, scratch_user

from lorebook import Lorebook
from lorebook.app.worker import control
from lorebook.base.home import Home

UUID_END = re.compile(rb"(-[0-9a-f]{4}-[0-9a-f]{8})[0-9a-f]{4}\b")
FOLDER = re.compile(rb'"cwd": ?"([^"]+)"')
PROMPT = "Why does git-sync bootstrap push the pack in batches with a temporary ref?"


def write_history(files: list[Path], home: Path, megabytes: int) -> int:
    size = 0
    for number, file in enumerate(cycle(files)):
        if size >= megabytes * 10**6:
            break
        copy = number // len(files)
        text, name = (UUID_END.sub(rb"\g<1>%04x" % copy, part) for part in (file.read_bytes(), file.name.encode()))
        if project := FOLDER.search(text):
            text = text.replace(project[1], os.getcwdb())
        folder = home / (".codex/sessions" if b'"session_meta"' in text[:200] else ".claude/projects/history")
        folder.mkdir(parents=True, exist_ok=True)
        size += (folder / name.decode()).write_bytes(text)
    return size


def cpu_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def memory_megabytes(pid: int) -> float:
    """A process that has ended has none."""
    return sum(map(int, re.findall(r"VmRSS:\s*([0-9]+)", Path(f"/proc/{pid}/status").read_text()))) / 1024


def run_init() -> int:
    """Returns the id of the worker that it starts."""
    started, peak, worker = time.perf_counter(), 0.0, None
    init = subprocess.Popen([COMMAND, "init", "--yes"], stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(init.pid, os.WNOHANG))[0]:
        worker = worker or control.status(Home(None)).pid
        peak = max(peak, sum(memory_megabytes(pid) for pid in (init.pid, worker) if pid))
        time.sleep(0.05)
    _, init.returncode, usage = ended
    assert init.returncode == 0
    print(f"init: {time.perf_counter() - started:.1f} s, and {peak:.0f} MB at most together with the worker")
    print(f"  CPU-seconds: {usage.ru_utime + usage.ru_stime:.1f} in init, {cpu_seconds(worker):.1f} in the worker")
    return worker


def only_parse(home: Path) -> float:
    started = time.process_time()
    for file in (*home.glob(".claude/**/*.jsonl"), *home.glob(".codex/**/*.jsonl")):
        with file.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):
                    json.loads(line)
    return time.process_time() - started


def time_hooks(book: Lorebook, rounds: int) -> None:
    index = book._core().index
    vectors = index.vectors(book.config)
    times, recalled = defaultdict(list), 0

    def timed(name: str, action: Callable[..., object], *arguments: object, **fields: object) -> object:
        started = time.perf_counter()
        result = action(*arguments, **fields)
        times[name].append(time.perf_counter() - started)
        return result

    def until_embedded(before: int) -> None:
        while not (index.passages.last() > before and vectors.has(np.array([index.passages.last()]))[0]):
            time.sleep(0.02)
            vectors.refresh()

    for round in range(rounds):
        turn = {"session_id": f"timed-{round}", "prompt_id": f"turn-{round}"}
        timed(BARE_PYTHON, subprocess.run, [sys.executable, "-c", "import json"])
        timed("Briefing hook", hook, "SessionStart", source="startup", **turn)
        recalled += bool(timed("Prompt hook", hook, "UserPromptSubmit", prompt=PROMPT, **turn))
        time.sleep(0.3)
        before = index.passages.last()
        timed("Capture hook", hook, "Stop", last_assistant_message=f"It was the lease, number {round}.", **turn)
        timed("Until that turn has a vector", until_embedded, before)
    for name, seconds in times.items():
        print(f"{name:30}{statistics.median(seconds) * 1000:6.0f} ms, at most {max(seconds) * 1000:.0f}")
    print(f"The prompt hook, which says nothing if it is late, spoke {recalled} of {rounds} times")


def print_progress() -> None:
    index = json.loads(lorebook("status", "--json"))["index"]
    print(f"{index['passages']:,} passages: {index['indexed']:,} indexed, {index['embedded']:,} embedded")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", nargs="+", type=Path)
parser.add_argument("--megabytes", type=int, default=1000)
parser.add_argument("--rounds", type=int, default=20)
options = parser.parse_args()
files = sorted(file.resolve() for folder in options.folders for file in folder.rglob("*.jsonl"))
with scratch_user() as home:
    size = write_history(files, home, options.megabytes)
    print(f"{size / 1e6:,.0f} MB of transcripts; parsing their JSON alone takes {only_parse(home):.1f} CPU-seconds")
    worker = run_init()
    print_progress()
    with Lorebook.open() as book:
        time_hooks(book, options.rounds)
    print_progress()
    print(f"The worker's peak: {peak_megabytes(worker):.0f} MB")
