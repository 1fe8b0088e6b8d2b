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
@click.option("--read-only", is_flag=True, help="Leave out the tools that change memory.")
@click.option("--tools", type=click.Choice(["default", "all"]), default="default", help="Which tools to offer.")
@click.option("--compat", type=click.Choice(list(aliases.TOOLS)), multiple=True, help="Also offer that tool's names.")
@common.persona_option
@common.domain_option
@common.remote_option
def mcp(read_only: bool, tools: str, compat: tuple[str, ...]) -> None:
    """Serve the memory tools over standard input and output.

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
    """Take one hook payload on standard input. Always exits with 0.

    Example: lorebook hook claude < payload.json
    """
    hook_door.run(None, host)
