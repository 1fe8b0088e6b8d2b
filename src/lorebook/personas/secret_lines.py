"""Changing a file whose secrets only this machine knows. The log, and so every change, has the redacted form."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, chain, pairwise, repeat
from typing import NamedTuple

from lorebook.base.redaction import clean_note, private_tags
from lorebook.personas.merging import CONFLICT_MARK

_MARK = "\ue000"
_HEADING = re.compile(r"#{1,6} ")
_DISPLACED = f"{CONFLICT_MARK} put these lines where they belong, or delete them. -->"


class Line(NamedTuple):
    """A line as the log has it, and the lines of the file that it stands for."""

    redacted: str
    raw: str

    def adds_to(self, logged: str) -> bool:
        return self.redacted.strip() not in logged

    def hidden(self) -> str:
        """Return the parts of the line that redaction kept out of the log."""
        redacted, raw = (re.findall(r"\[redacted [\w ]+\]|</?private>|\w+|\W", text) for text in self)
        steps = SequenceMatcher(None, redacted, raw, autojunk=False).get_opcodes()
        return " ".join("".join(raw[first:last]) for kind, _, _, first, last in steps if kind != "equal")


def restore_secrets(whole: str, new: str) -> tuple[str, list[Line]]:
    """Put the secrets of `whole` back into `new`. Also return the lines whose secrets no longer have a place."""
    if clean_note(whole) == whole.rstrip().lstrip("\n"):
        return f"{new}\n", []
    lines, after = _paired_lines(whole), new.split("\n")
    places = _new_positions([line.redacted for line in lines], after)
    secret = {at: line for at, line in enumerate(lines) if line.raw.rstrip() != line.redacted}
    # Another machine cannot have removed a line that is wholly secret, since it never saw it.
    hidden = {at for at, line in secret.items() if not line.redacted}
    places = _with_blanks_following(lines, after, places)
    sections = _Sections([line.redacted for line in lines], after, places)
    kept = {at: line for at, line in secret.items() if (at in places or at in hidden) and sections.keeps(at, line)}
    text, wanted = _joined(after, places, kept, len(lines)), _logged_lines(new)
    if _logged_lines(text) != wanted:
        # A secret that has lost its context is no longer recognised, and would be sent on.
        recognised = {line.raw.strip() for line in _paired_lines(text) if line.raw.strip() != line.redacted.strip()}
        kept = {at: line for at, line in kept.items() if line.raw.strip() in recognised}
        if _logged_lines(text := _joined(after, places, kept, len(lines))) != wanted:
            text, kept = f"{new}\n", {}
    return text, [line for at, line in secret.items() if at not in kept and line.raw.strip() != line.redacted]


def as_conflict(lines: Sequence[str]) -> str:
    """Secret lines that have lost their place, for the end of their file. They stay private, and so on this machine."""
    closed = (line + "</private>" * is_left_open(line) for line in lines)
    return "\n<private>\n{}\n{}\n</private>\n".format(_DISPLACED, "\n".join(closed))


class _Sections:
    """Tells whether a secret line would end up under another heading, where it would say something else."""

    def __init__(self, before: list[str], after: list[str], places: Mapping[int, int]) -> None:
        self._places, self._before, self._after = places, self._headings(before), self._headings(after)

    def keeps(self, at: int, line: Line) -> bool:
        anchor = next((above for above in range(at, -1, -1) if above in self._places), None)
        old, new = self._before[at], () if anchor is None else self._after[self._places[anchor]]
        is_renamed = old not in self._after and new not in (*self._before, ())
        return old == new or is_renamed or not old or _DISPLACED in line.raw

    @staticmethod
    def _headings(lines: list[str]) -> list[tuple[str, ...]]:
        """For each line, its heading and those above that."""

        def within(headings: tuple[str, ...], line: str) -> tuple[str, ...]:
            if not _HEADING.match(line):
                return headings
            return *(heading for heading in headings if heading.index(" ") < line.index(" ")), line

        return list(accumulate(lines, within, initial=tuple[str, ...]()))[1:]


def without_lines(text: str, is_cut: Callable[[str], bool]) -> str:
    """Remove some lines from a file's text. Text that only those lines kept secret is wrapped in `<private>`."""
    mark = "\ufeff" * text.startswith("\ufeff")
    lines = text.removeprefix(mark).splitlines(keepends=True)
    rest = "".join(_unpaired_tags(line) if is_cut(line.rstrip("\r\n")) else line for line in lines)
    if mark + rest == text:
        return text
    known = clean_note(text)
    kept = (_as_private(line.raw) if line.adds_to(known) else line.raw for line in _paired_lines(rest))
    return mark + "\n".join(kept) + rest[len(rest.rstrip()) :]


