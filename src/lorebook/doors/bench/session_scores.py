"""Asking a corpus of coding sessions its questions, and scoring what an agent would be told."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial

from lorebook.app.agents import search_text
from lorebook.app.agents.hook_session import HookSession
from lorebook.app.api import Lorebook
from lorebook.base.errors import Unavailable
from lorebook.base.progress import Progress, silent
from lorebook.base.values.search import Hit, SearchResult
from lorebook.doors.bench.sessions import Corpus, LabelledTurn, Question, home_of, lies_in
from lorebook.hosts.activity.output import error_lines

_FIRST_HITS = 5
_READ_CHARACTERS = 5_000

Marks = dict[str, bool]
"""One question's result for each measure that applies to it."""


@dataclass(frozen=True)
class Shares:
    """Each is a share of the questions to which it applies, or None if it applies to none."""

    questions: int
    found: float | None
    shown: float | None
    prompt: float | None
    prompt_speaks: float | None
    failure: float | None
    failure_speaks: float | None
    outdated: float | None


MEASURES = tuple(field.name for field in fields(Shares))[1:]


@dataclass(frozen=True)
class SessionsReport:
    """`answerable` covers the questions that have evidence, and `marks` has each question by its id."""

    corpus: str
    sessions: int
    mode: str
    embedder: str
    answerable: Shares
    kinds: dict[str, Shares]
    marks: dict[str, Marks]


def score(corpus: Corpus, settings: Mapping[str, object], progress: Progress = silent) -> SessionsReport:
    with home_of(corpus, settings, progress) as book:
        return score_in(book, corpus, progress)


def score_in(book: Lorebook, corpus: Corpus, progress: Progress = silent) -> SessionsReport:
    """Ask the questions in a home that holds the corpus. A hook repeats nothing, so ask only once in each home."""
    marked: list[tuple[Question, Marks]] = []
    for number, question in enumerate(corpus.questions):
        progress("Asking", number, len(corpus.questions))
        marked.append((question, _search_marks(book, question) | _hook_marks(book, question, f"bench-{number}")))
    mode = _search(book, corpus.questions[0], 1).mode
    sessions, embedder = len(book.sessions(limit=0)), book.config.embedder
    answerable = _shares([marks for question, marks in marked if question.evidence])
    kinds = {
        kind: _shares([marks for question, marks in marked if question.kind == kind])
        for kind in dict.fromkeys(question.kind for question in corpus.questions)
    }
    by_id = {question.id: marks for question, marks in marked}
    return SessionsReport(corpus.name, sessions, mode, embedder, answerable, kinds, by_id)


def _search_marks(book: Lorebook, question: Question) -> Marks:
    if not question.evidence:
        return {}
    hits = _search(book, question, _FIRST_HITS).hits
    text = search_text.render(_search(book, question, search_text.DEFAULT_HITS))
    rank = _rank(hits, question.answering_turns)
    marks = {"found": rank < len(hits), "shown": question.is_answered_by(text[:_READ_CHARACTERS])}
    if question.outdated:
        marks["outdated"] = _rank(hits, question.outdated) < rank
    return marks


def _hook_marks(book: Lorebook, question: Question, session: str) -> Marks:
    """A hook says nothing twice in a session, so each question needs a `session` of its own."""
    caller = partial(HookSession, book._core(), host="claude", folder=book._folder, transcript="", environ={})
    told = {"prompt": caller(session=session).recall(question.question)}
    if question.kind == "failure" or not question.evidence:
        errors = error_lines("make", question.question, has_failed=True)
        told["failure"] = caller(session=f"{session}-failure").recall_after_tool(errors, ())
    marks = {f"{hook}_speaks": bool(text) for hook, text in told.items()}
    return marks | {hook: question.is_answered_by(text) for hook, text in told.items() if question.evidence}


def _search(book: Lorebook, question: Question, limit: int) -> SearchResult:
    result = book.search(question.question, limit=limit, counts=False)
    if result.warnings:
        raise Unavailable(result.warnings[0])
    return result


def _rank(hits: Sequence[Hit], turns: Sequence[LabelledTurn]) -> int:
    """How many hits come before the first that lies in one of the turns."""
    return next((rank for rank, hit in enumerate(hits) if lies_in(hit, turns)), len(hits))


def _shares(questions: Sequence[Marks]) -> Shares:
    return Shares(len(questions), *(_mean(marks[name] for marks in questions if name in marks) for name in MEASURES))


def _mean(marks: Iterable[bool]) -> float | None:
    return round(statistics.fmean(listed), 3) if (listed := list(marks)) else None
