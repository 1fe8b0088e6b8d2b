"""Recalled text as a model gets it: dated, attributed, and unable to close its own fence."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from lorebook.base import markers
from lorebook.base.values.items import Item, Session

if TYPE_CHECKING:
    from lorebook.base.values.search import Hit


def fence(lines: Iterable[str]) -> str:
    return "\n".join((markers.RECALL_START, *lines, markers.RECALL_END))


def escape_markers(text: str) -> str:
    """Break any of our markers in a text, so that it cannot open or close a fence."""
    return text.replace("[lorebook:", "[lorebook :").replace("[/lorebook:", "[/lorebook :")


def label(item: Item, time_format: str = "%Y-%m-%d") -> str:
    """When it was said and by whom, or what kind of entry it is."""
    outdated = f", since replaced by [{item.replaced_by}]" if item.replaced_by else ""
    outdated = outdated or (f", until {item.until.astimezone():%F}" if item.until else "")
    outdated += f", NEEDS A CHECK since commit {item.needs_check[:12]} changed its code" if item.needs_check else ""
    return f"{item.time.astimezone():{time_format}} {kind_of(item)}{outdated}"


def kind_of(item: Item) -> str:
    if item.kind == "message":
        what = (item.speaker or item.role or "") + (f" in {item.host}" if item.host else "")
    elif item.kind == "entry":
        what = "" if item.state in ("active", "superseded") else f"{item.state} "
        what += "assertion" if item.predicate else item.type or ""
        what += f" on {item.subject}" if item.subject else ""
        what += f" ({item.status.replace('_', ' ')})" if item.status else ""
        what += ", noted by an agent" if item.origin == "agent" else f", said by the {item.role}" if item.role else ""
        what += f", shared by {item.speaker} in {item.domain}" if item.origin == "team" else ""
    elif item.kind == "note":
        what = f"note {item.ref}"
    else:
        what = f"{str(item.type).replace('_', ' ')} in {item.host}{outcome(item)}"
    return clip(what, 120)


def outcome(action: Item) -> str:
    return outcome_of(action.status, action.exit)


def outcome_of(status: str | None, exit: int | None) -> str:
    """How an action ended, in brackets, unless it simply worked."""
    details = [status.replace("_", " ")] if status and status != "ok" else []
    details += [f"exit {exit}"] if exit else []
    return f" ({', '.join(details)})" if details else ""


def full_text(text: str, description: str | None, error: str | None) -> str:
    """An item's text. A command's is followed by its description, as a comment, and by its error lines."""
    return "\n".join(filter(None, (text, description and f"# {description}", error)))


def cite(item: Item, length: int) -> str:
    """Format an item on one line, so that nothing in its text can pass for another item or a heading."""
    return escape_markers(f"- [{item.id}] {label(item)}: {clip(item.text, length)}")


def hit_heading(hit: "Hit") -> str:
    """A hit's label, with the time of day, its session's title, and any reason to doubt it."""
    has_time_of_day = hit.kind in ("message", "action") and not hit.time_inferred
    heading = label(hit, "%Y-%m-%d %H:%M") if has_time_of_day else label(hit)
    heading += f", “{shorten(hit.title, 60)}”" if hit.title else ""
    return heading + ", weak match" * hit.weak + (f", revisited later in [{hit.later}]" if hit.later else "")


def hit_snippets(hit: "Hit") -> list[tuple[str, str]]:
    """What every door shows of a hit, as pairs of a label and a text. The heading labels a hit's only snippet."""
    if len(hit.snippets) == 1 and hit.snippets[0].id == hit.id:
        return [("", hit.snippets[0].text)]
    return [(snippet.label, snippet.text) for snippet in hit.snippets] or [("", shorten(hit.text, 600))]


def cite_hit(hit: "Hit") -> str:
    """A hit for a model. Further lines of a text are marked as quoted, so that none can pass for another item."""
    text = f"- [{hit.id}] {hit_heading(hit)}:"
    for name, snippet in hit_snippets(hit):
        text += f"\n  {name}: " if name else " "
        text += "\n  | ".join(line for line in snippet.splitlines() if line.strip())
    return escape_markers(text)


def quote(item: Item) -> str:
    """The whole text, each of its lines marked as quoted."""
    lines = "".join(f"\n| {line}" for line in full_text(item.text, item.description, item.error).splitlines())
    return escape_markers(f"[{item.id}] {label(item)}:{lines}")


def cite_action(action: Item, length: int) -> str:
    """One line for an action in the list of its turn's, where its date and its host are known."""
    error = f" → {clip(action.error, length)}" if action.error else ""
    kind = str(action.type).replace("_", " ")
    return escape_markers(f"- [{action.id}] {kind}{outcome(action)}: {clip(action.text, length)}{error}")


def with_actions(messages: Sequence[Item], actions: Sequence[Item]) -> list[Item]:
    """Messages in their order, with each turn's actions between its prompt and its reply."""
    waiting = defaultdict[str | None, list[Item]](list)
    for action in actions:
        waiting[action.ref].append(action)
    merged: list[Item] = []
    for message in messages:
        done = waiting.pop(message.ref, [])
        merged += [message, *done] if message.role == "user" else [*done, message]
    return merged


def about_session(session: Session) -> list[str]:
    """A line each for a session's title, its last recap and its links, as far as it has them."""
    details = {"Title": session.title, "Last recap": "".join(session.recaps[-1:]), "Links": " ".join(session.links)}
    return [escape_markers(f"{name}: {clip(text, 600)}") for name, text in details.items() if text]


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def clip(text: str, length: int) -> str:
    """Text on one line. A long one keeps its start and its end, where the conclusion tends to be."""
    text = " ".join(text.split())
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 3].rstrip()} … {text[-tail:].lstrip()}"


def shorten(text: str, length: int) -> str:
    """The start of a text, on one line and in whole words."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[:length].rpartition(' ')[0] or text[: length - 1]}…"


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    """For example, "a, b and c"."""
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last
