"""Wiring Qwen Code, in its one settings file."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lorebook.base import system
from lorebook.base.home import Home
from lorebook.base.markers import BRIEFING_LIMIT
from lorebook.base.values.findings import Finding
from lorebook.hosts import commands, settings_files, skill
from lorebook.hosts.commands import SERVER
from lorebook.hosts.contracts import Change, Launch
from lorebook.hosts.settings_files import Settings

SHARES_SKILL = True
LAUNCH_LIMIT = BRIEFING_LIMIT
UTILITIES = {"auth", "extensions", "hooks", "mcp", "update"}
_DEFAULTS = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_MATCHERS = {"PostToolUse": "run_shell_command|read_file", "PostToolUseFailure": "run_shell_command"}
_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd", *_MATCHERS)


def folder() -> Path:
    return Path(os.environ.get("QWEN_HOME") or Path.home() / ".qwen").absolute()


def plan_launch(home: Home, name: str, briefing: str, arguments: Sequence[str]) -> Launch:
    """No option passes hooks, so they are added to a copy of the machine's default settings. They give the briefing."""
    if installed_hook():
        return Launch(["qwen", *arguments])
    settings = settings_files.read(_defaults_file(), comments=True)
    _add(settings, home)
    copy = Change(Path(home.folder("cache", "launches"), "qwen.json"), settings_files.to_json(settings), "the settings")
    return Launch(["qwen", *arguments], {_DEFAULTS: str(copy.path)}, [copy])


def briefings(home: Home) -> list[Path]:
    return []


def install(home: Home) -> list[Change]:
    return [
        settings_files.edit(_settings_file(), "hooks and the MCP server", partial(_add, home=home)),
        skill.add_shared(),
    ]


def uninstall(home: Home) -> list[Change]:
    def remove(settings: Settings) -> None:
        commands.remove_hooks(settings)
        settings_files.discard(settings, "mcpServers", SERVER)

    return [settings_files.edit(_settings_file(), "hooks and the MCP server", remove), *skill.remove_shared("qwen")]


def installed_hook() -> str | None:
    return commands.wired_command(settings_files.read(_settings_file(), comments=True))


def obstacles(home: Home) -> list[Finding]:
    if not settings_files.read(path := _settings_file(), comments=True).get("disableAllHooks"):
        return []
    detail = "Qwen Code's hooks are turned off, so nothing is captured or briefed."
    return [Finding("qwen", "fault", detail, f"Remove `disableAllHooks` from {path}.")]


def _add(settings: Settings, home: Home) -> None:
    handler = commands.handler(commands.hook_command(home, "qwen"))
    if system.IS_WINDOWS:
        # Otherwise the shell is cmd or Git Bash, depending on the terminal in which Qwen Code was started.
        handler["shell"] = "powershell"
    commands.add_hooks(settings, dict.fromkeys(_EVENTS, handler), _MATCHERS)
    # Without these, every call needs approval, and the tools have to be searched for.
    commands.add_server(settings, home, trust=True, alwaysLoadTools=True)


def _defaults_file() -> Path:
    if system.IS_WINDOWS:
        usual = "C:/ProgramData/qwen-code"
    else:
        usual = "/Library/Application Support/QwenCode" if system.IS_MACOS else "/etc/qwen-code"
    return Path(os.environ.get(_DEFAULTS) or f"{usual}/system-defaults.json")


def _settings_file() -> Path:
    return folder() / "settings.json"
