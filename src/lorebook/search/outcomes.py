"""Where a thread went on to change its mind, the later word comes first."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from lorebook.search.english import TELLS_OF_A_CHANGE
from lorebook.search.fields import Field
from lorebook.search.found_turns import FoundTurn
from lorebook.search.query import Query
from lorebook.search.snippets import Piece

_COMPARED = 5
_OF_A_TURN = ("message", "action")
_MARGIN, _MARGIN_FOR_AN_OUTCOME = 1.5, 3.0
"""How far below the earlier turn's score the later one's may lie."""
_SAME_TOPIC = 0.6
"""The sentences that tell of the change need this share of the query's words that the earlier turn's best have."""


def revisions(found: Mapping[int, tuple[FoundTurn, Sequence[Piece]]], query: Query) -> dict[int, int]:
    """For the place of each turn that may have been overturned, the place of the last turn that did so."""
    if query.is_error or query.asks_for_command or not query.is_question:
        return {}
    margin = _MARGIN_FOR_AN_OUTCOME if query.asks_for_outcome else _MARGIN
    compared = {place: turn for place, (turn, _) in found.items() if place < _COMPARED and turn.best.kind in _OF_A_TURN}
    in_order = sorted(compared, key=lambda place: compared[place].time)
    words = {place: _words(found[place][1]) for place in compared}
    changes = {place: _words(filter(_tells_of_a_change, found[place][1])) for place in compared}
    return {
        earlier: later
        for earlier, later in combinations(in_order, 2)
        if compared[later].time > compared[earlier].time
        and compared[later].score > compared[earlier].score - margin
        and changes[later] > _SAME_TOPIC * words[earlier] > 0
    }


def later_first(count: int, revised: Mapping[int, int]) -> list[int]:
    """The places up to `count` in order, except that a revision comes before what it revised."""

    def chain(place: int) -> list[int]:
        return [*chain(revised[place]), place] if place in revised else [place]

    return list(dict.fromkeys(link for place in range(count) for link in chain(place)))


def _tells_of_a_change(piece: Piece) -> bool:
    is_final = piece.passage.field in (Field.TEXT, Field.PROMPT, Field.CONCLUSION)
    return is_final and bool(TELLS_OF_A_CHANGE.search(piece.text))


def _words(pieces: Iterable[Piece]) -> float:
    return max((piece.signals["words"] for piece in pieces), default=0)
