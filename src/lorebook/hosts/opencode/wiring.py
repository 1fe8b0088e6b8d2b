"""Wiring OpenCode: one plugin for both of its versions, which also registers the MCP server."""

import os
from pathlib import Path

from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.hosts import plugin_files, skill
from lorebook.hosts.contracts import Change

SHARES_SKILL = True


def folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode").absolute()


def install(home: Home) -> list[Change]:
    return [plugin_files.add(_plugin(), home, "opencode"), skill.add_shared()]


def uninstall(home: Home) -> list[Change]:
    return [plugin_files.remove(_plugin()), *skill.remove_shared("opencode")]


def installed_hook() -> str | None:
    return plugin_files.installed_hook(_plugin())


def obstacles(home: Home) -> list[Finding]:
    return []


def _plugin() -> Path:
    return folder() / "plugins/lorebook.js"
