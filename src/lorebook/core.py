"""One open home. The facade, the worker and hooks all work through it, so they cannot answer differently."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lorebook.base import failure_log
from lorebook.base.errors import InvalidInput, Unavailable
from lorebook.base.home import Home
from lorebook.base.lazy import lazy_imports
from lorebook.base.progress import Progress, silent
from lorebook.base.settings import Config
from lorebook.base.values.search import Request, SearchResult
from lorebook.base.values.views import View
from lorebook.capture import inbox
from lorebook.capture.pauses import publish_pauses
from lorebook.personas import promotion
from lorebook.personas.folders import Personas
from lorebook.personas.notes import complete_revisions, record_notes
from lorebook.store.database import storage_errors
from lorebook.store.kinds.declarations import FOLDER_ADDED, SOURCE_ADDED
from lorebook.store.log.sqlite import Log
from lorebook.store.memory import access
from lorebook.store.memory.declarations import known_domains
from lorebook.store.memory.project_keys import repository_root, superprojects
from lorebook.store.memory.projects import Site, locate, resolve_domain
from lorebook.store.reader import Reader
from lorebook.store.state.rows import Anchored, Declaration
from lorebook.store.store import Store

with lazy_imports():
    from lorebook.capture import ingest
    from lorebook.personas.projections import folder, memory_file
    from lorebook.search import index as search_index
    from lorebook.search import searcher as memory_search
    from lorebook.search.sources import anchors, citations, indexes, note_folders, registry


_MOST_FILES_INLINE = 100


class Core:
    """Parts that load slowly, as Tantivy and numpy do, are imported when they are first needed."""

    def __init__(self, home: Home, *, rebuild: bool = False, open_log: Callable[[str], Log] = Log) -> None:
        self.home, self._open_log = home, open_log
        self.store = Store(home, rebuild=rebuild, open_log=open_log)
        self._index: search_index.Index | None = None
        self._library: indexes.SourceIndexes | None = None

    @property
    def index(self) -> search_index.Index:
        if self._index is None:
            self._index = search_index.Index(self.store)
        return self._index

    @property
    def library(self) -> indexes.SourceIndexes:
        if self._library is None:
            self._library = indexes.SourceIndexes(self.store)
        return self._library

    @property
    def has_sources(self) -> bool:
        return bool(self.store.table(Declaration).first(kind=SOURCE_ADDED))

    @property
    def has_note_folders(self) -> bool:
        return bool(self.store.table(Declaration).first(kind=FOLDER_ADDED))

    @property
    def personas(self) -> Personas:
        return Personas(self.home, Config(self.home).personas_folder)

    def refresh(self, progress: Progress = silent) -> None:
        """Catch up with other processes, which may even have deleted or rebuilt the cache."""
        if self.store.was_replaced():
            stale, self.store = self.store, Store(self.home, open_log=self._open_log)
            self.close_indexes()
            stale.close()
        self.store.state.catch_up(progress)

    def close(self) -> None:
        self.close_indexes()
        self.store.close()

    def close_indexes(self) -> None:
        """Unmap their files. They open again at their next use."""
        if self._library:
            self._library.close()
        self._index = self._library = None

    def locate(self, config: Config, folder: str) -> Site:
        return locate(self.store, config, folder)

    def view(self, site: Site, persona: str | None = None, domain: str | None = None) -> View:
        return self.current(self.base_view(site, persona, domain))

    def base_view(self, site: Site, persona: str | None, domain: str | None) -> View:
        persona = persona or site.config.default_persona
        self.personas.path(persona)
        view = View.of(persona, *(resolve_domain(self.store, domain) if domain else site.domains))
        checkout = (site.config.folder and repository_root(site.config.folder)) or ""
        # This follows from the checkout and is never recorded: the same library may be a submodule elsewhere too.
        for root in superprojects(checkout) if checkout and not domain else ():
            view = view.also_reading(self.locate(site.config, root).domains)
        return replace(view, checkout=checkout)

    def current(self, view: View) -> View:
        return access.current(self.store.database, view)

    def with_all_domains(self, view: View) -> View:
        """The owner's view of every domain of a persona."""
        return replace(view, reads=tuple(dict.fromkeys((*view.reads, *self.domains(view.persona)))), granted=())

    def domains(self, persona: str) -> list[str]:
        """The domains in which a persona has anything."""
        return known_domains(self.store.database, persona)

    def reader(self, view: View, as_of: int | None = None) -> Reader:
        return Reader(self.store.database, view, as_of)

    def searcher(self, view: View) -> memory_search.Searcher:
        return memory_search.Searcher(self.index, Config(self.home), view)

    def search(self, view: View, request: Request, *, defer_large: bool = False) -> SearchResult:
        """Rank memory and sources apart. With `defer_large`, a large new commit is left for the worker."""
        result = self.searcher(view).search(replace(request, text="") if request.scope == "repository" else request)
        if request.scope == "memory" or not self.has_sources:
            return result
        most = _MOST_FILES_INLINE if defer_large else None
        findings, warnings = citations.search(
            self.library, Config(self.home), view, request, most, is_short=result.has_strong_hits
        )
        return replace(result, repository=findings, warnings=tuple(dict.fromkeys((*result.warnings, *warnings))))

    def follow_note_folders(self, view: View | None = None) -> list[str]:
        """Record what has changed in the folders in view, or in all of them. A failure is returned as a warning."""
        if not self.has_note_folders:
            return []
        database, warnings = self.store.database, []
        for source in registry.note_folders(database, view) if view else registry.all_note_folders(database):
            try:
                with storage_errors(self.home.root), self.store.impatient():
                    note_folders.follow(self.store, source)
            except Unavailable as error:
                warnings.append(str(error))
        return warnings

    def check_anchors(self, view: View) -> None:
        """Call this before reading, so that an entry whose code has changed is always flagged."""
        if self.store.table(Anchored).first():
            anchors.AnchorChecker(self.store, view).refresh()

    def ingest_all_pending(self, *, in_full: bool = True) -> list[str]:
        """With `in_full`, every file then has a whole revision, which a sync can send and an erasure can follow."""
        personas = (None, *self.personas.ids())
        warnings = [warning for persona in personas for warning in self.ingest_pending(persona, in_full=in_full)]
        if in_full:
            complete_revisions(self.store)
        return warnings

    def refresh_projections(
        self, *, thorough: bool = False, progress: Progress = silent
    ) -> tuple[folder.Refreshed, list[str]]:
        """Bring the projections up to date. A MEMORY.md that cannot be written is a warning."""
        personas, warnings = self.personas, []
        refreshed = folder.refresh(self.store, thorough=thorough, progress=progress)
        for persona in personas.ids():
            try:
                memory_file.refresh(self.store, persona, personas.path(persona))
            except (InvalidInput, OSError) as error:
                warnings.append(f"{persona}: {error}")
        return refreshed, warnings

    def ingest_pending(
        self, persona: str | None = None, *, defer_large: bool = False, in_full: bool = False
    ) -> list[str]:
        """Record what is waiting in the inbox and in a persona's files. A failure is returned as a warning."""
        try:
            with storage_errors(self.home.root), self.store.impatient():
                publish_pauses(self.store)
                if inbox.waiting(self.home):
                    ingest.ingest(self.store, defer_large=defer_large)
                if not persona:
                    return []
                record = partial(
                    record_notes, self.store, persona, folder := self.personas.path(persona), in_full=in_full
                )
                warnings = record()
                return record() if promotion.follow_entries(self.store, persona, folder) else warnings
        except Unavailable as error:
            failure_log.record(self.home, "recording", error)
            return [f"The latest turns and notes are still waiting to be recorded. {error}"]
