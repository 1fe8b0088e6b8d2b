"""A log of background failures, which `doctor` reports."""

import json
import os
import sys
import time

from lorebook.base import system
from lorebook.base.home import Home
from lorebook.base.redaction import clean

_LONGEST = 256 * 1024


def record(home: Home, where: str, problem: BaseException | str) -> None:
    """Append a failure to the log. This never raises, as it is the last resort of code that must not fail."""
    what = problem if isinstance(problem, str) else f"{type(problem).__name__}: {problem}"
    line = json.dumps({"time": time.time_ns() // 1_000_000, "where": where, "what": clean(what)[:500]})
    try:
        path = os.path.join(home.folder(), "trace.jsonl")
        descriptor = system.open_private(path, os.O_WRONLY | os.O_APPEND)
        try:
            # A full disk still takes an empty file and its time, which `doctor` knows how to read.
            os.utime(path)
            if os.fstat(descriptor).st_size > _LONGEST:
                os.truncate(path, 0)
            os.write(descriptor, f"{line}\n".encode())
        finally:
            os.close(descriptor)
    except OSError:
        print(f"lorebook: {line}", file=sys.stderr)


def recent(home: Home, since: int) -> list[tuple[int, str]]:
    """The time and description of each failure since a moment, oldest first."""
    try:
        with open(home.path("trace.jsonl"), "rb") as file:
            lines = file.readlines()
            touched = os.fstat(file.fileno()).st_mtime_ns // 1_000_000
    except FileNotFoundError:
        return []
    failures = []
    for line in lines:
        try:
            record = json.loads(line)
            failures.append((record["time"], f"{record['where']}: {record['what']}"))
        except (ValueError, KeyError, TypeError):
            continue
    if not failures or touched > failures[-1][0] + 1000:
        failures.append((touched, "a failure could not be written down; the disk was probably full"))
    return [failure for failure in failures if failure[0] >= since]
