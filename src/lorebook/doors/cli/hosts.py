"""`lorebook install|uninstall HOST`, and a command for each host that starts it with memory."""

import os
import signal
from collections.abc import Iterator

import click

from lorebook.api import Lorebook
from lorebook.doors.cli import common
from lorebook.doors.cli.sources import add_and_try, source_option
from lorebook.hosts import HOSTS
from lorebook.hosts.launching import take_option
from lorebook.hosts.setup import Report

_host_argument = click.argument("host", type=click.Choice(list(HOSTS)))
_dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")


@click.command()
@_host_argument
@_dry_run_option
@source_option
@common.json_option
def install(host: str, dry_run: bool, source: str | None) -> None:
    """Give a host's plain command memory.

    Only Lorebook's own entries in the host's settings change, after a backup.
    """
    book = common.open_book()
    added, lines = add_and_try(book, source, dry_run=dry_run)
    report = book.install(host, dry_run=dry_run)
    common.show(vars(report) | added, [*_describe(report, "installed"), *lines])
    common.warn(report.notices)


@click.command()
@_host_argument
@_dry_run_option
@common.json_option
def uninstall(host: str, dry_run: bool) -> None:
    """Take Lorebook out of a host's settings. Memories stay."""
    report = common.open_book().uninstall(host, dry_run=dry_run)
    common.show(report, _describe(report, "uninstalled"))


def _describe(report: Report, state: str) -> Iterator[str]:
    if not report.changed:
        yield f"{HOSTS[report.host]}: already {state}."
        return
    yield f"{HOSTS[report.host]}: {'would be ' if report.dry_run else ''}{state}."
    yield from (f"  {change.action:6} {change.path} ({change.summary})" for change in report.changed)
    if report.backup:
        yield f"The files as they were: {report.backup}"


class _Launcher(click.Command):
    """Becomes the host, which so has the terminal, the signals and the exit status for itself."""

    def __init__(self, host: str) -> None:
        super().__init__(host, help=f"Start {HOSTS[host]} with memory. Only --persona ID is ours.")
        self.host = host

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click's parser would answer `--help` and drop `--`.
        ctx.args = args
        return args

    def invoke(self, ctx: click.Context) -> None:
        personas, arguments = take_option(ctx.args, "--persona")
        with Lorebook.open(persona=personas[-1] if personas else None) as book:
            launch = book.launch(self.host, arguments)
        common.warn(launch.notices)
        # Python ignores these, and an ignored signal stays so across exec.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(launch.command[0], list(launch.command), {**os.environ, **launch.environment})


# The root command finds a module's commands among its globals.
globals().update({host: _Launcher(host) for host in HOSTS})
