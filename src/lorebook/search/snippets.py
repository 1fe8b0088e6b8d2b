"""Choosing the sentences and lines of a turn that are most likely to hold the answer."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lorebook.base.values.formatting import outcome_of
from lorebook.base.values.search import Snippet
from lorebook.search import weights
from lorebook.search.analysis import STOP_TERMS, analyse
from lorebook.search.corpus import Passage
from lorebook.search.english import EXPLAINING_WORDS, EXPLAINS
from lorebook.search.fields import REPLY, Field
from lorebook.search.fixes import fixes
from lorebook.search.found_turns import FoundTurn
from lorebook.search.overlap import Overlap
from lorebook.search.passage_splitting import cut, sentence_groups
from lorebook.search.query import ROUTINE_TERMS, Query

_EMPTY_TERMS = STOP_TERMS | ROUTINE_TERMS
_EXPLAINING_TERMS = frozenset(analyse(EXPLAINING_WORDS))
_LARGEST_BYTES = 1_000
_SHORT_COMMAND_BYTES = 200
_LABEL_BYTES = 12
_OVERHEAD_BYTES = 40
"""Each piece also costs the reader some attention, however short it is."""


class Piece(NamedTuple):
    """Some sentences or lines of a passage. `start` is their place in its item."""

    passage: Passage
    start: int
    text: str
    signals: Mapping[str, float]
    size: int
    """The bytes that it takes to show."""
    worth: float
    """The logarithm of how likely it is to hold the answer, for each of those bytes."""


def pieces(turn: FoundTurn, query: Query, overlap: Overlap) -> list[Piece]:
    """Every piece of a turn that could be shown, with its signals."""
    errors = fixes(turn, overlap)
    by_likeness = sorted(errors, key=lambda fix: fix.likeness)
    remedies = {remedy.id: fix.likeness for fix in by_likeness for remedy in fix.remedies}
    found, ordinals = [], dict.fromkeys(Field, 0)
    for passage in turn.passages:
        field = passage.field
        shared = {
            "passage_words": overlap.share(turn.terms[passage.id]),
            "meaning": turn.cosines.get(passage.id, 0.0),
            field.name.lower(): 1.0,
            "remedy": remedies.get(passage.id, 0.0),
            "wanted_command": float(field == Field.ACTION and query.asks_for_command),
        }
        shared_worth = _weighed(shared) + weights.REMEDY * shared["remedy"]
        opens, after = field in (Field.PROMPT, Field.CONCLUSION), errors if field in REPLY else []
        for start, text in _split(passage):
            terms = set(analyse(text))
            words, substance = overlap.share(terms), len(terms - _EMPTY_TERMS)
            if not words and field != Field.ACTION and (field == Field.FILES or not substance):
                continue  # Such as "yeah, go ahead".
            ordinals[field] += 1
            own = {
                "words": words,
                "opening": opens / ordinals[field],
                "after_error": max(fix.closeness(start) for fix in after) if after else 0.0,
                # The terms rule out most texts, for which the pattern would cost more than all else here.
                "explains": float(not terms.isdisjoint(_EXPLAINING_TERMS) and bool(EXPLAINS.search(text))),
                "substance": math.log1p(substance),
            }
            size = len(text.encode()) + _LABEL_BYTES + 4 * text.strip().count("\n")
            worth = shared_worth + _weighed(own) - math.log(size + _OVERHEAD_BYTES)
            found.append(Piece(passage, start, text, shared | own, size, worth))
    return found


def _weighed(signals: Mapping[str, float]) -> float:
    return sum([weights.SNIPPET.get(name, 0) * value for name, value in signals.items() if value])


def answer_to(piece: Piece, pieces: Sequence[Piece]) -> list[Piece]:
    """Of some pieces, the first that answers a prompt or a question. An error gets its command and what was said."""
    passage, command = piece.passage, []
    if passage.field == Field.ERROR:
        own = (other for other in pieces if (other.passage.item, other.passage.field) == (passage.item, Field.ACTION))
        command = [other for other in own if other.size <= _SHORT_COMMAND_BYTES]
        answers = [other for other in pieces if other.signals["after_error"]]
        answers = [min(answers, key=lambda other: other.start)] if answers else []
    else:
        answers = [
            other for other in pieces if other.passage.field == Field.TEXT and other.passage.item != passage.item
        ]
    if passage.field in (Field.PROMPT, Field.ERROR, Field.FILES):
        answers += [other for other in pieces if other.passage.field == Field.CONCLUSION]
    return [*command, *answers[:1]]


def joined(chosen: Sequence[Piece]) -> tuple[Snippet, ...]:
    """One snippet for each field of each item, in the order of the turn. An ellipsis marks a gap."""
    groups: dict[tuple[str, Field], list[Piece]] = {}
    for piece in sorted(chosen, key=_place):
        groups.setdefault((piece.passage.item, piece.passage.field), []).append(piece)
    return tuple(Snippet(item, _label(group[0].passage), _text(group)) for (item, _), group in groups.items())


def _split(passage: Passage) -> Iterator[tuple[int, str]]:
    """A command and an entry stay whole."""
    text = passage.text
    if passage.field == Field.ACTION:
        yield passage.start, text
        return
    if passage.kind == "entry":
        spans = [(0, len(text))]
    elif passage.field == Field.FILES:
        spans = [line.span() for line in re.finditer(".+\n?", text)]
    else:
        # Each paragraph of narration was said at its own moment.
        spans = sentence_groups(text, joins_paragraphs=passage.field != Field.NARRATION)
    for start, end in spans:
        # In most scripts but Latin, a passage's characters can take more bytes than a hook may add.
        is_too_long = len(text[start:end].encode()) > _LARGEST_BYTES
        for first, last in cut(text[start:end], _LARGEST_BYTES // 4) if is_too_long else [(0, end - start)]:
            yield passage.start + start + first, text[start + first : start + last]


def _place(piece: Piece) -> tuple[int, int, str, int]:
    passage = piece.passage
    if passage.kind == "action":
        return Field.ACTION, passage.time, passage.item, piece.start
    return passage.field, passage.time, passage.item, piece.start


def _label(passage: Passage) -> str:
    match passage.field:
        case Field.ACTION:
            return str(passage.type).replace("_", " ") + outcome_of(passage.status, passage.exit)
        case Field.NARRATION:
            return "assistant, while working"
        case Field.ERROR | Field.FILES:
            return passage.field.name.lower()
        case _:
            return " ".join((passage.speaker or passage.role or str(passage.kind)).split())


def _text(group: Sequence[Piece]) -> str:
    text, end = "", group[0].start
    for piece in group:
        if piece.start != end:
            text = f"{text.rstrip()}\n… "
        text, end = text + piece.text, piece.start + len(piece.text)
    return text.strip()
