"""Hits that are worth a model's attention although nobody asked for them.

A ranking says only which is best. This judges on an absolute scale, because most prompts have no good hit.
"""

import math
from collections.abc import Iterator, Set
from typing import NamedTuple

from lorebook.base.errors import Unavailable
from lorebook.base.lazy import lazy_imports
from lorebook.base.settings import Config
from lorebook.base.values.items import KINDS, Item
from lorebook.base.values.views import PERSONAL, View
from lorebook.search.analysis import STOP_TERMS
from lorebook.search.corpus import Passage
from lorebook.search.index import Index
from lorebook.search.passages import shelf_of, speaker_code
from lorebook.search.query import Query, Scope
from lorebook.store.reader import Reader

with lazy_imports():
    from lorebook.search import ranking


MOST = 3

_CONSIDERED = 12
_SMALLEST_SAMPLE = 500
"""In fewer passages than this, a word can be in many of them without being common."""
_CONVINCING = 1.22
_CONVINCING_BY_WORDS = 0.34
_SECOND_BEST = 0.75
"""Beside a convincing passage, another needs only this share of the threshold."""
_COLD_CANDIDATES = 20
_COLD_CAUTION = 1.18
"""Passages that were picked for their shared words more often have enough of them by chance."""


class _Candidate(NamedTuple):
    passage: Passage
    cosine: float | None = None


def recall(
    index: Index,
    config: Config,
    view: View,
    prompt: str,
    session: str,
    shown: Set[str] = frozenset(),
    *,
    cold: bool = False,
) -> list[Item]:
    """The few passages from outside a session that bear on a prompt, less those that it was shown. Often none.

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
    judge = _Judge(index, query, _COLD_CAUTION if cold else 1.0)
    if cold:
        ids = [*index.keywords.search(query.terms, scope, _COLD_CANDIDATES)]
        ids += index.keywords.search_tail(query.terms, scope, _COLD_CANDIDATES)
        found = index.passages.read(ids)
        passages = sorted((found[id] for id in ids if id in found), key=judge.evidence, reverse=True)
        best = [_Candidate(passage) for passage in passages[:_CONSIDERED]]
    else:
        best = _ranked(index, config, query, scope)

    chosen: dict[str, Passage] = {}
    for passage in _worth_telling(index, judge, best, is_asking="?" in prompt):
        chosen.setdefault(passage.text, passage)
    items = index.passages.excerpts(list(chosen.values()), Reader(index.passages.database, view))
    return [
        item
        for item in {item.id: item for item in items.values()}.values()
        if item.id not in shown and item.state == "active"
    ][:MOST]


def _has_a_topic(query: Query) -> bool:
    """Not so for "yes" or "run the tests and commit", which match much and are about nothing."""
    # In Chinese and Japanese, each character is a term beside the pairs that it is in.
    particular = sum(len(term) > 1 for term in query.topic) + bool(query.speaker)
    signs = sum(len(term) > 1 for term in query.content) + bool(query.speaker) + ("?" in query.text)
    return bool(query.identifiers) or (particular >= 1 and particular + signs >= 5)


def _worth_telling(index: Index, judge: "_Judge", best: list[_Candidate], *, is_asking: bool) -> Iterator[Passage]:
    """Each convincing passage and, where it asks something, its answer. The same prompt said before is no news."""
    echoes = [one for one in best if judge.is_echo(one.passage)]
    others = [one for one in best if one not in echoes]
    if is_asking:
        for echo in filter(judge.is_convincing, echoes):
            yield from index.passages.reply_to(echo.passage)
    # Below the first few, the ranking has spoken against a passage, however alike it is.
    if any(map(judge.is_convincing, others[:MOST])):
        for one in others[:MOST]:
            if judge.is_convincing(one, _SECOND_BEST):
                yield one.passage
        for one in filter(judge.is_convincing, others[:MOST]):
            yield from index.passages.reply_to(one.passage) if "?" in one.passage.text[-200:] else ()


def _ranked(index: Index, config: Config, query: Query, scope: Scope) -> list[_Candidate]:
    try:
        vectors = index.vectors(config)
        signals = ranking.measure(
            index, vectors if vectors and vectors.embedder.is_quick else None, query, scope, _CONSIDERED
        )
    except Unavailable:
        signals = ranking.measure(index, None, query, scope, _CONSIDERED)
    if signals is None:
        return []
    places = {hit.passage: signals.passages[hit.row] for hit in ranking.rank(signals, _CONSIDERED)}
    found = index.passages.read(list(places))
    return [
        _Candidate(found[id], float(signals.cosines[place]) if signals.is_embedded[place] else None)
        for id, place in places.items()
        if id in found
    ]


class _Judge:
    def __init__(self, index: Index, query: Query, caution: float) -> None:
        self._caution = caution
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

    def is_convincing(self, candidate: _Candidate, share: float = 1.0) -> bool:
        if candidate.cosine is None:
            return self.evidence(candidate.passage) >= share * self._caution * _CONVINCING_BY_WORDS
        return self.evidence(candidate.passage) + 2 * candidate.cosine >= share * _CONVINCING

    def is_echo(self, passage: Passage) -> bool:
        is_prompt = passage.kind == "message" and passage.role == "user"
        return is_prompt and set(passage.terms.split()) - STOP_TERMS <= self._rarity.keys()
