"""Wiring Cursor. Its IDE and its command share one hooks file, all of which one bad entry makes void."""

from pathlib import Path

from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.hosts import commands, settings_files, skill
from lorebook.hosts.contracts import Change
from lorebook.hosts.cursor.hook import HOOKS_FILE
from lorebook.hosts.settings_files import Settings, lookup

SHARES_SKILL = True
_EVENTS = ("sessionStart", "beforeSubmitPrompt", "afterAgentResponse", "postToolUse", "stop", "sessionEnd")
_OTHER_EVENTS = """
    preToolUse postToolUseFailure subagentStart subagentStop beforeShellExecution afterShellExecution beforeMCPExecution
    afterMCPExecution beforeReadFile afterFileEdit afterAgentThought preCompact beforeTabFileRead afterTabFileEdit
    workspaceOpen
"""
_TOOLS = f"Mcp({commands.SERVER}:*)"


def folder() -> Path:
    return _hooks_file().parent


def install(home: Home) -> list[Change]:
    def add_hooks(settings: Settings) -> None:
        settings.setdefault("version", 1)
        for event in _EVENTS:
            handlers = settings.setdefault("hooks", {}).setdefault(event, [])
            if not (ours := [handler for handler in handlers if commands.is_ours(handler)]):
                handlers += (ours := [{"command": "", "timeout": commands.HOOK_SECONDS}])
            ours[0]["command"] = commands.hook_command(home, "cursor")

    def allow(settings: Settings) -> None:
        # The command writes this file itself, with more than we could know.
        if (allowed := lookup(settings, "permissions", "allow")) is not None and _TOOLS not in allowed:
            allowed.append(_TOOLS)

    return [
        settings_files.edit(_hooks_file(), "hooks", add_hooks),
        commands.with_server(folder() / "mcp.json", home),
        settings_files.edit(folder() / "cli-config.json", "permission for the tools", allow),
        skill.add_shared(),
    ]


def uninstall(home: Home) -> list[Change]:
    def remove_hooks(settings: Settings) -> None:
        for event in _EVENTS:
            if any(map(commands.is_ours, handlers := lookup(settings, "hooks", event) or [])):
                handlers[:] = (handler for handler in handlers if not commands.is_ours(handler))
                if not handlers:
                    del settings["hooks"][event]

    def disallow(settings: Settings) -> None:
        if _TOOLS in (allowed := lookup(settings, "permissions", "allow") or []):
            allowed.remove(_TOOLS)

    return [
        settings_files.edit(_hooks_file(), "hooks", remove_hooks),
        commands.without_server(folder() / "mcp.json"),
        settings_files.edit(folder() / "cli-config.json", "permission for the tools", disallow),
        *skill.remove_shared("cursor"),
    ]


def installed_hook() -> str | None:
    return next(commands.our_commands(settings_files.read(_hooks_file()).get("hooks")), None)


def obstacles(home: Home) -> list[Finding]:
    """The file is read back as Cursor's command reads it."""
    table = settings_files.read(_hooks_file()).get("hooks") or {}
    faults = [f"the unknown event `{event}`" for event in table if event not in (*_EVENTS, *_OTHER_EVENTS.split())]
    faults += [f"an address in a command for `{event}`" for event in table if "://" in str(table[event])]
    fix = f"Correct or remove it in {_hooks_file()}."
    return [Finding("cursor", "warning", f"Cursor may ignore all of its hooks, because of {it}.", fix) for it in faults]


def _hooks_file() -> Path:
    return Path(HOOKS_FILE).expanduser()
