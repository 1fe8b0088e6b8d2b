"""`lorebook domains` and `lorebook move`."""

import click

from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, open_book, show


@click.group()
def domains() -> None:
    """List domains, and merge two that should be one."""


@domains.command("list")
@common.view_options
def list_() -> None:
    """List the persona's domains. A star marks this one."""
    book = open_book()
    found = book.domains()
    lines = [
        f"{'*' if one.name == book.view.domain else ' '} {one.name}: "
        f"{counted(one.messages, 'message')}, {counted(one.entries, 'entry', 'entries')}"
        for one in found
    ]
    show({"here": book.view.domain, "domains": found}, lines)


@domains.command()
@click.argument("source")
@click.argument("into")
@common.view_options
def merge(source: str, into: str) -> None:
    """Make one domain part of another, with all that is still said in it.

    Example: lorebook domains merge project:api-k3v9q2 project:api-m7x4ab
    """
    id = open_book().merge_domains(source, into)
    show({"id": id}, f"Merged. `lorebook undo {id} --all` takes that back.")


@click.command()
@click.argument("id")
@click.argument("to", metavar="DOMAIN")
@common.all_option
@common.view_options
def move(id: str, to: str, everywhere: bool) -> None:
    """Move an item or session:ID to another domain.

    The entries that were drawn from it go along.

    Example: lorebook move k3v9q2m7x4ab personal
    """
    ids = open_book().move(id, to, all=everywhere)
    show({"moved": ids}, f"Moved {counted(len(ids), 'item')} to {to}.")


domains.add_command(move)
