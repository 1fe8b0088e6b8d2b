"""After a command fails: what fixed the same error before. It uses keywords alone, so it needs no worker."""

from collections.abc import Container, Sequence
from dataclasses import replace

from lorebook.base.values.search import Hit
from lorebook.base.values.views import View
from lorebook.hosts.activity.error_patterns import kind_of
from lorebook.search.fields import Field
from lorebook.search.found_turns import FoundTurn, whole_turn
from lorebook.search.hits import recalled_hits
from lorebook.search.index import Index
from lorebook.search.overlap import Overlap
from lorebook.search.query import Query
from lorebook.search.snippets import Piece

_CANDIDATES = 20
_MOST_HITS = 2
_SAME_ERROR = 0.8
"""The share of the error's words, by rarity, that the earlier error must have."""
_TELLING = 2.0
"""The summed rarity below which an error, such as "1 test failed", could be anything."""


def recall(index: Index, view: View, errors: Sequence[str], session: str, shown: Container[str] = ()) -> list[Hit]:
    """Return the turns of other sessions that met these error lines and got past them. Usually there are none."""
    scope = index.recall_scope(view, session)
    # That something failed is the same for every failure.
    query = Query("\n".join(line for line in errors if kind_of(line) != "summary"), is_error=True)
    overlap = Overlap(index, query.content)
    if overlap.whole < _TELLING:
        return []
    # An error is met in a command's output, or pasted by the user. An entry may quote one.
    where = replace(scope, fields=(Field.ERROR, Field.PROMPT, Field.TEXT))
    ids = [*index.keywords.search(query.content, where, _CANDIDATES)]
    ids += index.keywords.search_tail(query.content, where, _CANDIDATES)
    likeness = {passage: overlap.share(passage.terms.split()) for passage in index.passages.read(ids).values()}
    turns: list[FoundTurn] = []
    for passage in sorted(likeness, key=lambda passage: (-round(likeness[passage], 2), -passage.time)):
        if likeness[passage] < _SAME_ERROR or len(turns) == _MOST_HITS:
            break
        if not any(passage in turn.passages for turn in turns):
            found = whole_turn(index.passages, passage.id, scope)
            turns += [replace(turn, score=10 * likeness[passage] - len(turns)) for turn in found]
    return recalled_hits(index, view, query, overlap, turns, shown, _may_hold_the_fix)


def _may_hold_the_fix(turn: FoundTurn, piece: Piece) -> bool:
    return piece.passage.field in (Field.NARRATION, Field.CONCLUSION, Field.TEXT)
