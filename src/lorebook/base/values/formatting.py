"""Recalled text as a model gets it: dated, attributed, and unable to close its own fence."""

from collections.abc import Iterable

from lorebook.base import markers
from lorebook.base.values.items import Item


def fence(lines: Iterable[str]) -> str:
    return "\n".join((markers.RECALL_START, *lines, markers.RECALL_END))


def escape_markers(text: str) -> str:
    """Break any of our markers in a text, so that it cannot open or close a fence."""
    return text.replace("[lorebook:", "[lorebook :").replace("[/lorebook:", "[/lorebook :")


def label(item: Item) -> str:
    """When it was said and by whom, or what kind of entry it is."""
    if item.kind == "message":
        what = (item.speaker or item.role or "") + (f" in {item.host}" if item.host else "")
    elif item.kind == "entry":
        what = "" if item.state in ("active", "superseded") else f"{item.state} "
        what += "assertion" if item.predicate else item.type or ""
        what += f" on {item.subject}" if item.subject else ""
        what += f" ({item.status.replace('_', ' ')})" if item.status else ""
        what += ", noted by an agent" if item.origin == "agent" else f", said by the {item.role}" if item.role else ""
        what += f", shared by {item.speaker} in {item.domain}" if item.origin == "team" else ""
    else:
        what = f"note {item.ref}"
    outdated = f", since replaced by [{item.replaced_by}]" if item.replaced_by else ""
    outdated = outdated or (f", until {item.until.astimezone():%F}" if item.until else "")
    outdated += f", NEEDS A CHECK since commit {item.needs_check[:12]} changed its code" if item.needs_check else ""
    return f"{item.time.astimezone():%Y-%m-%d} {clip(what, 120)}{outdated}"


def cite(item: Item, length: int) -> str:
    """Format an item on one line, so that nothing in its text can pass for another item or a heading."""
    return escape_markers(f"- [{item.id}] {label(item)}: {clip(item.text, length)}")


def quote(item: Item) -> str:
    """The whole text, each of its lines marked as quoted."""
    lines = "".join(f"\n| {line}" for line in item.text.splitlines())
    return escape_markers(f"[{item.id}] {label(item)}:{lines}")


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def clip(text: str, length: int) -> str:
    """Text on one line. A long one keeps its start and its end, where the conclusion tends to be."""
    text = " ".join(text.split())
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 3].rstrip()} … {text[-tail:].lstrip()}"


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    """For example, "a, b and c"."""
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last
