"""`lorebook status`, `doctor`, `index` and `worker`."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from lorebook.app.api import Lorebook
from lorebook.app.health.status import IndexStatus, Status
from lorebook.app.worker import control
from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, harmless, open_book, show
from lorebook.doors.cli.screen import bold, day_and_time, short_path
from lorebook.doors.cli.terminal_layout import host_title

if TYPE_CHECKING:
    from lorebook.doors.server.guest import Overview

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@common.command(shared=common.REMOTE_VIEW)
def status() -> None:
    """Show how much is stored, and what is still being processed.

    Example: lorebook status --json
    """
    if isinstance(book := common.open_memory(), Lorebook):
        found = book.status()
        common.warn([found.index.warning])
        if common.screen():
            return _table(found, _status_in_words(found))
        common.warn(f"{obstacle.detail} {obstacle.fix}" for obstacle in found.obstacles)
        return _table(found, _status(found))
    return _table(overview := book.overview(), _overview(overview))


@common.command()
@common.persona_option
def doctor() -> None:
    """Check that everything works, and say how to fix what does not.

    It exits with 1 if it finds a fault, and with 0 if there are only warnings.

    Example: lorebook doctor
    """
    # Opening with a persona would fail on the very faults that this is meant to explain.
    if persona := click.get_current_context().meta.pop("persona"):
        os.environ["LOREBOOK_PERSONA"] = persona
    findings = open_book().doctor()
    is_well = all(finding.level != "fault" for finding in findings)
    show({"ok": is_well, "findings": findings}, map(_finding, findings))
    if not is_well:
        raise SystemExit(1)


@common.command()
@click.option(
    "--rebuild", is_flag=True, help="Delete the search indexes and other derived data first, and build them again."
)
def index(rebuild: bool) -> None:
    """Finish indexing now, instead of in the background.

    The first run downloads the embedding model (23 MB).

    Example: lorebook index --rebuild
    """
    with common.progress_bar() as progress:
        found = open_book().index(rebuild=rebuild, progress=progress)
    common.warn([found.warning])
    show(found, f"{_index(found)}.")


@common.group()
def worker() -> None:
    """Check on the background process, or stop it.

    This worker makes hooks and searches faster. It starts when it is needed, and exits when it is idle. Set
    LOREBOOK_WORKER=off to run without it.

    Example: lorebook worker stop
    """


@worker.command("status")
def worker_status() -> None:
    """Say whether the worker is running.

    Example: lorebook worker status
    """
    found = control.status(Home())
    show(found, f"The worker is {_worker(found)}.")


@worker.command()
def stop() -> None:
    """Stop the worker. The next hook or search starts another.

    Example: lorebook worker stop
    """
    stopped = control.stop(Home())
    show({"stopped": stopped}, "The worker has stopped." if stopped else "The worker was not running.")


def _table(value: object, rows: Iterator[tuple[str, str]]) -> None:
    shown = [(name, harmless(text)) for name, text in rows if text]
    if screen := common.screen():
        return show(value, screen.table((bold(name), text) for name, text in shown))
    return show(value, (f"{name:9} {text}" for name, text in shown))


def _overview(found: "Overview") -> Iterator[tuple[str, str]]:
    yield "Token", f"{found.token}, with {found.access} access to tenant {found.tenant}"
    yield "Persona", f"{found.persona}, writing in {found.domain}"
    yield from ((kind.title(), f"{getattr(found, kind):,}") for kind in ("messages", "entries", "notes"))
    yield from _domains(found.domains)


def _domains(counts: dict[str, int]) -> Iterator[tuple[str, str]]:
    return (("" if place else "Domains", f"{name} {count:,}") for place, (name, count) in enumerate(counts.items()))


def _status_in_words(found: Status) -> Iterator[tuple[str, str]]:
    yield "Home", short_path(found.home)
    yield "Persona", found.persona
    yield "Here", found.domain
    yield "Capture", "\n".join(f"{obstacle.detail} {obstacle.fix}" for obstacle in found.obstacles) or "on"
    yield "Excluded", "\n".join(map(short_path, found.excluded))
    yield "Incoming", f"{counted(found.waiting, 'record')} from hooks, not stored yet" * bool(found.waiting)
    last = f", the last from {day_and_time(found.last_message)}" if found.last_message else ""
    yield "Messages", f"{found.messages:,} in {counted(found.sessions, 'session')}{last}"
    yield "By host", ", ".join(f"{count:,} from {host_title(host)}" for host, count in found.hosts.items())
    yield "Entries", f"{found.entries:,}"
    yield "Notes", f"{found.notes:,}"
    yield "Domains", "\n".join(f"{name} has {counted(count, 'item')}" for name, count in found.domains.items())
    yield "Search", _searchable(found.index)
    backlog = found.backlog
    if found.distiller == "off":
        yield "Distilling", "off, and search does not need it. `lorebook distill configure` turns it on."
    else:
        yield "Distilling", f"by {found.distiller}, which has used {found.tokens_today:,} tokens today"
    if found.distiller != "off" or backlog.applied:
        failed = f", {backlog.set_aside:,} set aside after failures" * bool(backlog.set_aside)
        yield "", f"{counted(backlog.applied, 'message')} done, {backlog.waiting:,} waiting{failed}"
    yield "Review", f"{counted(found.candidates, 'proposal')} here. Run `lorebook review`." * bool(found.candidates)
    yield "Recalled", f"{counted(found.retrieved, 'item')} so far, of which agents have cited {found.used:,}"
    yield "Worker", _worker(found.worker) + "; it starts when it is needed" * (not found.worker.running)


def _searchable(index: IndexStatus) -> str:
    by_meaning = "Search by meaning is not in use" if index.embedded is None else f"{index.embedded:,} by meaning"
    by_keyword = f"of {counted(index.passages, 'passage')} in this home, {index.indexed:,} are indexed by keyword"
    return f"{by_keyword}{'.' if index.embedded is None else ' and'} {by_meaning}."


def _status(found: Status) -> Iterator[tuple[str, str]]:
    """Scripts read these rows, so their wording stays."""
    yield "Home", found.home
    yield "Persona", f"{found.persona}, here in {found.domain}"
    last = f", the last on {found.last_message.astimezone():%Y-%m-%d at %H:%M}" if found.last_message else ""
    yield "Messages", f"{found.messages:,} in {counted(found.sessions, 'session')}{last}"
    yield "Entries", f"{found.entries:,}"
    yield "Notes", f"{found.notes:,}"
    yield "Hosts", ", ".join(f"{host} {count:,}" for host, count in found.hosts.items())
    yield from _domains(found.domains)
    yield "Capture", ("paused" if found.paused else "on") + (f", {found.waiting:,} waiting" if found.waiting else "")
    yield "Excluded", ", ".join(found.excluded)
    yield "Index", _index(found.index)
    backlog = found.backlog
    age = f", the oldest from {backlog.oldest.astimezone():%F}" if backlog.oldest else ""
    yield "Distilled", f"{backlog.applied:,} applied, {backlog.waiting:,} waiting, {backlog.set_aside:,} set aside{age}"
    if found.distiller != "off":
        yield "Model", f"{found.distiller}, {found.tokens_today:,} tokens today"
    elif backlog.waiting:
        yield "Model", "none, so nothing is distilled by itself; `lorebook distill configure` chooses one"
    yield "Review", f"{found.candidates:,} proposed; run `lorebook review`" if found.candidates else ""
    yield "Use", f"{found.retrieved:,} retrieved, {found.used:,} cited in replies"
    yield "Worker", _worker(found.worker)


def _index(found: IndexStatus) -> str:
    return f"{counted(found.passages, 'passage')}: {found.indexed:,} indexed, {found.embedded or 0:,} embedded"


def _worker(found: control.WorkerStatus) -> str:
    return f"{'indexing' if found.indexing else 'running'} (process {found.pid})" if found.running else "not running"


def _finding(finding: Finding) -> str:
    level = click.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
    if screen := common.screen():
        text = harmless("\n".join(filter(None, (finding.detail, finding.fix))))
        # The four layers of memory are checked as L0 to L3, and each one's detail says what it holds.
        name = "memory" if re.fullmatch(r"L\d", finding.check) else finding.check
        return "\n".join(screen.wrap(text, f"{level}{name:9} "))
    fix = f"\n{'':18}{finding.fix}" if finding.fix else ""
    return level + harmless(f"{finding.check:9} {finding.detail}{fix}")
