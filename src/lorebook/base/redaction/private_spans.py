"""Text between `<private>` tags, and telling those tags from code that has a type or component called Private."""

import re
from collections.abc import Iterator

_MARK = "[redacted private text]"

Tag = tuple[int, int, bool]
"""Its start, its end, and whether it closes a span."""


def private_tags(text: str) -> list[Tag]:
    """Return everything that may be a `<private>` tag. A tag between backticks is only a mention."""
    if "<" not in text or "private" not in text.lower():
        return []
    return [
        (tag.start(), tag.end(), tag[0][1] == "/")
        for tag in re.finditer(r"(?i)</?private(?:\s[^<>]{0,200})?>", text)
        if not text[tag.start() - 1 : tag.start()] == "`" == text[tag.end() : tag.end() + 1]
    ]


def without_private_text(text: str) -> str:
    """Drop private spans, and keep code such as `PKey<Private>`. A span that may not have been meant leaves a mark."""
    if not (tags := private_tags(text)):
        return text
    meant = [tag for tag in tags if not _is_code(text, tag)]
    # A closing tag that is left over suggests that what looked like code did open a span.
    return _without_spans(text, tags if _has_unpaired_closing_tag(meant) else meant, _MARK)


def without_any_tagged_text(text: str) -> str:
    """Drop the span of everything that may be a tag, and leave no mark."""
    return _without_spans(text, private_tags(text), "")


def _is_code(text: str, tag: Tag) -> bool:
    """Return whether the tag is a type argument, or a JSX element that closes itself or has an expression in it."""
    start, end, _ = tag
    source = text[start:end]
    if source == "<Private>":
        return bool(re.search(r"(?:[A-Za-z0-9_]|::)\Z", text[max(0, start - 2) : start]))
    return source.startswith("<Private") and (source.endswith("/>") or "={" in source)


def _has_unpaired_closing_tag(tags: list[Tag]) -> bool:
    depth = 0
    for _, _, is_closing in tags:
        depth += -1 if is_closing else 1
        if depth < 0:
            return True
    return False


def _without_spans(text: str, tags: list[Tag], mark: str) -> str:
    kept = []
    position = 0
    for start, end, is_closed in _outermost_spans(tags, len(text)):
        was_meant = is_closed and text.startswith(("<private>", "<PRIVATE>"), start)
        kept += [text[position:start], "" if was_meant else mark]
        position = end
    return "".join(kept) + text[position:]


def _outermost_spans(tags: list[Tag], length: int) -> Iterator[tuple[int, int, bool]]:
    """Yield each span's start, its end, and whether it was closed. One that never is runs to the end of the text."""
    depth = opened = 0
    for start, end, is_closing in tags:
        if depth == 0 and not is_closing:
            opened = start
        elif depth == 1 and is_closing:
            yield opened, end, True
        depth = max(0, depth - 1) if is_closing else depth + 1
    if depth:
        yield opened, length, False
