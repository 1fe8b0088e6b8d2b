"""`lorebook init`: the first run."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from lorebook import hosts
from lorebook.app.api import Lorebook
from lorebook.base.errors import LorebookError
from lorebook.base.settings import MULTILINGUAL_MEGABYTES
from lorebook.base.values.turns import Tally
from lorebook.capture.importers.discovery import recognised_files
from lorebook.capture.importers.predecessors import data_on_this_machine
from lorebook.capture.importers.run import ImportReport
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, show
from lorebook.doors.cli.imports import describe_import
from lorebook.doors.cli.sources import add_and_try, source_option
from lorebook.hosts.host import Host
from lorebook.hosts.setup import Report, is_on_path, is_present
from lorebook.personas.folders import SAMPLES

_ACTIONS_OFFER = (
    "Lorebook can now also remember what agents did: their commands, up to eight error lines of each, the paths that "
    "they edited, and their subagents' reports. Secrets are removed first. This home has kept no tool output so far."
)


@dataclass
class _Found:
    """A host on this machine, and what was done about it."""

    host: str
    folder: Path | None
    transcripts: int
    install: Report | None = None
    backfill: ImportReport | None = None
    error: str | None = None


@dataclass
class _Other:
    """Another tool's data on this machine, or the history of a host that `init` cannot wire."""

    tool: str
    path: Path
    imported: ImportReport | None = None


@common.command()
@click.option("--yes", is_flag=True, help="Install into every host that is found, and back-fill its transcripts.")
@click.option("--dry-run", is_flag=True, help="Say what --yes would do, and change nothing.")
@click.option("--persona", metavar="ID", help="Make this the default persona.")
@source_option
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
        if asks and book.config.awaits_consent_to_actions:
            click.echo(f"{_ACTIONS_OFFER}\n", err=True)
            book.configure("capture-actions", "full" if _agrees("Keep those too?") else "off")
    elif persona and persona not in os.listdir(SAMPLES):
        book.personas.path(persona)
    persona = persona or book.config.default_persona

    added, lines = add_and_try(book, source, dry_run=dry_run)
    wirable = filter(is_present, hosts.every("wiring"))
    found = [_set_up(book, host, yes=yes, asks=asks, dry_run=dry_run) for host in wirable]

    others = [_Other(tool, path) for tool, path in data_on_this_machine(book.config)]
    for other in others:
        if not dry_run and (yes or (asks and _agrees(f"Bring in what {other.tool} has, from {other.path}?"))):
            other.imported = _bring_in(book, other.path)
        done = describe_import(other.imported) if other.imported else [f"`lorebook import {other.path}` brings it in."]
        lines += [f"{other.tool}: found.", *(f"  {line}" for line in done)]
    offers = (
        []
        if dry_run
        else [*_offer_languages(book, asks=asks), *_offer_distilling(book, asks=asks), *_proposed_rules(book)]
    )
    result = {"others": others, "home": book.home, "persona": persona, "dry_run": dry_run, "hosts": found}
    ending = _plan(book, found) if dry_run else _summary(book, str(persona), found, offers)
    show(result | added, [*lines, *ending])
    if errors := [outcome.error for outcome in found if outcome.error]:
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


def _set_up(book: Lorebook, host: Host, *, yes: bool, asks: bool, dry_run: bool) -> _Found:
    folder = host.history.folder(book.config)
    found = _Found(host.name, folder, len(recognised_files(folder, Tally())) if folder else 0)
    question = f"Give the plain `{host.program}` command memory?"
    try:
        if yes or dry_run or (asks and _agrees(question)):
            found.install = book.install(host.name, dry_run=dry_run)
            common.warn(found.install.notices)
    except LorebookError as error:
        found.error = str(error)
    question = f"Bring in {counted(found.transcripts, 'transcript')} from {host.title}?"
    if folder and found.transcripts and not dry_run and (yes or (asks and _agrees(question))):
        found.backfill = _bring_in(book, folder)
    return found


def _offer_languages(book: Lorebook, *, asks: bool) -> Iterator[str]:
    if not book.status().index.suggests_multilingual:
        return
    if asks and _agrees(f"Much of your history is not in English. Fetch a model for it ({MULTILINGUAL_MEGABYTES} MB)?"):
        try:
            book.use_embedder("multilingual")
            return
        except LorebookError as error:
            common.warn([str(error)])
    yield "Much of your history is not in English. `lorebook semantic configure multilingual` searches it better."


