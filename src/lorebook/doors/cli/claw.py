"""`lorebook claw`."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from lorebook.base.lazy import lazy_imports
from lorebook.doors.cli import common
from lorebook.doors.cli.common import harmless, open_book, show
from lorebook.personas.workspaces.pairs import Pair

with lazy_imports():
    from lorebook.doors import openclaw

_folder_option = click.option(
    "--dir", "folder", type=click.Path(path_type=Path), help="OpenClaw's folder, if not the usual one."
)
_sync_option = click.option("--no-sync", is_flag=True, help="Leave USER.md, MEMORY.md and the notes alone.")


@common.group(shared=(_folder_option, common.yes_option, common.dry_run_option, common.json_option))
def claw() -> None:
    """Share a persona's files with an OpenClaw workspace.

    Example: lorebook claw sync --dry-run
    """


@claw.command()
@click.option(
    "-e", "--engram", "--persona", "persona", metavar="ID", help="Use this persona instead of the default one."
)
@click.option(
    "--merge-identity",
    is_flag=True,
    help="Merge IDENTITY.md into SOUL.md, for agents such as Nanobot that read only that file.",
)
@_sync_option
def inject(persona: str | None, no_sync: bool, yes: bool, dry_run: bool, **options: Any) -> None:
    """Write a persona into its agent's workspace, then sync.

    Example: lorebook claw inject -e wren
    """
    book = open_book(persona)
    _run(lambda **how: [book.inject(sync=not no_sync, **options, **how)], yes=yes, dry_run=dry_run)


@claw.command()
@click.option(
    "-a", "--agent", "-e", "agent", metavar="NAME", default="main", show_default=True, help="The OpenClaw agent."
)
@click.option("--name", help="The persona's display name. With --force, this renames it.")
@click.option("-f", "--force", is_flag=True, help="Replace SOUL.md and IDENTITY.md of a persona that exists.")
@_sync_option
def extract(no_sync: bool, yes: bool, dry_run: bool, **options: Any) -> None:
    """Make a persona from an agent's workspace, then sync.

    Example: lorebook claw extract --dry-run
    """
    book = open_book()
    _run(lambda **how: [book.extract(sync=not no_sync, **options, **how)], yes=yes, dry_run=dry_run)


@claw.command()
@click.option("-t", "--target", "-e", "target", metavar="ID", help="Only this persona or agent.")
@click.option("--generated", is_flag=True, help="Keep a snapshot of personal memory in the workspace's MEMORY.md.")
@click.option(
    "--afresh",
    is_flag=True,
    help="If one side has lost nearly all of its files, copy them back instead of deleting the others.",
)
def sync(yes: bool, dry_run: bool, **options: Any) -> None:
    """Merge USER.md, MEMORY.md and the notes both ways.

    Example: lorebook claw sync --dry-run
    """
    merge = partial(open_book().sync_workspaces, **options)
    _run(lambda dry_run, may_replace: merge(dry_run=dry_run, may_delete=may_replace), yes=yes, dry_run=dry_run)


@claw.command(hidden=True, shared=())
def tool() -> None:
    """Serve one tool call of the plugin, from standard input."""
    click.echo(json.dumps(openclaw.call(json.loads(sys.stdin.buffer.read()))))


claw.add_command(inject, "push")
claw.add_command(extract, "pull")


def _run(act: Callable[..., list[Pair]], *, yes: bool, dry_run: bool) -> None:
    # A warning is of most use before the files are copied.
    if common.can_ask() and not (yes or dry_run):
        for warning in (warning for pair in act(dry_run=True, may_replace=False) for warning in pair.warnings):
            common.confirm(warning)
    pairs = common.with_consent(lambda agreed: act(dry_run=dry_run, may_replace=agreed), yes)
    common.warn(warning for pair in pairs for warning in pair.warnings)
    lines = [harmless(line) for pair in pairs for line in _lines(pair)]
    show(
        {"pairs": pairs},
        lines
        or (
            "No OpenClaw agent has the same name as a persona. "
            "To make a persona from an agent, run `lorebook claw extract`."
        ),
    )


def _lines(pair: Pair) -> Iterator[str]:
    yield f"{pair.persona} and {pair.workspace}{':' if pair.changed or pair.deleted else ' have the same files.'}"
    yield from (f"  {'would write' if pair.dry_run else 'wrote'} {file}" for file in pair.changed)
    yield from (f"  {'would move' if pair.dry_run else 'moved'} {file} to the trash" for file in pair.deleted)
    for name in pair.conflicts:
        yield f"  Conflict in {name}: both sides changed the same lines, and both texts are kept."
