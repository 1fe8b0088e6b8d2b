"""Changing a file whose secrets only this machine knows. The log, and so every change, has its redacted form."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import chain, pairwise, repeat
from typing import NamedTuple

from lorebook.base.redaction import clean, private_tags

_MARK = "\ue000"


class Line(NamedTuple):
    """A line as the log has it, and the lines of the file that it stands for."""

    redacted: str
    raw: str

    def says_more_than(self, logged: str) -> bool:
        return self.redacted.strip() not in logged

    def hidden(self) -> str:
        """What the log never had of it."""
        redacted, raw = (re.findall(r"\[redacted [\w ]+\]|</?private>|\w+|\W", text) for text in self)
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
    text, wanted = _joined(after, places, kept, len(lines)), _telling(new)
    if _telling(text) != wanted:
        # A secret that has lost its context is no longer recognised, and would be sent on.
        recognised = {line.raw.strip() for line in _lines(text) if line.raw.strip() != line.redacted.strip()}
        kept = {at: line for at, line in kept.items() if line.raw.strip() in recognised}
        if _telling(text := _joined(after, places, kept, len(lines))) != wanted:
            text, kept = f"{new}\n", {}
    return text, [line for at, line in secret.items() if at not in kept and line.raw.strip() != line.redacted]


def without_lines(text: str, is_cut: Callable[[str], bool]) -> str:
    """A file's text less some of its lines. What only those kept out of the log stays out of it."""
    mark = "\ufeff" * text.startswith("\ufeff")
    lines = text.removeprefix(mark).splitlines(keepends=True)
    rest = "".join(_unpaired_tags(line) if is_cut(line.rstrip("\r\n")) else line for line in lines)
    if mark + rest == text:
        return text
    known = clean(text)
    kept = (_as_private(line.raw) if line.says_more_than(known) else line.raw for line in _lines(rest))
    return mark + "\n".join(kept) + rest[len(rest.rstrip()) :]


def bares(text: str, *sources: str) -> bool:
    """Whether the log would get anything of a text that it would not get of those that it was made from."""
    known = "\n".join(map(clean, sources))
    return any(line.says_more_than(known) for line in _lines(text))


def is_left_open(text: str) -> bool:
    """A span that is never closed swallows whatever comes after it."""
    return not clean(f"{text}\n{_MARK}").endswith(_MARK)


def _unpaired_tags(line: str) -> str:
    """What has to stay of a line, for the spans that begin or end in it."""
    opened = closed = 0
    for _, _, is_closing in private_tags(line):
        if is_closing and not opened:
            closed += 1
        else:
            opened += -1 if is_closing else 1
    tags = "</private>" * closed + "<private>" * opened
    return tags and tags + line[len(line.rstrip("\r\n")) :]


def _as_private(line: str) -> str:
    return f"<private>{line.rstrip()}</private>{line[len(line.rstrip()) :]}"


def _lines(text: str) -> list[Line]:
    """A file's lines, grouped as redaction joins them: "PIN <private>" and "12</private>" stand for "PIN".

    Each line is given a number and the text is redacted, so that the numbers that are left begin the groups. A diff
    would pair lines inside a span too.
    """
    raw = text.rstrip().split("\n")
    numbered = clean("\n".join(f"{_MARK}{at}{_MARK}{line}" for at, line in enumerate(raw)))
    starts = map(int, re.findall(rf"(?m)^{_MARK}(\d+)", numbered))
    # Redaction strips the text, and the lines that it leaves blank at the start have to be counted.
    padded = clean(f"{_MARK}\n{text}")[2:]
    redacted = chain([""] * (padded.count("\n") - padded.lstrip().count("\n")), padded.lstrip().split("\n"), repeat(""))
    return [Line(next(redacted).rstrip(), "\n".join(raw[start:end])) for start, end in pairwise((*starts, len(raw)))]


def _places(before: list[str], after: list[str]) -> dict[int, int]:
    """Where each line that was kept or moved is now.

    Redacted lines look alike, so one that repeats is known first by its heading: the last line above that does not,
    or failing that the last that was not edited either.
    """
    after = [line.rstrip() for line in after]
    repeated = {"", *(line for lines in (before, after) for line, count in Counter(lines).items() if count > 1)}

    def headed(lines: list[str], skipped: set[str]) -> Iterator[str]:
        heading = ""
        for line in lines:
            heading = heading if line in skipped else line
            yield f"{heading}\n{line}"

    places = dict[int, int]()
    one_sided = set(before) ^ set(after)
    passes = [[list(headed(one, skipped)) for one in (before, after)] for skipped in (repeated, repeated | one_sided)]
    for old, new in (*passes, (before, after)):
        starts = [at for at in range(len(old)) if at not in places]
        ends = sorted(set(range(len(new))) - set(places.values()))
        matcher = SequenceMatcher(None, [old[at] for at in starts], [new[at] for at in ends], autojunk=False)
        for start, end, size in matcher.get_matching_blocks():
            places |= zip(starts[start : start + size], ends[end : end + size], strict=True)
        free = defaultdict[str, list[int]](list)
        for at in sorted(set(ends) - set(places.values())):
            free[new[at]].append(at)
        places |= {at: free[old[at]].pop(0) for at in starts if at not in places and before[at] and free[old[at]]}
    return places


def _joined(after: list[str], places: Mapping[int, int], kept: Mapping[int, Line], count: int) -> str:
    """A line that has no place of its own follows the last that has."""
    result, place = [[], *([line] for line in after)], 0
    for at in range(count):
        place = places.get(at, place - 1) + 1
        if line := kept.get(at):
            if at in places:
                result[place].pop(0)
            result[-1 if at == count - 1 and is_left_open(line.raw) else place].append(line.raw)
    return "".join(f"{line}\n" for lines in result for line in lines)


def _telling(text: str) -> list[str]:
    """What the log would hold of a text, whatever its order and spacing."""
    return sorted(filter(None, map(str.strip, clean(text).split("\n"))))
