"""A turn that a query found, with its text. From here on nothing needs numpy, which a hook could not wait for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from lorebook.search.corpus import Passage
from lorebook.search.fields import WORK, Field
from lorebook.search.index import Index
from lorebook.search.passages import Passages
from lorebook.search.query import Scope

_ANSWERED = 5


@dataclass(frozen=True)
class FoundTurn:
    """`best` is the passage that matched best. `cosines` has those of the passages that were compared by meaning."""

    best: Passage
    passages: Sequence[Passage]
    cosines: Mapping[int, float] = field(default_factory=dict)
    score: float = 0.0
    signals: Mapping[str, float] | None = None
    has_work: bool = False
    """Whether the agent ran anything or worked on any file."""

    @cached_property
    def terms(self) -> dict[int, set[str]]:
        return {passage.id: set(passage.terms.split()) for passage in self.passages}

    @cached_property
    def all_terms(self) -> set[str]:
        return set[str]().union(*self.terms.values())

    @property
    def time(self) -> int:
        return max(passage.time for passage in self.passages)

    def within(self, *fields: Field) -> list[Passage]:
        return [passage for passage in self.passages if passage.field in fields]


def by_keywords(index: Index, terms: Sequence[str], scope: Scope, count: int) -> list[FoundTurn]:
    """The turns of the keyword index's own best passages."""
    ids = [*index.keywords.search(terms, scope, 3 * count), *index.keywords.search_tail(terms, scope, count)]
    turns, seen = list[FoundTurn](), set[int]()
    for id in ids:
        if id not in seen and (len(turns) < count or id > index.keywords.through):
            turns += whole_turn(index.passages, id, scope)
            seen.update(passage.id for turn in turns[-1:] for passage in turn.passages)
    return turns


def whole_turn(passages: Passages, best: int, scope: Scope) -> list[FoundTurn]:
    """The turn of a passage, or nothing if another process has dropped it."""
    found = passages.of_turn(best, scope)
    has_work = any(passage.field in WORK for passage in found)
    return [FoundTurn(passage, found, has_work=has_work) for passage in found if passage.id == best]


def with_answers(passages: Passages, turns: Sequence[FoundTurn], scope: Scope) -> list[FoundTurn]:
    """In a chat each message is a turn. Add the start of its answer to a question, unless that was found too."""
    found = {turn.best.item for turn in turns}
    answered = list(turns)
    for place, turn in enumerate(turns[:_ANSWERED]):
        best = turn.best
        if best.field == Field.TEXT and best.kind == "message" and "?" in best.text[-200:]:
            answer = passages.of_turn(best.id, scope, step=1)[:1]
            if answer and answer[0].role != best.role and answer[0].item not in found:
                answered[place] = replace(turn, passages=[*turn.passages, *answer])
    return answered
