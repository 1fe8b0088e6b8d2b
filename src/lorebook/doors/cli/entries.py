"""Commands that inspect and correct entries."""

import os
from collections.abc import Iterator

import click

from lorebook.base.errors import NotFound
from lorebook.doors.cli import common
from lorebook.doors.cli.common import harmless, open_book, show
from lorebook.doors.cli.layouts import Layout, layout_for
from lorebook.store.memory.provenance import Provenance

_TIERS = {
    "hot": "It counts as hot, because it is an open item or came up in the last 7 days.",
    "warm": "It counts as warm, because it came up in the last 30 days.",
    "cold": "It counts as cold, because it has not come up for over 30 days.",
}


@common.command(shared=common.WIDE_VIEW)
@click.argument("id", metavar="PATH[:LINE[-LINE]]|ID", shell_complete=common.complete_path)
def why(id: str, everywhere: bool) -> None:
    """Show the conversation behind a line of code, or a memory.

    Give a file, with a line or a range if you like, to see the turns that wrote it. Give an entry's id to see the
    messages that it came from.

    Example: lorebook why src/retry.py:12
    """
    book = open_book()
    if not os.path.isfile(id):
        try:
            found = book.why(id, all=everywhere)
            return show(found, describe(found, layout_for(book)))
        except NotFound:
            if not {".", "/", ":"} & set(id):
                if " " in id.strip():
                    raise NotFound("`why` takes a file or an id. To ask a question, use `lorebook search`.") from None
                raise
    blame = book.blame(id, all=everywhere)
    return show(blame, layout_for(book).blame(blame))


@common.command(context_settings=common.FREE_TEXT, shared=common.WIDE_VIEW)
@click.argument("id")
@click.argument("text", nargs=-1, required=True)
def correct(id: str, text: tuple[str, ...], everywhere: bool) -> None:
    """Replace the text of a saved memory.

    ID is an entry's id, as `lorebook log` lists them. The old text stays in the entry's history.

    Example: lorebook correct k3v9q2m7x4ab "Releases ship on Wednesdays"
    """
    book = open_book()
    try:
        entry = book.correct(id, common.joined(text, alone=False), all=everywhere)
    except NotFound:
        advice = "`lorebook log` lists them with their ids." + " --all looks in other projects." * (not everywhere)
        raise NotFound(f"No saved memory here has the id {id!r}. {advice}") from None
    replaced = f"Replaced by [{entry.id}]. `lorebook undo {entry.id}` takes that back."
    show(entry, "It says that already." if entry.id.startswith(id.lower().strip("[] ")) else replaced)


@common.command(shared=common.WIDE_VIEW)
@click.argument("id")
def done(id: str, everywhere: bool) -> None:
    """Close a task or question, or accept reported work.

    Example: lorebook done k3v9q2m7x4ab
    """
    entry = open_book().done(id, all=everywhere)
    show(entry, f"Recorded as [{entry.id}]. `lorebook undo {entry.id}` takes that back.")


@common.command(shared=common.WIDE_VIEW)
@click.argument("id")
def undo(id: str, everywhere: bool) -> None:
    """Undo a change, by the id that its command printed.

    Undoing an entry brings back whatever it replaced or closed. Undoing a retracted entry restores it.

    Example: lorebook undo k3v9q2m7x4ab
    """
    restored = open_book().undo(id, all=everywhere)
    show({"restored": restored}, f"Undone. Restored: {', '.join(restored)}." if restored else "Undone.")


@common.command(shared=common.WIDE_VIEW)
@click.argument("id")
@click.option("--remove", is_flag=True, help="Unpin it, so that it can leave the briefing when it goes unused.")
def pin(id: str, remove: bool, everywhere: bool) -> None:
    """Keep an entry in the briefing, however long it goes unused.

    Example: lorebook pin k3v9q2m7x4ab
    """
    standing = open_book().pin(id, pinned=not remove, all=everywhere)
    show(standing, f"Unpinned. {_TIERS[standing.tier]}" if remove else "Pinned.")


def describe(found: Provenance, layout: Layout) -> Iterator[str]:
    yield layout.heading(found.entry)
    yield layout.paragraph(harmless(found.entry.text), "  ")
    if found.reason:
        yield layout.paragraph(harmless(f"Because: {found.reason}"), "  ")
    for quotation in found.quotations:
        before, text, after = map(harmless, (quotation.before, quotation.text, quotation.after))
        yield f"\n{layout.heading(quotation.message, with_session=True)}"
        yield layout.paragraph(f"{before}{click.style(f'«{text}»', bold=True)}{after}", "  ")
    for anchor in found.anchors:
        state = {"holds": "unchanged", "absent": "not in this branch's commits"}.get(anchor.state)
        yield harmless(f"\nRests on {anchor.reference}: {state or f'changed by commit {anchor.commit}'}")
        for line in harmless(anchor.diff or "").splitlines():
            yield click.style(f"  {line}", fg={"+": "green", "-": "red"}.get(line[:1]))
    if found.missing:
        missing = common.counted(found.missing, "quotation")
        yield f"\n{missing} cannot be shown: its message expired, moved or was not synced."
    if found.sources:
        yield "\nDrawn from"
        yield from map(layout.mention, found.sources[-12:])
    yield layout.paragraph(harmless(f"\n{found.account}"))
    for rejection in found.receipt.rejected if found.receipt else ():
        yield harmless(f"  Another was rejected, since {rejection.reason}.")
    use = found.use
    last = f", most recently {layout.on_day(use.last_used)}" if use.last_used else ""
    uses = f"It was used {common.counted(use.uses, 'time')}{last}." if use.uses else "It has not been used yet."
    yield layout.paragraph(f"{'It is pinned.' if use.pinned else _TIERS[use.tier]} {uses}")
    if len(found.chain) > 1:
        yield "\nHistory"
        yield from map(layout.mention, found.chain)
