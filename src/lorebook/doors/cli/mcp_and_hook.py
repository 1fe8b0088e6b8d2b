"""Commands that hosts run."""

import click

from lorebook.base.lazy import lazy_imports
from lorebook.doors import aliases
from lorebook.doors.cli import common

with lazy_imports():
    from lorebook.doors import hook as hook_door
    from lorebook.doors import mcp as mcp_door
    from lorebook.doors.mcp import proxy


@click.command()
@click.option("--read-only", is_flag=True, help="Offer no tools that change memory.")
@click.option("--tools", type=click.Choice(["default", "all"]), default="default", help="Which tools to offer.")
@click.option(
    "--compat",
    type=click.Choice(list(aliases.TOOLS)),
    multiple=True,
    help="Also offer the tools under the names that this other product uses.",
)
@common.persona_option
@common.domain_option
@common.remote_option
def mcp(read_only: bool, tools: str, compat: tuple[str, ...]) -> None:
    """Run the MCP server, on standard input and output.

    Example: lorebook mcp --read-only
    """
    if connection := common.open_server(tools=tools, read_only=read_only):
        if compat:
            raise click.UsageError("A server offers only Lorebook's own tools. Leave out --compat.")
        proxy.Proxy(connection).run()
    else:
        mcp_door.create_server(common.open_book(), read_only=read_only, all_tools=tools == "all", compat=compat).run()


@click.command()
@click.argument("host")
def hook(host: str) -> None:
    """Handle one event from a host, read from standard input.

    It always exits with 0, so that it cannot disturb the host.

    Example: lorebook hook claude < payload.json
    """
    hook_door.run(None, host)