def _offer_distilling(book: Lorebook, *, asks: bool) -> Iterator[str]:
    """Only an answer on a terminal spends tokens. `--yes` does not."""
    if book.config.distiller != "off" or not (host := next(filter(is_on_path, hosts.every("headless")), None)):
        return
    model, history = f"{host.name}:{host.headless.SMALL_MODEL}".rstrip(":"), book.estimate_history()
    if asks:
        past = f"Your history is about {history.estimated_tokens:,} tokens, and the latest sessions come first. "
        click.echo(
            f"\n{host.title} can distill each finished session into decisions, fixes and a summary for the next one. "
            f"That sends your turns from every host to it, on your account.\n{past * bool(history.batches)}"
            f"It spends at most {book.config.distill_daily_tokens:,} tokens a day. "
            "`lorebook distill configure off` stops it.\n",
            err=True,
        )
    if asks and click.confirm(f"Shall {host.title} distill in the background?", default=False, err=True):
        try:
            book.use_distiller(model, history=True, check=True)
        except LorebookError as error:
            common.warn([str(error)])
        else:
            yield f"{host.title} distills in the background. `lorebook status` shows how far it is."
            return
    waiting = f"{counted(history.messages, 'message waits', 'messages wait')} to be distilled. " * bool(
        history.messages
    )
    yield f"{waiting}`lorebook distill configure {model} --history` has {host.title} distill in the background."


def _proposed_rules(book: Lorebook) -> Iterator[str]:
    if proposed := book.propose_rules():
        yield f"From what you keep asking for, {counted(len(proposed), 'rule')} to look at: `lorebook review --all`."


def _ask_for_persona(book: Lorebook) -> str:
    click.echo("A persona is who your agent is. Each has a memory of its own.\n", err=True)
    ids = book.personas.ids()
    for persona in map(book.personas.describe, ids):
        click.echo(common.harmless(f"  {persona.id:10} {persona.description}"), err=True)
    current = book.config.default_persona
    return str(click.prompt("\nDefault persona", current, type=click.Choice(ids), show_choices=False, err=True))


def _agrees(question: str) -> bool:
    return click.confirm(question, default=True, err=True)


def _plan(book: Lorebook, found: list[_Found]) -> Iterator[str]:
    yield f"Would set up {book.home}."
    for outcome in found:
        yield f"{hosts.get(outcome.host).title}: would bring in {counted(outcome.transcripts, 'transcript')}."
        for change in outcome.install.changed if outcome.install else ():
            yield f"  would {change.action} {change.path}"


def _summary(book: Lorebook, persona: str, found: list[_Found], offers: list[str]) -> Iterator[str]:
    yield f"Lorebook lives in {book.home}. The default persona is {persona}."
    if not found:
        yield f"None of these was found: {', '.join(host.title for host in hosts.every('wiring'))}."
    for outcome in found:
        wired = "installed" if outcome.install else f"found; `lorebook install {outcome.host}` gives it memory"
        yield f"\n{hosts.get(outcome.host).title}: {wired}."
        if outcome.backfill:
            yield from (f"  {line}" for line in describe_import(outcome.backfill))
        elif outcome.transcripts:
            yield f"  `lorebook import {outcome.folder}` brings in its {counted(outcome.transcripts, 'transcript')}."
    yield from (f"\n{line}" for line in offers)
    yield "\nTry next, in one of your projects:"
    launchable = [outcome.host for outcome in found if hosts.get(outcome.host).has("launch")]
    tips = {f"lorebook {launchable[0]}": "start a session with memory"} if launchable else {}
    tips |= {
        'lorebook search "..."': "find what was said; --all looks in every project",
        "lorebook brief": "read what an agent is told",
        "lorebook index": "fetch the 23 MB model for search by meaning now, and not in the background",
        "lorebook doctor": "check that all of it works",
    }
    if not book.config.embedder.startswith("local:"):
        del tips["lorebook index"]
    yield from (f"  {command:23} {purpose}" for command, purpose in tips.items())
