"""Bringing histories in."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from lorebook.api.opened import Opened, PathLike, bounded, operation
from lorebook.locks import Lock
from lorebook.memory.projects import resolve_domain
from lorebook.model.errors import InvalidInput
from lorebook.model.ids import new_id
from lorebook.model.progress import Progress, silent
from lorebook.model.times import parse_bound
from lorebook.redaction import storable

if TYPE_CHECKING:
    from lorebook.importers.job import Request
    from lorebook.importers.jobs import JobStatus, Undone
    from lorebook.importers.run import ImportReport


class Importing(Opened):
    @operation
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
    ) -> ImportReport:
        """Import files and folders, and return once keywords can find what they held."""
        from lorebook.importers.job import Request

        # Turns that hooks saw come first, so that a back-fill cannot claim them.
        core, view, _ = self._settled()
        is_chosen = self._persona or self.config.explain("default-persona").source.isupper()
        start, end = (parse_bound(time) if time else None for time in (after, before))
        if start and end and start >= end:
            raise InvalidInput(f"{after} is not before {before}. Swap the two times.")
        request = Request(
            [str(self._path(path)) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)],
            view.persona if is_chosen else None,
            self._domain and resolve_domain(core.store, self._domain)[0],
            *(start, end, bounded(min_messages), include_temporary),
        )
        return self._import(request, dry_run, progress)

    @operation
    def imports(self) -> list[JobStatus]:
        from lorebook.importers.jobs import jobs

        return jobs(self._core().store, is_running=Lock(self._home, "import").is_held())

    @operation
    def resume_import(self, job: str | None = None, *, progress: Progress = silent) -> ImportReport:
        """Continue an import that was cut short; by default the latest."""
        from lorebook.importers.jobs import interrupted

        return self._import(interrupted(self._settled()[0].store, job).request, False, progress)

    @operation
    def undo_import(self, job: str) -> Undone:
        """Take back what an import added. Files that it copied into a persona stay."""
        from lorebook.importers.jobs import undo
        from lorebook.personas.profile import demote

        with self._changing() as (core, _):
            undone = undo(core.store, storable(job).strip("[] "))
            for persona in core.personas.ids():
                demote(core.store, core.personas.path(persona))
            return undone

    def _import(self, request: Request, dry_run: bool, progress: Progress) -> ImportReport:
        from lorebook.importers.job import Job
        from lorebook.importers.jobs import jobs
        from lorebook.importers.run import run

        core = self._core()
        with Lock(self._home, "import"):
            core.refresh()
            unfinished = (one.id for one in jobs(core.store) if one.state == "interrupted" and one.request == request)
            # The worker analyses and indexes one batch while this process records the next.
            after_batch = self._wake if self._uses_worker else core.index.keep_up
            report = run(
                job := Job(core.store, next(unfinished, new_id()), request, after_batch, dry_run=dry_run), progress
            )
            for persona in () if dry_run else job.personas:
                core.personas.ensure(persona)
                core.settle(persona if persona in core.personas.ids() else None)
            core.index.finish_keywords(progress)
        self._wake()
        return report
