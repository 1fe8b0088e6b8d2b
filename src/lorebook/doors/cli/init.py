"""`lorebook init`: the first run."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from lorebook import hosts
from lorebook.app.api import Lorebook
from lorebook.base.errors import LorebookError
from lorebook.base.values.turns import Tally
from lorebook.capture.importers.discovery import recognised_files
from lorebook.capture.importers.predecessors import data_on_this_machine
from lorebook.capture.importers.run import ImportReport
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, show
from lorebook.doors.cli.imports import describe_import
from lorebook.doors.cli.sources import add_and_try, source_option
from lorebook.hosts.openclaw.client import OpenClaw
from lorebook.hosts.setup import Report, is_present
from lorebook.personas.folders import SAMPLES


@dataclass
class _Found:
    """A host on this machine, and what was done about it."""

    host: str
    folder: Path
    transcripts: int
    install: Report | None = None
    backfill: ImportReport | None = None
    error: str | None = None


@dataclass
class _Other:
    """Another tool's data on this machine."""

    tool: str
    path: Path
    imported: ImportReport | None = None


@click.command()
@click.option("--yes", is_flag=True, help="Install into every host that is found, and back-fill its transcripts.")
@click.option("--dry-run", is_flag=True, help="Say what --yes would do, and change nothing.")
@click.option("--persona", metavar="ID", help="Make this the default persona.")
@source_option
@common.json_option
def init(yes: bool, dry_run: bool, persona: str | None, source: str | None) -> None:
    """Choose a persona, wire the hosts, bring in their history.

    With no terminal and no --yes, it makes the home and the personas, and touches no host.

    Example: lorebook init --dry-run
    """
    book = common.open_book()
    asks = common.can_ask() and not (yes or dry_run)
    if not dry_run:
        # First, so that nothing is added to a home that cannot be opened.
        book.setting("default-persona")
        book.personas.add_samples()
        if persona := persona or (_ask_for_persona(book) if asks else None):
            book.configure("default-persona", persona)
        book.brief()
    elif persona and persona not in os.listdir(SAMPLES):
        book.personas.path(persona)
    persona = persona or book.config.default_persona

    added, lines = add_and_try(book, source, dry_run=dry_run)
    found = [_look_at(host) for host in hosts.HOSTS if is_present(host)]
    for one in found:
        title = hosts.HOSTS[one.host]
        history = f"Bring in {counted(one.transcripts, 'transcript')} from {title}?"
        try:
            if yes or dry_run or (asks and _agrees(f"Give the plain `{one.host}` command memory?")):
                one.install = book.install(one.host, dry_run=dry_run)
                common.warn(one.install.notices)
        except LorebookError as error:
            one.error = str(error)
        if one.transcripts and not dry_run and (yes or (asks and _agrees(history))):
            one.backfill = _bring_in(book, one.folder)

    others = [_Other(*one) for one in data_on_this_machine(OpenClaw(book.config).folder)]
    for other in others:
        if not dry_run and (yes or (asks and _agrees(f"Bring in what {other.tool} has, from {other.path}?"))):
            other.imported = _bring_in(book, other.path)
        done = (
            list(describe_import(other.imported))
            if other.imported
            else [f"`lorebook import {other.path}` brings it in."]
        )
        lines += [f"{other.tool}: found.", *(f"  {line}" for line in done)]
    result = {"others": others, "home": book.home, "persona": persona, "dry_run": dry_run, "hosts": found}
    show(result | added, [*lines, *(_plan(book, found) if dry_run else _summary(book, str(persona), found))])
    if errors := [one.error for one in found if one.error]:
        raise click.ClickException(" ".join(errors))


def _bring_in(book: Lorebook, path: Path) -> ImportReport | None:
    """A failure holds up nothing else."""
    try:
        with common.progress_bar() as progress:
            report = book.import_paths(path, progress=progress)
    except LorebookError as error:
        common.warn([str(error)])
        return None
    common.warn(report.warnings)
    return report


def _look_at(host: str) -> _Found:
    folder = hosts.transcript_folder(host)
    return _Found(host, folder, len(recognised_files(folder, Tally())))


def _ask_for_persona(book: Lorebook) -> str:
    click.echo("A persona is who your agent is. Each has a memory of its own.\n", err=True)
    ids = book.personas.ids()
    for one in map(book.personas.describe, ids):
        click.echo(common.harmless(f"  {one.id:10} {one.description}"), err=True)
    current = book.config.default_persona
    return str(click.prompt("\nDefault persona", current, type=click.Choice(ids), show_choices=False, err=True))


def _agrees(question: str) -> bool:
    return click.confirm(question, default=True, err=True)


def _plan(book: Lorebook, found: list[_Found]) -> Iterator[str]:
    yield f"Would set up {book.home}."
    for one in found:
        yield f"{hosts.HOSTS[one.host]}: would bring in {counted(one.transcripts, 'transcript')}."
        for change in one.install.changed if one.install else ():
            yield f"  would {change.action} {change.path}"


def _summary(book: Lorebook, persona: str, found: list[_Found]) -> Iterator[str]:
    yield f"Lorebook lives in {book.home}. The default persona is {persona}."
    if not found:
        yield f"None of these was found: {', '.join(hosts.HOSTS.values())}."
    for one in found:
        wired = "installed" if one.install else f"found; `lorebook install {one.host}` gives it memory"
        yield f"\n{hosts.HOSTS[one.host]}: {wired}."
        if one.backfill:
            yield from (f"  {line}" for line in describe_import(one.backfill))
        elif one.transcripts:
            yield f"  `lorebook import {one.folder}` brings in its {counted(one.transcripts, 'transcript')}."
    yield "\nTry next, in one of your projects:"
    tips = {f"lorebook {found[0].host}": "start a session with memory"} if found else {}
    tips |= {
        'lorebook search "..."': "find what was said; --all looks in every project",
        "lorebook brief": "read what an agent is told",
        "lorebook index": "fetch the 23 MB model for search by meaning now, and not in the background",
        "lorebook doctor": "check that all of it works",
    }
    if not book.config.embedder.startswith("local:"):
        del tips["lorebook index"]
    yield from (f"  {command:23} {purpose}" for command, purpose in tips.items())
