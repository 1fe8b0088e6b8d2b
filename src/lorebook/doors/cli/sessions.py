"""Commands that list sessions, and go on with one."""

import os
from typing import Any

import click

from lorebook import hosts
from lorebook.app.api import Lorebook
from lorebook.base.lazy import lazy_imports
from lorebook.doors.cli import common
from lorebook.doors.cli.common import harmless, show
from lorebook.doors.cli.layouts import layout_for
from lorebook.hosts import setup

with lazy_imports():
    from lorebook.doors.cli import hosts as host_commands


@common.command(context_settings=common.FREE_TEXT, shared=common.WIDE_VIEW)
@click.argument("query", nargs=-1)
@common.stacked(*map(common.filter_option, ("since", "until", "host", "branch", "file")))
@click.option(
    "--limit", type=click.IntRange(0), default=10, show_default=True, help="Show at most this many, or 0 for all."
)
def sessions(query: tuple[str, ...], everywhere: bool, **choice: Any) -> None:
    """List your sessions, each with the command that resumes it.

    The latest comes first. With a query, the best match comes first.

    Example: lorebook sessions --from 7d --file src/retry.py
    """
    book, text = common.open_book(), common.joined(query)
    found, layout = book.sessions(text, all=everywhere, **choice), layout_for(book, text)
    blocks = [layout.listed_session(session, with_domain=everywhere) for session in found]
    show({"sessions": found}, blocks or "No session matches here." + " Look further with --all." * (not everywhere))


class _WithHostOptions(common.Command):
    """What follows `--` is the host's. Click would take the first of it for the session."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["host_options"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


@click.command("continue", _WithHostOptions, shared=common.WIDE_VIEW)
@click.argument("session", required=False)
@click.option(
    "--in",
    "host",
    type=click.Choice([host.name for host in hosts.every("wiring")]),
    help="Hand the work over to this host.",
)
@click.option("--print", "only_print", is_flag=True, help="Print the command, and start nothing. So does --json.")
def continue_(session: str | None, host: str | None, only_print: bool, everywhere: bool) -> None:
    """Resume a session, in the same host or in another one.

    Without SESSION, it takes the latest session of this project. Another host is given a summary of the work as its
    first prompt. Options after -- are passed to the host.

    Example: lorebook continue --in codex --print
    """
    book = common.open_book()
    planned = book.continuation(
        session, host=host, options=click.get_current_context().meta["host_options"], all=everywhere
    )
    common.warn(planned.notices)
    if only_print or common.wants_json():
        return show(planned, harmless(planned.command))
    os.chdir(planned.folder)
    with Lorebook.open(persona=book.view.persona) as there:
        if (target := hosts.get(planned.host)).has("launch"):
            launch = there.launch(planned.host, planned.arguments)
        else:
            launch = setup.plain_launch(target, there.view.persona, planned.arguments)
    book.close()
    return host_commands.start(launch)
