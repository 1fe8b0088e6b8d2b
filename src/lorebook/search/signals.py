"""The named signals. Each gives every turn of a pool a value, mostly from 0 to 1; `weights.py` combines them."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from lorebook.base.times import DAY
from lorebook.search.analysis import ANY_LANGUAGE, analyse
from lorebook.search.candidate_pool import Numbers, Pool
from lorebook.search.english import FIRST_PERSON
from lorebook.search.fields import SAID, Field
from lorebook.search.index import Index
from lorebook.search.query import Query, Scope
from lorebook.search.vectors import Floats, Vectors, unit

_K1, _B = 1.2, 0.75  # BM25's usual constants.
_CONTEXT_TERMS = 220
"""Neighbours count in full while the stretch of talk has fewer terms than this. Long messages stand alone."""
_NEIGHBOUR = 0.75
_RARE = 10
_EPSILON = 1e-9


def idf(frequency: Numbers, total: int) -> Numbers:
    # The index goes on counting dropped passages for a while.
    frequency = np.minimum(frequency, total)
    return np.log1p((total - frequency + 0.5) / (frequency + 0.5))


class Signals:
    def __init__(
        self, index: Index, query: Query, scope: Scope, pool: Pool, meaning: tuple[Vectors, Floats] | None
    ) -> None:
        self.query, self.scope = query, scope
        self.pool = pool
        self.counts, self._adjacent = pool.occurrences(query.terms)

        in_tail = (self.counts[:, pool.ids > index.keywords.through] > 0).sum(axis=1)
        self.total = max(1, index.passages.count())
        self.frequency = np.array([index.keywords.frequency(term) for term in query.terms]) + in_tail
        self.idf = idf(self.frequency, self.total)

        length = pool.lengths / max(1, pool.lengths.mean())
        bm25 = self.idf[:, None] * self.counts * (_K1 + 1) / (self.counts + _K1 * (1 - _B + _B * length))
        self._scale = bm25.sum(axis=0).max() + _EPSILON
        self._bm25 = bm25 / self._scale
        self._passage_words = self._bm25.sum(axis=0)

        phrases = [_with_phrase(index, pool, phrase) for phrase in query.phrases]
        self._phrases = np.array(phrases, bool).reshape(-1, len(pool.ids))
        self.cosines = self._centred = np.zeros(len(pool.ids), np.float32)
        self.is_embedded = meaning[0].has(pool.ids) if meaning else np.zeros(len(pool.ids), bool)
        in_other_languages = bool(query.language), _is_mostly_in_other_languages(index, pool)
        self.is_english = not any(in_other_languages)
        self.is_across_languages = query.is_question and len(set(in_other_languages)) > 1
        self.is_understood = self.is_english
        """Whether the model knows the language. If not, its cosines are high for any two texts in it."""
        if meaning and self.is_embedded.any():
            self.is_understood |= meaning[0].calibration.is_multilingual
            self._compare(*meaning)

    def coverage(self) -> float:
        """The greatest share of the query's terms, by rarity, that one passage has."""
        return float((self.idf @ (self.counts > 0)).max() / self.idf.sum())

    def words(self) -> Numbers:
        """BM25 of the best passage."""
        return self.pool.best(self._passage_words)

    def context(self) -> Numbers:
        """BM25 in which a term may come from a neighbouring message, above all from a question that this answers."""
        own = self.pool.best(self._bm25)
        borrowed = [
            own[:, other] * reach * np.where((step == -1) & (self.pool.asks[other] > 0), 1, _NEIGHBOUR)
            for step, (other, reach) in self._neighbours.items()
        ]
        return np.max([own, *borrowed], axis=0).sum(axis=0)

    def turn_words(self) -> Numbers:
        """BM25 of the whole turn, with its commands, error lines and file names."""
        return self._turn_words / (self._turn_words.max() + _EPSILON)

    def file_words(self) -> Numbers:
        """BM25 of the names of the files that the turn worked on."""
        return self._bm25_of(self.pool.within(Field.FILES)) / (self._turn_words.max() + _EPSILON)

    def command_words(self) -> Numbers:
        """For a question that asks for a command, BM25 of the best one."""
        return self.pool.best(self._passage_words * self.pool.within(Field.ACTION)) * self.query.asks_for_command

    def session(self) -> Numbers:
        """How often the whole session mentions the terms. An entry or a note is its own session."""
        pool = self.pool
        mentions = np.add.reduceat(pool.best(self.counts > 0) * 1.0, np.flatnonzero(pool.starts_session), axis=1)
        sessions = self.idf @ (mentions / (mentions + _K1))
        of_messages = sessions[pool.starts_session.cumsum() - 1] / (sessions.max() + _EPSILON)
        return np.where(pool.is_message, of_messages, self.words())

    def pairs(self) -> Numbers:
        """How many terms that are adjacent in the query are also adjacent in the passage, weighted by rarity."""
        number = {term: place for place, term in enumerate(self.query.terms)}
        found = np.zeros(len(self.pool.ids))
        first, second, passage = self._adjacent.T
        for left, right in {(number.get(left), number.get(right)) for left, right in pairwise(self.query.sequence)}:
            if left is not None and right is not None:
                found[passage[(first == left) & (second == right)]] += min(self.idf[left], self.idf[right])
        return self.pool.best(found) / self._scale

    def details(self) -> Numbers:
        """The share of a pasted error's line numbers, hashes and folders that a passage has."""
        if not self.query.details:
            return np.zeros(len(self.pool))
        return self.pool.best((self.pool.occurrences(self.query.details)[0] > 0).mean(axis=0) * self._passage_words)

    def exact(self) -> Numbers:
        """Whether the turn has a quoted phrase or a rare identifier, or is one of few with every keyword."""
        return self.pool.best(self._passage_exact)

    def meaning(self) -> Numbers:
        """The cosine of the best passage, after the mean vector is subtracted."""
        return self.pool.best(self._centred)

    def context_meaning(self) -> Numbers:
        """The best cosine of the message and its neighbours."""
        own = self.meaning()
        return np.max([own, *(own[other] * reach for other, reach in self._neighbours.values())], axis=0)

    def turn_meaning(self) -> Numbers:
        """The best cosine of what was said. Commands count if one is asked for, and error lines if one is pasted."""
        wanted = [Field.ACTION] * self.query.asks_for_command + [Field.ERROR] * self.query.is_error
        return self.pool.best(self._centred * self.pool.within(*SAID, *wanted))

    def mean_meaning(self) -> Numbers:
        """The mean cosine of what was said. It is low for a long turn that touches the topic in passing."""
        is_said = self.pool.within(*SAID) * 1
        return self.pool.total(self._centred * is_said) / self.pool.total(is_said).clip(1)

    def later(self) -> Numbers:
        """For a question about how things stand: the share of the good matches that came before this good match."""
        if not self.query.asks_for_outcome:
            return np.zeros(len(self.pool))
        match = self.turn_words() + self.words() + 1.5 * self.turn_meaning()
        goodness, order = np.exp(match - match.max()), self.pool.time.argsort(kind="stable")
        shares = goodness[order] ** 3 / (goodness**3).sum()
        return goodness * (shares.cumsum() - shares)[order.argsort()]

    def speaker(self) -> Numbers:
        """Whether the speaker is the person whom the question is about."""
        pool, query = self.pool, self.query
        if query.speaker:
            return self._true_unless_message(pool.best(pool.speaker == query.speaker))
        return self._true_unless_message(pool.best(pool.by_user == (query.role == "user"))) * bool(query.role)

    def first_person(self) -> Numbers:
        """For a question about a person: people state facts about themselves with "I" and "we"."""
        if not (self.query.speaker or self.query.role == "user"):
            return np.zeros(len(self.pool))
        return self._true_unless_message(self.pool.occurrences(sorted(FIRST_PERSON))[0].any(axis=0)[self.passages])

    def opening(self) -> Numbers:
        """A session's first messages say what it is about."""
        return self.query.is_question * self.pool.is_message / np.maximum(1, self.pool.place)

    def length(self) -> Numbers:
        """A message of many passages has many chances to match by accident."""
        return self.query.is_question * self.pool.is_message * np.log(self.pool.parts.clip(max=8))

    def date(self) -> Numbers:
        """Closeness to a time that the query names. It fades more slowly afterwards, as events are reported later."""
        if not self.query.periods:
            return np.zeros(len(self.pool))
        since, until = np.array(self.query.periods).T[:, :, None]
        days = np.maximum((since - self.pool.time) / 2, (self.pool.time - until) / 7) / DAY
        return np.exp(-days.min(axis=0).clip(0, 50))

    @cached_property
    def passages(self) -> Numbers:
        """For each turn, the place in the pool of the passage that stands for it."""
        return self._best_first[self.pool.starts]

    def passages_of(self, turn: int, most: int) -> Numbers:
        """The places in the pool of a turn's best passages, and of those that open its prompt and its conclusion."""
        pool = self.pool
        places = self._best_first[pool.starts[turn] : pool.turn.searchsorted(turn, "right")]
        return np.concatenate([places[:most], places[most:][pool.is_opening[places[most:]]]])

    @cached_property
    def _best_first(self) -> Numbers:
        return np.lexsort((-self._passage_words - 2 * self._centred, -self._passage_exact, self.pool.turn))

    @cached_property
    def _turn_words(self) -> Numbers:
        return self._bm25_of(np.ones(len(self.pool.ids), bool))

    def _bm25_of(self, is_counted: Numbers) -> Numbers:
        """BM25 in which some of each turn's passages are one document."""
        counts, lengths = self.pool.total(self.counts * is_counted), self.pool.total(self.pool.lengths * is_counted)
        length = lengths * max(1, np.count_nonzero(lengths)) / max(1, lengths.sum())
        return self.idf @ (counts * (_K1 + 1) / (counts + _K1 * (1 - _B + _B * length)))

    @cached_property
    def has_phrases(self) -> Numbers:
        """For each turn, whether it has every quoted phrase."""
        return self.pool.best(self._phrases).all(axis=0)

    @cached_property
    def _passage_exact(self) -> Numbers:
        matches = list(self.pool.occurrences(self.query.identifiers)[0] > 0) if self.query.identifiers else []
        if not self.query.is_question:
            matches.append(self.counts[: len(self.query.typed) or None].all(axis=0))
        rare = [match for match in matches if self.pool.best(match).sum() <= _RARE]
        return np.any([np.zeros(len(self.pool.ids)), *self._phrases, *rare], axis=0) * 1.0

    @cached_property
    def _neighbours(self) -> dict[int, tuple[Numbers, Numbers]]:
        """For each step along the session: which turn is there, and how far it counts, or 0 if none is."""
        pool = self.pool
        keys = (pool.starts_session.cumsum() << 32) + pool.place
        neighbours = {}
        for steps in ((-1, -2), (1, 2)):
            stretch = pool.size + 1
            for step in steps:
                other = keys.searchsorted(keys + step).clip(max=len(keys) - 1)
                is_there = keys[other] == keys + step
                stretch = stretch + is_there * pool.size[other]
                neighbours[step] = other, is_there * np.minimum(1, _CONTEXT_TERMS / stretch)
        return neighbours

    def _true_unless_message(self, of_messages: Numbers) -> Numbers:
        """Give entries and notes the full value of a signal about speakers, since they were written to be found."""
        return (of_messages | ~self.pool.is_message) * 1.0

    def _compare(self, vectors: Vectors, vector: Floats) -> None:
        directions, centre = vectors.directions(self.pool.ids), vectors.centre()
        self.cosines = vectors.calibration(directions @ vector) * self.is_embedded
        # This is the cosine of `directions - centre`, which is too large an array to be worth making.
        wanted = unit(vector - centre)
        squares = np.einsum("pd,pd->p", directions, directions) - 2 * (directions @ centre) + centre @ centre
        centred = ((directions @ wanted - centre @ wanted) / np.sqrt(squares.clip(_EPSILON))).clip(0)
        # A passage that still waits for its vector is taken to be as good as its words.
        self._centred = np.where(self.is_embedded, centred, self._passage_words * centred[self.is_embedded].max())


def _is_mostly_in_other_languages(index: Index, pool: Pool) -> bool:
    return index.keywords.has(ANY_LANGUAGE) and bool((pool.occurrences([ANY_LANGUAGE])[0] > 0).mean() > 0.5)


def _with_phrase(index: Index, pool: Pool, phrase: list[str]) -> Numbers:
    """Which passages have a phrase. In lower case a word such as GitHub has no parts to get in the way."""
    possible = index.passages.read(pool.ids[pool.occurrences(phrase)[0].all(axis=0)].tolist())
    wanted = f" {' '.join(phrase)} "
    found = [id for id, passage in possible.items() if wanted in f" {' '.join(analyse(passage.text.lower()))} "]
    return np.isin(pool.ids, found)
