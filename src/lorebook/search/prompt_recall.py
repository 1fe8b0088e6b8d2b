"""Automatic recall: the memories that are relevant enough to add to a prompt."""

from collections.abc import Container
from dataclasses import replace

from lorebook.base.errors import Unavailable
from lorebook.base.lazy import lazy_imports
from lorebook.base.settings import Config
from lorebook.base.values.search import Hit
from lorebook.base.values.views import View
from lorebook.search.analysis import STOP_TERMS
from lorebook.search.fields import Field
from lorebook.search.found_turns import FoundTurn, by_keywords, with_answers
from lorebook.search.hits import recalled_hits
from lorebook.search.index import Index
from lorebook.search.overlap import Overlap
from lorebook.search.query import Query, Scope
from lorebook.search.relevance import relevance
from lorebook.search.snippets import Piece

with lazy_imports():
    from lorebook.search import ranking

MOST_HITS = 3

_CONSIDERED = 8
_SECOND_BEST = 0.75
"""Once one turn is relevant, another needs only this relevance."""
_COLD_THRESHOLD = 1.18
"""Turns that were selected by shared words are likelier to pass by chance, so their threshold is higher."""


def recall(
    index: Index, config: Config, view: View, prompt: str, session: str, shown: Container[str] = (), cold: bool = False
) -> list[Hit]:
    """Return the few turns from other sessions that are relevant to a prompt and were not yet shown. Often none are.

    A `cold` process has no time to load the model, or even numpy, and uses keywords alone.
    """
    scope = index.recall_scope(view, session)
    query = Query(prompt, index.passages.speakers(scope.shelves))
    if not _has_a_topic(query):
        return []
    overlap, threshold = Overlap(index, query.terms), _COLD_THRESHOLD if cold else 1.0

    def measure(turn: FoundTurn) -> float:
        return relevance(turn, query, overlap) / threshold

    if cold:
        turns = [replace(turn, score=4 * measure(turn)) for turn in by_keywords(index, query.terms, scope, _CONSIDERED)]
        turns.sort(key=measure, reverse=True)
    else:
        turns = _ranked(index, config, query, scope)
    # The same instruction was given before, and what came of it then is no news.
    turns = [turn for turn in turns if "?" in prompt or not _repeats_prompt(turn, query)]
    # A turn that ranks below the first few is left out, however similar it is.
    best = turns[:MOST_HITS]
    if not any(measure(turn) >= 1 for turn in best):
        return []
    best = with_answers(index.passages, [turn for turn in best if measure(turn) >= _SECOND_BEST], scope)
    return recalled_hits(index, view, query, overlap, best, shown, lambda turn, piece: _is_news(turn, piece, query))


def _has_a_topic(query: Query) -> bool:
    """Reject prompts such as "yes" or "run the tests and commit", which match much and are about nothing."""
    # In Chinese and Japanese, each character is a term beside the pairs that it is in.
    topic_words = sum(len(term) > 1 for term in query.topic) + bool(query.speaker)
    other_signs = sum(len(term) > 1 for term in query.content) + bool(query.speaker) + ("?" in query.text)
    return bool(query.identifiers) or (topic_words >= 1 and topic_words + other_signs >= 5)


def _repeats_prompt(turn: FoundTurn, query: Query) -> bool:
    return turn.best.role == "user" and turn.terms[turn.best.id] - STOP_TERMS <= set(query.terms)


def _is_news(turn: FoundTurn, piece: Piece, query: Query) -> bool:
    """The user's old prompts are not recalled, except where they stated something and asked for no work."""
    passage = piece.passage
    if passage.kind != "message" or passage.role != "user":
        return passage.field != Field.FILES
    if passage.id == turn.best.id and _repeats_prompt(turn, query):
        return False
    return passage.field == Field.TEXT or not ("?" in piece.text or turn.has_work)


def _ranked(index: Index, config: Config, query: Query, scope: Scope) -> list[FoundTurn]:
    try:
        vectors = index.vectors(config)
        quick_vectors = vectors if vectors and vectors.embedder.is_quick else None
        signals = ranking.measure(index, quick_vectors, query, scope, _CONSIDERED)
    except Unavailable:
        signals = ranking.measure(index, None, query, scope, _CONSIDERED)
    return ranking.read_turns(index, signals, ranking.rank(signals, _CONSIDERED)) if signals else []
