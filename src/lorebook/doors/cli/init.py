"""`lorebook init`: the first run."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from lorebook import hosts
from lorebook.app.api import Lorebook
from lorebook.base.errors import LorebookError
from lorebook.base.settings import MULTILINGUAL_MEGABYTES
from lorebook.base.values.formatting import counted, listed
from lorebook.base.values.turns import Tally
from lorebook.capture.importers.discovery import recognised_files
from lorebook.capture.importers.predecessors import data_on_this_machine
from lorebook.capture.importers.run import ImportReport
from lorebook.doors.cli import common, summary
from lorebook.doors.cli.common import harmless, show
from lorebook.doors.cli.imports import describe_import
from lorebook.doors.cli.screen import bold, short_path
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

    @property
    def title(self) -> str:
        return hosts.get(self.host).title


@dataclass
class _Other:
    """Another tool's data on this machine, or the history of a host that `init` cannot wire."""

    tool: str
    path: Path
    imported: ImportReport | None = None


@common.command()
@click.option("--yes", is_flag=True, help="Import the history and install into every host, without asking.")
@click.option("--dry-run", is_flag=True, help="Say what --yes would do, and change nothing.")
@click.option("--persona", metavar="ID", help="Make this the default persona.")
@source_option
def init(yes: bool, dry_run: bool, persona: str | None, source: str | None) -> None:
    """Set up: import your history and install into your hosts.

    It asks before each step, and you can run it again at any time. Without a terminal or --yes, it only creates
    Lorebook's own folder and says what it found. --yes never spends tokens.

    Example: lorebook init --dry-run
    """
    book = common.open_book()
    asks = common.can_ask() and not (yes or dry_run)
    if not dry_run:
        _prepare_home(book, persona, asks=asks)
    elif persona and persona not in os.listdir(SAMPLES):
        book.personas.path(persona)
    added, lines = add_and_try(book, source, dry_run=dry_run)

    found = [_look_for_history(book, host) for host in filter(is_present, hosts.every("wiring"))]
    others = [_Other(tool, path) for tool, path in data_on_this_machine(book.config)]
    imports = not dry_run and (yes or (asks and _agrees_to_import(found, others)))
    if yes or dry_run or (asks and _agrees_to_install(book, found)):
        for outcome in found:
            _install(book, outcome, dry_run=dry_run)
    if imports:
        for outcome in found:
            outcome.backfill = _bring_in(book, outcome.folder) if outcome.folder and outcome.transcripts else None
        for other in others:
            other.imported = _bring_in(book, other.path)

    persona = persona or book.config.default_persona
    result = {"others": others, "home": book.home, "persona": persona, "dry_run": dry_run, "hosts": found}
    if dry_run:
        lines += [*_plan(book, found), *_describe_others(others)]
    else:
        offers = [*_offer_languages(book, asks=asks), *_offer_distilling(book, asks=asks)]
        book.propose_rules()
        lines += [] if common.wants_json() else _ending(book, found, others, offers)
    show(result | added, lines)
    if errors := [outcome.error for outcome in found if outcome.error]:
        raise click.ClickException(" ".join(errors))


def _prepare_home(book: Lorebook, persona: str | None, *, asks: bool) -> None:
    # First, so that nothing is added to a home that cannot be opened.
    book.setting("default-persona")
    book.personas.add_samples()
    if persona:
        book.configure("default-persona", persona)
    book.brief()
    if asks and book.config.awaits_consent_to_actions:
        book.configure("capture-actions", "full" if _agrees(_ACTIONS_OFFER, "Keep those too?") else "off")


def _look_for_history(book: Lorebook, host: Host) -> _Found:
    folder = host.history.folder(book.config)
    return _Found(host.name, folder, len(recognised_files(folder, Tally())) if folder else 0)


def _agrees_to_import(found: list[_Found], others: list[_Other]) -> bool:
    histories = [f"{counted(it.transcripts, 'transcript')} from {it.title}" for it in found if it.transcripts]
    histories += [f"the data of {other.tool} in {short_path(other.path)}" for other in others]
    return bool(histories) and _agrees(
        f"Found {listed(histories)}. Importing lets you and your agents search this history. "
        "Recognised secrets are removed first, and the originals are not changed.",
        "Import your history?",
    )


