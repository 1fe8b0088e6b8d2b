"""Scoring a repository's passages. The scale is absolute, so that it can also say when none of them answers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lorebook.base.values.citations import Support
from lorebook.search.analysis import analyse
from lorebook.search.query import Query, Scope
from lorebook.search.signals import idf
from lorebook.search.sources.corpus import Chunk, is_secondary
from lorebook.search.sources.indexes import SourceIndex
from lorebook.search.sources.tasks import Task
from lorebook.search.vectors import Vectors, unit

WEIGHTS = {
    "words": 0.8,
    "meaning": 1.5,
    "heading": 0.3,
    "names": 0.2,
    "defines": 0.3,
    "substance": 0.15,
    "secondary": -0.4,
}
_THRESHOLD = 1.1
_KEYWORD_THRESHOLD = 0.45
_UNRELATED = 0.25
_BY_KEYWORD, _BY_MEANING = 80, 40
_USUAL_LENGTH = 120
_SMALLEST_SAMPLE = 500
_ASKS_FOR_SECONDARY = re.compile(r"\b(tests|tested|changelog|release notes|which version)\b", re.IGNORECASE)


class Scored(NamedTuple):
    score: float
    chunk: Chunk
    is_answer: bool
    """For a task, whether it is about this passage."""


class Ranker:
    """One query against one commit of a source."""

    def __init__(self, index: SourceIndex, commit: str, query: Query, *, is_task: bool = False) -> None:
        self._index, self._query = index, query
        self._task = Task(query) if is_task else None
        self._live = np.frombuffer(index.contents.passages_at(commit), np.int64)
        frequency = np.array([index.keywords.frequency(term) for term in query.terms])
        total = max(1, index.contents.count())
        # In a small repository no word is common by its count, but one that is in most passages still tells nothing.
        rarity = idf(frequency, max(total, _SMALLEST_SAMPLE)) * (1 - (frequency - 1).clip(0, total - 1) / total)
        self.term_weights: dict[str, float] = dict(zip(query.terms, (rarity / rarity.sum()).tolist(), strict=True))
        """Each term's weight, by its rarity. They sum to 1."""

    def committed(self, vectors: Vectors | None) -> list[Scored]:
        ids = {*self._by_keyword(self._query.terms), *self._by_keyword(self._query.identifiers)[: _BY_KEYWORD // 4]}
        embedded = self._live[vectors.has(self._live)] if vectors else self._live[:0]
        cosines: dict[int, tuple[float, float]] = {}
        if vectors and len(embedded):
            vector, centre = vectors.embed_query(self._query.text), vectors.centre()
            closeness = vectors.similarity(unit(vector - centre), embedded)
            nearest = np.argpartition(-closeness, min(_BY_MEANING, len(embedded) - 1))[:_BY_MEANING]
            ids.update(embedded[nearest].tolist())
            directions = vectors.directions(np.array(known := vectors.among(ids)))
            centred = unit(directions - centre) @ unit(vector - centre)
            plain = vectors.calibration(directions @ vector)
            cosines = dict(zip(known, zip(plain.tolist(), centred.tolist(), strict=True), strict=True))
        return self.ranked(self._index.contents.chunks(list(ids)), cosines)

    def ranked(self, chunks: Sequence[Chunk], cosines: dict[int, tuple[float, float]] | None = None) -> list[Scored]:
        """Score the chunks that relate to the query, best first. `cosines` has each one's plain and centred cosine."""
        scored = (hit for chunk in chunks for hit in self._scored(chunk, (cosines or {}).get(chunk.id)))
        if self._task:
            # Only the first few are verified, and a task has no use for those that it is not about.
            scored = (hit for hit in scored if hit.is_answer)
        return sorted(scored, key=lambda hit: (-hit.score, hit.chunk[1:3]))

    def support(self, text: str) -> Support:
        shared = self.term_weights.keys() & analyse(text)
        return "direct" if len(shared) == len(self.term_weights) else "partial" if shared else "unknown"

    def _scored(self, chunk: Chunk, cosines: tuple[float, float] | None) -> Iterator[Scored]:
        query, terms, heading = self._query, analyse(chunk.text), set(analyse(chunk.heading))
        counts = Counter([*filter(self.term_weights.__contains__, terms), *(heading & self.term_weights.keys())])
        damping = 0.6 + 0.6 * len(terms) / _USUAL_LENGTH
        words = sum(self.term_weights[term] * 2.2 * count / (count + damping) for term, count in counts.items())
        if not counts and (cosines is None or cosines[0] < _UNRELATED):
            return
        required = () if query.is_question else query.phrases
        if not all(" ".join(phrase) in " ".join(analyse(chunk.text.lower())) for phrase in required):
            return
        defined = analyse(chunk.title.rpartition(" > ")[2])[-1:] if chunk.is_opening else []
        signals = {
            "words": words,
            # A passage that waits for its vector is taken to be about as good as its words.
            "meaning": cosines[1] if cosines else 0.5 * min(1, words),
            "heading": sum(share for term, share in self.term_weights.items() if term in heading),
            "names": sum(name in counts for name in query.identifiers) / max(1, len(query.identifiers)),
            "defines": any(name in (query.identifiers or query.terms[: len(query.terms) == 1]) for name in defined),
            "substance": min(1, len(chunk.text) / 400),
            "secondary": is_secondary(chunk.path) and not _ASKS_FOR_SECONDARY.search(query.text),
        }
        is_answer = words + sum(cosines) >= _THRESHOLD if cosines else words >= _KEYWORD_THRESHOLD
        score = sum(WEIGHTS[name] * value for name, value in signals.items())
        if task := self._task:
            score += task.bonus(chunk, heading)
            # With no vector to confirm it, one rare word that is there by chance would pass for an answer.
            is_answer = task.is_about(chunk, heading, counts.keys()) or (is_answer and cosines is not None)
        else:
            is_answer = is_answer or len(counts) == len(self.term_weights)
        yield Scored(score, chunk, is_answer)

    def _by_keyword(self, terms: Sequence[str]) -> list[int]:
        # The index also holds other commits' versions of some files.
        ids = np.array(list(self._index.keywords.search(terms, Scope((0,)), 4 * _BY_KEYWORD)), np.int64)
        if not len(self._live):
            return []
        nearest = self._live[self._live.searchsorted(ids).clip(max=len(self._live) - 1)]
        return list(ids[nearest == ids][:_BY_KEYWORD].tolist())
