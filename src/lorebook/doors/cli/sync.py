"""`lorebook remote`, `push`, `pull`, `sync`, `conflicts`, `login` and `mirror`."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from lorebook.app.api import Lorebook
from lorebook.base.errors import InvalidInput
from lorebook.base.lazy import lazy_imports
from lorebook.base.values.formatting import cite
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, harmless, open_book, show

with lazy_imports():
    from lorebook.replication.sync import connection, exchange, remotes
    from lorebook.store.memory import conflicts as conflict_model

_complete_remote = common.completing(lambda book: [remote.name for remote in book.remotes()])
_no_encryption_option = click.option(
    "--no-encryption",
    is_flag=True,
    help="Do not encrypt. Anyone who can read the remote, or the traffic to it, can then read your memory.",
)
_scope_options = common.stacked(
    click.option("--persona", "personas", metavar="ID", multiple=True, help="Only this persona. Can be repeated."),
    click.option("--domain", "domains", metavar="DOMAIN", multiple=True, help="Only this domain. Can be repeated."),
    click.option(
        "--entries-only", is_flag=True, help="Sync only entries and notes, without the messages of your sessions."
    ),
)


@common.group()
def remote() -> None:
    """Manage the folders, buckets and servers to sync with.

    Example: lorebook remote add home ~/Dropbox/lorebook
    """


@remote.command()
@click.argument("name")
@click.argument("url", shell_complete=common.complete_path)
@_scope_options
@_no_encryption_option
@click.option(
    "-o", "--option", "options", metavar="KEY=VALUE", multiple=True, help="A bucket's endpoint, region or key."
)
def add(name: str, url: str, no_encryption: bool, options: tuple[str, ...], **scope: Any) -> None:
    """Set up a remote, or join one from another machine.

    URL is a folder, or an s3://, gs:// or az:// address; the passphrase is asked for, or read from LOREBOOK_PASSPHRASE.
    Or it is a server's https:// address; an owner's token is read from LOREBOOK_TOKEN, or got by approval.

    Example: lorebook remote add home ~/Dropbox/lorebook
    """
    if not all("=" in option for option in options):
        raise click.UsageError("Write each --option as KEY=VALUE.")
    settings, book = dict(option.split("=", 1) for option in options), open_book()
    if connection.is_server(url):
        added = book.add_server(name, url, token=_server_token(), unencrypted=no_encryption, **scope)
    else:
        added = book.add_remote(name, url, passphrase=partial(_passphrase, no_encryption), options=settings, **scope)
    common.note_unknown(book, added.scope.personas, added.scope.domains)
    show(added, [_describe(added), "`lorebook sync` exchanges memory with it."])


@remote.command("list")
def list_() -> None:
    """List the remotes.

    Example: lorebook remote list
    """
    found = open_book().remotes()
    show({"remotes": found}, list(map(_describe, found)) or "There is no remote. `lorebook remote add` makes one.")


@remote.command()
@click.argument("name", shell_complete=_complete_remote)
def remove(name: str) -> None:
    """Remove a remote and its key. The data stored there is kept.

    Example: lorebook remote remove home
    """
    open_book().remove_remote(name)
    show({"removed": name}, f"Removed {name}. The data stored there is kept.")


def _sync_command(verb: str, purpose: str, **directions: bool) -> click.Command:
    @common.command(verb, help=f"{purpose}\n\nExample: lorebook {verb} home")
    @click.argument("name", required=False, shell_complete=_complete_remote)
    @click.option(
        "--missing",
        type=click.Choice(["restore", "remove"]),
        help="What to do with persona files whose folder is missing: restore them, or remove them everywhere.",
    )
    def run(name: str | None, missing: str | None) -> None:
        with common.progress_bar() as progress:
            reports = (book := open_book()).sync(name, missing=missing, progress=progress, **directions)
        if any(synced.received for synced in reports) and _is_empty(book):
            for persona in book.personas.ids():
                if not _is_empty(open_book(persona)):
                    command = f"lorebook config set default-persona {persona}"
                    common.warn([f"The persona {persona} has memory. To use it, run `{command}`."])
        _report(reports)

    return run


push = _sync_command("push", "Send new memory to one remote, or to all of them.", pull=False)
pull = _sync_command("pull", "Fetch what your other machines have sent.", push=False)
sync = _sync_command("sync", "Exchange memory with your other machines: pull, then push.")


@common.command(shared=common.WIDE_VIEW)
@click.option("--keep", metavar="ID", help="Keep this entry, and retract those that conflict with it.")
def conflicts(keep: str | None, everywhere: bool) -> None:
    """List or resolve changes that two machines made at once.

    Example: lorebook conflicts --keep k3v9q2m7x4ab
    """
    if keep:
        retracted = open_book().resolve_conflict(keep, all=everywhere)
        show({"retracted": retracted}, [f"Retracted [{id}]. `lorebook undo {id}` brings it back." for id in retracted])
    else:
        found = open_book().conflicts(all=everywhere)
        show(found, list(map(harmless, _conflicts(found))) or "There is no conflict.")


@common.command()
@click.argument("name")
@click.argument("url", required=False)
@_no_encryption_option
def login(name: str, url: str | None, no_encryption: bool) -> None:
    """Sign in to a server, to use it with --remote NAME.

    It shows a code to approve, unless LOREBOOK_TOKEN is set. Without URL, it signs in again to a remote that you have.

    Example: lorebook login work https://memory.example.com
    """
    book = open_book()
    known = next((remote.url for remote in book.remotes() if remote.name == name), None)
    if url and connection.checked_url(url, may_be_plain=True) != known:
        remote = book.add_server(name, url, token=_server_token(), use="ask", unencrypted=no_encryption)
    elif "://" in name:
        raise click.UsageError(f"Give the server a name too: lorebook login work {name}")
    else:
        remote = book.sign_in(name, token=_server_token())
    show(remote, f"Signed in to {remote.url}. Try `lorebook status --remote {name}`.")


@common.group()
def mirror() -> None:
    """Keep some domains on a disposable server, for remote agents.

    Example: lorebook mirror add cloud https://memory.example.com --domain project:atlas
    """


@mirror.command("add")
@click.argument("name")
@click.argument("url")
@_scope_options
@_no_encryption_option
def add_mirror(name: str, url: str, no_encryption: bool, **scope: Any) -> None:
    """Set up a mirror. It stores the chosen domains unencrypted.

    It needs a token that was made there with `--tenant NAME --access mirror`: in LOREBOOK_TOKEN, or by approval.

    Example: lorebook mirror add cloud https://memory.example.com --domain project:atlas
    """
    book = open_book()
    added = book.add_server(name, url, token=_server_token(), use="mirror", unencrypted=no_encryption, **scope)
    common.note_unknown(book, added.scope.personas, added.scope.domains)
    show(added, [_describe(added), f"`lorebook sync {name}` fills it, and collects what agents write there."])


@mirror.command()
@click.argument("name")
@click.option("--daily/--no-daily", default=None, help="Turn on or off a reset during each daily maintenance.")
@click.option("--discard", is_flag=True, help="Go on even if some writes cannot be collected.")
def reset(name: str, daily: bool | None, discard: bool) -> None:
    """Collect what agents wrote, wipe the mirror, and fill it again.

    Example: lorebook mirror reset cloud --daily
    """
    with common.progress_bar() as progress:
        _report([open_book().reset_mirror(name, discard=discard, daily=daily, progress=progress)])


@mirror.command()
@click.argument("name")
@click.option("--discard", is_flag=True, help="Do not collect what agents wrote there first.")
@common.yes_option
def destroy(name: str, discard: bool, yes: bool) -> None:
    """Wipe the mirror, revoke all of its tokens, and forget it.

    Example: lorebook mirror destroy cloud
    """
    if discard and not yes:
        common.confirm("What agents wrote there since the last sync will be lost.")
    with common.progress_bar() as progress:
        done = open_book().destroy_mirror(name, discard=discard, progress=progress)
    show(
        done,
        f"{name} is wiped, and its tokens are revoked. Before that, it collected {counted(done.received, 'event')}.",
    )


def _server_token() -> "str | connection.Announce":
    def announce(page: str, code: str) -> None:
        ways = f"Open {page} and enter it, or on the server run `lorebook token create NAME --approve {code}`."
        click.echo(harmless(f"Your code is {code}. {ways}\nWaiting…"), err=True)

    return os.environ.get("LOREBOOK_TOKEN") or announce


def _passphrase(no_encryption: bool, is_new: bool) -> str | None:
    plan = "No remote is there yet, so this sets up a new one." if is_new else "This joins the remote that is there."
    click.echo(plan, err=True)
    if no_encryption:
        return None
    if given := os.environ.get("LOREBOOK_PASSPHRASE"):
        return given
    if not common.can_ask():
        raise InvalidInput(
            "A remote is encrypted with a passphrase. Set LOREBOOK_PASSPHRASE, or run this in a terminal."
        )
    if is_new:
        click.echo("Every machine needs the same passphrase, and nobody can recover it.", err=True)
    return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=is_new, err=True))


def _is_empty(book: Lorebook) -> bool:
    return not any(domain.messages or domain.entries for domain in book.domains())


def _report(reports: "list[exchange.Synced]") -> None:
    show({"remotes": reports}, map(_outcome, reports))
    common.warn(dict.fromkeys(warning for synced in reports for warning in synced.warnings))
    if failures := [failure for synced in reports for failure in synced.failures]:
        raise click.ClickException(harmless("\n".join(failures)))


def _outcome(report: "exchange.Synced") -> str:
    line = f"{report.remote}: {counted(report.received, 'event')} received, {report.sent:,} sent."
    if report.cleaned:
        line += f" Erased text was taken out of {counted(report.cleaned, 'batch', 'batches')}."
    if report.left:
        line += (
            f" {counted(report.left, 'write')} stayed on the remote, being outside the personas and domains that you "
            "sync with it."
        )
    if report.waiting:
        line += f" {counted(report.waiting, 'change')} to persona files will apply once the other machines have synced."
    return line


def _describe(remote: "remotes.Remote") -> str:
    limits = [*remote.scope.personas, *remote.scope.domains, *(["no messages"] if remote.scope.entries_only else [])]
    if not remote.syncs:
        kind = "a server that is queried, without syncing"
    elif connection.is_server(remote.url):
        kind = "a mirror" if remote.is_mirror else "a server"
        kind += ", reset daily" * remote.daily + ", which holds plain text"
    else:
        kind = "encrypted" if remote.encrypted else "NOT encrypted"
    return harmless(f"{remote.name}: {remote.url} ({', '.join([kind, *limits])})")


def _conflicts(found: "conflict_model.Conflicts") -> Iterator[str]:
    for conflict in found.entries:
        yield f"Replaced twice: {cite(conflict.replaced, 200)[2:] if conflict.replaced else 'a forgotten entry'}"
        yield from (f"  {cite(rival, 400)}" for rival in conflict.rivals)
        command = "team feedback ID wrong" if conflict.rivals[0].origin == "team" else "conflicts --keep ID"
        yield f"  All of them stay active until you run `lorebook {command}`."
    for file in found.files:
        if file.parent.name == "trash":
            yield f"{file} has secret lines that another machine changed. Put back those that you need, and delete it."
        else:
            yield f"{file} has both versions of a line, under a comment. Edit it."
