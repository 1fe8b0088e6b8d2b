"""Daily maintenance. Each step is safe to repeat and calls no model, and one that fails does not stop the rest."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lorebook.base import times
from lorebook.base.errors import LorebookError, Unavailable
from lorebook.base.home import Home
from lorebook.base.lazy import lazy_imports
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.core import Core
from lorebook.distill import rule_learning
from lorebook.replication.backups import saving
from lorebook.replication.erasure import retention
from lorebook.replication.erasure.scrubbing import scrub
from lorebook.search.audit import trail
from lorebook.search.sources import registry
from lorebook.store.database import storage_errors
from lorebook.store.memory import usage
from lorebook.store.memory.consistency import inconsistencies
from lorebook.store.memory.domains import kept_days

with lazy_imports():
    from lorebook.replication.sync import mirrors, remotes

_STAMP, _CONFIRMED = "maintained", "clock-confirmed"
_CONFIRM = " If it is right, sync with a machine that is in use, or set `lorebook retention` again."
_SUSPICIOUS_GAP_DAYS = 90
"""A gap of this many days between runs may well mean that the clock is wrong."""


@dataclass
class DomainReport:
    persona: str
    domain: str
    tiers: dict[usage.Tier, int] = field(default_factory=dict)
    expired: int = 0
    rule_candidates: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass
class Report:
    """`projections` counts the pages written or removed. `failures` are those of the home as a whole."""

    ok: bool = True
    domains: list[DomainReport] = field(default_factory=list)
    projections: int = 0
    scrubbed: bool = False
    backup: Path | None = None
    failures: list[str] = field(default_factory=list)

    def all_failures(self) -> list[str]:
        return [*self.failures, *(failure for domain in self.domains for failure in domain.failures)]


def maintain(core: Core, progress: Progress = silent) -> Report:
    report, store = Report(), core.store
    with Lock(core.home, "maintain"):
        with _step(core, "recording", report.failures):
            report.failures += core.ingest_all_pending(in_full=False)
        is_intact, days_since = False, _days_since_confirmed(core)
        with _step(core, "validation", report.failures):
            if fault := store.log.fault():
                raise Unavailable(f"{core.home.log} is damaged: {fault}. Run `lorebook restore`.")
            is_intact = True
        for persona, domain in (pair for pair in store.domains() if not pair[0].startswith("/")):
            report.domains.append(result := DomainReport(persona, domain))
            with _step(core, "rules", result.failures):
                result.rule_candidates = rule_learning.propose(store, persona, domain)
            with _step(core, "retention", result.failures):
                if days_since < _SUSPICIOUS_GAP_DAYS:
                    result.expired = retention.expire(core, persona, domain)
                elif kept_days(store.database, persona, domain):
                    result.warnings.append(
                        f"By the clock, maintenance last ran {days_since:,} days ago, so nothing has expired. "
                        "Check the date." + (_CONFIRM if _is_shared(core) else " The next run will trust the clock.")
                    )
            with _step(core, "tiers", result.failures):
                result.tiers = usage.tiers(store.database, persona, domain)
            with _step(core, "validation", result.failures):
                result.warnings += inconsistencies(store.database, persona, domain)
        with _step(core, "projections", report.failures):
            refreshed, warnings = core.refresh_projections(thorough=True, progress=progress)
            report.projections = refreshed.written + refreshed.removed
            report.failures += warnings
        with _step(core, "erasure", report.failures):
            report.scrubbed = scrub(core)
        with _step(core, "audit trail", report.failures):
            trail.rotate(core.home)
        with _step(core, "sources", report.failures):
            for source in registry.all_sources(store.database):
                if source.is_cloned and (problem := core.library.sync(source, fetch=True).problem):
                    report.failures.append(f"{source.name}: {problem}")
        with _step(core, "mirrors", report.failures):
            _reset_mirrors(core, report.failures)
        # A damaged log must not push the last good backups out.
        with _step(core, "backup", report.failures):
            if is_intact and (backup := saving.rotate(store, core.personas)):
                report.backup = backup.path
        with _step(core, "journals", report.failures):
            store.log.database.empty_journal()
            store.database.empty_journal()
        _record_run(core.home)
        # An expiry reaches every machine, so there a second round with the same clock proves nothing.
        if days_since < _SUSPICIOUS_GAP_DAYS or not _is_shared(core):
            confirm_clock(core)
    report.ok = not report.all_failures()
    return report


def is_due(home: Home) -> bool:
    """Maintenance is due a day after the last run or, in a new home, a day after this was first called."""
    return abs(_time_since_last_run(home)) > times.DAY


def _reset_mirrors(core: Core, failures: list[str]) -> None:
    if not Path(core.home.path("remotes")).is_dir():
        return
    for name in (remote.name for remote in remotes.listed(core.home) if remote.daily):
        with _step(core, f"mirror {name}", failures):
            failures += mirrors.reset(core, name).failures


def _time_since_last_run(home: Home) -> int:
    if not (file := Path(home.run, _STAMP)).exists():
        _record_run(home)
    return times.now() - times.modified(file)


def confirm_clock(core: Core) -> None:
    _record_run(core.home, _confirmation(core))


def _confirmation(core: Core) -> str:
    """What a home believed before it heard from any other machine does not count afterwards."""
    return _CONFIRMED if core.store.log.last_heard() else f"{_CONFIRMED}-alone"


def _days_since_confirmed(core: Core) -> int:
    """Since the clock last agreed with an earlier round, with the user, or with another machine's latest event."""
    file = Path(core.home.run, _confirmation(core))
    known = [core.store.log.last_heard(), times.modified(file) if file.exists() else None]
    if not any(known):
        return _time_since_last_run(core.home) // times.DAY
    return (times.now() - max(filter(None, known))) // times.DAY


def _is_shared(core: Core) -> bool:
    return any(Path(core.home.path("remotes")).glob("*"))


def _record_run(home: Home, name: str = _STAMP) -> None:
    (file := Path(home.run, name)).touch()
    os.utime(file, ns=(now := times.now() * 10**6, now))


@contextmanager
def _step(core: Core, name: str, failures: list[str]) -> Iterator[None]:
    try:
        with storage_errors(core.home.root):
            yield
    except LorebookError as error:
        failures.append(f"{name}: {error}")
    except Exception as error:
        failures.append(f"{name}: unexpected {type(error).__name__}: {error}. Please report it.")
