"""`lorebook install|uninstall HOST`, and a command for each host that starts it with memory."""

import os
from collections.abc import Iterator
from typing import Any

import click

from lorebook import hosts
from lorebook.app.api import Lorebook
from lorebook.base import programs, system
from lorebook.base.lazy import lazy_imports
from lorebook.doors.cli import common
from lorebook.doors.cli.sources import add_and_try, source_option
from lorebook.hosts.contracts import Launch
from lorebook.hosts.host import Host
from lorebook.hosts.launching import take_option
from lorebook.hosts.openclaw import HOST as OPENCLAW
from lorebook.hosts.setup import Report

with lazy_imports():
    from lorebook.doors import openclaw as tools
    from lorebook.hosts.openclaw import setup as openclaw

# OpenClaw is installed through methods and options of its own, and not through `wiring`.
_INSTALLABLE = [host.name for host in hosts.every() if host.has("wiring") or host is OPENCLAW]
_host_argument = click.argument("host", type=click.Choice(_INSTALLABLE))


@common.command()
@_host_argument
@click.option(
    "--agent", "agents", metavar="ID", multiple=True, help="For OpenClaw: this agent, or auto. Can be repeated."
)
@click.option("--all-agents", is_flag=True, help="For OpenClaw: every agent.")
@click.option(
    "--owner",
    "owners",
    metavar="CHANNEL:SENDER",
    multiple=True,
    help="For OpenClaw: your own account, whose DMs may read your personal memory.",
)
@click.option("--persona", metavar="ID", help="For OpenClaw: give the agents this persona instead of one each.")
@common.dry_run_option
@source_option
def install(
    host: str, owners: tuple[str, ...], persona: str | None, dry_run: bool, source: str | None, **agent_choice: Any
) -> None:
    """Install into a host, so that all its sessions have memory.

    It backs up the host's settings, and adds Lorebook's hooks and tools to them. Nothing else in them changes.

    Example: lorebook install openclaw --agent main --persona default --owner telegram:1001
    """
    if host != OPENCLAW.name and (any(agent_choice.values()) or owners or persona):
        raise click.UsageError("--agent, --all-agents, --owner and --persona are for OpenClaw.")
    book = common.open_book(persona)
    added, lines = add_and_try(book, source, dry_run=dry_run)
    if host == OPENCLAW.name:
        if not dry_run:
            _name_owners(book, owners)
        done = book.install_openclaw(tools.definitions(book), dry_run=dry_run, **agent_choice)
        common.show(vars(done) | added, [*_describe_openclaw(done, "installed"), *lines])
        return common.warn(done.notices)
    report = book.install(host, dry_run=dry_run)
    common.show(vars(report) | added, [*_describe(report, "installed"), *lines])
    return common.warn(report.notices)


@common.command()
@_host_argument
@common.dry_run_option
def uninstall(host: str, dry_run: bool) -> None:
    """Remove Lorebook from a host's settings. Your memory is kept.

    Example: lorebook uninstall codex
    """
    if host == OPENCLAW.name:
        done = common.open_book().uninstall_openclaw(dry_run=dry_run)
        return common.show(done, _describe_openclaw(done, "uninstalled"))
    report = common.open_book().uninstall(host, dry_run=dry_run)
    return common.show(report, _describe(report, "uninstalled"))


def _name_owners(book: Lorebook, owners: tuple[str, ...]) -> None:
    known = book.config.owners
    if not (owners or known) and common.can_ask():
        question = "Whose DMs may read your personal memory? Write CHANNEL:SENDER, such as telegram:1001, or nothing"
        owners = tuple(click.prompt(question, "", show_default=False, err=True).replace(",", " ").split())
    if owners:
        book.configure("owners", list(dict.fromkeys((*known, *owners))))


def _describe_openclaw(report: "openclaw.Report", state: str) -> Iterator[str]:
    yield f"OpenClaw: {'already ' if not report.steps else 'would be ' if report.dry_run else ''}{state}."
    yield from (f"  {step}" for step in report.steps)
    yield from (f"The agent {agent} has the persona {persona}." for agent, persona in report.agents.items())
    if report.backup:
        yield f"The old settings are backed up in {report.backup}"


def _describe(report: Report, state: str) -> Iterator[str]:
    title = hosts.get(report.host).title
    if not report.changed:
        yield f"{title}: already {state}."
        return
    yield f"{title}: {'would be ' if report.dry_run else ''}{state}."
    yield from (f"  {change.action:6} {change.path} ({change.summary})" for change in report.changed)
    if report.backup:
        yield f"The old files are backed up in {report.backup}"


class _Launcher(click.Command):
    """Replaces this process with the host, which then owns the terminal, the signals and the exit status."""

    def __init__(self, host: Host) -> None:
        purpose = f"Start {host.title} with memory, without installing.\n\nIt gets every option except --persona ID."
        super().__init__(host.name, help=f"{purpose}\n\nExample: lorebook {host.name} --persona flint")
        self.host = host

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click's parser would answer `--help` and drop `--`.
        ctx.args = args
        return args

    def invoke(self, ctx: click.Context) -> None:
        personas, arguments = take_option(ctx.args, "--persona", "--engram")
        with Lorebook.open(persona=personas[-1] if personas else None) as book:
            launch = book.launch(self.host.name, arguments)
        start(launch)


def start(launch: Launch) -> None:
    common.warn(launch.notices)
    system.replace_process(programs.resolve(launch.command), {**os.environ, **launch.environment})


# The root command finds a module's commands among its globals.
globals().update({host.name: _Launcher(host) for host in hosts.every("launch")})
