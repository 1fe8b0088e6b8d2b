"""Where a thread went on to change its mind, the later word comes first."""

from collections.abc import Mapping, Sequence

from lorebook.search.english import TELLS_OF_A_CHANGE
from lorebook.search.fields import Field
from lorebook.search.found_turns import FoundTurn
from lorebook.search.query import Query
from lorebook.search.snippets import Piece

_COMPARED = 5
_MARGIN, _MARGIN_FOR_AN_OUTCOME = 1.5, 3.0
"""How far below the earlier turn's score the later one's may lie."""
_SAME_TOPIC = 0.6
"""The sentences that tell of the change need this share of the query's words that the earlier turn's best have."""


def revisions(turns: Sequence[FoundTurn], pieces: Sequence[Sequence[Piece]], query: Query) -> dict[int, int]:
    """For the place of each turn that may have been overturned, the place of the last turn that did so."""
    if query.is_error or query.asks_for_command or not query.is_question:
        return {}
    margin = _MARGIN_FOR_AN_OUTCOME if query.asks_for_outcome else _MARGIN
    places = [place for place, turn in enumerate(turns[:_COMPARED]) if turn.best.kind in ("message", "action")]
    places.sort(key=lambda place: turns[place].time)
    changes = {place: _words([piece for piece in pieces[place] if _tells_of_a_change(piece)]) for place in places}
    return {
        earlier: later
        for earlier in places
        for later in places
        if turns[later].time > turns[earlier].time
        and turns[later].score > turns[earlier].score - margin
        and changes[later] > _SAME_TOPIC * _words(pieces[earlier]) > 0
    }


def later_first(count: int, revised: Mapping[int, int]) -> list[int]:
    """The places up to `count` in order, except that a revision comes before what it revised."""

    def chain(place: int) -> list[int]:
        return [*chain(revised[place]), place] if place in revised else [place]

    return list(dict.fromkeys(link for place in range(count) for link in chain(place)))


def _tells_of_a_change(piece: Piece) -> bool:
    is_final = piece.passage.field in (Field.TEXT, Field.PROMPT, Field.CONCLUSION)
    return is_final and bool(TELLS_OF_A_CHANGE.search(piece.text))


def _words(pieces: Sequence[Piece]) -> float:
    return max((piece.signals["words"] for piece in pieces), default=0)
