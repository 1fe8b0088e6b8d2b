"""Refit the weights for agents' turns and for snippets, and score each corpus with weights fitted on the others.

python benchmarks/fit_sessions.py git-sync.tar.xz context-evaluator.tar.xz [--embedder off]
"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lorebook import Lorebook
from lorebook.base.settings import SETTINGS
from lorebook.base.values.search import Request
from lorebook.doors.bench import session_scores, sessions
from lorebook.search import snippets, weights
from lorebook.search.overlap import Overlap
from lorebook.search.ranking import rank, read_turns

RIDGE = 0.002


class Case(NamedTuple):
    """One choice among candidates: a row of signals for each, and whether it is right."""

    signals: np.ndarray
    is_right: np.ndarray


def collect(book: Lorebook, corpus: sessions.Corpus, turn_names: list[str]) -> Iterator[tuple[Case, Case]]:
    """For each question, the choice of a turn, and the choice of a piece within the best turn that answers."""
    core = book._core()
    searcher, reader = core.searcher(book.view), core.reader(book.view)
    for question in corpus.questions:
        if not (question.evidence and (signals := searcher.measure(Request(question.question))[0])):
            continue
        best = core.index.passages.read(signals.pool.ids[signals.passages].tolist())
        items = reader.by_id([passage.item for passage in best.values()])
        found = (items[best[id].item] for id in signals.pool.ids[signals.passages].tolist())
        is_right = np.array([sessions.lies_in(item, question.answering_turns) for item in found])
        turns = Case(np.array([getattr(signals, name)() for name in turn_names], float).T, is_right)

        right = [hit for hit in rank(signals, len(signals.pool)) if is_right[hit.row]][:1]
        overlap = Overlap(core.index, signals.query.terms)
        pieces = [
            piece
            for turn in read_turns(core.index, signals, right)
            for piece in snippets.pieces(turn, signals.query, overlap)
        ]
        rows = [[piece.signals.get(name, 0) for name in weights.SNIPPET] for piece in pieces]
        yield turns, Case(np.array(rows), np.array([question.is_answered_by(piece.text) for piece in pieces], bool))


def fit(cases: Sequence[Case], names: Sequence[str]) -> dict[str, float]:
    """Give the right candidates as much of the softmax as possible, by damped steps of Newton's method."""
    cases = [case for case in cases if case.is_right.any()]
    w = np.zeros(len(names))
    for _ in range(100):
        gradient, hessian = 2 * RIDGE * w, 2 * RIDGE * np.eye(len(w))
        for signals, is_right in cases:
            shares, right_shares = _softmax(signals @ w), _softmax(signals[is_right] @ w)
            mean = shares @ signals
            gradient += (mean - right_shares @ signals[is_right]) / len(cases)
            hessian += ((signals.T * shares) @ signals - np.outer(mean, mean)) / len(cases)
        step = np.linalg.solve(hessian, gradient)
        w -= 0.8 * step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 0.005:
            break
    return dict(zip(names, w.round(2).tolist(), strict=True))


def _softmax(scores: np.ndarray) -> np.ndarray:
    return np.exp(scores - np.logaddexp.reduce(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--embedder", default=SETTINGS["embedder"].default)
    options = parser.parse_args()
    turn_weights = weights.TURNS_KEYWORD if options.embedder == "off" else weights.TURNS

    def refit(names: Sequence[str]) -> None:
        pairs = [pair for name in names for pair in cases[name]]
        turn_weights.update(fit([turns for turns, _ in pairs], list(turn_weights)))
        # Keywords alone use the same weights for snippets, with `meaning` at 0.
        if options.embedder != "off":
            weights.SNIPPET.update(fit([pieces for _, pieces in pairs], list(weights.SNIPPET)))

    with ExitStack() as stack:
        corpora = {corpus.name: corpus for corpus in map(sessions.load, options.corpora)}
        books = {
            name: stack.enter_context(sessions.home_of(corpus, {"embedder": options.embedder}))
            for name, corpus in corpora.items()
        }
        cases = {name: list(collect(books[name], corpora[name], list(turn_weights))) for name in corpora}
        for name, corpus in corpora.items() if len(corpora) > 1 else ():
            refit([other for other in corpora if other != name])
            report = session_scores.score_in(books[name], corpus)
            print(f"{name}, with weights fitted without it: {report.answerable}")
            print(f"  with no answer: {report.kinds.get('absent')}")
        refit(list(corpora))
    print("For src/lorebook/search/weights.py, fitted on all:", turn_weights, weights.SNIPPET, sep="\n")


if __name__ == "__main__":
    main()
