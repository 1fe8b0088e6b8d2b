"""A search from start to finish: update the index as far as needed, rank, and check each hit against the view."""

import re
import time
from dataclasses import replace

from lorebook.base.errors import Unavailable
from lorebook.base.lazy import lazy_imports
from lorebook.base.settings import Config
from lorebook.base.values.search import Hit, Request, SearchResult
from lorebook.base.values.views import View
from lorebook.search.analysis import analyse
from lorebook.search.embedders import Choice
from lorebook.search.found_turns import with_answers
from lorebook.search.hits import BUDGETED, Presenter
from lorebook.search.index import Index
from lorebook.search.overlap import Overlap
from lorebook.search.passages import PAST, shelf_of
from lorebook.search.query import Query, Scope
from lorebook.search.ranking import Ranked, measure, rank, read_turns
from lorebook.search.sessions import listing, questions
from lorebook.search.signals import Signals
from lorebook.search.vectors import Vectors
from lorebook.store.reader import Reader
from lorebook.store.session_reader import SessionReader
from lorebook.store.state.rows import Rating
from lorebook.store.table import Table

with lazy_imports():
    from lorebook.search import reranker

# A search scans a few unindexed passages directly, and embeds a few first. More than that is left to the worker.
_MOST_UNINDEXED = 500
_MOST_TO_INDEX = 20_000
_MOST_TO_EMBED = 64
_LONGEST_WAIT = 5.0
"""Seconds for another process to embed those few, which may include loading its model."""
_COMPLETIONS = 3
_SPARE = 2
_RESUMABLE = 3
_WORTH_LISTING = 0.4
"""The share of the best turn's score that a turn needs for its session to be listed."""
BUDGET = 5_200
"""Bytes for the text of the first hits."""


