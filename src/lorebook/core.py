"""One open home. The facade and the worker both work through it, so they cannot answer differently."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lorebook import hosts, trace
from lorebook.capture import inbox
from lorebook.capture.pauses import refresh_gate
from lorebook.config import Config
from lorebook.database import PATIENCE, storage_errors
from lorebook.home import Home
from lorebook.memory.projects import domains_of_folder, resolve_domain
from lorebook.memory.reading import Reader
from lorebook.memory.store import Store
from lorebook.model.errors import Unavailable
from lorebook.model.items import KINDS
from lorebook.model.progress import Progress, silent
from lorebook.model.search import Filters, Hit, SearchResult
from lorebook.model.views import View
from lorebook.personas.folders import Personas
from lorebook.personas.notes import record_notes

if TYPE_CHECKING:
    from lorebook.personas.briefing import Briefing
    from lorebook.search.index import Index

# A search does this much indexing first. It reads a short tail directly, and leaves a long queue to others.
_LONGEST_TAIL = 500
_MOST_TO_EMBED = 64


class Caller(NamedTuple):
    """What a hook knows of the session that ran it."""

    host: str
    folder: str
    transcript: str
    session: str
    environ: Mapping[str, str]

    def config(self, home: Home) -> Config:
        project = hosts.transcript_reader(self.host).Transcript.project_of(self.folder, Path(self.transcript))
        return Config(home, project, self.environ)


class Core:
    def __init__(self, home: Home, *, rebuild: bool = False) -> None:
        self.home = home
        self.store = Store(home, rebuild=rebuild)
        self._index: Index | None = None

    @property
    def index(self) -> Index:
        if self._index is None:
            # Tantivy and numpy load slowly, and most commands need neither.
            from lorebook.search.index import Index

            self._index = Index(self.store)
        return self._index

    def refresh(self, progress: Progress = silent) -> None:
        """Catch up with other processes, which may even have deleted or rebuilt the cache."""
        if self.store.was_replaced():
            self.store.close()
            self.store, self._index = Store(self.home), None
        self.store.state.catch_up(progress)

    def close(self) -> None:
        self.store.close()

    def personas(self, config: Config) -> Personas:
        return Personas(self.home, config["personas-folder"])

    def view(self, config: Config, persona: str | None, domain: str | None) -> View:
        persona = persona or config["default-persona"]
        self.personas(config).path(persona)
        if domain:
            return View.of(persona, *resolve_domain(self.store, domain))
        return View.of(persona, *domains_of_folder(self.store, config.folder, config["project"]))

    def widened(self, view: View) -> View:
        """The owner's view of every domain of a persona."""
        domains = self.store.database.column("SELECT domain FROM domains WHERE persona = ?", view.persona)
        return replace(view, reads=tuple(dict.fromkeys((*view.reads, *domains))))

    def reader(self, view: View) -> Reader:
        return Reader(self.store.database, view)

    def settle(self, config: Config, persona: str | None = None) -> list[str]:
        """Log what is waiting in the inbox and in a persona's files. A failure is a warning: reading goes on."""
        try:
            with storage_errors(self.home.root), self._impatient():
                refresh_gate(self.store)
                if inbox.waiting(self.home):
                    from lorebook.capture.drain import drain

                    drain(self.store)
                if persona:
                    record_notes(self.store, persona, self.personas(config).path(persona))
        except Unavailable as error:
            trace.leave(self.home, "recording", error)
            return [f"The latest turns and notes are still waiting to be recorded. {error}"]
        return []

    def search(
        self, config: Config, view: View, text: str, filters: Filters, limit: int, explain: bool
    ) -> SearchResult:
        from lorebook.search.passages import shelf_of
        from lorebook.search.query import Query, Scope
        from lorebook.search.ranking import rank

        index, query = self.index, Query(text)
        scope = Scope(tuple(shelf_of(view.persona, domain, kind) for domain in view.reads for kind in KINDS), filters)
        index.passages.catch_up()
        index.keywords.refresh()
        if index.passages.last() - index.keywords.through > _LONGEST_TAIL:
            index.keywords.catch_up(wait=False)
        warnings = []
        try:
            if vectors := index.vectors(config):
                if vectors.pending() <= _MOST_TO_EMBED:
                    vectors.step()
                elif pending := vectors.pending():
                    warnings.append(f"{pending:,} passages are found by keyword only until `lorebook index` is done.")
            ranked = rank(index, vectors, query, scope, limit)
        except Unavailable as error:
            warnings, vectors = [f"Searched by keyword only. {error}"], None
            ranked = rank(index, None, query, scope, limit)
        items = self.reader(view).by_id([entry.item for entry in ranked])
        hits = [
            Hit(
                **vars(replace(item, text=item.text[entry.start : entry.end].strip())),
                score=round(entry.score, 4),
                signals=entry.signals if explain else None,
            )
            for entry in ranked
            if (item := items.get(entry.item))
        ]
        return SearchResult("hybrid" if vectors else "keyword", hits, tuple(warnings))

    def brief(self, view: View, *, limit: int, window: int, session: str | None = None) -> Briefing:
        from lorebook.personas.briefing import brief

        with self.store.database.snapshot():
            return brief(self.reader(view), view, window=window, limit=limit, session=session)

    def brief_caller(self, caller: Caller, limit: int) -> str:
        config = caller.config(self.home)
        view = self.view(config, None, None)
        self.settle(config, view.persona)
        return self.brief(view, limit=limit, window=config["memory-window"], session=caller.session).text

    @contextmanager
    def _impatient(self) -> Iterator[None]:
        self.store.patience = 1.5
        try:
            yield
        finally:
            self.store.patience = PATIENCE
