"""Asking a data set's questions, and scoring what comes back."""

import json
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lorebook.app.api import Lorebook
from lorebook.base.errors import Unavailable
from lorebook.base.progress import Progress, silent
from lorebook.doors.bench.baseline import Fts5
from lorebook.doors.bench.datasets import Chat, load

_HITS = 10

Answer = tuple[float, ...]
"""One question's measures in the order of `Scores`, and then its milliseconds."""


@dataclass(frozen=True)
class Scores:
    """Means over questions. Recall is the share of a question's evidence that is among the first hits."""

    questions: int
    recall_at_5: float
    recall_at_10: float
    session_recall_at_5: float
    session_recall_at_10: float
    mrr: float
    median_ms: float
    p95_ms: float


@dataclass(frozen=True)
class BenchReport:
    dataset: str
    chats: int
    messages: int
    mode: str
    deep: bool
    embedder: str
    lorebook: Scores
    fts5: Scores
    categories: dict[str, Scores]


def run(path: Path, settings: Mapping[str, object], *, deep: bool = False, progress: Progress = silent) -> BenchReport:
    """Put each chat into an empty home with these settings. A search sees a question's text and nothing else."""
    name, chats = load(path)
    ours: list[Answer] = []
    baseline: list[Answer] = []
    by_category = defaultdict(list)
    for number, chat in enumerate(chats):
        progress(name, number, len(chats))
        # Lorebook is told who spoke, and so is the baseline.
        fts5 = Fts5((message["id"], f"{message.get('speaker', '')} {message['text']}") for message in chat.messages)
        with home_of(chat, settings) as book:
            mode, embedder = book.search(chat.questions[0].text, deep=deep).mode, book.config.embedder
            answers = list(_ask(chat, partial(_search, book, deep)))
        ours += answers
        baseline += _ask(chat, partial(fts5.search, limit=_HITS))
        for question, answer in zip(chat.questions, answers, strict=True):
            by_category[question.category].append(answer)
    categories = {category: _scores(by_category[category]) for category in sorted(by_category)}
    messages = sum(len(chat.messages) for chat in chats)
    return BenchReport(name, len(chats), messages, mode, deep, embedder, _scores(ours), _scores(baseline), categories)


@contextmanager
def empty_home(settings: Mapping[str, object], domain: str = "personal") -> Iterator[Lorebook]:
    with (
        tempfile.TemporaryDirectory(prefix="lorebook-bench-") as folder,
        Lorebook.open(Path(folder, "home"), persona="default", domain=domain, folder=folder, worker=False) as book,
    ):
        book.config.set(settings)
        yield book


@contextmanager
def home_of(chat: Chat, settings: Mapping[str, object]) -> Iterator[Lorebook]:
    """A throw-away home that holds one chat, fully indexed."""
    with empty_home(settings) as book:
        file = book.home.with_name("chat.jsonl")
        file.write_text("".join(f"{json.dumps(message)}\n" for message in chat.messages))
        book.import_paths([file])
        index_fully(book)
        yield book


def index_fully(book: Lorebook, progress: Progress = silent) -> None:
    # Falling back on keywords would report one thing under the name of another.
    if warning := book.index(progress=progress).warning:
        raise Unavailable(f"{warning} To measure keywords alone, add --embedder off.")


def _search(book: Lorebook, deep: bool, text: str) -> list[str]:
    result = book.search(text, limit=_HITS, deep=deep)
    # A warning that comes with sessions is about them, and not about the search.
    for warning in () if result.sessions else result.warnings:
        raise Unavailable(warning)
    return [hit.ref or "" for hit in result.hits]


def _ask(chat: Chat, search: Callable[[str], list[str]]) -> Iterator[Answer]:
    session_of = {message["id"]: message["session"] for message in chat.messages}
    for question in chat.questions:
        started = time.perf_counter()
        found = search(question.text)
        elapsed = time.perf_counter() - started
        evidence = question.evidence
        sessions = {session_of[message] for message in evidence}
        yield (
            *(len(evidence.intersection(found[:k])) / len(evidence) for k in (5, 10)),
            *(len(sessions & {session_of[hit] for hit in found[:k]}) / len(sessions) for k in (5, 10)),
            next((1 / place for place, hit in enumerate(found, 1) if hit in evidence), 0.0),
            elapsed * 1000,
        )


def _scores(answers: Sequence[Answer]) -> Scores:
    *measures, times = zip(*answers, strict=True)
    latency = statistics.median(times), sorted(times)[int(len(times) * 0.95)]
    means = [round(statistics.fmean(measure), 4) for measure in measures]
    return Scores(len(answers), *means, *(round(time, 2) for time in latency))
