"""The checks of `doctor`. Each uses what it checks and names the fix, and one failure does not stop the others."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Literal

from lorebook import hosts
from lorebook.app.agents.briefing import persona_size
from lorebook.app.health.capture import connected_hosts, obstacles
from lorebook.app.health.layers import layers
from lorebook.app.health.probe import run_probe
from lorebook.app.health.status import index_status
from lorebook.base import failure_log, system, times
from lorebook.base.errors import InvalidInput, LorebookError
from lorebook.base.files import read_text
from lorebook.base.home import Home
from lorebook.base.markers import BRIEFING_LIMIT
from lorebook.base.settings import MULTILINGUAL_MEGABYTES, SETTINGS, Config
from lorebook.base.values.findings import Finding
from lorebook.base.values.formatting import counted
from lorebook.base.values.views import PERSONAL, View
from lorebook.capture import inbox
from lorebook.capture.importers.predecessors import leftover_hooks
from lorebook.core import Core
from lorebook.distill import models
from lorebook.distill.backlog import backlog
from lorebook.hosts import setup
from lorebook.hosts.host import Host
from lorebook.replication.erasure import scrubbing
from lorebook.search import providers
from lorebook.search.sources import registry
from lorebook.search.sources.probing import probe
from lorebook.store.database import storage_errors
from lorebook.store.memory.projects import Site, resolve_domain
from lorebook.store.state.rows import Call

# No folder can have this name, so no persona's view includes the probe.
_PROBE = View.of("/doctor", PERSONAL)


def examine(
    home: Home, folder: str, persona: str | None, domain: str | None, *, probe: bool, is_thorough: bool = True
) -> list[Finding]:
    """Opens the home for itself, since it must also work on one that cannot be opened.

    Unless it `is_thorough`, it makes only the checks that bear on capture, which take no time in any home.
    """
    doctor = _Doctor(home, folder, persona, domain)
    wiring = {host.name: partial(setup.check, home, host) for host in hosts.every("wiring")}
    checks: dict[str, Callable[[], Iterable[Finding]]] = {
        "settings": doctor.settings,
        "log": doctor.log,
        "persona": doctor.persona,
        "capture": doctor.capture,
        "search": doctor.search if probe else doctor.embedder,
        "distill": doctor.distill,
        "layers": lambda: layers(doctor.core, doctor.site.config, doctor.view, is_capturing=not doctor.obstacles),
        "sources": doctor.sources,
        "providers": lambda: providers.examine(doctor.config.providers()),
        "failures": doctor.failures,
        "old tools": lambda: leftover_hooks(doctor.config),
        **{host.name: partial(doctor.chat_host, host) for host in hosts.every("chats")},
        **wiring,
    }
    if not is_thorough:
        checks = {name: checks[name] for name in ("settings", "capture", *wiring)}
    findings: list[Finding] = []
    for name, check in checks.items():
        try:
            with storage_errors(home.root):
                findings += check()
        except LorebookError as error:
            fault = _finding(name, "fault", str(error))
            if fault.detail not in (finding.detail for finding in findings):
                findings.append(fault)
    if "core" in vars(doctor):
        doctor.core.close()
    return findings


def _finding(check: str, level: Literal["warning", "fault"], message: str) -> Finding:
    """Every error and warning ends with a sentence that gives the next step."""
    cause, _, fix = message.rpartition(". ")
    return Finding(check, level, f"{cause}." if cause else fix, fix)


class _Doctor:
    def __init__(self, home: Home, folder: str, persona: str | None, domain: str | None) -> None:
        self._home = home
        self._folder = folder
        self._persona = persona
        self._domain = domain

    @cached_property
    def core(self) -> Core:
        core = Core(self._home)
        core.refresh()
        return core

    @cached_property
    def config(self) -> Config:
        return Config(self._home, os.environ)

    @cached_property
    def site(self) -> Site:
        return self.core.locate(self.config, self._folder)

    @cached_property
    def view(self) -> View:
        return self.core.view(self.site, self._persona, self._domain)

    @cached_property
    def obstacles(self) -> list[Finding]:
        # Not the view's, which cannot be built if the persona is missing.
        domain = resolve_domain(self.core.store, self._domain)[0] if self._domain else self.site.domains[0]
        return list(obstacles(self.core, self.site, domain, connected_hosts(self._home)))

    def settings(self) -> Iterator[Finding]:
        for key in SETTINGS:
            self.config.explain(key, models.check_distiller if key == "distiller" else None)
        for key in self.config.unknown_keys():
            fix = f"Correct or remove it in {self._home.config}; `lorebook config show` lists the settings."
            yield Finding("settings", "warning", f"The setting {key!r} is unknown, and has no effect.", fix)
        if not system.is_private(self._home.folder()):
            fix = f"Run `{system.command_to_make_private(self._home.root)}`."
            yield Finding("settings", "warning", "Other users of this machine can look into the home.", fix)

    def log(self) -> Iterator[Finding]:
        log = self.core.store.log
        if problem := log.fault():
            yield Finding("log", "fault", f"{self._home.log} is damaged: {problem}", "Run `lorebook restore`.")
        elif scrubbing.is_due(self.core):
            yield Finding("log", "warning", "Erased text may still lie in some files.", "Run `lorebook maintain`.")
        else:
            yield Finding("log", "ok", f"{log.head():,} events, intact.")

    def persona(self) -> Iterator[Finding]:
        view = self.view
        persona = self.core.personas.describe(view.persona)
        for warning in self.core.ingest_pending(view.persona):
            yield _finding("persona", "warning", warning)
        owners = {persona for persona, domain in self.core.store.domains() if domain != PERSONAL}
        for name in sorted(owners - set(self.core.personas.ids())):
            fix = f"To read it, run `lorebook persona create {name}`."
            yield Finding("persona", "warning", f"There is memory of a persona {name!r}, which has no folder.", fix)
        yield Finding("persona", "ok", f"{persona.name} ({persona.id}), working in {view.domain}.")
        if (size := persona_size(self.core.reader(view))) > BRIEFING_LIMIT * 0.8:
            detail = f"The persona's own text is {size:,} bytes, and crowds memory out of the briefing."
            yield Finding("persona", "warning", detail, f"Shorten SOUL.md and IDENTITY.md in {persona.path}.")
        for file in filter(os.path.isfile, persona.path.rglob("*.md")):
            try:
                read_text(file)
            except InvalidInput:
                detail = f"{file} is not UTF-8, and is read as Windows-1252."
                yield Finding("persona", "warning", detail, "Save it as UTF-8.")

    def capture(self) -> Iterator[Finding]:
        tempfile.TemporaryFile(dir=self._home.folder("inbox")).close()
        findings = [_finding("capture", "fault", warning) for warning in self.core.ingest_pending()]
        if rejected := inbox.rejected(self._home):
            detail = f"{len(rejected)} of the hooks' records could not be read."
            findings.append(Finding("capture", "warning", detail, f"Look at {rejected[0]}, then delete it."))
        if not findings and all(obstacle.check != "capture" for obstacle in self.obstacles):
            yield Finding("capture", "ok", "Turns that arrive can be recorded, and none is waiting.")
        yield from (*findings, *self.obstacles)
        if self.site.config.awaits_consent_to_actions:
            detail = "Agents' commands, errors and edits are not kept, since this home began before they could be."
            fix = "Run `lorebook config set capture-actions full` and import your transcripts again, or set it to off."
            yield Finding("actions", "warning", detail, fix)

    def search(self) -> Iterator[Finding]:
        result = run_probe(self.core, _PROBE)
        yield Finding("search", "ok", f"An entry was written, found by {result.mode} search, and forgotten.")
        yield from self.embedder(result.warnings)

    def embedder(self, search_warnings: Iterable[str] = ()) -> Iterator[Finding]:
        if warning := (status := index_status(self.core, self.config)).warning or next(iter(search_warnings), None):
            yield _finding("search", "warning", warning)
        if status.suggests_multilingual:
            fix = f"Run `lorebook semantic configure multilingual`, which downloads {MULTILINGUAL_MEGABYTES} MB."
            yield Finding(
                "search", "warning", "Much of this history is not in English, and the model knows only English.", fix
            )

    def distill(self) -> Iterator[Finding]:
        store, persona = self.core.store, self.view.persona
        found = backlog(store, persona, self.core.domains(persona))
        if models.distiller(self.config) == "off":
            if found.waiting:
                detail = f"No model is chosen. Waiting to be distilled: {counted(found.waiting, 'message')}."
                fix = 'Run `lorebook distill configure MODEL --history`, or ask your agent to "organize my memories".'
                yield Finding("distill", "ok", f"{detail} {fix}")
            return
        if not (found.stalled or found.set_aside):
            yield Finding("distill", "ok", f"{found.applied:,} messages are distilled, and none is overdue.")
            return
        failed = [call for call in store.table(Call).find() if call.outcome not in (None, "ok")]
        last = max(failed, key=lambda call: call.time).outcome if failed else None
        cause = f"The last failure: {last}" if found.set_aside else "Turns have waited for over a day."
        detail = f"Distillation is stalled, with {found.set_aside:,} messages set aside. {cause}"
        yield Finding("distill", "warning", detail, "Run `lorebook distill --all --retry`.")

    def sources(self) -> Iterator[Finding]:
        view = self.view
        for source in registry.of_any_kind(self.core.store.database, view):
            if problem := (status := self.core.library.sync(source, view.checkout)).problem:
                yield _finding("sources", "warning", problem)
            elif source.is_notes:
                notes = f"{counted(status.files, 'note')}; {sum(status.skipped.values()):,} skipped"
                yield Finding("sources", "ok", f"{source.name}: {notes}.")
            elif citation := probe(self.core.library, self.config, view.persona, source.name):
                files = counted(status.files, "file")
                yield Finding("sources", "ok", f"{source.name}: {files}; read back [{citation.id}].")
            else:
                fix = "`lorebook source list` says what was skipped; `lorebook index --rebuild` indexes it again."
                yield Finding("sources", "warning", f"A search of {source.name} found nothing.", fix)

    def chat_host(self, host: Host) -> Iterable[Finding]:
        return host.chats.examine(self._home, self.config)

    def failures(self) -> Iterator[Finding]:
        if failures := failure_log.recent(self._home, since=times.now() - 7 * times.DAY):
            time, what = failures[-1]
            when = f"{times.to_datetime(time).astimezone():%Y-%m-%d %H:%M}"
            detail = f"Hooks and the worker failed {counted(len(failures), 'time')} this week; last at {when}, {what}"
            fix = (
                f"See {self._home.path('trace.jsonl')}, and delete it once the cause is gone. "
                "`lorebook import` of the host's folder recovers any turn that was missed."
            )
            yield Finding("failures", "warning", detail, fix)
