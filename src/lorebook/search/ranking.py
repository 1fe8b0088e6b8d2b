"""One ranking for every door: candidates from keywords and vectors, then a weighted sum of named signals."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lorebook.search import weights
from lorebook.search.candidate_pool import Numbers
from lorebook.search.candidates import SEEDS, gather
from lorebook.search.fields import WORK
from lorebook.search.found_turns import FoundTurn
from lorebook.search.index import Index
from lorebook.search.query import Query, Scope
from lorebook.search.signals import Signals
from lorebook.search.vectors import Vectors

_UNRELATED = 0.15
"""A cosine below this, with no word in common, is no sign of a connection."""
_SAME_MEANING = 0.3
_DEEPEST = 10_000
_READ_FULLY = 8
_PASSAGES = 12
_PASSAGES_FOR_AN_ERROR = 150
_ONE_AT_A_TIME = threading.Lock()
"""SQLite and numpy let go of the GIL for every row and array. Threads that rank side by side spend as long on handing
it over as on their work, so a server that fell behind would never catch up."""


@dataclass(frozen=True)
class Ranked:
    """A turn by its best passage. `row` is its place in the pool, and `signals` sum to `score`."""

    passage: int
    row: int
    score: float
    signals: dict[str, float]


def measure(index: Index, vectors: Vectors | None, query: Query, scope: Scope, limit: int) -> Signals | None:
    """The signals of enough candidates to choose `limit` turns from, or None if there are none."""
    if not query.terms:
        return None
    meaning = (vectors, vectors.embed_query(query.text)) if vectors and vectors.through else None
    depth = max(SEEDS, 2 * limit)
    with _ONE_AT_A_TIME:
        pool = gather(index, query, scope, meaning, depth)
        # A few very long turns can fill every place.
        while len(pool) < 2 * limit and depth <= len(pool.ids) and depth < _DEEPEST:
            depth *= 4
            pool = gather(index, query, scope, meaning, depth)
        return Signals(index, query, scope, pool, meaning) if len(pool) else None


def rank(signals: Signals, limit: int, fitted: Mapping[str, float] | None = None) -> list[Ranked]:
    fitted = {**(fitted or _weights(signals)), "details": weights.DETAILS, "exact": weights.EXACT}
    with _ONE_AT_A_TIME:
        values = {name: getattr(signals, name)() for name in fitted}
    parts = np.array([weight * values[name] for name, weight in fitted.items()])
    scores = parts.sum(axis=0).round(4)
    passages = signals.pool.ids[signals.passages]
    # Recency only breaks ties.
    order = np.lexsort((-passages, -signals.pool.time, -scores))
    rows = order[_is_related(signals)[order]][:limit].tolist()
    shares = {row: dict(zip(values, parts[:, row].round(4).tolist(), strict=True)) for row in rows}
    return [Ranked(int(passages[row]), row, float(scores[row]), shares[row]) for row in rows]


def read_turns(index: Index, signals: Signals, ranked: Sequence[Ranked]) -> list[FoundTurn]:
    """The text of each turn's most promising passages. A turn that another process has dropped is left out."""
    # What followed an error often has none of its words.
    most = _PASSAGES_FOR_AN_ERROR if signals.query.is_error else _PASSAGES
    places = [signals.passages_of(hit.row, most if rank < _READ_FULLY else 1) for rank, hit in enumerate(ranked)]
    ids = [signals.pool.ids[own].tolist() for own in places]
    read = index.passages.read([id for own in ids for id in own])
    turns, has_work = [], signals.pool.best(signals.pool.within(*WORK)).tolist()
    for hit, own_ids, own in zip(ranked, ids, places, strict=True):
        if hit.passage in read:
            compared = own[signals.is_embedded[own] & signals.is_understood]
            cosines = dict(zip(signals.pool.ids[compared].tolist(), signals.cosines[compared].tolist(), strict=True))
            passages = [read[id] for id in sorted(own_ids) if id in read]
            turns.append(FoundTurn(read[hit.passage], passages, cosines, hit.score, hit.signals, has_work[hit.row]))
    return turns


def _weights(signals: Signals) -> dict[str, float]:
    """Mix the weights for chat and for agents' turns as the candidates are mixed, so that all are on one scale."""
    is_hybrid, pool = signals.is_embedded.any(), signals.pool
    chat, turns = (weights.CHAT, weights.TURNS) if is_hybrid else (weights.CHAT_KEYWORD, weights.TURNS_KEYWORD)
    chat = weights.CHAT_IN_OTHER_LANGUAGES if is_hybrid and not signals.is_english else chat
    share = pool.is_agents.sum() / max(1, pool.is_message.sum())
    # Nothing in the sessions that the weights were fitted on asks about a date.
    turns = {"date": chat["date"], **turns}
    mixed = {name: (1 - share) * chat.get(name, 0) + share * turns.get(name, 0) for name in chat | turns}
    if is_hybrid and not signals.is_english:
        # Word signals are relative to the best match, which across languages may share one letter or one name.
        names, factor = (weights.OF_WORDS, signals.coverage()) if signals.is_understood else (weights.OF_MEANING, 0.5)
        mixed |= {name: mixed[name] * factor for name in names & mixed.keys()}
    return {name: weight for name, weight in mixed.items() if weight}


def _is_related(signals: Signals) -> Numbers:
    """Return whether each turn has any connection to the query. Being the nearest unrelated one is not enough."""
    query = signals.query
    if query.phrases and not query.is_question:
        return signals.has_phrases
    cosines = signals.pool.best(signals.cosines)
    lacks_topic = query.topic and not signals.counts[[query.terms.index(term) for term in query.topic]].any()
    if lacks_topic and not signals.is_across_languages:
        # "Why did we drop Redis?" is not about dropping. With no Redis anywhere, only the meaning can connect.
        return cosines >= _SAME_MEANING
    has_words = (signals.context() if query.is_question else signals.words()) > 0
    return has_words | (cosines >= _UNRELATED) | ((signals.date() == 1) & (not query.topic))
