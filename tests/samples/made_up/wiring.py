"""The host runs the one command in the `listener` key of its settings."""

from pathlib import Path

from lorebook.hosts import commands, settings_files


def folder():
    return Path.home() / ".made-up"


def install(home):
    command = commands.hook_command(home, "made-up")
    return [
        settings_files.edit(folder() / "options.json", "the hook", lambda options: options.update(listener=command))
    ]


def uninstall(home):
    return [settings_files.edit(folder() / "options.json", "the hook", lambda options: options.pop("listener", None))]


def installed_hook():
    return settings_files.read(folder() / "options.json").get("listener")


def obstacles(home):
    return []
