"""`lorebook serve`, `token` and `tenant`."""

import re
from contextlib import closing
from datetime import datetime
from typing import Any

import click

from lorebook.base import limits
from lorebook.base.errors import NotFound
from lorebook.base.home import Home
from lorebook.base.json_codec import to_json
from lorebook.base.lazy import lazy_imports
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, harmless, open_book, show
from lorebook.doors.server.quotas import MB, megabytes
from lorebook.doors.server.registry import Registry, Tenant, default_token_scope
from lorebook.doors.server.tokens import ACCESSES, DEFAULT_TENANT, Access, Token

with lazy_imports():
    from lorebook.doors.http import app, guard, origins, runner
    from lorebook.doors.server import service
    from lorebook.replication.sync import connection

_database_option = click.option(
    "--database",
    metavar="URL",
    envvar="LOREBOOK_DATABASE",
    show_envvar=True,
    help="Store the data in this PostgreSQL database instead of Lorebook's folder.",
)
_DATABASE = (_database_option, common.json_option)
_tenant_option = click.option("--tenant", metavar="NAME", help="Only the tokens of this tenant.")


@common.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8737,
    show_default=True,
    help="The port to listen on, or 0 for any free port.",
)
@click.option(
    "--public-url", metavar="URL", envvar="LOREBOOK_PUBLIC_URL", help="The address at which clients reach the server."
)
@click.option(
    "--allow-origin",
    metavar="ORIGIN",
    multiple=True,
    envvar="LOREBOOK_ALLOWED_ORIGINS",
    help="A web site whose pages may call the server. Can be repeated.",
)
@_database_option
@click.option(
    "--cached-tenants",
    type=click.IntRange(1),
    default=64,
    show_default=True,
    help="How many tenants' memories to keep loaded at once.",
)
@click.option(
    "--rate",
    type=click.IntRange(1),
    default=limits.REQUESTS_A_MINUTE,
    show_default=True,
    help="How many requests a token may make in a minute.",
)
@click.option("--leaderboard", is_flag=True, help="Add the Agent Memory Leaderboard's /add and /search.")
@click.option("--openapi", is_flag=True, help="Print the OpenAPI document for a GPT Action, and exit.")
def serve(
    host: str,
    port: int,
    public_url: str | None,
    database: str | None,
    cached_tenants: int,
    openapi: bool,
    allow_origin: tuple[str, ...],
    **options: Any,
) -> None:
    """Serve your memory to remote agents, over REST and MCP.

    Example: lorebook serve --public-url https://memory.example.com
    """
    public_url = public_url and connection.checked_url(public_url.lower(), may_be_plain=True)
    if openapi:
        return click.echo(to_json(app.action_document(public_url or runner.address(host, port)), indent=2))
    if not (public_url or guard.loopback_base(f"[{host}]" if ":" in host else host)):
        raise click.UsageError(
            f"Other machines can reach {host}. Give the address that they will use with --public-url."
        )
    options["allowed_origins"] = tuple(map(origins.checked_origin, allow_origin))
    listener, address = runner.listen(host, port)
    with listener, closing(service.Service(Home(), database, cached_tenants)) as running:
        application = app.create_app(running, guard.Options(public_url, **options))
        url = public_url or address
        if not running.tokens.listed():
            common.warn(["There is no token yet, so nobody can use it. Run `lorebook token create NAME`."])
        if url.startswith("http:") and not guard.loopback_base(url.removeprefix("http://")):
            common.warn(["Without https, tokens and memory travel unencrypted, and nobody can sign in by OAuth."])
        show({"url": url, "listening": address}, f"Serving at {url}, with MCP at {url}/mcp. Ctrl-C stops it.")
        return runner.run(application, listener)


@common.group(shared=_DATABASE)
def token() -> None:
    """Create, list and revoke the tokens of remote agents.

    Example: lorebook token create chatgpt --domain personal --access read
    """


