"""Wiring Copilot CLI: a hooks file of our own, and an entry among its MCP servers."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from lorebook.base.home import Home
from lorebook.base.markers import BRIEFING_LIMIT
from lorebook.base.values.findings import Finding
from lorebook.hosts import commands, settings_files, skill
from lorebook.hosts.commands import SERVER
from lorebook.hosts.contracts import Change, Launch
from lorebook.hosts.copilot.hook import HOOKS_FILE, LAUNCHED, home_folder

SHARES_SKILL = True
LAUNCH_LIMIT = BRIEFING_LIMIT
UTILITIES = {"completion", "help", "login", "mcp", "plugin", "update", "version"}
_SERVER = {"type": "local", "tools": ["*"]}
_EVENTS = ("sessionStart", "userPromptSubmitted", "postToolUse", "agentStop", "sessionEnd")


def folder() -> Path:
    return Path(home_folder(os.environ)).absolute()


def plan_launch(home: Home, name: str, briefing: str, arguments: Sequence[str]) -> Launch:
    """The hook gives the briefing. With `=`, an option that takes a list cannot swallow the user's arguments."""
    options, changes = [f"--allow-tool={SERVER}"], []
    if not installed_hook():
        plugin, servers = Path(home.folder("cache", "launches"), "copilot"), dict[str, object]()
        commands.add_server(servers, home, **_SERVER)
        options += [f"--plugin-dir={plugin}", f"--additional-mcp-config={json.dumps(servers)}"]
        manifest = settings_files.to_json({"name": SERVER, "hooks": "hooks.json"})
        changes = [Change(plugin / "plugin.json", manifest, "the plugin"), _hooks(plugin / "hooks.json", home)]
    return Launch(["copilot", *options, *arguments], {LAUNCHED: "1"}, changes)


def briefings(home: Home) -> list[Path]:
    return []


def install(home: Home) -> list[Change]:
    server = commands.with_server(folder() / "mcp-config.json", home, **_SERVER)
    return [_hooks(folder() / HOOKS_FILE, home), server, skill.add_shared()]


def uninstall(home: Home) -> list[Change]:
    hooks = Change(folder() / HOOKS_FILE, None, "hooks")
    return [hooks, commands.without_server(folder() / "mcp-config.json"), *skill.remove_shared("copilot")]


def installed_hook() -> str | None:
    return next(commands.our_commands(settings_files.read(folder() / HOOKS_FILE).get("hooks")), None)


def obstacles(home: Home) -> list[Finding]:
    return []


def _hooks(path: Path, home: Home) -> Change:
    handler = {
        "type": "command",
        "command": commands.hook_command(home, "copilot"),
        "timeoutSec": commands.HOOK_SECONDS,
    }
    return Change(
        path, settings_files.to_json({"version": 1, "hooks": {event: [handler] for event in _EVENTS}}), "hooks"
    )
