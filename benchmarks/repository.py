"""How fast a large repository is indexed and searched. Give its folder; a clone is used, so it is not changed."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import lorebook, scratch_user

from lorebook import Lorebook
from lorebook.base.json_codec import to_json

original = Path(sys.argv[1]).resolve()


def git(*arguments: str) -> str:
    identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True)


with scratch_user():
    git("clone", "--quiet", str(original), ".")
    files = git("ls-files").splitlines()
    time.sleep(2)  # Git reads a file again if it is no older than the index.
    git("status")
    started = time.perf_counter()
    lorebook("source", "add", ".")
    print(f"{len(files):,} files searchable by keyword in {time.perf_counter() - started:.1f} s")
    if "--embed" in sys.argv:
        lorebook("worker", "stop")
        lorebook("index")
        print(f"embedded after {time.perf_counter() - started:.0f} s")
    else:
        lorebook("config", "set", "embedder", "off")

    with Lorebook.open() as book:
        stems = [Path(file).with_suffix("").parts[-2:] for file in files[:: len(files) // 100]]
        questions = [f"how does {' '.join(parts).replace('_', ' ')} handle errors?" for parts in stems]
        book.search("warm up")
        times, sizes = [], []
        for question in questions:
            started = time.perf_counter()
            result = book.search(question)
            times.append(time.perf_counter() - started)
            sizes.append(len(to_json(result, indent=2).encode()))
        median, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(
            f"a warm {result.mode} search: {median * 1000:.0f} ms (p95 {p95 * 1000:.0f}), at most {max(sizes):,} bytes"
        )

        times = []
        for number, file in enumerate([file for file in files if file.endswith(".py")][100:105]):
            with open(file, "a") as opened:
                opened.write(f"\n\ndef heron_wading_{number}():\n    pass\n")
            git("commit", "--quiet", "--all", "-m", "Change one file")
            started = time.perf_counter()
            assert book.search(f"heron_wading_{number}").repository.answerable[0].path == file
            times.append(time.perf_counter() - started)
        print(f"a one-file commit, indexed and found: {statistics.median(times):.2f} s")
