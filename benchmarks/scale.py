"""Import, search and the prompt hook in a large home, beside FTS5 and bare Python in the same run.

    python benchmarks/scale.py 100000 locomo10.json beam-100k.tar.gz

Each message is three sentences drawn from the data sets, and the queries are 100 of their questions. Only the
first messages are embedded, and the rest reuse those vectors: a scan costs the same whatever they hold.
"""

import json
import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from common import (
    against_bare_python,
    conversation,
    hook,
    lorebook,
    messages,
    peak_megabytes,
    reuse_vectors,
    scratch_user,
)

SMALL = 1000


def timed_import(path: Path, rows: Iterator[dict[str, object]], domain: str) -> float:
    with path.open("w") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)
    started = time.perf_counter()
    lorebook("import", str(path), "--domain", domain)
    return time.perf_counter() - started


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
        return bool(
            hook("UserPromptSubmit", session_id=f"cold-{round}", prompt_id=f"cold-{round}", prompt=repeated[round])
        )
    finally:
        del os.environ["LOREBOOK_WORKER"]


count, paths = int(sys.argv[1]), [Path(path).resolve() for path in sys.argv[2:]]
with scratch_user() as home:
    # After the environment is set, which the model's client reads once.
    from lorebook import Lorebook
    from lorebook.doors.bench.baseline import Fts5

    sentences, questions = conversation(paths)
    questions = random.Random(0).sample(questions, 100)

    lorebook("config", "set", "project", "large", "--project")
    # Embedding would go on beside the timings.
    lorebook("config", "set", "embedder", "off")
    timed_import(home / "small.jsonl", messages(sentences, SMALL, "small"), "project:small")
    seconds = timed_import(home / "large.jsonl", messages(sentences, count, "large"), "project:large")
    print(f"import of {count:,} messages: {count / seconds:,.0f} a second, findable by keyword")
    lorebook("worker", "stop")
    lorebook("config", "unset", "embedder")
    reuse_vectors()
    fts5 = Fts5(((str(row["id"]), row["text"]) for row in messages(sentences, count, "large")), str(home / "fts5.db"))

    with Lorebook.open() as large, Lorebook.open(domain="project:small") as small:
        searches = {"hybrid, through the worker": hybrid(large), f"the same, {SMALL:,}-message domain": hybrid(small)}
        compare({"FTS5": lambda question: fts5.search(question, 10), **searches}, questions)
    worker = json.loads(lorebook("worker", "status", "--json"))["pid"]
    print(f"the worker's peak memory: {peak_megabytes(worker):,.0f} MB")
    cold: list[bool] = []
    repeated = [" ".join(str(row["text"]).split()[:-4]) for row in messages(sentences, 100, "large")]
    against_bare_python(
        {
            "prompt hook": lambda round: hook("UserPromptSubmit", prompt_id=f"turn-{round}", prompt=questions[round]),
            "prompt hook, no worker": lambda round: cold.append(without_worker(round)),
            "lorebook search": lambda round: lorebook("search", questions[round]),
        }
    )
    print(f"with no worker, {sum(cold)} of {len(cold)} prompts got their hits before the deadline")
