"""Turning ranked turns into hits: check them against the view, and spend the reader's budget where the answer is."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter, itemgetter
from typing import Any

from lorebook.base.values.formatting import cite_hit
from lorebook.base.values.search import Hit
from lorebook.base.values.views import View
from lorebook.search import outcomes, snippets
from lorebook.search.corpus import Passage
from lorebook.search.fields import Field
from lorebook.search.found_turns import FoundTurn
from lorebook.search.index import Index
from lorebook.search.overlap import Overlap
from lorebook.search.query import Query
from lorebook.search.relevance import is_weak
from lorebook.search.snippets import Piece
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
    spent: int = 0
    """The size of those that are shown."""

    @property
    def lead(self) -> Passage:
        """The passage whose item stands for the turn."""
        return self.shown[0].passage


@dataclass(frozen=True)
class Presenter:
    """`budget` is in bytes. Where it is not `strict`, every turn shows its best piece, even beyond the budget.

    `may_show` can rule pieces out. `focus` says how much of the budget goes to the best turns. With `explain`, the
    hits have their signals.
    """

    reader: Reader
    query: Query
    overlap: Overlap
    budget: int
    strict: bool = False
    focus: float = 1.0
    explain: bool = True
    may_show: Callable[[FoundTurn, Piece], bool] = lambda turn, piece: True

    def hits(self, turns: Sequence[FoundTurn]) -> list[Hit]:
        visible = self.reader.visible({passage.item for turn in turns for passage in turn.passages})
        choices = []
        for turn in sorted(turns, key=self._is_only_asked):
            turn = replace(turn, passages=[passage for passage in turn.passages if passage.item in visible])
            if turn.best.item in visible and (pieces := self._pieces(turn)):
                choices.append(_Choice(turn, pieces))
        self._spend(choices)
        items = self.reader.by_id([choice.lead.item for choice in choices if choice.shown])
        # Another process may have forgotten one meanwhile.
        choices = [choice for choice in choices if choice.shown and choice.lead.item in items]

        candidates = [outcomes.Candidate(choice.turn, choice.pieces, self._is_weak(choice)) for choice in choices]
        compared = [candidate for candidate in candidates if not self._is_only_asked(candidate.turn)]
        revised = outcomes.revisions(compared[: outcomes.COMPARED], self.query, self.overlap)
        titles = self.reader.titles({choice.lead.session for choice in choices if choice.lead.kind != "entry"})

        def hit(place: int) -> Hit:
            choice = choices[place]
            title = titles.get(choice.lead.session) if choice.lead.kind != "entry" else None
            shown: dict[str, Any] = {"text": choice.lead.text.strip(), "title": title}
            return Hit(
                **vars(items[choice.lead.item]) | shown,
                score=choice.turn.score,
                signals=choice.turn.signals if self.explain else None,
                snippets=snippets.joined(choice.shown),
                weak=candidates[place].is_weak and place not in revised.values(),
                later=choices[revised[place]].lead.item if place in revised else None,
            )

        return list(map(hit, outcomes.later_first(len(choices), revised)))

    def _is_weak(self, choice: _Choice) -> bool:
        return is_weak(choice.turn, self.query, self.overlap)

    def _is_only_asked(self, turn: FoundTurn) -> bool:
        """A question that has no reply yet, as the one that an agent is now searching for, answers nothing."""
        is_prompt = all(passage.field == Field.PROMPT for passage in turn.passages)
        return self.query.is_question and is_prompt and ("?" in turn.best.text or turn.all_terms >= {*self.query.terms})

    def _pieces(self, turn: FoundTurn) -> list[Piece]:
        pieces = [piece for piece in snippets.pieces(turn, self.query, self.overlap) if self.may_show(turn, piece)]
        pieces.sort(key=attrgetter("worth"), reverse=True)
        # Whoever looks something up wants to see the very match, and a chat's message is not led by its reply.
        is_look_up = not self.query.is_question or (turn.signals or {}).get("exact")
        best = [piece for piece in pieces if piece.passage.id == turn.best.id]
        if best and (is_look_up or turn.best.field == Field.TEXT):
            # A program may read only a hit's own text, so a conclusion that matches as well leads its prompt.
            answers = [it for it in pieces if (turn.best.field, it.passage.field) == (Field.PROMPT, Field.CONCLUSION)]
            pieces.remove(match := max([*answers, *best], key=lambda piece: piece.signals["words"]))
            pieces.insert(0, match)
        return pieces

    def _spend(self, choices: Sequence[_Choice]) -> None:
        offers = [offer for choice in choices[:BUDGETED] for offer in self._offers(choice)]
        room, seen = self.budget, set[str]()
        for _, choice, piece in sorted(offers, key=itemgetter(0), reverse=True):
            if piece.size > (most := min(room, _MOST_OF_A_TURN - choice.spent)):
                continue  # Most pieces come after the budget is spent, and looking for their answers is slow.
            wanted = self._to_add(choice, piece, seen)
            cost = sum(piece.size for piece in wanted) + _HEADING_BYTES * (not choice.shown)
            if cost <= most:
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
        values = [piece.worth for piece in choice.pieces]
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
        choice.spent += sum(piece.size for piece in pieces)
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
    """The hits that a hook adds: those of turns that the session was not yet shown, as far as they fit."""
    reader = Reader(index.passages.database, view)

    def hits_within(budget: int, without: Container[str]) -> list[Hit]:
        new = [turn for turn in turns if not any(passage.item in without for passage in turn.passages)]
        return Presenter(reader, query, overlap, budget, strict=True, focus=1.4, may_show=may_show).hits(new)

    if known := {it.item for turn in turns if any(it.item in shown for it in turn.passages) for it in turn.passages}:
        # Alone, a turn that was overturned would pass for the last word.
        known |= {hit.id for hit in hits_within(len(turns) * _MOST_OF_A_TURN, ()) if hit.later in known}
    # Headings and labels vary in length, so the budget is only an estimate.
    for budget in range(_RECALLED_BYTES, 0, -100):
        hits = [replace(hit, weak=False) for hit in hits_within(budget, known) if hit.state == "active"]
        if sum(len(cite_hit(hit).encode()) + 1 for hit in hits) <= _RECALLED_BYTES:
            return hits
    return []
