"""One ranking for every door: candidates from keywords and vectors, then a weighted sum of named signals."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lorebook.search import weights
from lorebook.search.candidate_pool import Numbers
from lorebook.search.candidates import SEEDS, gather
from lorebook.search.index import Index
from lorebook.search.query import Query, Scope
from lorebook.search.signals import Signals
from lorebook.search.vectors import Vectors

_UNRELATED = 0.15
"""A cosine below this, with no word in common, is no sign of a connection."""
_DEEPEST = 10_000
_ONE_AT_A_TIME = threading.Lock()
"""SQLite and numpy let go of the GIL for every row and array. Threads that rank side by side spend as long on handing
it over as on their work, so a server that fell behind would never catch up."""


@dataclass(frozen=True)
class Ranked:
    """An item by its best passage. `row` is its place in the pool, and `signals` sum to `score`."""

    passage: int
    row: int
    score: float
    signals: dict[str, float]


def measure(index: Index, vectors: Vectors | None, query: Query, scope: Scope, limit: int) -> Signals | None:
    """The signals of enough candidates to choose `limit` items from, or None if there are none."""
    if not query.terms:
        return None
    meaning = (vectors, vectors.embed_query(query.text)) if vectors and vectors.through else None
    depth = max(SEEDS, 2 * limit)
    with _ONE_AT_A_TIME:
        pool = gather(index, query, scope, meaning, depth)
        # A few very long items can fill every place.
        while len(pool) < 2 * limit and depth <= len(pool.ids) and depth < _DEEPEST:
            depth *= 4
            pool = gather(index, query, scope, meaning, depth)
        return Signals(index, query, pool, meaning) if len(pool) else None


def rank(signals: Signals, limit: int, fitted: Mapping[str, float] | None = None) -> list[Ranked]:
    fitted = fitted or (weights.HYBRID if signals.is_embedded.any() else weights.KEYWORD)
    with _ONE_AT_A_TIME:
        values = {name: getattr(signals, name)() for name in (*fitted, "exact")}
    parts = np.array([weight * values[name] for name, weight in {**fitted, "exact": weights.EXACT}.items()])
    scores = parts.sum(axis=0).round(4)
    passages = signals.pool.ids[signals.passages]
    # Recency only breaks ties.
    order = np.lexsort((-passages, -signals.pool.time, -scores))
    rows = order[_is_related(signals, values)[order]][:limit].tolist()
    shares = {row: dict(zip(values, parts[:, row].round(4).tolist(), strict=True)) for row in rows}
    return [Ranked(int(passages[row]), row, float(scores[row]), shares[row]) for row in rows]


def _is_related(signals: Signals, values: Mapping[str, Numbers]) -> Numbers:
    """Return whether each item has any connection to the query. Being the nearest unrelated item is not enough."""
    query = signals.query
    if query.phrases and not query.is_question:
        return signals.has_phrases
    has_words = values["context" if query.is_question else "words"] > 0
    return has_words | (signals.pool.best(signals.cosines) >= _UNRELATED) | ((values["date"] == 1) & (not query.topic))