def would_expose_secret(text: str, *sources: str) -> bool:
    """Return whether logging `text` would reveal anything that logging its `sources` would not."""
    known = "\n".join(map(clean_note, sources))
    return any(line.adds_to(known) for line in _paired_lines(text))


def is_left_open(text: str) -> bool:
    """Return whether the text has an unclosed secret or private span, which would hide whatever is appended."""
    return not clean_note(f"{text}\n{_MARK}").endswith(_MARK)


def _unpaired_tags(line: str) -> str:
    """Return the `<private>` tags that must outlive a removed line, because their partners are on other lines."""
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


def _paired_lines(text: str) -> list[Line]:
    """A file's lines, grouped as redaction joins them: "PIN <private>" and "12</private>" stand for "PIN".

    Each line is given a number and the text is redacted, so that the numbers that are left begin the groups. A diff
    would pair lines inside a span too.
    """
    raw = text.rstrip().split("\n")
    numbered = clean_note("\n".join(f"{_MARK}{at}{_MARK}{line}" for at, line in enumerate(raw)))
    starts = map(int, re.findall(rf"(?m)^{_MARK}(\d+)", numbered))
    # Redaction strips the text, and the lines that it leaves blank at the start have to be counted.
    padded = clean_note(f"{_MARK}\n{text}")[2:]
    redacted = chain([""] * (padded.count("\n") - padded.lstrip().count("\n")), padded.lstrip().split("\n"), repeat(""))
    return [Line(next(redacted).rstrip(), "\n".join(raw[start:end])) for start, end in pairwise((*starts, len(raw)))]


def _new_positions(before: list[str], after: list[str]) -> dict[int, int]:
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
    passes = [[list(headed(side, skipped)) for side in (before, after)] for skipped in (repeated, repeated | one_sided)]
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


def _with_blanks_following(lines: Sequence[Line], after: Sequence[str], places: Mapping[int, int]) -> dict[int, int]:
    """A line that is wholly secret looks blank. It must follow the words above it, and not a blank line that moved."""
    placed, last = dict[int, int](), -1
    for at, line in enumerate(lines):
        if line.redacted:
            place = places.get(at)
        else:
            place = last + 1 if last + 1 < len(after) and not after[last + 1].strip() else None
        if place is not None:
            placed[at] = last = place
    return placed


def _joined(after: list[str], places: Mapping[int, int], kept: Mapping[int, Line], count: int) -> str:
    """Rebuild the file with its secret lines. One with no position of its own follows the last that has one."""
    result, place = [[], *([line] for line in after)], 0
    for at in range(count):
        place = places.get(at, place - 1) + 1
        if line := kept.get(at):
            if at in places:
                result[place].pop(0)
            result[-1 if at == count - 1 and is_left_open(line.raw) else place].append(line.raw)
    return "".join(f"{line}\n" for lines in result for line in lines)


def _logged_lines(text: str) -> list[str]:
    """Return the lines that the log would hold, ignoring their order and spacing."""
    return sorted(filter(None, map(str.strip, clean_note(text).split("\n"))))
