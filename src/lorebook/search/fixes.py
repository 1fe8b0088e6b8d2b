"""What an agent said and ran between an error and getting past it."""

import re
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from lorebook.search.analysis import content_terms
from lorebook.search.corpus import Passage
from lorebook.search.fields import Field
from lorebook.search.found_turns import FoundTurn
from lorebook.search.overlap import Overlap

_LIKE_THE_QUERY = 0.4
_SAME_PURPOSE, _SAME_PURPOSE_IF_EXTENDED = 0.55, 0.4
"""The share of their words that two attempts at one thing have in common. Less will do if one only adds words."""
_MOST_REMEDIES = 2
_FADES_IN = 1_000
"""Characters after an error."""


class Fix(NamedTuple):
    """An error whose `likeness` is its share of the query, and the next attempt that got `past` it, if any did."""

    error: Passage
    likeness: float
    failed: Passage
    went_on: bool
    """Whether any later command worked."""
    past: Passage | None
    """It may have failed in another way."""
    remedies: tuple[Passage, ...]
    """The few commands that made it work: that attempt if it ran something new, or else those before it."""

    def is_meanwhile(self, offset: int) -> bool:
        """Whether the words at a place in the reply were said soon after the error, and before getting past it."""
        return self.closeness(offset) > 0 and not (self.past and offset == self.past.reply_offset)

    def closeness(self, offset: int) -> float:
        """How surely the words at a place in the reply are about this error. The first after its end may be too."""
        start, end = self.error.reply_offset, self.past.reply_offset if self.past else None
        if start is None or offset < start or (end is not None and offset > end):
            return 0.0
        return self.likeness * max(0.0, 1 - (offset - start) / _FADES_IN) * (0.5 if offset == end else 1)


def fixes(turn: FoundTurn, overlap: Overlap) -> list[Fix]:
    """One for each of a turn's errors that is like the query, in order."""
    actions = sorted(turn.within(Field.ACTION, Field.ERROR), key=attrgetter("time", "id"))
    likeness = {error: overlap.share(turn.terms[error.id]) for error in actions if error.field == Field.ERROR}
    errors = [error for error, share in likeness.items() if share >= _LIKE_THE_QUERY]
    commands = [action for action in actions if action.type == "command" and action.start == 0]
    places, found = {command.item: place for place, command in enumerate(commands)}, []
    for error in errors:
        failed, *later = commands[places[error.item] :] if error.item in places else [error]
        # A run that fails in another way has got past this error too.
        repeats = {other.item for other in errors if likeness[other] >= 0.9 * likeness[error]}
        ended = (command for command in later if command.item not in repeats and command.status in ("ok", "failed"))
        past = next((command for command in ended if _is_attempt(command, failed)), None)
        remedies = _remedies(failed, later[: later.index(past)], past) if past else ()
        went_on = any(command.status == "ok" for command in later)
        found.append(Fix(error, likeness[error], failed, went_on, past, remedies))
    return found


def _remedies(failed: Passage, between: Sequence[Passage], past: Passage) -> tuple[Passage, ...]:
    if past.status != "ok" or len(between) > _MOST_REMEDIES:
        return ()
    if not _steps(past) - _steps(failed):
        return tuple(command for command in between if command.status == "ok")
    return () if between else (past,)


def _is_attempt(command: Passage, failed: Passage) -> bool:
    words, earlier = (content_terms(" ".join(_steps(ran))) for ran in (command, failed))
    shared = len(words & earlier) / max(1, len(words | earlier))
    return shared >= (_SAME_PURPOSE_IF_EXTENDED if words <= earlier or earlier <= words else _SAME_PURPOSE)


def _steps(command: Passage) -> set[str]:
    """The commands of a line, without its description and without what only trims their output."""
    steps = re.split(r"&&|;", command.text.partition("\n# ")[0])
    return {step.partition(" | ")[0].strip().removesuffix(" 2>&1") for step in steps}
