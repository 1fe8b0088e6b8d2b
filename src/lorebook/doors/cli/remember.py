"""`lorebook remember`, `export`, `pause`, `resume` and `exclude`."""

import os
from pathlib import Path

import click

from lorebook.app.api import Lorebook
from lorebook.base import paths
from lorebook.base.json_codec import to_json
from lorebook.base.values.items import ENTRY_TYPES
from lorebook.doors.cli import common
from lorebook.doors.cli.common import open_book, show


@common.command(context_settings=common.FREE_TEXT, shared=common.REMOTE_VIEW)
@click.argument("text", nargs=-1, required=True)
@click.option(
    "--type",
    default="fact",
    metavar="TYPE",
    show_default=True,
    help=f"One of: {', '.join(ENTRY_TYPES)}.",
    shell_complete=common.completing(lambda _: ENTRY_TYPES),
)
@click.option("--subject", help="What it is about, such as releases.")
@click.option(
    "--cite",
    metavar="PATH:10-20",
    multiple=True,
    help="The lines of code that it is about. It is flagged if they change. Can be repeated.",
)
def remember(text: tuple[str, ...], type: str, subject: str | None, cite: tuple[str, ...]) -> None:
    """Save something that your agents should know from now on.

    It becomes an entry of this project, which agents can find, and may be told when a session starts.

    A preference goes to the personal domain unless --domain says otherwise.

    Example: lorebook remember "Releases ship on Tuesdays" --type decision --subject releases
    """
    book, words = common.open_memory(), common.joined(text, alone=False)
    if isinstance(book, Lorebook) and click.get_current_context().meta["domain"]:
        common.note_unknown(book, (), [book.view.domain])
        entry = book.remember(words, type=type, subject=subject, cite=cite, domain=book.view.domain)
    else:
        entry = book.remember(words, type=type, subject=subject, cite=cite)
    waits = " It is a candidate until it is reviewed." * (entry.state == "candidate")
    show(entry, f"{'Remembered' if entry.created else 'Already remembered'} in {entry.domain} as [{entry.id}].{waits}")


@common.command(shared=common.WIDE_VIEW)
def export(everywhere: bool) -> None:
    """Print your memory as JSON Lines, which `import` can read.

    That is this project's and your personal memory, or with --all every domain.

    Example: lorebook export --all > memory.jsonl
    """
    items = open_book().export(all=everywhere)
    show({"items": list(items)} if common.wants_json() else None, map(to_json, items))


@common.command()
def pause() -> None:
    """Stop remembering what is said, until `lorebook resume`.

    Example: lorebook pause
    """
    changed = open_book().pause()
    state = "Capture is paused" if changed else "Capture was paused already"
    show({"paused": True, "changed": changed}, f"{state}. Nothing said before `lorebook resume` will be kept.")


@common.command(context_settings={"allow_extra_args": True})
def resume() -> None:
    """Start remembering sessions again after a pause.

    What was said during the pause is never imported.

    Example: lorebook resume
    """
    # Hosts use this word for reopening a session.
    reopen = "To reopen a session, run `lorebook continue`."
    if click.get_current_context().args:
        raise click.UsageError(f"`resume` ends a pause, and takes no argument. {reopen}")
    changed = open_book().resume()
    outcome = "Capture is on again." if changed else f"Capture was not paused. {reopen}"
    show({"paused": False, "changed": changed}, outcome)


@common.command()
@click.argument("folder", type=common.UserPath(file_okay=False))
@click.option("--remove", is_flag=True, help="Remember sessions in this folder again.")
def exclude(folder: str, remove: bool) -> None:
    """Never remember sessions in a folder or its subfolders.

    What is in memory already stays. `lorebook status` lists the excluded folders.

    Example: lorebook exclude ~/clients/acme
    """
    book = open_book()
    folder = folder if paths.is_windows(folder) else os.path.realpath(folder)
    if not remove and not Path(folder).is_dir():
        common.warn([f"{folder} does not exist at present."])
    changed = book.resume(folder) if remove else book.pause(folder)
    state = ("is no longer excluded" if changed else "was not excluded") if remove else "is excluded"
    show({"folder": folder, "excluded": not remove, "changed": changed}, f"{folder} {state}.")
