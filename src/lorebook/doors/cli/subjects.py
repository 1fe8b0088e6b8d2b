"""`lorebook subjects` and `lorebook trace`."""

import click

from lorebook.base.values.formatting import cite
from lorebook.base.values.items import SUBJECT_TYPES
from lorebook.doors.cli import common
from lorebook.doors.cli.common import counted, harmless, open_book, show
from lorebook.store.memory.subjects import Renamed, Subject


@common.group(shared=common.WIDE_VIEW)
def subjects() -> None:
    """List, add, rename and merge the subjects of entries.

    Example: lorebook subjects rename payments billing
    """


@subjects.command("list")
def list_(everywhere: bool) -> None:
    """List the subjects of this project and of your personal memory.

    Example: lorebook subjects list --all
    """
    found = open_book().subjects(all=everywhere)
    empty = "No subjects yet. `lorebook remember --subject NAME` makes one."
    show({"subjects": found}, list(map(_line, found)) or empty)


@subjects.command(shared=common.VIEW)
@click.argument("name")
@click.option(
    "--type", type=click.Choice(SUBJECT_TYPES), help="What kind of thing it is. The default for a new subject is topic."
)
@click.option("--display", metavar="TEXT", help="How to write its name.")
@click.option("--alias", "aliases", metavar="NAME", multiple=True, help="Another name for it. Can be repeated.")
def add(name: str, type: str | None, display: str | None, aliases: tuple[str, ...]) -> None:
    """Add a subject, or change its type, display name or aliases.

    Example: lorebook subjects add ana --type person --display "Ana Ruiz" --alias ruiz
    """
    subject = open_book().add_subject(name, type=type, display=display, aliases=aliases)
    show(subject, _line(subject))


@subjects.command()
@click.argument("old")
@click.argument("new")
def rename(old: str, new: str, everywhere: bool) -> None:
    """Give a subject a new name. The old one stays as an alias.

    Example: lorebook subjects rename payments billing
    """
    _show_renamed(open_book().rename_subject(old, new, all=everywhere))


@subjects.command()
@click.argument("subject")
@click.argument("into")
def merge(subject: str, into: str, everywhere: bool) -> None:
    """Merge one subject into another.

    Example: lorebook subjects merge invoicing billing
    """
    _show_renamed(open_book().rename_subject(subject, into, merge=True, all=everywhere))


@common.command(shared=common.WIDE_VIEW)
@click.argument("id", required=False)
@click.option("--subject", help="Follow this subject.")
@click.option(
    "--limit", type=click.IntRange(0), default=100, show_default=True, help="Show the last N steps, or 0 for all."
)
def trace(id: str | None, subject: str | None, limit: int, everywhere: bool) -> None:
    """Show how an entry or a subject changed over time.

    Example: lorebook trace --subject releases
    """
    steps = open_book().trace(id, subject=subject, all=everywhere)[-limit:]
    lines = []
    for step in steps:
        entry = cite(step.entry, 300) if step.entry else f"[{step.id}]"
        lines.append(harmless(f"{step.time.astimezone():%F %R}  {step.what}\n  {entry}"))
    show({"steps": steps}, lines or "Nothing has happened here yet.")


def _show_renamed(renamed: Renamed) -> None:
    undo = " and ".join(f"`lorebook undo {id}`" for id in renamed.events)
    show(renamed, f"{renamed.old} is now {renamed.subject.name}. To take that back: {undo}.")


def _line(subject: Subject) -> str:
    details = [subject.type, counted(subject.entries, "entry", "entries")]
    details += [f"last on {subject.last.astimezone():%F}"] if subject.last else []
    details += [f"also {', '.join(subject.aliases)}"] if subject.aliases else []
    return harmless(f"{subject.name}{f' ({subject.display})' if subject.display else ''}: {'; '.join(details)}")
