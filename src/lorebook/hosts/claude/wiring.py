"""Wiring Claude Code: options for a launch, the user's settings for an installation."""

import json
import os
from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path

from lorebook.base.files import read_text
from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.hosts import commands, settings_files, skill
from lorebook.hosts.claude.hook import BRIEFED
from lorebook.hosts.commands import SERVER
from lorebook.hosts.contracts import Change, Launch
from lorebook.hosts.launching import briefing_file, take_option
from lorebook.hosts.settings_files import Edit, Settings

LAUNCH_LIMIT = 24_000

UTILITIES = {
    "accept-program", "agents", "attach", "auth", "auto-mode", "doctor", "gateway", "import", "install",
    "kill", "logs", "mcp", "plugin", "plugins", "purge", "respawn", "rm", "setup-token", "stop",
    "ultrareview", "update", "upgrade",
}  # fmt: skip

_MATCHERS = {"PostToolUse": "Bash|Read", "PostToolUseFailure": "Bash"}
_EVENTS = ("SessionStart", "SubagentStart", "UserPromptSubmit", "Stop", "SessionEnd", *_MATCHERS)
_TOOLS = f"mcp__{SERVER}"


def folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()


def plan_launch(home: Home, name: str, briefing: str, arguments: Sequence[str]) -> Launch:
    # Only the last of a repeated option counts, so the user's file becomes the head of ours.
    theirs, arguments = take_option(arguments, "--append-system-prompt-file")
    if theirs:
        briefing = f"{read_text(theirs[-1])}\n\n{briefing}"
        name += "-" + sha256(os.fsencode(os.path.abspath(theirs[-1]))).hexdigest()[:8]
    prompt = Path(home.folder("cache", "launches"), f"{name}.md")
    changes = briefing_file(prompt, briefing)
    # With `=`, an option that takes a list cannot swallow the user's prompt.
    options = [
        f"--append-system-prompt-file={prompt}",
        # Otherwise a resumed session keeps the system prompt of its first request.
        "--system-prompt-snapshot=off",
        f"--mcp-config={json.dumps({'mcpServers': {SERVER: _server(home)}})}",
        f"--allowedTools={_TOOLS}",
    ]
    if not installed_hook():
        # Plugins add up, whereas a `--settings` of ours would displace the user's.
        plugin = prompt.parent / "lorebook"
        hooks = commands.hook_table(_hooks(home), _MATCHERS)
        options.append(f"--plugin-dir={plugin}")
        changes += [
            Change(plugin / ".claude-plugin/plugin.json", settings_files.to_json({"name": "lorebook"}), "the plugin"),
            Change(plugin / "hooks/hooks.json", settings_files.to_json(hooks), "hooks"),
        ]
    return Launch(["claude", *options, *arguments], {BRIEFED: "1"}, changes)


def briefings(home: Home) -> list[Path]:
    return list(Path(home.cache, "launches").glob("*.md"))


def install(home: Home) -> list[Change]:
    def add_hooks_and_permission(user: Settings) -> None:
        commands.add_hooks(user, _hooks(home), _MATCHERS)
        allowed = user.setdefault("permissions", {}).setdefault("allow", [])
        if _TOOLS not in allowed:
            allowed.append(_TOOLS)

    add_server = partial(commands.add_server, home=home, alwaysLoad=True)
    return [*_edits(add_hooks_and_permission, add_server), skill.add(folder())]


def uninstall(home: Home) -> list[Change]:
    def remove_hooks_and_permission(user: Settings) -> None:
        commands.remove_hooks(user)
        allowed = settings_files.lookup(user, "permissions", "allow") or []
        if _TOOLS in allowed:
            allowed.remove(_TOOLS)
            if not allowed:
                settings_files.discard(user, "permissions", "allow")

    edits = _edits(remove_hooks_and_permission, lambda state: settings_files.discard(state, "mcpServers", SERVER))
    return [*edits, skill.remove(folder())]


def installed_hook() -> str | None:
    return commands.wired_command(settings_files.read(_settings_file()))


def obstacles(home: Home) -> list[Finding]:
    path = _settings_file()
    if not settings_files.read(path).get("disableAllHooks"):
        return []
    detail = "Claude Code's hooks are turned off, so nothing is captured or briefed."
    return [Finding("claude", "fault", detail, f"Remove `disableAllHooks` from {path}.")]


def _hooks(home: Home) -> dict[str, Settings]:
    return dict.fromkeys(_EVENTS, commands.handler(commands.hook_command(home, "claude")))


def _server(home: Home) -> Settings:
    return {**commands.server(home), "alwaysLoad": True}


def _settings_file() -> Path:
    return folder() / "settings.json"


def _edits(of_settings: Edit, of_state: Edit) -> Iterator[Change]:
    yield settings_files.edit(_settings_file(), "hooks and permissions", of_settings)
    # The file with the user's MCP servers by default lies beside the settings folder.
    state_file = (folder() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    yield settings_files.edit(state_file, "the MCP server", of_state)
