"""`lorebook domains` and `lorebook move`."""

import re

import click

from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, open_book, show
from lorebook.store.memory.access import Access
from lorebook.store.memory.domains import Domain


@common.group(shared=common.VIEW)
def domains() -> None:
    """List, share and merge domains, such as projects and chats.

    A domain is where a memory belongs: personal, a project, a chat, a cron job or a team.

    Example: lorebook domains list
    """


@domains.command("list")
def list_() -> None:
    """List the persona's domains. A star marks the current one.

    Example: lorebook domains list
    """
    book = open_book()
    found = book.domains()
    lines = [
        f"{'*' if domain.name == book.view.domain else ' '} {_size(domain)}{', archived' * domain.archived}"
        for domain in found
    ]
    show({"here": book.view.domain, "domains": found}, lines)


@domains.command("show")
@click.argument("name", metavar="DOMAIN")
def show_(name: str) -> None:
    """Show what a domain holds, and which domains it can read and write.

    Example: lorebook domains show project:atlas
    """
    _show(open_book().domain(name))


@domains.command()
@click.argument("name", metavar="DOMAIN")
@click.option("--grant", metavar="DOMAIN", multiple=True, help="Let it read this domain too. Can be repeated.")
@click.option("--bind", metavar="DOMAIN", help="Let it read and write this domain instead of its own.")
def add(name: str, grant: tuple[str, ...], bind: str | None) -> None:
    """Give a chat or a cron job its own memory, and test it.

    A chat has a domain from its first message on. A cron job has none until it is added.

    Example: lorebook domains add topic:telegram:-100123:42 --bind project:api
    """
    added = open_book().add_domain(name, grant=grant, bind=bind)
    _show(added, "Tested: an entry was written and found there, and nowhere else.")


@domains.command()
@click.argument("reader")
@click.argument("name", metavar="DOMAIN")
def grant(reader: str, name: str) -> None:
    """Let READER read all of DOMAIN, and change none of it.

    A pattern such as "topic:*" covers every such domain, also those that come later.

    Example: lorebook domains grant group:telegram:-1001 project:atlas
    """
    _show(open_book().add_domain(reader, grant=[name]))


@domains.command()
@click.argument("chat")
@click.argument("name", metavar="DOMAIN")
def bind(chat: str, name: str) -> None:
    """Let a chat or a cron job read and write DOMAIN as its own.

    Example: lorebook domains bind group:telegram:-1001 project:atlas
    """
    _show(open_book().add_domain(chat, bind=name))


@domains.command()
@click.argument("reader")
@click.argument("name", metavar="DOMAIN")
def revoke(reader: str, name: str) -> None:
    """Remove the access that `grant` or `bind` gave.

    Example: lorebook domains revoke group:telegram:-1001 project:atlas
    """
    _show(open_book().revoke(reader, name))


@domains.command()
@click.argument("chat")
@click.argument("days")
def archive(chat: str, days: str) -> None:
    """Archive a chat whenever it has been idle for DAYS.

    CHAT can be a pattern, and DAYS can be off. An archived chat loses nothing, but grants do not read it until
    somebody writes there again.

    Example: lorebook domains archive "topic:*" 60
    """
    if not re.fullmatch(r"off|\d{1,9}d?", days):
        raise click.BadParameter("write a number such as 60, or off.", param_hint="DAYS")
    archived = open_book().archive_idle(chat, None if days == "off" else int(days.removesuffix("d")))
    show({"archived": archived}, f"Set. Archived at present: {', '.join(archived) or 'nothing'}.")


@domains.command()
@click.argument("source")
@click.argument("into")
def merge(source: str, into: str) -> None:
    """Merge one domain into another, including its future messages.

    Example: lorebook domains merge project:api-k3v9q2 project:api-m7x4ab
    """
    id = open_book().merge_domains(source, into)
    show({"id": id}, f"Merged. `lorebook undo {id} --all` takes that back.")


@common.command(shared=common.WIDE_VIEW)
@click.argument("id")
@click.argument("to", metavar="DOMAIN")
def move(id: str, to: str, everywhere: bool) -> None:
    """Move a memory or a session to another domain.

    Give an item's id, or session:ID. The entries that were distilled from it move with it.

    Example: lorebook move k3v9q2m7x4ab personal
    """
    ids = open_book().move(id, to, all=everywhere)
    show({"moved": ids}, f"Moved {counted(len(ids), 'item')} to {to}.")


def _show(found: Access, *more: str) -> None:
    reads = ", ".join(found.reads) or "nothing"
    lines = [_size(found), f"  Writes: {found.writes}", f"  Reads:  {reads}"]
    lines += [f"  And every new: {', '.join(found.patterns)}"] if found.patterns else []
    lines += [f"  Not while archived: {', '.join(found.archived)}"] if found.archived else []
    show(found, [*lines, *more])


def _size(domain: Access | Domain) -> str:
    return f"{domain.name}: {counted(domain.messages, 'message')}, {counted(domain.entries, 'entry', 'entries')}"


domains.add_command(move)
