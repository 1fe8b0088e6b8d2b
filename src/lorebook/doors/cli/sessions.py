"""Commands that list sessions, and go on with one."""

import os
from typing import Any

import click
from click.core import ParameterSource

from lorebook import hosts
from lorebook.app.api import Lorebook
from lorebook.base.errors import NotFound
from lorebook.base.lazy import lazy_imports
from lorebook.doors.cli import common
from lorebook.doors.cli.common import harmless, show
from lorebook.doors.cli.layouts import layout_for
from lorebook.hosts import setup

with lazy_imports():
    from lorebook.doors.cli import hosts as host_commands

_HOSTS = [host.name for host in hosts.every("wiring")]
_SESSIONS_ON_A_TERMINAL = 5
"""More would scroll the latest out of sight."""


@common.command(context_settings=common.FREE_TEXT, shared=common.WIDE_VIEW)
@click.argument("query", nargs=-1)
@common.stacked(*map(common.filter_option, ("since", "until", "host", "branch", "file")))
@click.option(
    "--limit", type=click.IntRange(0), default=10, show_default=True, help="Show at most this many, or 0 for all."
)
def sessions(query: tuple[str, ...], everywhere: bool, **choice: Any) -> None:
    """List your sessions, each with the command that resumes it.

    The latest comes first. With a query, the best match comes first. Without --limit, a terminal gets five.

    Example: lorebook sessions --from 7d --file src/retry.py
    """
    is_default = click.get_current_context().get_parameter_source("limit") is ParameterSource.DEFAULT
    if is_shortened := bool(is_default and common.screen()):
        choice["limit"] = _SESSIONS_ON_A_TERMINAL
    book, text = common.open_book(), common.joined(query)
    found, layout = book.sessions(text, all=everywhere, **choice), layout_for(book, text)
    blocks = [layout.listed_session(session, with_domain=everywhere) for session in found]
    if is_shortened and len(found) == _SESSIONS_ON_A_TERMINAL:
        blocks += layout.hint("--limit 20 shows more sessions.")
    empty = "No session matches." if everywhere else "No session matches here. --all looks in all of your projects."
    show({"sessions": found}, blocks or empty)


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
    type=click.Choice(_HOSTS),
    help="Hand the work over to this host.",
)
@click.option("--print", "only_print", is_flag=True, help="Print the command, and start nothing. So does --json.")
def continue_(session: str | None, host: str | None, only_print: bool, everywhere: bool) -> None:
    """Resume a session, in the same host or in another one.

    SESSION is the start of a session's id, or the id of a search hit. Without it, the latest session of this project
    is taken. Another host is given a summary of the work as its first prompt. Options after -- are passed to the host.

    Example: lorebook continue --in codex --print
    """
    book = common.open_book()
    try:
        planned = book.continuation(
            session, host=host, options=click.get_current_context().meta["host_options"], all=everywhere
        )
    except NotFound:
        if session in _HOSTS:
            raise NotFound(f"To hand the work to that host, run `lorebook continue --in {session}`.") from None
        raise
    if only_print or common.wants_json():
        common.warn(planned.notices)
        return show(planned, harmless(planned.command))
    os.chdir(planned.folder)
    with Lorebook.open(persona=book.view.persona) as there:
        if (target := hosts.get(planned.host)).has("launch"):
            launch = there.launch(planned.host, planned.arguments)
        else:
            launch = setup.plain_launch(target, there.view.persona, planned.arguments)
    book.close()
    # Only now, since the launch fails with an error of its own if the host is missing.
    common.warn(planned.notices)
    return host_commands.start(launch)
