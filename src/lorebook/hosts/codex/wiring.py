"""Wiring Codex: `-c` overrides for a launch, the user's settings for an installation.

A launch uses no profile. Codex takes only one, which may be the user's, and asks for a review in each.
"""

import os
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import cast

import tomlkit
from tomlkit.items import InlineTable

from lorebook.base import system
from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.hosts import commands, settings_files, skill
from lorebook.hosts.codex import HOST, hook_trust
from lorebook.hosts.commands import SERVER
from lorebook.hosts.contracts import Change, Launch
from lorebook.hosts.launching import take_option
from lorebook.hosts.settings_files import Settings

LAUNCH_LIMIT = HOST.briefing_limit

UTILITIES = {
    "archive", "completion", "delete", "doctor", "features", "help", "login", "logout", "mcp",
    "migrate-nfs-db", "migrate-rollouts", "plugin", "queue", "sandbox", "unarchive", "update",
}  # fmt: skip

_MATCHERS = {"PostToolUse": "Bash"}
_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd", *_MATCHERS)
# Codex allows SessionEnd no more than three seconds.
_TIMEOUTS = dict.fromkeys(_EVENTS, commands.HOOK_SECONDS) | {"SessionEnd": 3}

# The file that Codex names as the source of hooks given by `-c`.
_OVERRIDES = r"C:\<session-flags>\config.toml" if system.IS_WINDOWS else "/<session-flags>/config.toml"

# By default the first request waits one second for our tools. `required = true` would wait too, but would
# keep Codex from starting if Lorebook were broken or gone.
_GRACE = "mcp_optional_startup_grace_ms"
_GRACE_MS = 30_000
_OURS = "added by Lorebook"


def folder() -> Path:
    # Codex resolves the variable, and the result is part of the key under which a hook is trusted.
    chosen = os.environ.get("CODEX_HOME")
    return Path(chosen).resolve() if chosen else Path.home() / ".codex"


def plan_launch(home: Home, name: str, briefing: str, arguments: Sequence[str]) -> Launch:
    # The last override of a key wins. Ours take in the user's values, so theirs move ahead of ours.
    theirs, arguments = take_option(arguments, "-c", "--config")
    layers = _layers(arguments, theirs)
    ours = {f"mcp_servers.{SERVER}": _server(home), _GRACE: settings_files.effective(layers, _GRACE) or _GRACE_MS}
    if installed_hook():
        source, hooks = str(_hooks_file()), settings_files.read(_hooks_file())
    else:
        source, hooks = _OVERRIDES, commands.hook_table(_hooks(home), _MATCHERS)
        for event, groups in hooks["hooks"].items():
            groups[:0] = settings_files.effective([*map(_parse, theirs)], "hooks", event) or []
            ours[f"hooks.{event}"] = groups
    findings = hook_trust.obstacles(source, hooks, layers)
    if any(finding.level == "fault" for finding in findings):
        # The hook is the better way to brief: it is not frozen on resume, and does not show in `ps`.
        instructions = settings_files.effective(layers, "developer_instructions")
        ours["developer_instructions"] = f"{instructions}\n\n{briefing}" if instructions else briefing
    overrides = [*theirs, *(f"{key}={_inline(value)}" for key, value in ours.items())]
    options = [part for override in overrides for part in ("-c", override)]
    return Launch(["codex", *options, *arguments], notices=[f"{finding.detail} {finding.fix}" for finding in findings])


def briefings(home: Home) -> list[Path]:
    return []


def install(home: Home) -> list[Change]:
    def add_server(config: Settings) -> None:
        servers = config.get("mcp_servers", {})
        if SERVER in servers or isinstance(servers, InlineTable):
            servers.setdefault(SERVER, {}).update(_server(home))
        else:
            # Assigning would put our header amid any dotted keys, where it would capture those below it.
            ours = tomlkit.table(is_super_table=True).add(SERVER, _server(home))
            cast(tomlkit.TOMLDocument, config).append("mcp_servers", ours)
        config.setdefault(_GRACE, tomlkit.item(_GRACE_MS).comment(_OURS))

    return [
        settings_files.edit(_hooks_file(), "hooks", lambda hooks: commands.add_hooks(hooks, _hooks(home), _MATCHERS)),
        settings_files.edit(_config_file(), "the MCP server", add_server),
        skill.add(folder()),
    ]