class Searcher:
    def __init__(self, index: Index, config: Config, view: View) -> None:
        self._index = index
        self._config = config
        self._view = view
        index.passages.catch_up()
        index.keywords.refresh()

    def search(self, request: Request) -> SearchResult:
        wants_sessions = request.filters.type == "session"
        if wants_sessions:
            request = replace(request, filters=replace(request.filters, type=None))
        signals, is_hybrid, warnings = self.measure(replace(request, limit=request.limit * (1 + 4 * wants_sessions)))
        reader = SessionReader(self._index.passages.database, self._view)
        sessions, notes = questions.answering(reader, signals.query if signals else Query(request.text), request)
        if signals and not sessions and (wants_sessions or questions.is_about_unfinished_work(signals.query)):
            sessions = listing.of(reader, self._best_sessions(signals), request.limit if wants_sessions else _RESUMABLE)
        hits = self._hits(signals, request) if signals and not wants_sessions else []
        return SearchResult("hybrid" if is_hybrid else "keyword", hits, warnings + notes, sessions=tuple(sessions))

    def complete_last_word(self, text: str) -> str:
        """Replace a last word that is not in the index with the commonest terms that begin with it."""
        keywords = self._index.keywords
        if not (last := re.search(r"(?<!\S)[^\W_]{2,40}\Z", text)):
            return text
        keywords.catch_up(wait=False, most=_MOST_TO_INDEX)
        if any(map(keywords.frequency, analyse(word := last[0].lower()))):
            return text
        # The index holds stems, and the typed word may already be longer than its stem.
        stems = (word[:end] for end in range(len(word) - 1, max(4, len(word) - 5), -1))
        terms = keywords.beginning_with(word, _COMPLETIONS) or list(filter(keywords.frequency, stems))[:1]
        return " ".join((text[: last.start()], *terms)).strip() if terms else text

    def measure(self, request: Request) -> tuple[Signals | None, bool, tuple[str, ...]]:
        """The candidates' signals, whether vectors took part, and any warning."""
        index = self._index
        if index.passages.last() - index.keywords.through > _MOST_UNINDEXED:
            index.keywords.catch_up(wait=False, most=_MOST_TO_INDEX)
        kinds = request.filters.kinds() + (() if request.filters.as_of is None else (PAST,))
        shelves = [shelf_of(self._view.persona, domain, kind) for domain in self._view.reads for kind in kinds]
        query = Query(request.text, index.passages.speakers(shelves), is_known=index.keywords.has)
        scope = Scope(tuple(shelves), request.filters)
        try:
            if request.provider in (None, Choice.of(self._config).provider):
                vectors = index.vectors(self._config)
                warnings = embed_queue(vectors) if vectors else ()
            else:
                # No more text is sent to a provider that was given up.
                vectors = index.earlier_vectors(str(request.provider))
                warnings = (f"{vectors.pending():,} newer passages are found by keyword only.",) * bool(
                    vectors.pending()
                )
            return measure(index, vectors, query, scope, request.limit), vectors is not None, warnings
        except Unavailable as error:
            return measure(index, None, query, scope, request.limit), False, (f"Searched by keyword only. {error}",)

    def _best_sessions(self, signals: Signals) -> list[str]:
        """By their best turn, and by a little for each further turn that matches."""
        ranked = rank(signals, len(signals.pool))
        passages, scores = self._index.passages.sessions_of([turn.passage for turn in ranked]), dict[str, list[float]]()
        for turn in ranked:
            if (session := passages.get(turn.passage)) and turn.score > _WORTH_LISTING * ranked[0].score:
                scores.setdefault(session, []).append(turn.score)
        return sorted(scores, key=lambda session: -scores[session][0] - 0.1 * sum(scores[session][1:3]))

    def _rerank(self, signals: Signals, limit: int) -> list[Ranked]:
        ranked = rank(signals, max(limit, reranker.CANDIDATES))
        texts = self._index.passages.in_context([hit.passage for hit in ranked[: reranker.CANDIDATES]])
        best = [hit for hit in ranked if hit.passage in texts]
        reranked = reranker.rerank(self._config.reranker, signals.query.text, best, texts)
        return [*reranked, *ranked[reranker.CANDIDATES :]][:limit]

    def _hits(self, signals: Signals, request: Request) -> list[Hit]:
        index, passages, query = self._index, self._index.passages, signals.query
        # A turn that has nothing to show, or only repeats another, leaves its place to the next.
        count = max(request.limit, BUDGETED) + _SPARE
        turns = read_turns(index, signals, self._rerank(signals, count) if request.deep else rank(signals, count))
        turns = with_answers(passages, turns, signals.scope) if query.is_question else turns
        reader = Reader(passages.database, self._view, request.filters.as_of)
        presenter = Presenter(reader, query, Overlap(index, query.terms), BUDGET, explain=request.explain)
        hits = presenter.hits(turns)[: request.limit]
        if not any(hit.origin == "team" for hit in hits):
            return hits
        # Each point of a team's feedback moves a record past one other hit.
        ratings = dict(Table(passages.database, Rating).find())
        places = {hit.id: place - 1.01 * ratings.get(hit.id, 0) for place, hit in enumerate(hits)}
        return sorted(hits, key=lambda hit: places[hit.id])


def embed_queue(vectors: Vectors) -> tuple[str, ...]:
    """Embed the latest passages if they are few. Returns any warning."""
    if (pending := vectors.pending()) > _MOST_TO_EMBED:
        state = f"Indexing is not finished, so about {pending:,} passages can be found by keyword only, not by meaning."
        return (f"{state} `lorebook index` finishes it now.",)
    deadline = time.monotonic() + _LONGEST_WAIT
    try:
        # The worker may be embedding the same passages. A local model is quick, so it is worth waiting for.
        while not vectors.step(patient=False) and vectors.pending() and vectors.embedder.url is None:
            if time.monotonic() > deadline:
                return ("The newest passages are found by keyword only: another process is still embedding them.",)
            time.sleep(0.005)
    except Unavailable as error:
        if not vectors.through:
            raise
        return (f"The newest passages are found by keyword only. {error}",)
    return ()
