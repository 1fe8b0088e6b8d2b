"""Keeping a home in order over the years: erasure, retention, projections and backups."""

from __future__ import annotations

import os
from pathlib import Path

from lorebook.app.api.base import BaseApi, PathLike, operations
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.lazy import lazy_imports
from lorebook.base.progress import Progress, silent
from lorebook.base.redaction import storable
from lorebook.store.prefixes import full_session

with lazy_imports():
    from lorebook.app.maintenance import daily
    from lorebook.app.maintenance import schedule as scheduling
    from lorebook.personas.projections import folder, memory_file
    from lorebook.replication.backups import restoring, saving
    from lorebook.replication.erasure import erasing, scrubbing
    from lorebook.replication.erasure import retention as expiry
    from lorebook.store.memory import domains


@operations
class MaintenanceApi(BaseApi):
    def erase(
        self, name: str, *, repeats: bool = False, dry_run: bool = False, at_most: int | None = None, all: bool = False
    ) -> erasing.Erasure:
        """Remove an id, a note, `session:ID`, `subject:NAME` or `domain:NAME` for good, with what was drawn from it.

        `repeats` also erases what says the same. Nothing undoes this, so look at a `dry_run` first, and give the
        number of its items as `at_most`.
        """
        core, view, _ = self._settled(all)
        if (name := storable(name).strip()).startswith("session:"):
            name = f"session:{full_session(core.store.database, view, name, with_hidden=True)}"
        return erasing.erase(core, view, name, with_repeats=repeats, dry_run=dry_run, at_most=at_most)

    def retention(self) -> expiry.Retention:
        """How long this domain keeps its raw messages."""
        core, view, _ = self._settled()
        return expiry.preview(core.store, view, domains.kept_days(core.store.database, view.persona, view.domain))

    def set_retention(self, days: int | None, *, dry_run: bool = False) -> expiry.Retention:
        """Have `maintain` erase this domain's messages after this many days. None keeps them for ever."""
        core, view, _ = self._settled()
        found = expiry.preview(core.store, view, days)
        if not dry_run:
            expiry.set_days(core.store, view.persona, view.domain, days)
            daily.confirm_clock(core)
        return found

    def refresh_projections(
        self, *, memory_blocks: bool | None = None, progress: Progress = silent
    ) -> folder.Refreshed:
        """Write the pages that have changed. `memory_blocks` adds generated blocks to MEMORY.md, or removes them."""
        core, view, _ = self._settled()
        if memory_blocks:
            memory_file.refresh(core.store, view.persona, core.personas.path(view.persona), add=True)
        elif memory_blocks is not None:
            memory_file.remove(core.personas.path(view.persona))
        refreshed, failures = core.refresh_projections(thorough=True, progress=progress)
        if failures:
            raise InvalidInput(failures[0])
        return refreshed

    def projections(self, *, all: bool = False) -> list[Path]:
        """The pages of the domains in view, brought up to date."""
        core, view, _ = self._settled(all)
        core.refresh_projections(thorough=True)
        return folder.listed(core.store, view)

    def maintain(self, *, progress: Progress = silent) -> daily.Report:
        """Run the daily maintenance over every persona and domain."""
        return daily.maintain(self._core(progress), progress)

    def schedule(
        self, scheduler: str | None = None, *, active: bool = True, dry_run: bool = False
    ) -> scheduling.Schedule:
        """Have `systemd`, `launchd`, `cron` or `schtasks` run the daily maintenance, or stop doing so."""
        return scheduling.schedule(self._home, scheduler, active=active, dry_run=dry_run)

    def backup(self, path: PathLike | None = None) -> saving.Backup:
        """Save the whole home to a file or into a folder, or else among the home's own backups."""
        core, target = self._core(), self._path(path) if path else None
        if target and not (folder := target if str(path).endswith(("/", os.sep)) else target.parent).is_dir():
            raise NotFound(f"There is no folder {folder}. Check the path, or create it first.")
        core.ingest_all_pending()
        return saving.back_up(core.store, core.personas, target)

    def restore(
        self, path: PathLike | None = None, *, replace_files: bool = False, progress: Progress = silent
    ) -> restoring.Restored:
        """Add all that a backup holds, by default the home's latest. What is newer stays, and so does every erasure."""
        self.close()
        restored = restoring.restore(self._home, self._path(path) if path else None, replace_files, progress)
        core = self._core(progress)
        core.ingest_all_pending()
        scrubbing.scrub(core)
        core.index.finish_keywords(progress)
        self._wake()
        return restored