@token.command()
@click.argument("name")
@click.option(
    "--tenant",
    default=DEFAULT_TENANT,
    show_default=True,
    help="Whose memory the token opens. A new tenant is created with its first token.",
)
@click.option(
    "--persona",
    "personas",
    metavar="ID",
    multiple=True,
    help="A persona that it may use, instead of the default one. Can be repeated.",
)
@click.option(
    "--domain",
    "domains",
    metavar="DOMAIN",
    multiple=True,
    help="A domain that it may use, instead of personal. Can be repeated.",
)
@click.option("--all", "everywhere", is_flag=True, help="Let it use every domain of those personas.")
@click.option(
    "--access", type=click.Choice(ACCESSES), default="write", show_default=True, help="What the token may do."
)
@click.option("--approve", metavar="CODE", help="Give the token to the `lorebook login` that is showing this code.")
def create(name: str, tenant: str, access: Access, approve: str | None, database: str | None, **scope: Any) -> None:
    """Make a token, and show it once.

    It reads only the domains that you name, and writes in the first. An owner has the whole tenant, and can sync and
    erase. A mirror's token can sync and wipe.

    Example: lorebook token create claude-ai --domain project:atlas --domain personal
    """
    if scope["everywhere"] and scope["domains"]:
        raise click.UsageError("Give --all or --domain, and not both.")
    registry = _registry(database)
    home = Home() if registry.tenants.is_home(tenant) else None
    personas, domains = default_token_scope(home, access, **scope)
    made, secret = registry.tokens.create(name, tenant, access, personas, domains)
    if home:
        common.note_unknown(open_book(), (), domains)
    if not approve:
        if not common.wants_json():
            common.warn([f"{_line(made)}. It cannot be shown again."])
        return show(vars(made) | {"token": secret}, secret)
    try:
        registry.tickets.answer(approve, made)
    except NotFound:
        registry.tokens.revoke(made.id)
        raise
    return show(vars(made) | {"token": None}, f"{_line(made)}. The device is signed in.")


@token.command("list")
@_tenant_option
def list_(tenant: str | None, database: str | None) -> None:
    """List the tokens, without their secrets.

    Example: lorebook token list --tenant ada
    """
    found = _registry(database).tokens.listed(tenant)
    lines = [f"{_line(token)}; {_use(token.used)}" for token in found]
    show({"tokens": found}, lines or "There is no token. `lorebook token create NAME` makes one.")


@token.command()
@click.argument("name")
@_tenant_option
def revoke(name: str, tenant: str | None, database: str | None) -> None:
    """Revoke a token, and the sign-ins that it approved.

    Example: lorebook token revoke chatgpt
    """
    gone = _registry(database).tokens.revoke(name, tenant)
    show({"revoked": gone}, f"Revoked {counted(len(gone), 'token')}: {', '.join(token.name for token in gone)}.")


@common.group(shared=_DATABASE)
def tenant() -> None:
    """List, limit and delete a server's tenants.

    Example: lorebook tenant list
    """


@tenant.command("list")
def list_tenants(database: str | None) -> None:
    """List the tenants that have a token or any memory.

    Example: lorebook tenant list
    """
    found = _registry(database).list_tenants()
    lines = list(map(_tenant_line, found))
    show({"tenants": found}, lines or "There is no tenant. `lorebook token create NAME --tenant TENANT` makes one.")


@tenant.command()
@click.argument("name")
@click.argument("size", metavar="MEGABYTES|none")
def quota(name: str, size: str, database: str | None) -> None:
    """Limit how much a tenant stores. Beyond that, it can still read, forget and erase.

    Example: lorebook tenant quota ada 500
    """
    if not (size == "none" or re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", size)):
        raise click.UsageError(f"{size!r} is not a quota. Give a number of megabytes, such as 500, or none.")
    changed = _registry(database).set_quota(name, None if size == "none" else round(float(size) * MB))
    show({"tenant": changed}, _tenant_line(changed))


@tenant.command(shared=(_database_option, common.yes_option, common.json_option))
@click.argument("name")
def delete(name: str, database: str | None, yes: bool) -> None:
    """Delete a tenant's memory and tokens for good, on every replica.

    The copies on the tenant's own machines are not deleted.

    Example: lorebook tenant delete ada
    """
    registry = _registry(database)
    gone = common.with_consent(lambda agreed: registry.delete_tenant(name, agreed=agreed), yes)
    show({"deleted": gone}, f"Deleted {name}, and revoked {counted(gone.tokens, 'token')}.")


def _registry(database: str | None) -> Registry:
    return click.get_current_context().with_resource(closing(Registry(Home(), database)))


def _tenant_line(row: Tenant) -> str:
    use = f"; {_use(row.used)}" * bool(row.tokens)
    limit = "" if row.quota is None else f" of {megabytes(row.quota)}"
    size = "its log cannot be read" if row.bytes is None else f"{megabytes(row.bytes)}{limit}"
    return f"{row.name}: {counted(row.tokens, 'token')}{use}; {size}"


def _use(used: datetime | None) -> str:
    return f"used on {used.astimezone():%F}" if used else "never used"


def _line(token: Token) -> str:
    scope = f"{', '.join(token.personas)} in {', '.join(token.domains) or 'every domain'}"
    scope = "" if token.access == "metrics" else f" to {scope if token.personas else 'everything'}"
    return harmless(f"{token.name} [{token.id}] of tenant {token.tenant}: {token.access} access{scope}")
