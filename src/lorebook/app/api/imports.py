"""Importing transcripts, exports and notes, and undoing an import."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import date

from lorebook.app.api.base import BaseApi, PathLike, bounded, operations
from lorebook.base.errors import InvalidInput
from lorebook.base.ids import new_id
from lorebook.base.lazy import lazy_imports
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.base.redaction import storable
from lorebook.base.times import parse_bound
from lorebook.store.memory.projects import resolve_domain

with lazy_imports():
    from lorebook.capture.importers import job, job_history, run


@operations
class ImportsApi(BaseApi):
    def import_paths(
        self,
        paths: PathLike | Sequence[PathLike],
        *,
        after: str | date | None = None,
        before: str | date | None = None,
        min_messages: int = 0,
        include_temporary: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> run.ImportReport:
        """Import files and folders, and return once keywords can find what they held."""
        # Turns that hooks saw come first, so that a back-fill cannot claim them.
        core, view, _ = self._settled()
        is_chosen = self._persona or self.config.explain("default-persona").source.isupper()
        start, end = (parse_bound(time) if time else None for time in (after, before))
        if start and end and start >= end:
            raise InvalidInput(f"{after} is not before {before}. Swap the two times.")
        request = job.Request(
            [str(self._path(path)) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)],
            view.persona if is_chosen else None,
            self._domain and resolve_domain(core.store, self._domain)[0],
            *(start, end, bounded(min_messages), include_temporary),
        )
        return self._import(request, dry_run, progress)

    def imports(self) -> list[job_history.JobStatus]:
        return job_history.jobs(self._core().store, is_running=Lock(self._home, "import").is_held())

    def resume_import(self, job: str | None = None, *, progress: Progress = silent) -> run.ImportReport:
        """Continue an import that was cut short; by default the latest."""
        return self._import(job_history.interrupted(self._settled()[0].store, job).request, False, progress)

    def undo_import(self, job: str) -> job_history.Undone:
        """Take back what an import added. Files that it copied into a persona stay."""
        with self._changing() as (core, _):
            return job_history.undo(core.store, storable(job).strip("[] "))

    def _import(self, request: job.Request, dry_run: bool, progress: Progress) -> run.ImportReport:
        # The core is taken second, since the cache may be rebuilt during the wait for the lock.
        with Lock(self._home, "import"), (core := self._core()).store.small_caches():
            interrupted = (earlier for earlier in job_history.jobs(core.store) if earlier.state == "interrupted")
            id = next((earlier.id for earlier in interrupted if earlier.request == request), new_id())
            # The worker analyses and indexes one batch while this process records the next.
            after_batch = self._wake if self._uses_worker else core.index.keep_up
            started = job.Job(core.store, id, request, after_batch, dry_run=dry_run)
            report = run.run(started, progress)
            for persona in () if dry_run else started.personas:
                core.personas.ensure(persona)
                core.ingest_pending(persona if persona in core.personas.ids() else None)
            core.index.finish_keywords(progress)
        self._wake()
        return report
