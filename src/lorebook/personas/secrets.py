"""Changing a file whose secrets only this machine knows. The log, and so every change, has its redacted form."""

import re
from collections import defaultdict
from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import chain, pairwise, repeat
from typing import NamedTuple

from lorebook.redaction import clean

_MARK = "\ue000"


class Line(NamedTuple):
    """A line as the log has it, and the lines of the file that it stands for."""

    redacted: str
    raw: str

    def hidden(self) -> str:
        """What the log never had of it."""
        redacted, raw = (re.findall(r"[^\s<>]+|[\s<>]", text) for text in self)
        steps = SequenceMatcher(None, redacted, raw, autojunk=False).get_opcodes()
        return " ".join("".join(raw[first:last]) for kind, _, _, first, last in steps if kind != "equal")


def carried_over(whole: str, new: str) -> tuple[str, list[Line]]:
    """`new`, with the secrets of `whole` back in the lines that remain; and the lines whose secrets have no place."""
    if clean(whole) == whole.rstrip().lstrip("\n"):
        return f"{new}\n", []
    lines, after = _lines(whole), new.split("\n")
    places = _places([line.redacted for line in lines], after)
    secret = {at: line for at, line in enumerate(lines) if line.raw.rstrip() != line.redacted}
    # Those of which no other machine has seen anything cannot have been removed there.
    kept = {at: line for at, line in secret.items() if at in places or not line.redacted}
    text = _joined(after, places, kept, len(lines))
    if _telling(text) != _telling(new):
        # A secret that has lost its context is no longer recognised, and would be sent on.
        recognised = {line.raw.strip() for line in _lines(text) if line.raw.strip() != line.redacted.strip()}
        kept = {at: line for at, line in kept.items() if line.raw.strip() in recognised}
        if _telling(text := _joined(after, places, kept, len(lines))) != _telling(new):
            text, kept = f"{new}\n", {}
    return text, [line for at, line in secret.items() if at not in kept and line.raw.strip() != line.redacted]


def _lines(text: str) -> list[Line]:
    """The numbers that outlast redaction tell where each line begins. A diff would pair lines inside a span too."""
    raw = text.rstrip().split("\n")
    numbered = clean("\n".join(f"{_MARK}{at}{_MARK}{line}" for at, line in enumerate(raw)))
    starts = map(int, re.findall(rf"(?m)^{_MARK}(\d+)", numbered))
    # Redaction strips the text, and the lines that it leaves blank at the start have to be counted.
    padded = clean(f"{_MARK}\n{text}")[2:]
    redacted = chain([""] * (padded.count("\n") - padded.lstrip().count("\n")), padded.lstrip().split("\n"), repeat(""))
    return [Line(next(redacted).rstrip(), "\n".join(raw[start:end])) for start, end in pairwise((*starts, len(raw)))]


def _places(before: list[str], after: list[str]) -> dict[int, int]:
    """Where each line that was kept or moved is now."""
    places, after = dict[int, int](), [line.rstrip() for line in after]
    for start, at, size in SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks():
        places |= zip(range(start, start + size), range(at, at + size), strict=True)
    free = defaultdict[str, list[int]](list)
    for at in sorted(set(range(len(after))) - set(places.values())):
        free[after[at]].append(at)
    return places | {
        at: free[line].pop(0) for at, line in enumerate(before) if at not in places and line and free[line]
    }


def _joined(after: list[str], places: Mapping[int, int], kept: Mapping[int, Line], count: int) -> str:
    """A line that has no place of its own follows the last that has."""
    result, place = [[], *([line] for line in after)], 0
    for at in range(count):
        place = places.get(at, place - 1) + 1
        if line := kept.get(at):
            if at in places:
                result[place].pop(0)
            # A span that is never closed would swallow whatever came after it.
            is_open = at == count - 1 and not clean(f"{line.raw}\n{_MARK}").endswith(_MARK)
            result[-1 if is_open else place].append(line.raw)
    return "".join(f"{line}\n" for lines in result for line in lines)


def _telling(text: str) -> list[str]:
    """What the log would hold of a text, whatever its order and spacing."""
    return sorted(filter(None, map(str.strip, clean(text).split("\n"))))
