"""Hits that are worth a model's attention although nobody asked for them.

A ranking says only which is best. This judges on an absolute scale, because most prompts have no good hit.
"""

import math
from typing import NamedTuple

from lorebook.config import Config
from lorebook.memory.reading import Reader
from lorebook.model.errors import Unavailable
from lorebook.model.items import KINDS, Item
from lorebook.model.views import PERSONAL, View
from lorebook.search.analysis import analyse
from lorebook.search.english import ROUTINE_WORDS
from lorebook.search.index import Index
from lorebook.search.passages import Passage, shelf_of, speaker_code
from lorebook.search.query import Query, Scope

MOST = 3

_ROUTINE = frozenset(analyse(ROUTINE_WORDS))
_SMALLEST_SAMPLE = 500
"""In fewer passages than this, a word can be in many of them without being common."""
_CONVINCING = 1.22
_CONVINCING_BY_WORDS = 0.34
_COLD_CANDIDATES = 20


class _Candidate(NamedTuple):
    passage: Passage
    cosine: float | None = None


def recall(index: Index, config: Config, view: View, prompt: str, session: str, *, cold: bool = False) -> list[Item]:
    """The best few passages from outside a session if any of them is convincing, and otherwise none.

    A `cold` process has no time to load the model, or even numpy, and goes by the words alone.
    """
    index.passages.catch_up()
    index.keywords.refresh()
    # Private conversation does not come into a project unasked.
    shelves = [
        shelf_of(view.persona, domain, kind)
        for domain in view.reads
        for kind in (("entry",) if domain == PERSONAL != view.domain else KINDS)
    ]
    query, scope = Query(prompt, index.passages.speakers(shelves)), Scope(tuple(shelves), without_session=session)
    if not _has_a_topic(query):
        return []
    judge = _Judge(index, query)
    if cold:
        ids = [*index.keywords.search(query.terms, scope, _COLD_CANDIDATES)]
        ids += index.keywords.search_tail(query.terms, scope, _COLD_CANDIDATES)
        found = index.passages.read(ids)
        passages = sorted((found[id] for id in ids if id in found), key=judge.evidence, reverse=True)
        best = [_Candidate(passage) for passage in passages[:MOST]]
    else:
        best = _ranked(index, config, query, scope)
    if not any(map(judge.is_convincing, best)):
        return []
    items = index.passages.excerpts([one.passage for one in best], Reader(index.passages.database, view))
    return list({item.id: item for item in reversed(items.values())}.values())[::-1]


def _has_a_topic(query: Query) -> bool:
    """Not so for "yes" or "run the tests and commit", which match much and are about nothing."""
    particular = sum(term not in _ROUTINE for term in query.content) + bool(query.speaker)
    signs = len(query.content) + bool(query.speaker) + ("?" in query.text)
    return bool(query.identifiers) or (particular >= 1 and particular + signs >= 5)


def _ranked(index: Index, config: Config, query: Query, scope: Scope) -> list[_Candidate]:
    from lorebook.search.ranking import measure, rank

    try:
        vectors = index.vectors(config)
        signals = measure(index, vectors if vectors and vectors.embedder.is_quick else None, query, scope, MOST)
    except Unavailable:
        signals = measure(index, None, query, scope, MOST)
    if signals is None:
        return []
    places = {hit.passage: signals.passages[hit.row] for hit in rank(signals, MOST)}
    found = index.passages.read(list(places))
    return [
        _Candidate(found[id], float(signals.cosines[place]) if signals.is_embedded[place] else None)
        for id, place in places.items()
        if id in found
    ]


class _Judge:
    def __init__(self, index: Index, query: Query) -> None:
        self._speaker = query.speaker
        total = max(index.passages.count(), _SMALLEST_SAMPLE)
        # 1 for a term that is seen once or never, and towards 0 for one that is everywhere.
        self._rarity = {
            term: math.log((total + 1) / (min(total, max(1, index.keywords.frequency(term))) + 0.5))
            / math.log((total + 1) / 1.5)
            for term in query.terms
        }

    def evidence(self, passage: Passage) -> float:
        """The share of the query's rare words that a passage has. The added 1 asks more of a short query."""
        shared = sum(self._rarity[term] for term in self._rarity.keys() & passage.terms.split())
        return shared / (sum(self._rarity.values()) + 1) + 0.25 * (speaker_code(passage.speaker) == self._speaker)

    def is_convincing(self, candidate: _Candidate) -> bool:
        if candidate.cosine is None:
            return self.evidence(candidate.passage) >= _CONVINCING_BY_WORDS
        return self.evidence(candidate.passage) + 2 * candidate.cosine >= _CONVINCING
