"""Choosing the sentences and lines of a turn that are most likely to hold the answer."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lorebook.base.values.formatting import outcome_of
from lorebook.base.values.search import Snippet
from lorebook.search import weights
from lorebook.search.analysis import STOP_TERMS, analyse
from lorebook.search.corpus import Passage
from lorebook.search.english import EXPLAINS
from lorebook.search.fields import Field
from lorebook.search.found_turns import FoundTurn
from lorebook.search.overlap import Overlap
from lorebook.search.passage_splitting import cut, sentence_groups
from lorebook.search.query import ROUTINE_TERMS, Query

_EMPTY_TERMS = STOP_TERMS | ROUTINE_TERMS
_LARGEST_BYTES = 1_000
_LABEL_BYTES = 12
_AFTER_ERROR_CHARACTERS = 400


class Piece(NamedTuple):
    """Some sentences or lines of a passage. `start` is their place in its item."""

    passage: Passage
    start: int
    text: str
    signals: Mapping[str, float]

    @property
    def size(self) -> int:
        return len(self.text.encode()) + _LABEL_BYTES + 4 * self.text.strip().count("\n")


def pieces(turn: FoundTurn, query: Query, overlap: Overlap) -> list[Piece]:
    """Every piece of a turn that could be shown, with its signals."""
    failure = _matching_failure(turn, query, overlap)
    found, ordinals = [], dict.fromkeys(Field, 0)
    for passage in turn.passages:
        field = passage.field
        shared = {
            "passage_words": overlap.share(turn.terms[passage.id]),
            "meaning": turn.cosines.get(passage.id, 0.0),
            field.name.lower(): 1.0,
            "wanted_command": float(field == Field.ACTION and query.asks_for_command),
        }
        for start, text in _split(passage):
            terms = set(analyse(text))
            if not (words := overlap.share(terms)) and terms <= _EMPTY_TERMS:
                continue  # Such as "yeah, go ahead".
            ordinals[field] += 1
            own = {
                "words": words,
                "opening": (field in (Field.PROMPT, Field.CONCLUSION)) / ordinals[field],
                "after_error": _nearness(passage, start, failure),
                "explains": float(bool(EXPLAINS.search(text))),
                "length": math.log(len(text) / 200),
            }
            found.append(Piece(passage, start, text, shared | own))
    return found


def worth(piece: Piece, fitted: Mapping[str, float] | None = None) -> float:
    """The logarithm of how likely a piece is to hold the answer, for each byte that it takes."""
    fitted = fitted or weights.SNIPPET
    return sum(fitted.get(name, 0) * value for name, value in piece.signals.items()) - math.log(piece.size + 40)


def answer_to(piece: Piece, pieces: Sequence[Piece]) -> list[Piece]:
    """For a prompt or a question, the first of some pieces that answers it, and for an error what was said of it."""
    passage = piece.passage
    if passage.field == Field.ERROR:
        answers = [other for other in pieces if other.signals["after_error"]]
        answers = [min(answers, key=lambda other: other.start)] if answers else []
    else:
        answers = [
            other for other in pieces if other.passage.field == Field.TEXT and other.passage.item != passage.item
        ]
    if passage.field in (Field.PROMPT, Field.ERROR, Field.FILES):
        answers += [other for other in pieces if other.passage.field == Field.CONCLUSION]
    return answers[:1]


def joined(chosen: Sequence[Piece]) -> tuple[Snippet, ...]:
    """One snippet for each field of each item, in the order of the turn. An ellipsis marks a gap."""
    groups: dict[tuple[str, Field], list[Piece]] = {}
    for piece in sorted(chosen, key=_place):
        groups.setdefault((piece.passage.item, piece.passage.field), []).append(piece)
    return tuple(Snippet(item, _label(group[0].passage), _text(group)) for (item, _), group in groups.items())


def _split(passage: Passage) -> Iterator[tuple[int, str]]:
    """A command and an entry stay whole."""
    text = passage.text
    is_whole = passage.field == Field.ACTION or passage.kind == "entry"
    for start, end in [(0, len(text))] if is_whole else sentence_groups(text):
        # In most scripts but Latin, a passage's characters can take more bytes than a hook may add.
        is_too_long = len(text[start:end].encode()) > _LARGEST_BYTES
        for first, last in cut(text[start:end], _LARGEST_BYTES // 4) if is_too_long else [(0, end - start)]:
            yield passage.start + start + first, text[start + first : start + last]


def _matching_failure(turn: FoundTurn, query: Query, overlap: Overlap) -> tuple[int, float] | None:
    """Where the reply goes on after the first error that is most like the query, and how like it that is."""
    errors = [error for error in turn.within(Field.ERROR) if error.reply_offset is not None]
    likeness = [(overlap.share(turn.terms[error.id]), -(error.reply_offset or 0)) for error in errors]
    return (-max(likeness)[1], max(likeness)[0]) if likeness else None


def _nearness(passage: Passage, start: int, failure: tuple[int, float] | None) -> float:
    if failure is None or passage.field not in (Field.NARRATION, Field.CONCLUSION) or start < failure[0] - 2:
        return 0.0
    return failure[1] / (1 + (start - failure[0]) / _AFTER_ERROR_CHARACTERS)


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
            text = text.rstrip() + ("\n… " if text.rstrip(" ").endswith("\n") else " … ")
        text, end = text + piece.text, piece.start + len(piece.text)
    return text.strip()
