"""`lorebook login` and `mirror`."""

from typing import Any

import click

from lorebook.base.errors import NeedsConsent
from lorebook.base.lazy import lazy_imports
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, open_book, show
from lorebook.doors.cli.sync import describe, no_encryption_option, report, scope_options, server_token

with lazy_imports():
    from lorebook.replication.sync import connection


@click.command()
@click.argument("name")
@click.argument("url", required=False)
@no_encryption_option
@common.json_option
def login(name: str, url: str | None, no_encryption: bool) -> None:
    """Sign in to a server, to use it with --remote NAME.

    It shows a code to approve, unless LOREBOOK_TOKEN is set. Without URL, it signs in again to a remote that you have.

    Example: lorebook login work https://memory.example.com
    """
    book = open_book()
    known = next((remote.url for remote in book.remotes() if remote.name == name), None)
    if url and connection.checked_url(url, may_be_plain=True) != known:
        remote = book.add_server(name, url, token=server_token(), use="ask", unencrypted=no_encryption)
    elif "://" in name:
        raise click.UsageError(f"Give the server a name too: lorebook login work {name}")
    else:
        remote = book.sign_in(name, token=server_token())
    show(remote, f"Signed in to {remote.url}. Try `lorebook status --remote {name}`.")


@click.group()
def mirror() -> None:
    """Keep some domains on a disposable server, for remote agents.

    Example: lorebook mirror add cloud https://memory.example.com --domain project:atlas
    """


@mirror.command()
@click.argument("name")
@click.argument("url")
@scope_options
@no_encryption_option
@common.json_option
def add(name: str, url: str, no_encryption: bool, **scope: Any) -> None:
    """Set a mirror up. It will hold those domains in plain text.

    It needs a token that was made there with `--tenant NAME --access mirror`: in LOREBOOK_TOKEN, or by approval.

    Example: lorebook mirror add cloud https://memory.example.com --domain project:atlas
    """
    book = open_book()
    added = book.add_server(name, url, token=server_token(), use="mirror", unencrypted=no_encryption, **scope)
    common.note_unknown(book, added.scope.personas, added.scope.domains)
    show(added, [describe(added), f"`lorebook sync {name}` fills it, and collects what agents write there."])


@mirror.command()
@click.argument("name")
@click.option("--daily/--no-daily", default=None, help="Have the daily round do this too, or no longer.")
@click.option("--discard", is_flag=True, help="Go on even if some writes cannot be collected.")
@common.json_option
def reset(name: str, daily: bool | None, discard: bool) -> None:
    """Collect what agents wrote, wipe the mirror, and fill it again.

    Example: lorebook mirror reset cloud --daily
    """
    with common.progress_bar() as progress:
        report([open_book().reset_mirror(name, discard=discard, daily=daily, progress=progress)])


@mirror.command()
@click.argument("name")
@click.option("--discard", is_flag=True, help="Do not collect what agents wrote there first.")
@common.yes_option
@common.json_option
def destroy(name: str, discard: bool, yes: bool) -> None:
    """Wipe the mirror, revoke all of its tokens, and forget it.

    Example: lorebook mirror destroy cloud
    """
    if discard and not yes:
        common.confirm(NeedsConsent("What agents wrote there since the last sync will be lost."))
    with common.progress_bar() as progress:
        done = open_book().destroy_mirror(name, discard=discard, progress=progress)
    show(done, f"{name} is wiped, and its tokens are revoked. {counted(done.received, 'event')} came home first.")
