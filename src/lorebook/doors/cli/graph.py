"""`lorebook graph`."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import click

from lorebook.doors.cli import common
from lorebook.doors.cli.common import harmless, open_book, show
from lorebook.store.memory.graph import Graph


@common.group(shared=common.VIEW)
def graph() -> None:
    """Record facts in a knowledge graph, and see when each was true.

    Example: lorebook graph show payments
    """


@graph.command()
@click.argument("subject")
@click.argument("predicate")
@click.argument("value", nargs=-1, required=True)
@click.option("--from", "since", metavar="TIME", help="When it became true. The default is now.")
@click.option("--to", "until", metavar="TIME", help="When it stops being true. A date includes that whole day.")
@click.option("--turn", metavar="ID", help="The message that it came from.")
def save(subject: str, predicate: str, value: tuple[str, ...], **options: Any) -> None:
    """Record an assertion: a subject, a predicate and a value.

    A value that is the name of a subject becomes a link to it.

    Example: lorebook graph save billing owner ana --from 2026-03-01
    """
    entry = open_book().save(subject, predicate, " ".join(value), **options)
    outcome = "Saved" if entry.created else "Already held"
    show(entry, harmless(f"{outcome} in {entry.domain} as [{entry.id}]: {entry.text}"))


@graph.command(shared=common.WIDE_VIEW)
@click.argument("id")
@click.option("--at", metavar="TIME", help="When it stopped being true. The default is now.")
def retract(id: str, at: str | None, everywhere: bool) -> None:
    """Mark an assertion as no longer true. It stays in the history.

    Example: lorebook graph retract k3v9q2m7x4ab --at 2026-03-01
    """
    entry = open_book().retract(id, at=at, all=everywhere)
    show(entry, f"Retracted. `lorebook undo {entry.id}` takes that back.")


@graph.command("show", shared=common.WIDE_VIEW)
@click.argument("subject", required=False)
@click.option("--depth", type=click.IntRange(0), default=1, show_default=True, help="How many links to follow.")
@click.option("--history", is_flag=True, help="Also show what is no longer true.")
@common.filter_option("as_of")
def show_(subject: str | None, everywhere: bool, **options: Any) -> None:
    """Show the assertions around a subject, or all of them.

    Example: lorebook graph show billing --as-of 2026-01-01
    """
    found = open_book().graph(subject, all=everywhere, **options)
    show(found, _lines(found) if found.assertions else "No assertions. `lorebook graph save` makes one.")


@graph.command()
def predicates() -> None:
    """List the predicates.

    Example: lorebook graph predicates
    """
    found = open_book().predicates()
    single = ", ".join(predicate.name for predicate in found if predicate.one_valued)
    many = ", ".join(predicate.name for predicate in found if not predicate.one_valued)
    show({"predicates": found}, [f"One value at a time: {single}", f"Many values: {many}"])


@graph.command()
@click.argument("predicate")
@click.option("--one-valued", is_flag=True, help="Allow only one value at a time, so that a new one replaces the old.")
def register(predicate: str, one_valued: bool) -> None:
    """Add a predicate to this project.

    With --domain personal, every project can use it.

    Example: lorebook graph register reviewed_by --one-valued
    """
    found = open_book().register_predicate(predicate, one_valued=one_valued)
    show(found, f"{found.name} takes {'one value at a time' if found.one_valued else 'many values'}.")


def _lines(found: Graph) -> Iterator[str]:
    types = {subject.name: subject.type for subject in found.subjects}
    for subject, assertions in groupby(found.assertions, lambda assertion: assertion.subject or ""):
        yield click.style(f"{subject} ({types[subject]})", bold=True)
        for assertion in assertions:
            end = f" to {assertion.until.astimezone():%F}" if assertion.until else ""
            dates = f"from {assertion.time.astimezone():%F}{end}"
            value = f"→ {assertion.links_to}" if assertion.links_to else assertion.value
            yield harmless(f"  {assertion.predicate} {value}  ") + click.style(f"[{assertion.id}] {dates}", dim=True)
