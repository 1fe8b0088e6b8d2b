"""Refit the weights for chat, and score them two-fold by chat, so that no question meets weights fitted on it.

python benchmarks/fit.py locomo10.json beam-100k.tar.gz --shares 0.7 0.3 [--embedder off]
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lorebook.base.settings import SETTINGS
from lorebook.base.values.search import Request
from lorebook.doors.bench.datasets import load
from lorebook.doors.bench.run import home_of
from lorebook.search import weights
from lorebook.search.ranking import rank
from lorebook.search.signals import Signals

RIDGE = 1e-4


@dataclass
class Case:
    """One question, with the signals of the candidates that the product chose for it."""

    dataset: str
    fold: int
    signals: Signals | None
    is_evidence: np.ndarray
    evidence: int
    weight: float


def collect(path: Path, share: float, embedder: str) -> Iterator[Case]:
    name, chats = load(path)
    questions = sum(len(chat.questions) for chat in chats)
    for number, chat in enumerate(chats):
        with home_of(chat, {"embedder": embedder}) as book:
            core = book._core()
            searcher = core.searcher(book.view)
            refs = dict(core.store.database.rows("SELECT p.id, ref FROM passages AS p JOIN items ON items.id = item"))
            for question in chat.questions:
                signals, _, _ = searcher.measure(Request(question.text))
                passages = signals.pool.ids[signals.passages] if signals else []
                is_evidence = np.array([refs[passage] in question.evidence for passage in passages], bool)
                count = len(question.evidence)
                yield Case(name, number % 2, signals, is_evidence, count, share / questions / count)


def fit(cases: Sequence[Case], names: Sequence[str]) -> dict[str, float]:
    """Each piece of evidence should outscore a tenth of the other candidates' softmax mass.

    That stands in for "be among the first ten", and is convex, so Newton's method finds the one minimum.
    """
    data = []
    for case in cases:
        if case.is_evidence.any() and not case.is_evidence.all():
            values = np.array([getattr(case.signals, name)() for name in names], float).T
            data.append((values[case.is_evidence], values[~case.is_evidence], case.weight))

    def loss(w: np.ndarray) -> float:
        margins = ((np.logaddexp.reduce(bad @ w) - np.log(10) - good @ w, weight) for good, bad, weight in data)
        return RIDGE * w @ w + sum(weight * np.logaddexp(0, margin).sum() for margin, weight in margins)

    w = np.zeros(len(names))
    for _ in range(30):
        gradient, hessian = 2 * RIDGE * w, 2 * RIDGE * np.eye(len(w))
        for good, bad, weight in data:
            mass = np.logaddexp.reduce(bad @ w)
            shares = np.exp(bad @ w - mass)
            lost = 1 / (1 + np.exp(good @ w - mass + np.log(10)))
            mean = shares @ bad
            gap = mean - good
            gradient += weight * lost @ gap
            spread = (bad.T * shares) @ bad - np.outer(mean, mean)
            hessian += weight * ((gap.T * lost * (1 - lost)) @ gap + lost.sum() * spread)
        step, current = np.linalg.solve(hessian, gradient), loss(w)
        # A full step overshoots on signals that are seldom anything but zero.
        while loss(w - step) > current and np.abs(step).max() > 1e-4:
            step /= 2
        w -= step
        if np.abs(step).max() < 0.01:
            break
    return dict(zip(names, w.round(2).tolist(), strict=True))


def two_fold(cases: Sequence[Case], names: Sequence[str]) -> dict[str, float]:
    """Evidence recall@10 of each data set, through the product's own ranking."""
    fitted = [fit([case for case in cases if case.fold != fold], names) for fold in (0, 1)]
    recalls: dict[str, list[float]] = {}
    for case in cases:
        hits = rank(case.signals, 10, fitted[case.fold]) if case.signals else []
        recalls.setdefault(case.dataset, []).append(sum(case.is_evidence[hit.row] for hit in hits) / case.evidence)
    return {dataset: round(float(np.mean(values)), 4) for dataset, values in recalls.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--shares", nargs="+", type=float, help="each data set's share of the loss")
    parser.add_argument("--embedder", default=SETTINGS["embedder"].default)
    parser.add_argument("--ablate", action="store_true", help="also score with each signal left out")
    options = parser.parse_args()
    sets = zip(options.data, options.shares or [1 / len(options.data)] * len(options.data), strict=True)
    cases = [case for path, share in sets for case in collect(path, share, options.embedder)]
    names = list(weights.CHAT_KEYWORD if options.embedder == "off" else weights.CHAT)
    print("two-fold recall@10:", two_fold(cases, names))
    for name in names if options.ablate else ():
        print(f"  without {name}:", two_fold(cases, [other for other in names if other != name]))
    print("weights for src/lorebook/search/weights.py, fitted on all:", fit(cases, names))
