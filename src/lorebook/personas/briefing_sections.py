"""The sections shared by briefings and MEMORY.md's generated blocks, and how they are fitted into a budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from lorebook.base.values.formatting import cite, clip, escape_markers, fence
from lorebook.store.memory.entry_selection import PREFERENCES, RULES, Pick, Snapshot
from lorebook.store.reader import Reader

_LAST_MESSAGES = 6
_SHORT_LINE = 64


@dataclass
class Section:
    """`items` are in order of priority, and `kept` are those that fit."""

    heading: str
    items: list[str]
    fenced: bool = False
    last_first: bool = False
    kept: list[str] = field(default_factory=list)

    def render(self, items: Sequence[str]) -> str:
        body = "".join(reversed(items) if self.last_first else items).strip()
        return f"{escape_markers(self.heading)}{fence([body]) if self.fenced else body}\n\n"

    def cost(self, item: str) -> int:
        return byte_size(item) + (0 if self.kept else byte_size(self.render([])))


def excerpts(reader: Reader, snapshot: Snapshot, limit: int) -> tuple[str, str]:
    """A briefing's entries, and its last session, each within `limit` bytes."""
    entries = [entry_section(reader, heading, picks, limit) for heading, picks in snapshot.sections.items()]
    last_session = [last_session_section(reader, None)]
    fit([entries[:1], entries[1:-1], entries[-1:]], limit)
    fit([last_session], limit)
    return render(entries), render(last_session)


def fit(groups: list[list[Section]], room: int) -> None:
    """Fill the groups in order until `room` bytes are used. Within a group, the sections take turns."""
    for group in groups:
        for items in zip_longest(*(section.items for section in group)):
            for section, item in zip(group, items, strict=True):
                if item is not None and (cost := section.cost(item)) <= room:
                    section.kept.append(item)
                    room -= cost


def render(sections: list[Section]) -> str:
    return "".join(section.render(section.kept) for section in sections if section.kept)


def last_session_section(reader: Reader, current: str | None, *, is_short: bool = False) -> Section:
    if (session := reader.last_session(other_than=current)) is None:
        return Section("", [])
    messages = reader.timeline(session, 2 if is_short else _LAST_MESSAGES)[::-1]
    details = [f"`session:{clip(session, 200)}`"]
    if branch := messages[0].branch:
        details.append(f"on branch `{clip(branch, 80)}`")
    if files := list(dict.fromkeys(path for message in messages for path in message.files))[:8]:
        details.append(f"touching {', '.join(f'`{clip(path, 80)}`' for path in files)}")
    if summary := reader.summary_of(session):
        messages = [*(message for message in messages if message.time > summary.time), summary]
    lines = [
        cite(message, 1_200 if message is summary else 900 if age < 2 and not is_short else 300) + "\n"
        for age, message in enumerate(messages)
    ]
    return Section(f"## How the last session ended\n\n{', '.join(details)}\n", lines, fenced=True, last_first=True)


def entry_section(reader: Reader, heading: str, picks: list[Pick], limit: int) -> Section:
    found = reader.by_id([pick.id for pick in picks[: limit // _SHORT_LINE]])
    entries = [found[pick.id] for pick in picks if pick.id in found]
    if heading == PREFERENCES:
        # One that was accepted for every project is still in its own too.
        entries = list({entry.text: entry for entry in entries}.values())
    if heading == RULES:
        # The user has approved each rule, so rules alone are instructions and are not fenced.
        rules = [escape_markers(f"- [{rule.id}] {' '.join(rule.text.split())}\n") for rule in entries]
        return Section("## Rules\n\n", rules)
    return Section(f"## {heading}\n\n", [cite(entry, len(entry.text)) + "\n" for entry in entries], fenced=True)


def byte_size(text: str) -> int:
    return len(text.encode())
