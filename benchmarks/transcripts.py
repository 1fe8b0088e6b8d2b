"""Importing real transcripts: how many megabytes a CPU-second reads, and how large the log is beside them.

Usage: python benchmarks/transcripts.py FOLDER...
"""

import json
import os
import resource
import sys
from pathlib import Path

from common import lorebook, scratch_user


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


folders = [Path(folder).resolve() for folder in sys.argv[1:]]
size = sum(file.stat().st_size for folder in folders for file in folder.rglob("*.jsonl"))
with scratch_user():
    # With no worker, one process does all the work until keywords find everything.
    os.environ["LOREBOOK_WORKER"] = "off"
    lorebook("status")
    before = cpu_seconds()
    report = json.loads(lorebook("import", *map(str, folders), "--json"))
    seconds = cpu_seconds() - before
    log = sum(file.stat().st_size for file in Path.home().glob(".lorebook/log.db*"))
print(f"{size / 1e6:.0f} MB: {report['added']:,} messages and {report['actions']:,} actions")
print(f"{size / 1e6 / seconds:.1f} MB a CPU-second; the log is {log / size:.1%} of the transcripts")
