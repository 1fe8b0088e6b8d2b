"""Whether a turn is about a query at all. A ranking says only which is best, and most prompts have no good hit."""

from lorebook.search.fields import Field
from lorebook.search.found_turns import FoundTurn
from lorebook.search.overlap import Overlap
from lorebook.search.passages import speaker_code
from lorebook.search.query import Query

# What a turn needs, with the model and with keywords alone.
_CHAT, _CHAT_KEYWORD = 1.22, 0.34
_TURN, _TURN_KEYWORD = 1.07, 0.3
_WEAK = 0.8


def relevance(turn: FoundTurn, query: Query, overlap: Overlap) -> float:
    """From 1 upwards, a turn is relevant enough to bring up unasked."""
    # The added 1 is stricter on a short query.
    words = max(map(overlap.shared, turn.terms.values())) / (overlap.whole + 1)
    meaning = 2 * max(turn.cosines.values(), default=0)
    if turn.best.field == Field.TEXT:
        words += 0.25 * (speaker_code(turn.best.speaker) == query.speaker)
        return (words + meaning) / (_CHAT if turn.cosines else _CHAT_KEYWORD)
    # All of a project's turns share its vocabulary, so the rarest word that one lacks tells more than those it has.
    lacking = max(map(overlap.rarity.__getitem__, overlap.rarity.keys() - turn.all_terms), default=0)
    return (words + meaning - lacking / 2) / _TURN if turn.cosines else (words - lacking / 5) / _TURN_KEYWORD


def is_weak(turn: FoundTurn, query: Query, overlap: Overlap) -> bool:
    """Whether a search should warn that a turn has little of what was asked."""
    return not turn.all_terms.issuperset(query.topic or query.terms) and relevance(turn, query, overlap) < _WEAK
