"""Commands that hide memories, erase them, and let messages expire."""

import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import click

from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, harmless, open_book, show

if TYPE_CHECKING:
    from lorebook.replication.erasure.erasing import Erasure
    from lorebook.replication.erasure.planning import Mention

_SHOWN = 20


@common.command(shared=common.WIDE_REMOTE_VIEW)
@click.argument("id", required=False)
@click.option(
    "--erase", is_flag=True, help="Remove the text from all of Lorebook's files. It first shows what will go, and asks."
)
@click.option("--session", metavar="ID", help="Forget this whole session.")
@click.option("--subject", help="With --erase, erase all entries about this subject.")
@click.option("--repeats", is_flag=True, help="With --erase, also erase other items that repeat the text.")
@click.option("--dry-run", is_flag=True, help="With --erase, only show what would be erased.")
@common.yes_option
def forget(
    id: str | None, erase: bool, repeats: bool, dry_run: bool, yes: bool, everywhere: bool, **selectors: str | None
) -> None:
    """Hide a memory from searches and agents, or erase it for good.

    ID is an item's id, session:ID or a note's path. With --erase, it can also be subject:NAME or domain:NAME. Without
    --erase the
    text stays in the log. Neither can be undone, and importing it again does not bring it back.

    Example: lorebook forget k3v9q2m7x4ab --erase
    """
    names = ([id] if id else []) + [f"{kind}:{name}" for kind, name in selectors.items() if name]
    domain = click.get_current_context().meta["domain"]
    if len(names := names or [f"domain:{domain}"] * bool(domain and erase)) != 1:
        raise click.UsageError(
            "Say what to forget: one ID, --session or --subject. "
            "To erase a whole domain, give only --erase and --domain."
        )
    if not erase and (repeats or dry_run or names[0].startswith(("subject:", "domain:"))):
        raise click.UsageError("Add --erase. A subject, a domain, --repeats and --dry-run work only with --erase.")
    book = common.open_memory()
    if not erase:
        ids = book.forget(names[0], all=everywhere)
        return show({"forgotten": ids}, f"Forgot [{ids[0]}]." if len(ids) == 1 else f"Forgot {len(ids):,} items.")
    erasing, shown = partial(book.erase, names[0], repeats=repeats, all=everywhere), None
    if not (yes or dry_run):
        click.echo("\n".join(_erasure(shown := erasing(dry_run=True))), err=True)
        common.confirm("Nothing can undo this.")
    erasure = erasing(dry_run=dry_run, at_most=len(shown.items) if shown else None)
    return show(erasure, _erasure(erasure))


@common.command(shared=common.VIEW)
@click.argument("days", required=False)
@common.yes_option
def retention(days: str | None, yes: bool) -> None:
    """Show or set how long this domain keeps raw messages.

    DAYS is a number, or off. `maintain` erases older messages, and keeps entries and receipts.

    Example: lorebook retention 90
    """
    book = open_book()
    if days not in (None, "off") and not re.fullmatch(r"\d{1,9}d?", str(days)):
        raise click.BadParameter("write a number such as 90, or off.", param_hint="DAYS")
    count = None if days in (None, "off") else int(str(days).removesuffix("d"))
    if count and not yes:
        found = book.set_retention(count, dry_run=True)
        loss = f"would be erased after {counted(count, 'day')}, {found.overdue:,} of them at the next daily maintenance"
        common.confirm(f"Messages in {found.domain} {loss}.")
    found = book.set_retention(count) if days else book.retention()
    how_long = f"for {counted(found.days, 'day')}; {found.overdue:,} are overdue" if found.days else "for ever"
    show(found, f"{found.domain} keeps its messages {how_long}.")


def _erasure(erasure: "Erasure") -> Iterator[str]:
    yield f"{'Erased' if erasure.done else 'This erases'} {counted(len(erasure.items), 'item')}:"
    yield from _listed(erasure.items, with_text=not erasure.done)
    for file, lines in erasure.lines.items():
        yield harmless(f"  and {counted(len(lines), 'line')} of {file}")
        yield from () if erasure.done else (harmless(f"    {line}") for line in lines[:_SHOWN])
    yield from (f"  and, not shown in searches: {what} ({count:,})" for what, count in erasure.hidden.items())
    if erasure.repeats:
        yield "These say the same, and stay. Erase them by their ids, or with --repeats (and --all):"
        yield from _listed(erasure.repeats, with_text=True)
    yield "Not Lorebook's to remove:"
    yield from (harmless(f"  {copy}") for copy in erasure.copies)


def _listed(items: "list[Mention]", *, with_text: bool) -> Iterator[str]:
    for item in items[:_SHOWN]:
        what = f"note {item.ref}" if item.kind == "note" else item.kind.replace("_", " ")
        text = f": {item.text or '(forgotten)'}" if with_text else ""
        yield harmless(f"  [{item.id}] {item.time.astimezone():%F} {what} in {item.persona}'s {item.domain}{text}")
    if len(items) > _SHOWN:
        yield f"  and {len(items) - _SHOWN:,} more, which --json lists"
