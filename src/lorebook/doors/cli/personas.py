"""`lorebook persona`."""

import click

from lorebook.base.errors import InvalidInput, Refused
from lorebook.doors.cli import common
from lorebook.doors.cli.common import harmless, open_book, show
from lorebook.personas.folders import DEFAULT


@common.group()
def persona() -> None:
    """List, show, create and delete personas.

    A persona is who your agent is: a name, a voice, and a memory of its own.

    Example: lorebook persona create ada --like flint
    """


@persona.command("list")
def list_() -> None:
    """List the personas. A star marks the one that is used here.

    Example: lorebook persona list
    """
    book = open_book()
    current = book.setting("default-persona").value
    if current == DEFAULT and not book.personas.ids():
        book.personas.path(DEFAULT)
    found = []
    for name in book.personas.ids():
        try:
            found.append(book.personas.describe(name))
        except InvalidInput as error:
            common.warn([str(error)])
    width = max((len(persona.id) for persona in found), default=0)
    lines = []
    for persona in found:
        mark = "*" if persona.id == current else " "
        lines.append(harmless(f"{mark} {persona.id:{width}}  {persona.name}: {persona.description}".rstrip(": ")))
    show({"default": current, "personas": found}, lines or "No personas. Make one with `lorebook persona create ID`.")


@persona.command("show")
@click.argument("id", required=False)
@common.window_option
@common.persona_option
def show_(id: str | None, window: int | None) -> None:
    """Print a persona's prompt: its files and its latest notes.

    Example: lorebook persona show flint
    """
    book = open_book(id)
    prompt = book.prompt(window=window)
    show(vars(book.personas.describe(book.view.persona)) | {"prompt": prompt}, harmless(prompt))


@persona.command()
@click.argument("id")
@click.option("--name", help="The persona's display name.")
@click.option("--description", help="A description of one line, for `persona list`.")
@click.option("--like", metavar="ID", help="Start from another persona's SOUL.md and IDENTITY.md.")
def create(id: str, name: str | None, description: str | None, like: str | None) -> None:
    """Make a persona, with a memory of its own.

    Example: lorebook persona create wren --like juniper
    """
    made = open_book().personas.create(id, name=name, description=description, like=like)
    show(made, f"Created {made.id}. Give it a voice in {made.path}/SOUL.md and IDENTITY.md.")


@persona.command()
@click.argument("id")
@common.yes_option
def delete(id: str, yes: bool) -> None:
    """Move a persona's folder to the home's trash. Its messages and entries stay in the log.

    Example: lorebook persona delete ada
    """
    book = open_book()
    path = book.personas.path(id)
    if id in (book.config.default_persona, book.setting("default-persona").value):
        raise Refused(f"{id} is the default. First choose another: `lorebook config set default-persona ID`.")
    if not yes:
        common.confirm(f"This moves {path} to the trash.")
    trash = book.personas.delete(id)
    show({"id": id, "moved_to": trash}, f"Moved {id} to {trash}. Move it back to have its memory again.")
