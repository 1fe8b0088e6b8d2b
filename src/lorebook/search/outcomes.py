"""Where a thread went on to change its mind, the later word comes first."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from lorebook.search.analysis import content_terms
from lorebook.search.english import TELLS_OF_A_CHANGE, TELLS_OF_THE_PRESENT
from lorebook.search.fields import Field
from lorebook.search.found_turns import FoundTurn
from lorebook.search.overlap import Overlap
from lorebook.search.query import ROUTINE_TERMS, Query
from lorebook.search.snippets import Piece

COMPARED = 5
_MARGIN = 1.5
"""Turns whose scores are this close match the query equally well."""
_SAME_TOPIC, _TOUCHES_TOPIC = 0.6, 0.25
"""Of the query's words that the earlier turn's best sentences have, the share that a later sentence has."""
_DISTINCTIVE = 0.7
"""The rarity of a word that can name what was decided."""


class Candidate(NamedTuple):
    """A hit's turn and its pieces, the best first. A weak hit can revise another, but is never marked as revised."""

    turn: FoundTurn
    pieces: Sequence[Piece]
    is_weak: bool

    @property
    def said(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.passage.field in (Field.TEXT, Field.PROMPT, Field.CONCLUSION)]


def revisions(found: Sequence[Candidate], query: Query, overlap: Overlap) -> dict[int, int]:
    """For the place of each turn that may have been overturned, the place of the last turn that did so."""
    if query.is_error or query.asks_for_command or not query.is_question:
        return {}
    places = [place for place, candidate in enumerate(found) if candidate.turn.best.kind in ("message", "action")]
    pairs = combinations(sorted(places, key=lambda place: found[place].turn.time), 2)
    return {earlier: later for earlier, later in pairs if _revises(found[later], found[earlier], query, overlap)}


def later_first(count: int, revised: Mapping[int, int]) -> list[int]:
    """The places up to `count` in order, except that a revision comes before what it revised."""

    def chain(place: int) -> list[int]:
        return [*chain(revised[place]), place] if place in revised else [place]

    return list(dict.fromkeys(link for place in range(count) for link in chain(place)))


def _revises(later: Candidate, earlier: Candidate, query: Query, overlap: Overlap) -> bool:
    if earlier.is_weak or later.turn.time == earlier.turn.time or not (words := _words(earlier.pieces)):
        return False
    changes = [piece for piece in later.said if TELLS_OF_A_CHANGE.search(piece.text)]
    if later.turn.score > earlier.turn.score - _MARGIN and _words(changes) > _SAME_TOPIC * words:
        return True
    if query.is_about_the_past and not query.asks_for_outcome:
        return False
    # "Redis is gone" has few words of "Where do we cache the boards?", but it names the earlier answer.
    changes += [piece for piece in later.said if TELLS_OF_THE_PRESENT.search(piece.text)]
    changes += [piece for piece in later.said if query.asks_for_outcome and piece.passage.field == Field.PROMPT]
    on_topic = [piece for piece in changes if piece.signals["words"] > _TOUCHES_TOPIC * words]
    named = (_terms(on_topic) & _terms(earlier.said[:3])) - ROUTINE_TERMS - set(query.terms)
    return any(overlap.rarity_of(term) > _DISTINCTIVE for term in named)


def _words(pieces: Iterable[Piece]) -> float:
    return max((piece.signals["words"] for piece in pieces), default=0)


def _terms(pieces: Iterable[Piece]) -> set[str]:
    return content_terms(" ".join(piece.text for piece in pieces))
