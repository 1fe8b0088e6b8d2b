"""Git repositories and folders of notes as sources, and the audit of what agents cite."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from lorebook.app.api.base import PathLike, bounded, operations, several
from lorebook.app.api.memory import MemoryApi
from lorebook.base.errors import InvalidInput
from lorebook.base.lazy import lazy_imports
from lorebook.base.markers import CONTEXT_BUDGET
from lorebook.base.progress import Progress, silent
from lorebook.base.redaction import storable
from lorebook.base.times import parse_bound
from lorebook.base.values.citations import Citation
from lorebook.base.values.search import Request
from lorebook.base.values.views import PERSONAL
from lorebook.store import session_cache
from lorebook.store.memory.project_keys import repository_root

with lazy_imports():
    from lorebook.app.agents import context as packing
    from lorebook.search.audit import report
    from lorebook.search.sources import indexes, note_folders, probing, registry


@operations
class SourcesApi(MemoryApi):
    def add_source(
        self,
        location: PathLike,
        *,
        branch: str | None = None,
        share: Sequence[str] = (),
        notes: bool = False,
        progress: Progress = silent,
    ) -> indexes.SourceStatus:
        """Add a repository by its folder or its URL, and return once keywords can find its files.

        It belongs to its own project, or if the book was opened with a domain to that; and to the domains in `share`.
        A folder outside Git, an Obsidian vault, or with `notes` any folder, is followed as notes, in one domain.
        """
        core, view, _ = self._settled()
        location = os.fspath(location)
        location = location if registry.is_url(location) else str(self._path(location))
        found = probing.open_source(self._home, location, branch, progress, notes=notes)
        if found.is_notes and share:
            raise InvalidInput("A folder of notes belongs to one domain. Name it with --domain, and leave out --share.")
        # A person's own notes are wanted in every project, but those in a project's repository are that project's.
        is_personal = found.is_notes and (probing.is_vault(found.location) or not repository_root(found.location))
        site = self._site() if found.is_cloned or is_personal else core.locate(self.config, found.location)
        first = self._domain or (PERSONAL if is_personal else None)
        domains = tuple(core.view(site, view.persona, domain).domain for domain in (first, *several(share)))
        source = registry.add(core.store, view.persona, replace(found, domains=domains))
        status = core.library.sync(source, progress=progress)
        self._wake()
        return status

    def sources(self, *, all: bool = False) -> list[indexes.SourceStatus]:
        core, view, _ = self._settled(all)
        return [
            core.library.status(source, view.checkout) for source in registry.of_any_kind(core.store.database, view)
        ]

    def remove_source(self, name: str, *, all: bool = False) -> str:
        """Remove a source from the domains in view, and return its name. Its folder is not touched."""
        core, view, _ = self._settled(all)
        source = registry.remove(core.store, view, storable(name))
        if source.is_notes:
            note_folders.withdraw(core.store, source)
        core.library.tidy()
        return source.name

    def sync_sources(
        self, name: str | None = None, *, all: bool = False, progress: Progress = silent
    ) -> list[indexes.SourceStatus]:
        """Fetch the sources that are URLs, and index what is new in each."""
        core, view, _ = self._settled(all)
        database = core.store.database
        chosen = (
            [registry.find_source(database, view, storable(name))] if name else registry.of_any_kind(database, view)
        )
        found = [core.library.sync(source, view.checkout, fetch=True, progress=progress) for source in chosen]
        self._wake()
        return found

    def probe_source(self, name: str) -> Citation | None:
        """Search a source for one of its own headings, and return the citation that proves that this works."""
        core, view, _ = self._settled()
        return probing.probe(core.library, self.config, view.persona, name)

    def context(self, query: str, *, budget: int = CONTEXT_BUDGET, all: bool = False) -> packing.Context:
        """The citations, entries and conversation that bear on a task, in at most `budget` bytes."""
        if not query.strip():
            raise InvalidInput("The task is empty. Describe the task that you want context for.")
        search = partial(self.search, query, all=all, counts=False)
        found = search(scope="memory")
        core, view, _ = self._settled(all)
        for_code = Request(query, scope="repository", is_task=not query.rstrip().endswith("?"))
        cited = self._run_search(view, for_code) if core.has_sources else found
        entries = [hit for hit in search(type="entry", limit=8).hits if hit.state == "active"]
        said = [hit for hit in found.shown_hits if hit.kind != "entry"][:4]
        warnings = tuple(dict.fromkeys((*found.warnings, *(cited.warnings if cited.repository else ()))))
        packed = packing.pack(cited.repository, entries, said, bounded(budget), warnings, found.sessions)
        session_cache.record_retrieved(core.store, (hit.id for hit in (*packed.entries, *packed.messages)))
        return packed

    def audit(self, *, since: str | date = "7d", all: bool = False) -> report.Audit:
        """Which citations in captured replies are doubtful, and how often turns went to the files without asking."""
        core, view, _ = self._settled(all)
        return report.audit(core.store, view, view.reads if all else view.own, parse_bound(since))