def _agrees_to_install(book: Lorebook, found: list[_Found]) -> bool:
    """Where installing would change nothing, there is nothing to ask."""
    if not (titles := [outcome.title for outcome in found if not _is_installed(book, outcome.host)]):
        return True
    return _agrees(
        f"Lorebook can remember your new sessions in {listed(titles)}, and remind the agent of earlier work. "
        "For that it adds hooks and memory tools to the host's settings, after making a backup. "
        "`lorebook uninstall HOST` removes them.",
        f"Install into {titles[0] if len(titles) == 1 else 'these hosts'}?",
    )


def _is_installed(book: Lorebook, host: str) -> bool:
    try:
        return not book.install(host, dry_run=True).changed
    except LorebookError:
        return False


def _install(book: Lorebook, outcome: _Found, *, dry_run: bool) -> None:
    try:
        outcome.install = book.install(outcome.host, dry_run=dry_run)
        common.warn(outcome.install.notices)
    except LorebookError as error:
        outcome.error = str(error)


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


def _offer_languages(book: Lorebook, *, asks: bool) -> Iterator[str]:
    if not book.status().index.suggests_multilingual:
        return
    reason = "Much of your history is not in English, and a multilingual model would search it better."
    if asks and _agrees(reason, f"Download that model ({MULTILINGUAL_MEGABYTES} MB)?"):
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
    past = f"It would also read your history, newest first, which is about {history.estimated_tokens:,} tokens. "
    offer = (
        f"Optional: {host.title} can distill each finished session into decisions, fixes and a summary for the next "
        f"one. That sends it your sessions from all hosts, and uses your account's tokens. "
        f"{past * bool(history.batches)}It spends at most {book.config.distill_daily_tokens:,} tokens a day. "
        "`lorebook distill configure off` stops it. Search works without it."
    )
    if asks and _agrees(offer, f"Let {host.title} distill in the background?", default=False):
        try:
            book.use_distiller(model, history=True, check=True)
        except LorebookError as error:
            common.warn([str(error)])
        else:
            yield f"{host.title} distills in the background. `lorebook status` shows how far it is."
            return
    waiting = f" ({counted(history.messages, 'message waits', 'messages wait')} for it)" * bool(history.messages)
    command = f"lorebook distill configure {model} --history"
    yield f"Distilling is off{waiting}, and search does not need it. `{command}` turns it on."


def _agrees(explanation: str, question: str, *, default: bool = True) -> bool:
    click.echo("\n".join(common.screen_or_usual().wrap(harmless(explanation))), err=True)
    answer = click.confirm(bold(question), default=default, err=True)
    click.echo(err=True)
    return answer


def _plan(book: Lorebook, found: list[_Found]) -> Iterator[str]:
    yield f"Would set up {book.home}."
    for outcome in found:
        yield f"{outcome.title}: would import {counted(outcome.transcripts, 'transcript')}."
        for change in outcome.install.changed if outcome.install else ():
            yield f"  would {change.action} {change.path}"


def _describe_others(others: list[_Other]) -> Iterator[str]:
    for other in others:
        yield f"{other.tool}: found."
        if other.imported:
            yield from (f"  {line}" for line in describe_import(other.imported, in_full=False))
        else:
            yield f"  `lorebook import {other.path}` imports its data."


def _describe_hosts(found: list[_Found], installed: Collection[str]) -> Iterator[str]:
    if not found:
        yield f"No host was found. Lorebook looked for {listed(host.title for host in hosts.every('wiring'))}."
    for outcome in found:
        is_installed = outcome.install or (outcome.host in installed and not outcome.error)
        state = "installed" if is_installed else f"not installed. `lorebook install {outcome.host}` does that"
        yield f"{outcome.title}: {state}."
        if outcome.backfill:
            yield from (f"  {line}" for line in describe_import(outcome.backfill, in_full=False))
        elif outcome.transcripts:
            transcripts = counted(outcome.transcripts, "transcript")
            yield f"  `lorebook import {outcome.folder}` imports whatever is new in its {transcripts}."


def _ending(book: Lorebook, found: list[_Found], others: list[_Other], offers: list[str]) -> Iterator[str]:
    """What was done, and then what the user's own history holds."""
    here, screen = book.summary(), common.screen_or_usual()
    lines = [f"Lorebook keeps its data in {short_path(book.home)}."]
    lines += [*_describe_hosts(found, here.hosts), *_describe_others(others)]
    lines += [summary.capture_state(here)] * (here.capture != "on")
    for line in map(harmless, (*lines, *offers)):
        yield from screen.wrap(line) if common.screen() else [line]
    yield from summary.projects(here, screen)
    yield from summary.last_session(here, screen)
    yield from summary.suggestions(here, screen, after_init=True)
