"""Turning ranked turns into hits: check them against the view, and spend the reader's budget where the answer is."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace

from lorebook.base.values.formatting import cite_hit
from lorebook.base.values.search import Hit
from lorebook.base.values.views import View
from lorebook.search import outcomes, snippets
from lorebook.search.fields import Field
from lorebook.search.found_turns import FoundTurn
from lorebook.search.index import Index
from lorebook.search.overlap import Overlap
from lorebook.search.query import Query
from lorebook.search.relevance import is_weak
from lorebook.search.snippets import Piece, worth
from lorebook.store.reader import Reader

BUDGETED = 8
"""The first turns share the budget, however many are asked for. So a hit's text does not depend on the limit."""

_RECALLED_BYTES = 1_360
_HEADING_BYTES = 100
_MOST_OF_A_TURN = 2_000


@dataclass
class _Choice:
    """A turn's pieces, the best first, and those that are shown."""

    turn: FoundTurn
    pieces: list[Piece]
    shown: list[Piece] = field(default_factory=list)


@dataclass(frozen=True)
class Presenter:
    """`budget` is in bytes. Where it is not `strict`, every turn shows its best piece, even beyond the budget.

    `may_show` can rule pieces out. `focus` says how much of the budget goes to the best turns.
    """

    reader: Reader
    query: Query
    overlap: Overlap
    budget: int
    strict: bool = False
    focus: float = 1.0
    may_show: Callable[[FoundTurn, Piece], bool] = lambda turn, piece: True

    def hits(self, turns: Sequence[FoundTurn]) -> list[Hit]:
        items = self.reader.by_id(list({passage.item for turn in turns for passage in turn.passages}))
        choices = []
        for turn in turns:
            turn = replace(turn, passages=[passage for passage in turn.passages if passage.item in items])
            if turn.best.item in items and (pieces := self._pieces(turn)):
                choices.append(_Choice(turn, pieces))
        self._spend(choices)
        choices = [choice for choice in choices if choice.shown]

        weak = [is_weak(choice.turn, self.query, self.overlap) for choice in choices]
        first = zip(choices[: outcomes.COMPARED], weak, strict=False)
        compared = [outcomes.Candidate(choice.turn, choice.pieces, doubted) for choice, doubted in first]
        revised = outcomes.revisions(compared, self.query, self.overlap)
        leads = [choice.shown[0].passage for choice in choices]
        titles = self.reader.titles({lead.session for lead in leads if lead.kind in ("message", "action")})
        hits = []
        for place in outcomes.later_first(len(choices), revised):
            turn, lead = choices[place].turn, leads[place]
            title = titles.get(lead.session) if lead.kind != "entry" else None
            hits.append(
                Hit(
                    **vars(replace(items[lead.item], text=lead.text.strip(), title=title)),
                    score=turn.score,
                    signals=turn.signals,
                    snippets=snippets.joined(choices[place].shown),
                    weak=weak[place] and place not in revised.values(),
                    later=leads[revised[place]].item if place in revised else None,
                )
            )
        return hits

    def _pieces(self, turn: FoundTurn) -> list[Piece]:
        pieces = [piece for piece in snippets.pieces(turn, self.query, self.overlap) if self.may_show(turn, piece)]
        pieces.sort(key=worth, reverse=True)
        # Whoever looks something up wants to see the very match, and a chat's message is not led by its reply.
        is_look_up = not self.query.is_question or (turn.signals or {}).get("exact")
        best = [piece for piece in pieces if piece.passage.id == turn.best.id]
        if best and (is_look_up or turn.best.field == Field.TEXT):
            pieces.remove(match := max(best, key=lambda piece: piece.signals["words"]))
            pieces.insert(0, match)
        return pieces

    def _spend(self, choices: Sequence[_Choice]) -> None:
        offers = [offer for choice in choices[:BUDGETED] for offer in self._offers(choice)]
        room, seen = self.budget, set[str]()
        for _, choice, piece in sorted(offers, key=lambda offer: -offer[0]):
            wanted = self._to_add(choice, piece, seen)
            cost = sum(piece.size for piece in wanted) + _HEADING_BYTES * (not choice.shown)
            if cost <= min(room, _MOST_OF_A_TURN - sum(piece.size for piece in choice.shown)):
                room -= cost if wanted else 0
                self._show(choice, wanted, seen)
        for choice in choices:
            if not (self.strict or choice.shown):
                self._show(choice, self._least(choice, seen), seen)

    def _least(self, choice: _Choice, seen: set[str]) -> list[Piece]:
        """What a turn shows beyond the budget. Words that were said twice are two hits, but a command is one."""
        lead = choice.pieces[0]
        if lead.passage.kind != "action":
            return [lead, *snippets.answer_to(lead, choice.pieces)]
        others = choice.pieces if self.query.is_question else [lead]
        return next(filter(None, (self._to_add(choice, piece, seen) for piece in others)), [])

    def _offers(self, choice: _Choice) -> list[tuple[float, _Choice, Piece]]:
        """How likely each piece is to hold the answer, for each byte, as a logarithm. The first piece comes first."""
        values = [worth(piece) for piece in choice.pieces]
        whole = math.log(sum(math.exp(value) * piece.size for value, piece in zip(values, choice.pieces, strict=True)))
        values[0] = max(values)
        return [
            (self.focus * choice.turn.score + value - whole, choice, piece)
            for value, piece in zip(values, choice.pieces, strict=True)
            if self.query.is_question or piece.signals["words"] or piece is choice.pieces[0]
        ]

    def _to_add(self, choice: _Choice, piece: Piece, seen: set[str]) -> list[Piece]:
        """A piece, with its answer if it is the first that is shown of its turn. Nothing if it is a repeat."""
        if piece.text in seen:
            return []
        return [piece] if choice.shown else [piece, *snippets.answer_to(piece, choice.pieces)]

    @staticmethod
    def _show(choice: _Choice, pieces: Sequence[Piece], seen: set[str]) -> None:
        choice.shown += pieces
        seen.update(piece.text for piece in pieces)


def recalled_hits(
    index: Index,
    view: View,
    query: Query,
    overlap: Overlap,
    turns: Sequence[FoundTurn],
    shown: Container[str],
    may_show: Callable[[FoundTurn, Piece], bool],
) -> list[Hit]:
    """The hits that a hook adds: those of turns that the session was not yet shown, in `_RECALLED_BYTES` at most."""
    turns = [turn for turn in turns if not any(passage.item in shown for passage in turn.passages)]
    reader = Reader(index.passages.database, view)
    # Headings and labels vary in length, so the budget is only an estimate.
    for budget in range(_RECALLED_BYTES, 0, -100):
        hits = Presenter(reader, query, overlap, budget, strict=True, focus=1.4, may_show=may_show).hits(turns)
        hits = [replace(hit, weak=False) for hit in hits if hit.state == "active"]
        if sum(len(cite_hit(hit).encode()) + 1 for hit in hits) <= _RECALLED_BYTES:
            return hits
    return []
