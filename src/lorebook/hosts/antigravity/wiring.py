"""Wiring Antigravity. Its command, its app and its IDE share these files."""

from pathlib import Path

from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.hosts import commands, settings_files, skill
from lorebook.hosts.commands import SERVER
from lorebook.hosts.contracts import Change
from lorebook.hosts.settings_files import Settings

# Never PreToolUse, where an empty answer denies the tool.
_EVENTS = ("SessionStart", "PreInvocation", "Stop")


def folder() -> Path:
    return Path.home() / ".gemini/antigravity-cli"


def install(home: Home) -> list[Change]:
    def add(settings: Settings) -> None:
        command = commands.hook_command(home, "antigravity", uses_cmd=True)
        handler = {"command": command, "timeout": commands.HOOK_SECONDS}
        settings[SERVER] = settings.get(SERVER, {}) | {event: [handler] for event in _EVENTS}

    hooks = settings_files.edit(_shared() / "hooks.json", "hooks", add)
    return [hooks, commands.with_server(_shared() / "mcp_config.json", home), skill.add(_shared())]


def uninstall(home: Home) -> list[Change]:
    hooks = settings_files.edit(_shared() / "hooks.json", "hooks", lambda settings: settings.pop(SERVER, None))
    return [hooks, commands.without_server(_shared() / "mcp_config.json"), skill.remove(_shared())]


def installed_hook() -> str | None:
    return next(commands.our_commands(settings_files.read(_shared() / "hooks.json").get(SERVER)), None)


def obstacles(home: Home) -> list[Finding]:
    return []


def _shared() -> Path:
    return folder().with_name("config")
