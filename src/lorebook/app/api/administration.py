"""What may enter a home, its settings and health, and the hosts that use it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from lorebook import hosts
from lorebook.app.api.base import PathLike, operations
from lorebook.app.api.memory import MemoryApi
from lorebook.base import paths
from lorebook.base.errors import InvalidInput, NotFound, Refused
from lorebook.base.lazy import lazy_imports
from lorebook.base.progress import Progress, silent
from lorebook.base.settings import MULTILINGUAL_EMBEDDER, Value, checked
from lorebook.capture import pause_check, pauses
from lorebook.search.audit import trail

with lazy_imports():
    from lorebook.app.health import doctor, status, verdict
    from lorebook.base.values import findings
    from lorebook.distill import models
    from lorebook.hosts import contracts, setup
    from lorebook.search import embedders
    from lorebook.search.embedders import switching
    from lorebook.search.sources import registry


@operations
class AdministrationApi(MemoryApi):
    def pause(self, folder: PathLike | None = None) -> bool:
        """Stop capturing, everywhere or in one folder and those below it. False if that was so already."""
        return self._set_paused(True, folder)

    def resume(self, folder: PathLike | None = None) -> bool:
        """Undo `pause`. What was said in between stays out of memory, also in a back-fill."""
        return self._set_paused(False, folder)

    def configure(self, key: str, value: object, *, project: bool = False) -> Value:
        """Change a setting, for the home or for this project, and return it as it now applies. None unsets."""
        key = key.replace("_", "-")
        stays_local = "-" not in key and str(value or "off").startswith(("off", "local:"))
        if key.startswith(("embedder", "distiller")) and not stays_local:
            # One at a time, these could send memory, or one service's key, to another service.
            command = "semantic" if key.startswith("embedder") else "distill"
            raise Refused(f"{key} decides where memory is sent. Change it with `lorebook {command} configure`.")
        if key == "distiller":
            checked(key, value, models.check_distiller)
        if key == "default-persona" and value is not None:
            self.personas.path(str(value))
        if key in ("personas-folder", "claw-path") and value is not None:
            value = os.path.join(self._folder, os.path.expanduser(str(value)))
            if not os.path.isdir(value):
                raise NotFound(f"There is no folder {value}. Check the path, or create it first.")
        if key in ("default-persona", "project", "owners", "claw-agents"):
            # Turns that are waiting were said under the old setting.
            self._core().ingest_pending()
        (self._site().config if project else self.config).set({key: value}, for_project=project)
        return self._site().config.explain(key)

    def use_embedder(
        self,
        embedder: str,
        *,
        url: str | None = None,
        key: str | None = None,
        may_send: bool = False,
        query_prefix: str | None = None,
        passage_prefix: str | None = None,
    ) -> status.IndexStatus:
        """Switch embedders, if the new one works. One on another machine needs `may_send`.

        `multilingual` stands for a small model of many languages. Well-known models get their prefixes unasked.
        """
        embedder = MULTILINGUAL_EMBEDDER if embedder == "multilingual" else embedder
        choice = embedders.Choice(embedder, url, key, query_prefix, passage_prefix)
        switching.choose(self.config, choice, may_send=may_send)
        self._wake()
        return self.status().index

    def setting(self, key: str) -> Value:
        """A setting as it applies in this project, and where its value comes from."""
        return self._site().config.explain(key, models.check_distiller if key == "distiller" else None)

    def index(self, *, rebuild: bool = False, progress: Progress = silent) -> status.IndexStatus:
        """Finish all pending work, vectors included. `rebuild` first discards all that is derived."""
        if rebuild:
            self._kept.open(rebuild=True)
        core, config = self._core(progress), self.config
        warnings = core.ingest_all_pending()
        core.index.finish_keywords(progress)
        warnings += core.index.finish_vectors(config, progress)
        for source in registry.all_sources(core.store.database):
            problem = core.library.sync(source, self.view.checkout, progress=progress).problem
            warnings += [problem] if problem else core.library.index(source).finish_vectors(config, progress)
        warnings += core.refresh_projections(progress=progress)[1]
        indexed = status.index_status(core, config)
        return replace(indexed, warning=warnings[0]) if warnings else indexed

    def status(self) -> status.Status:
        core, view, _ = self._settled()
        return status.status(core, self._site(), view)

    def doctor(self, *, probe: bool = True) -> list[findings.Finding]:
        """The `probe` writes an entry, searches for it and forgets it."""
        return doctor.examine(self._home, self._folder, self._persona, self._domain, probe=probe)

    def health(self, *, thorough: bool = True) -> verdict.Health:
        """One verdict on `doctor`'s findings, without its probe. Unless it is `thorough`, only capture is checked."""
        place = self._home, self._folder, self._persona, self._domain
        return verdict.judge(doctor.examine(*place, probe=False, is_thorough=thorough), is_thorough=thorough)

    def install(self, host: str, *, dry_run: bool = False) -> setup.Report:
        """Give the host's plain command memory, changing only Lorebook's own entries in its settings."""
        return setup.install(self._home, hosts.get(host, "wiring"), dry_run=dry_run)

    def uninstall(self, host: str, *, dry_run: bool = False) -> setup.Report:
        return setup.uninstall(self._home, hosts.get(host, "wiring"), dry_run=dry_run)

    def launch(self, host: str, arguments: Sequence[str] = ()) -> contracts.Launch:
        """Prepare one run of a host with memory, and return the command that starts it."""
        launched = hosts.get(host, "launch")
        if untouched := setup.utility(launched, arguments):
            return untouched
        briefing = self.brief(limit=launched.launch.LAUNCH_LIMIT).text
        trail.record(self._home, self.view, "briefing", briefing)
        self._wake()
        return setup.prepare_launch(self._home, launched, self.view.persona, self.view.domain, briefing, arguments)

    def _set_paused(self, paused: bool, folder: PathLike | None) -> bool:
        core = self._core()
        core.ingest_pending()
        scope = pause_check.EVERYWHERE if folder is None else self._place(folder)
        if folder is not None and scope == pause_check.EVERYWHERE:
            raise InvalidInput(
                "Excluding that folder would exclude everything. To capture nothing at all, use `lorebook pause`."
            )
        return pauses.set_paused(core.store, paused, scope)

    def _place(self, folder: PathLike) -> str:
        """A Windows folder can be named on any system, for the sake of transcripts that come from there."""
        return paths.real(str(folder if paths.is_windows(str(folder)) else self._path(folder)))
