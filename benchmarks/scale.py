"""Import, search and the prompt hook in a large home, beside FTS5 and bare Python in the same run.

    python benchmarks/scale.py 100000 locomo10.json beam-100k.tar.gz [--keep FOLDER]

The history is that of `histories.py`, in sentences drawn from the data sets, and the queries are 100 of their
questions. FTS5 gets the same text. Only the first passages are embedded, and the rest reuse those vectors: a scan costs
the same whatever they hold.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from common import against_bare_python, conversation, hook, lorebook, peak_megabytes, reuse_vectors, scratch_user
from histories import Turn, turns, write_transcripts

SMALL = 1000


def timed_import(folder: Path, history: Iterator[Turn]) -> float:
    write_transcripts(folder, history)
    started = time.perf_counter()
    lorebook("import", str(folder), "--domain", f"project:{folder.name}")
    seconds = time.perf_counter() - started
    shutil.rmtree(folder)
    return seconds


def build(home: Path, sentences: list[str], count: int) -> None:
    lorebook("config", "set", "project", "large", "--project")
    # Embedding would go on beside the timings.
    lorebook("config", "set", "embedder", "off")
    timed_import(home / "small", turns(sentences, SMALL, "small"))
    seconds = timed_import(home / "large", turns(sentences, count, "large"))
    print(f"import of {count:,} messages, with their actions: {count / seconds:,.0f} a second, findable by keyword")
    lorebook("worker", "stop")
    lorebook("config", "unset", "embedder")
    reuse_vectors()
    # The worker would write the first projections beside the timings.
    lorebook("maintain")
    texts = (text for turn in turns(sentences, count, "large") for text in turn.texts())
    Fts5(((str(number), text) for number, text in enumerate(texts)), str(home / "fts5.db"))


def compare(searches: dict[str, Callable[[str], object]], questions: list[str]) -> None:
    times: dict[str, list[float]] = {name: [] for name in searches}
    answered = dict.fromkeys(searches, 0)
    for question in questions[:5] + questions:
        for name, search in searches.items():
            started = time.perf_counter()
            answered[name] += bool(search(question))
            times[name].append((time.perf_counter() - started) * 1000)
    # A search that finds nothing is quick, and must not be what is timed.
    assert min(answered.values()) > 0.9 * len(questions), answered
    medians = {name: statistics.median(values[5:]) for name, values in times.items()}
    for name, values in times.items():
        p95 = statistics.quantiles(values[5:], n=20)[-1]
        print(
            f"{name:28}{medians[name]:7.1f} ms (p95 {p95:.1f}), {medians['FTS5'] / medians[name]:.1f}x as fast as FTS5"
        )


def hybrid(book: "Lorebook") -> Callable[[str], object]:
    def search(question: str) -> bool:
        result = book.search(question)
        return result.mode == "hybrid" and not result.warnings and len(result.hits) == 10

    return search


def without_worker(round: int) -> bool:
    """The prompt repeats stored text, so it has hits unless they come too late."""
    os.environ["LOREBOOK_WORKER"] = "off"
    try:
        name = f"cold-{run}-{round}"
        return bool(hook("UserPromptSubmit", session_id=name, prompt_id=name, prompt=repeated[round]))
    finally:
        del os.environ["LOREBOOK_WORKER"]


def with_worker(round: int) -> str:
    return hook("UserPromptSubmit", session_id=f"warm-{run}", prompt_id=f"{run}-{round}", prompt=questions[round])


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("count", type=int, help="how many messages")
parser.add_argument("data", nargs="+", type=lambda path: Path(path).resolve())
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build the home here, or use the one that is here")
options = parser.parse_args()
# A kept home remembers what each session was shown, and would not show it again.
run = time.time_ns()

with scratch_user(options.keep and options.keep / str(options.count)) as home:
    # After the environment is set, which the model's client reads once.
    from lorebook import Lorebook
    from lorebook.doors.bench.baseline import Fts5

    sentences, questions = conversation(options.data)
    questions = random.Random(0).sample(questions, 100)
    if not (home / "built").exists():
        build(home, sentences, options.count)
        (home / "built").touch()
    fts5 = Fts5((), str(home / "fts5.db"))

    with Lorebook.open() as large, Lorebook.open(domain="project:small") as small:
        searches = {"hybrid, through the worker": hybrid(large), f"the same, {SMALL:,}-message domain": hybrid(small)}
        compare({"FTS5": lambda question: fts5.search(question, 10), **searches}, questions)
    worker = json.loads(lorebook("worker", "status", "--json"))["pid"]
    print(f"the worker's peak memory: {peak_megabytes(worker):,.0f} MB")
    cold: list[bool] = []
    repeated = [" ".join(turn.conclusion.split()[:40]) for turn in turns(sentences, 200, "large")]
    against_bare_python(
        {
            "prompt hook": with_worker,
            "prompt hook, no worker": lambda round: cold.append(without_worker(round)),
            "lorebook search": lambda round: lorebook("search", questions[round]),
        }
    )
    print(f"with no worker, {sum(cold)} of {len(cold)} prompts got their hits before the deadline")
