"""Automatic recall: the memories that are relevant enough to add to a prompt.

A ranking says only which hit is best. This uses an absolute threshold, because most prompts have no good hit.
"""

import math
from collections.abc import Container, Iterator
from typing import NamedTuple

from lorebook.base.errors import Unavailable
from lorebook.base.lazy import lazy_imports
from lorebook.base.settings import Config
from lorebook.base.values.items import Item
from lorebook.base.values.views import PERSONAL, View
from lorebook.search.analysis import STOP_TERMS
from lorebook.search.corpus import Passage
from lorebook.search.index import Index
from lorebook.search.passages import shelf_of, speaker_code
from lorebook.search.query import Query, Scope
from lorebook.store.reader import Reader

with lazy_imports():
    from lorebook.search import ranking

MOST_HITS = 3

_CONSIDERED = 12
_SMALLEST_SAMPLE = 500
"""In fewer passages than this, a word can be in many of them without being common."""
_THRESHOLD = 1.22
_KEYWORD_THRESHOLD = 0.34
_SECOND_BEST = 0.75
"""Once one passage is relevant, another needs only this share of the threshold."""
_COLD_CANDIDATES = 20
_COLD_THRESHOLD_FACTOR = 1.18
"""Passages that were selected by shared words are likelier to pass by chance, so their threshold is higher."""


class _Candidate(NamedTuple):
    passage: Passage
    cosine: float | None = None


def recall(
    index: Index, config: Config, view: View, prompt: str, session: str, shown: Container[str] = (), cold: bool = False
) -> list[Item]:
    """Return the few items from other sessions that are relevant to a prompt and were not yet shown. Often none are.

    A `cold` process has no time to load the model, or even numpy, and uses keywords alone.
    """
    index.passages.catch_up()
    index.keywords.refresh()
    # Private conversation does not come into a project unasked.
    searched = [
        (domain, ("entry",) if domain == PERSONAL != view.domain else ("message", "entry", "note"))
        for domain in view.reads
    ]
    shelves = [shelf_of(view.persona, domain, kind) for domain, kinds in searched for kind in kinds]
    query, scope = Query(prompt, index.passages.speakers(shelves)), Scope(tuple(shelves), without_session=session)
    if not _has_a_topic(query):
        return []
    relevance = _Relevance(index, query, _COLD_THRESHOLD_FACTOR if cold else 1.0)
    if cold:
        ids = [*index.keywords.search(query.terms, scope, _COLD_CANDIDATES)]
        ids += index.keywords.search_tail(query.terms, scope, _COLD_CANDIDATES)
        found = index.passages.read(ids)
        passages = sorted((found[id] for id in ids if id in found), key=relevance.word_overlap, reverse=True)
        best = [_Candidate(passage) for passage in passages[:_CONSIDERED]]
    else:
        best = _ranked(index, config, query, scope)

    chosen: dict[str, Passage] = {}
    for passage in _relevant(index, relevance, best, is_question="?" in prompt):
        chosen.setdefault(passage.text, passage)
    items = index.passages.excerpts(list(chosen.values()), Reader(index.passages.database, view))
    distinct = {item.id: item for item in items.values()}
    return [item for item in distinct.values() if item.id not in shown and item.state == "active"][:MOST_HITS]


def _has_a_topic(query: Query) -> bool:
    """Reject prompts such as "yes" or "run the tests and commit", which match much and are about nothing."""
    # In Chinese and Japanese, each character is a term beside the pairs that it is in.
    topic_words = sum(len(term) > 1 for term in query.topic) + bool(query.speaker)
    other_signs = sum(len(term) > 1 for term in query.content) + bool(query.speaker) + ("?" in query.text)
    return bool(query.identifiers) or (topic_words >= 1 and topic_words + other_signs >= 5)


def _relevant(index: Index, relevance: "_Relevance", best: list[_Candidate], *, is_question: bool) -> Iterator[Passage]:
    """Yield each relevant passage, and its reply if it is a question. Repeats of the prompt give only their reply."""
    repeats = [hit for hit in best if relevance.repeats_prompt(hit.passage)]
    others = [hit for hit in best if hit not in repeats]
    if is_question:
        for repeat in filter(relevance.is_relevant, repeats):
            yield from index.passages.reply_to(repeat.passage)
    # A passage that ranks below the first few is left out, however similar it is.
    if any(map(relevance.is_relevant, others[:MOST_HITS])):
        for hit in others[:MOST_HITS]:
            if relevance.is_relevant(hit, _SECOND_BEST):
                yield hit.passage
        for hit in filter(relevance.is_relevant, others[:MOST_HITS]):
            yield from index.passages.reply_to(hit.passage) if "?" in hit.passage.text[-200:] else ()


def _ranked(index: Index, config: Config, query: Query, scope: Scope) -> list[_Candidate]:
    try:
        vectors = index.vectors(config)
        quick_vectors = vectors if vectors and vectors.embedder.is_quick else None
        signals = ranking.measure(index, quick_vectors, query, scope, _CONSIDERED)
    except Unavailable:
        signals = ranking.measure(index, None, query, scope, _CONSIDERED)
    if signals is None:
        return []
    places = {hit.passage: signals.passages[hit.row] for hit in ranking.rank(signals, _CONSIDERED)}
    found = index.passages.read(list(places))
    cosines = {id: float(signals.cosines[place]) for id, place in places.items() if signals.is_embedded[place]}
    return [_Candidate(found[id], cosines.get(id)) for id in places if id in found]


class _Relevance:
    def __init__(self, index: Index, query: Query, threshold_factor: float) -> None:
        self._threshold_factor = threshold_factor
        self._speaker = query.speaker
        total = max(index.passages.count(), _SMALLEST_SAMPLE)
        frequencies = {term: min(total, max(1, index.keywords.frequency(term))) for term in query.terms}
        highest = math.log((total + 1) / 1.5)
        # 1 for a term that is seen once or never, and towards 0 for one that is everywhere.
        self._rarity = {term: math.log((total + 1) / (count + 0.5)) / highest for term, count in frequencies.items()}

    def word_overlap(self, passage: Passage) -> float:
        """Return the share of the query's rare words that a passage has. The added 1 is stricter on a short query."""
        shared = sum(self._rarity[term] for term in self._rarity.keys() & passage.terms.split())
        return shared / (sum(self._rarity.values()) + 1) + 0.25 * (speaker_code(passage.speaker) == self._speaker)

    def is_relevant(self, candidate: _Candidate, share: float = 1.0) -> bool:
        if candidate.cosine is None:
            return self.word_overlap(candidate.passage) >= share * self._threshold_factor * _KEYWORD_THRESHOLD
        return self.word_overlap(candidate.passage) + 2 * candidate.cosine >= share * _THRESHOLD

    def repeats_prompt(self, passage: Passage) -> bool:
        is_prompt = passage.kind == "message" and passage.role == "user"
        return is_prompt and set(passage.terms.split()) - STOP_TERMS <= self._rarity.keys()
