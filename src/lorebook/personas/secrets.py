"""Changing a file whose secrets only this machine knows. The log, and so every change, has its redacted form."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from lorebook.redaction import clean


def carried_over(whole: str, new: str) -> tuple[str, list[str]]:
    """`new`, with the secrets of `whole` back in the lines that remain; and the lines whose secrets have no place."""
    raw, before, after = (text.split("\n") if text else [] for text in (whole.strip(), clean(whole), new))
    places, hidden = _places(before, after), list(_hidden(before, raw))
    result, dropped = [[line] for line in after] + [[]], list[str]()
    for span, lines in hidden:
        if span and all(at in places for at in span):
            for at in span:
                result[places[at]].pop()
            result[places[span[0]]] += lines
        elif any(before[at].strip() for at in span):
            dropped += lines
        else:  # No other machine has seen anything of these.
            result[max((places[at] + 1 for at in places if at < span.start), default=0)][:0] = lines
    text = "".join(f"{line}\n" for lines in result for line in lines)
    # A secret that has lost its context would no longer be recognised, and would be sent on.
    if not set(clean(text).split()) <= set(new.split()):
        return f"{new}\n", [line for _, lines in hidden for line in lines]
    return text, dropped


def _places(before: list[str], after: list[str]) -> dict[int, int]:
    """Where each line that was kept or moved is now."""
    places: dict[int, int] = {}
    for start, at, size in SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks():
        places |= zip(range(start, start + size), range(at, at + size), strict=True)
    free = {after[at]: at for at in set(range(len(after))) - set(places.values()) if after[at].strip()}
    return places | {at: free.pop(line) for at, line in enumerate(before) if at not in places and line in free}


def _hidden(redacted: list[str], raw: list[str]) -> Iterator[tuple[range, list[str]]]:
    """Redacted lines, with those that they stand for. A secret of several lines is one piece."""
    for kind, start, end, first, last in SequenceMatcher(None, redacted, raw, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        if [line.strip() for line in redacted[start:end]] == list(map(clean, raw[first:last])):
            yield from ((range(at, at + 1), [line]) for at, line in enumerate(raw[first:last], start))
        else:
            yield range(start, end), raw[first:last]
