"""Asking a repository questions whose answers are known by their lines."""

import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lorebook.base.errors import InvalidInput
from lorebook.base.json_codec import to_json
from lorebook.base.jsonl import JsonLines, Row
from lorebook.base.progress import Progress, silent
from lorebook.base.values.citations import Citation
from lorebook.doors.bench.run import empty_home, index_fully


@dataclass(frozen=True)
class RepositoryReport:
    """A hit is a verified citation that overlaps the evidence. A question with no evidence is unanswerable."""

    embedder: str
    answerable: int
    hit_at_1: float
    hit_at_5: float
    wrongly_abstained: int
    unanswerable: int
    rightly_abstained: int
    median_ms: float
    largest_bytes: int


def score(path: Path, source: Path, settings: Mapping[str, object], progress: Progress = silent) -> RepositoryReport:
    questions = list(JsonLines(path))
    if not questions or not all(map(_is_question, questions)):
        raise InvalidInput(
            f"{path} does not hold questions about a repository. Write on each line "
            '{"text": …, "evidence": [{"path": …, "line_start": …, "line_end": …}]}.'
        )
    ranks, abstained, times, sizes = [], {True: 0, False: 0}, [], []
    with empty_home(settings) as book:
        book.add_source(source, progress=progress)
        index_fully(book, progress)
        for question in questions:
            started = time.perf_counter()
            result = book.search(question["text"], scope="repository")
            times.append(time.perf_counter() - started)
            sizes.append(len(to_json(result, indent=2).encode()))
            found, evidence = result.repository, question["evidence"]
            abstained[bool(evidence)] += not found or found.abstain
            hits = [any(_overlaps(cited, span) for span in evidence) for cited in (found.verified if found else ())]
            ranks += [[*hits, *[False] * 5, True].index(True)] if evidence else []
        embedder = book.config.embedder
    at_1, at_5 = (round(sum(rank < within for rank in ranks) / max(1, len(ranks)), 3) for within in (1, 5))
    answerable = len(ranks), at_1, at_5, abstained[True]
    unanswerable = len(questions) - len(ranks), abstained[False]
    return RepositoryReport(embedder, *answerable, *unanswerable, round(statistics.median(times) * 1000, 1), max(sizes))


def _is_question(row: Row) -> bool:
    if not (isinstance(row.get("text"), str) and isinstance(spans := row.get("evidence"), list)):
        return False
    return all(isinstance(span, dict) and {"path", "line_start", "line_end"} <= span.keys() for span in spans)


def _overlaps(citation: Citation, span: Row) -> bool:
    is_same_file: bool = citation.path == span["path"]
    return is_same_file and citation.line_start <= span["line_end"] and span["line_start"] <= citation.line_end