def uninstall(home: Home) -> list[Change]:
    def remove_server(config: Settings) -> None:
        settings_files.discard(config, "mcp_servers", SERVER)
        if _GRACE in config and _OURS in config[_GRACE].trivia.comment:
            del config[_GRACE]

    return [
        settings_files.edit(_hooks_file(), "hooks", commands.remove_hooks),
        settings_files.edit(_config_file(), "the MCP server", remove_server),
        skill.remove(folder()),
    ]


def installed_hook() -> str | None:
    return commands.wired_command(settings_files.read(_hooks_file()))


def obstacles(home: Home) -> list[Finding]:
    config, hooks = settings_files.read(_config_file()), settings_files.read(_hooks_file())
    commands.add_hooks(hooks, _hooks(home), _MATCHERS)  # So that the answer holds before they are written, too.
    findings = hook_trust.obstacles(str(_hooks_file()), hooks, [config])
    if settings_files.lookup(config, "mcp_servers", SERVER, "enabled") is False:
        fix = f"Remove `enabled = false` from [mcp_servers.{SERVER}] in {_config_file()}."
        findings.append(Finding("codex", "fault", "Lorebook's tools are turned off in Codex.", fix))
    return findings


def _layers(arguments: Sequence[str], overrides: Sequence[str]) -> list[Settings]:
    """The user's configuration for these arguments, from the weakest layer to the strongest."""
    base = {} if "--ignore-user-config" in arguments else settings_files.read(_config_file())
    profiles, _ = take_option(arguments, "-p", "--profile")
    working = Path(*take_option(arguments, "-C", "--cd")[0]).resolve()
    downwards = [*reversed(working.parents), working]
    # As paths and not as text, since on Windows Codex may write them in lower case.
    known = {Path(path): project for path, project in base.get("projects", {}).items()}
    trusted = [up for up in downwards if settings_files.lookup(known.get(up), "trust_level") == "trusted"]
    projects = [up / ".codex" for up in downwards if trusted and up.is_relative_to(trusted[-1])]
    return [
        base,
        *(settings_files.read(folder() / f"{profile}.config.toml") for profile in profiles),
        *(settings_files.read(project / "config.toml") for project in projects if project != folder()),
        *map(_parse, overrides),
        {"features": dict.fromkeys(take_option(arguments, "--disable")[0], False)},
    ]


def _parse(override: str) -> Settings:
    key, _, text = override.partition("=")
    try:
        value = tomlkit.parse(f"value = {text}").unwrap()["value"]
    except ValueError:
        value = text  # As in Codex, what is not TOML is a string.
    *tables, name = key.strip().split(".")
    return reduce(lambda inner, table: {table: inner}, reversed(tables), {name: value})


def _inline(value: object) -> str:
    """TOML on one line. Inside an array, tomlkit writes tables inline at every depth."""
    array = tomlkit.array()
    array.append(value)
    return array.as_string()[1:-1]


def _hooks(home: Home) -> dict[str, Settings]:
    command = commands.hook_command(home, "codex")
    return {event: commands.handler(command, timeout) for event, timeout in _TIMEOUTS.items()}


def _server(home: Home) -> Settings:
    return {
        **commands.server(home),
        # Codex hands a server only the variables that are named here.
        "env_vars": ["LOREBOOK_HOME", "LOREBOOK_MEMORY_WINDOW", "LOREBOOK_PERSONA", "LOREBOOK_WORKER"],
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred"],
        "startup_timeout_sec": _GRACE_MS // 1000,
    }


def _config_file() -> Path:
    return folder() / "config.toml"


def _hooks_file() -> Path:
    return folder() / "hooks.json"
