"""Scoring a model's distillation against conversations whose memories are labelled."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lorebook.base.errors import Unavailable
from lorebook.base.jsonl import JsonLines, Row
from lorebook.base.progress import Progress, silent
from lorebook.base.values.items import Item
from lorebook.doors.bench.datasets import Chat
from lorebook.doors.bench.run import home_of


@dataclass(frozen=True)
class ExtractionReport:
    """An entry matches a label if it has one of its types, all of its words, and quotes one of its messages."""

    model: str
    conversations: int
    failed: int
    expected: int
    kept: int
    rejected: int
    recall: float
    precision: float | None
    tokens: int


def is_labelled(path: Path) -> bool:
    return path.suffix == ".jsonl" and path.is_file() and "expected" in next(iter(JsonLines(path)), {})


def score(path: Path, settings: Mapping[str, object], progress: Progress = silent) -> ExtractionReport:
    conversations = list(JsonLines(path))
    failed = kept = rejected = found = right = tokens = 0
    for number, conversation in enumerate(conversations):
        progress("Distilling", number, len(conversations))
        place = {"session": conversation["id"], "time": "2026-03-01"}
        messages = [message | place | {"id": index} for index, message in enumerate(conversation["messages"])]
        with home_of(Chat(messages, []), {**settings, "embedder": "off"}) as book:
            report = book.distill(since="2026-01-01")
            if report.set_aside and not report.tokens:
                raise Unavailable(report.set_aside[0])
            entries = [item for item in book.export() if item.kind == "entry" and item.type != "session_summary"]
            quoted = {entry.id: {quote.message.ref for quote in book.why(entry.id).quotations} for entry in entries}
        labels = conversation["expected"]
        matches = [[_matches(entry, quoted[entry.id], label) for entry in entries] for label in labels]
        found += sum(map(any, matches))
        right += sum(map(any, zip(*matches, strict=True)))
        failed, kept = failed + bool(report.set_aside), kept + len(entries)
        rejected, tokens = rejected + report.rejected, tokens + report.tokens
    expected = sum(len(conversation["expected"]) for conversation in conversations)
    recall, precision = round(found / max(1, expected), 3), round(right / kept, 3) if kept else None
    model = str(settings["distiller"])
    return ExtractionReport(model, len(conversations), failed, expected, kept, rejected, recall, precision, tokens)


def _matches(entry: Item, quoted: set[str | None], label: Row) -> bool:
    has_words = all(word in entry.text.lower() for word in label["mentions"])
    return has_words and entry.type in label["types"] and any(str(index) in quoted for index in label["messages"])
