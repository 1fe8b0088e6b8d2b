"""Removing marked stretches of text."""


def without_spans(text: str, start: str, end: str) -> str:
    """Drop everything from each `start` through the next `end`. A `start` that is never closed stays."""
    kept = []
    position = 0
    while (opened := text.find(start, position)) >= 0 and (closed := text.find(end, opened)) >= 0:
        kept.append(text[position:opened])
        position = closed + len(end)
    return "".join(kept) + text[position:]
