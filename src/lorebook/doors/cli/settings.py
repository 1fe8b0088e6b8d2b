"""`lorebook config`."""

import click

from lorebook.base.settings import SETTINGS
from lorebook.doors.cli import common
from lorebook.doors.cli.common import open_book, show

_project_option = click.option("--project", is_flag=True, help="Apply this only to the project in the current folder.")
_key_argument = click.argument("key", shell_complete=common.completing(lambda _: SETTINGS))


@common.group()
def config() -> None:
    """Show and change settings.

    An option on the command line overrides an environment variable, which overrides a project's setting, which
    overrides the general one.

    Example: lorebook config set memory-window 5
    """


@config.command("show")
def show_() -> None:
    """List every setting as it applies here, and where its value comes from.

    Example: lorebook config show
    """
    values = list(map(open_book().setting, SETTINGS))
    notes = {value.key: click.style(f"({value.source}) {SETTINGS[value.key].help}", dim=True) for value in values}
    lines = [f"{value.key} = {_text(value.value)}  {notes[value.key]}" for value in values]
    show({value.key: value.value for value in values}, lines)


@config.command()
@_key_argument
def get(key: str) -> None:
    """Print one setting as it applies here.

    Example: lorebook config get memory-window
    """
    value = open_book().setting(key)
    show(value, _text(value.value))


@config.command("set")
@_key_argument
@click.argument("value")
@_project_option
def set_(key: str, value: str, project: bool) -> None:
    """Change a setting.

    Example: lorebook config set default-persona flint --project
    """
    _change(key, value, project)


@config.command()
@_key_argument
@_project_option
def unset(key: str, project: bool) -> None:
    """Return a setting to its default.

    Example: lorebook config unset memory-window
    """
    _change(key, None, project)


def _change(key: str, value: str | None, project: bool) -> None:
    now = open_book().configure(key, value, project=project)
    if value is not None and now.source != ("project" if project else "config"):
        common.warn([f"The setting is saved, but here it is overruled by: {now.source}."])
    show(now, f"{now.key} = {_text(now.value)}")


def _text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return {None: "", True: "on", False: "off"}[value] if value is None or isinstance(value, bool) else str(value)
