"""Wiring Pi: one extension, which also registers the MCP server."""

import os
from collections.abc import Sequence
from pathlib import Path

from lorebook.base.home import Home
from lorebook.base.markers import BRIEFING_LIMIT
from lorebook.base.values.findings import Finding
from lorebook.hosts import plugin_files, skill
from lorebook.hosts.contracts import Change, Launch

SHARES_SKILL = True
LAUNCH_LIMIT = BRIEFING_LIMIT
UTILITIES = {"auth", "config", "install", "list", "mcp", "remove", "uninstall", "update"}


def folder() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or Path.home() / ".pi/agent").absolute()


def plan_launch(home: Home, name: str, briefing: str, arguments: Sequence[str]) -> Launch:
    """The extension asks for its own briefing."""
    if installed_hook():
        return Launch(["pi", *arguments])
    plugin = plugin_files.add(Path(home.folder("cache", "launches"), "pi.js"), home, "pi")
    return Launch(["pi", "--extension", str(plugin.path), *arguments], changes=[plugin])


def briefings(home: Home) -> list[Path]:
    return []


def install(home: Home) -> list[Change]:
    return [plugin_files.add(_plugin(), home, "pi"), skill.add_shared()]


def uninstall(home: Home) -> list[Change]:
    return [plugin_files.remove(_plugin()), *skill.remove_shared("pi")]


def installed_hook() -> str | None:
    return plugin_files.installed_hook(_plugin())


def obstacles(home: Home) -> list[Finding]:
    return []


def _plugin() -> Path:
    return folder() / "extensions/lorebook.js"
