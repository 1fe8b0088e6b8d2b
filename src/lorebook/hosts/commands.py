"""The commands by which a host calls Lorebook, and the table of hooks that several hosts have in common."""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from lorebook.base import system
from lorebook.base.home import Home
from lorebook.hosts import hook_lines
from lorebook.hosts.contracts import Change
from lorebook.hosts.settings_files import Settings, discard, edit, lookup, read

SERVER = "lorebook"
HOOK_SECONDS = 10


def program(home: Home, *, keeps_running: bool = False) -> list[str]:
    """Lorebook by its absolute path: a host that an editor starts has neither our PATH nor our variables."""
    root = _unusual_root(home)
    # On Windows, an upgrade could not replace a `lorebook.exe` that is running.
    executable = _through_python() if keeps_running and system.IS_WINDOWS else _executable()
    return [*executable, "--home", root] if root else executable


def _executable() -> list[str]:
    script = Path(sys.executable).with_name("lorebook.exe" if system.IS_WINDOWS else "lorebook")
    return [str(script)] if script.exists() else _through_python()


def _through_python() -> list[str]:
    return [sys.executable, "-P", "-m", "lorebook"]


def _unusual_root(home: Home) -> str | None:
    return None if Path(home.root) == Path(Home("~/.lorebook").root) else home.root


def server(home: Home) -> Settings:
    executable, *arguments = program(home, keeps_running=True)
    return {"command": executable, "args": [*arguments, "mcp"]}


def add_server(settings: Settings, home: Home, **fields: object) -> None:
    """The user's additions to our entry stay, but not an address, which would win over the command."""
    servers = settings.setdefault("mcpServers", {})
    kept = {} if "url" in servers.get(SERVER, {}) else servers.get(SERVER, {})
    servers[SERVER] = kept | server(home) | fields


def with_server(path: Path, home: Home, **fields: object) -> Change:
    return edit(path, "the MCP server", lambda settings: add_server(settings, home, **fields))


def without_server(path: Path) -> Change:
    return edit(path, "the MCP server", lambda settings: discard(settings, "mcpServers", SERVER))


def hook_command(home: Home, host: str, *, uses_cmd: bool = False) -> str:
    """On Windows a host runs this in PowerShell or Git Bash, unless it `uses_cmd`."""
    if system.IS_WINDOWS and uses_cmd:
        return hook_lines.for_cmd([*_executable(), "hook", host], _unusual_root(home))
    write = hook_lines.for_powershell_and_bash if system.IS_WINDOWS else hook_lines.for_sh
    return write([*program(home), "hook", host])


def handler(command: str, timeout: int = HOOK_SECONDS) -> Settings:
    return {"type": "command", "command": command, "timeout": timeout}


def hook_table(handlers: Mapping[str, Settings], matchers: Mapping[str, str] | None = None) -> Settings:
    """Settings that hold nothing but one handler for each event."""
    settings: Settings = {}
    add_hooks(settings, handlers, matchers)
    return settings


def our_hooks(settings: Settings) -> Iterator[tuple[str, int, int, Settings]]:
    """Each handler that calls any Lorebook, after its event, its group's index and its own."""
    table = settings.get("hooks")
    for event, groups in table.items() if isinstance(table, dict) else ():
        for group_index, group in enumerate(groups if isinstance(groups, list) else ()):
            for index, handler in enumerate(lookup(group, "hooks") or ()):
                if is_ours(handler):
                    yield event, group_index, index, handler


def is_ours(handler: object) -> bool:
    return hook_lines.is_ours(str(lookup(handler, "command")))


def our_commands(table: object) -> Iterator[str]:
    """Likewise, from a table that lists each event's handlers with no groups."""
    for handlers in table.values() if isinstance(table, dict) else ():
        yield from (
            (handler["command"] for handler in handlers if is_ours(handler)) if isinstance(handlers, list) else ()
        )


def wired_command(settings: Settings) -> str | None:
    return next((handler["command"] for *_, handler in our_hooks(settings)), None)


def add_hooks(settings: Settings, handlers: Mapping[str, Settings], matchers: Mapping[str, str] | None = None) -> None:
    """`matchers` has, for each event that follows a tool, the pattern for the tools' names."""
    # Ours are updated where they stand or added last, because a host may trust the user's by their position.
    wired = {event: handler for event, *_, handler in our_hooks(settings)}
    for event, handler in handlers.items():
        if event in wired:
            wired[event].update({key: handler[key] for key in ("command", "shell") if key in handler})
        else:
            group = {"matcher": matchers[event]} if matchers and event in matchers else {}
            settings.setdefault("hooks", {}).setdefault(event, []).append(group | {"hooks": [handler]})


def adds_only_tool_hooks(change: Change) -> bool:
    """Whether a file lacks nothing but our hooks after tools, without which all else works."""
    if not (change.content and change.path.suffix == ".json"):
        return False
    present, wanted = read(change.path), json.loads(change.content)
    wired = {event for event, *_ in our_hooks(present)}
    for event, group_index, *_ in our_hooks(wanted):
        if wired and event not in wired and "matcher" in (group := wanted["hooks"][event][group_index]):
            present["hooks"].setdefault(event, []).append(group)
    return bool(wired) and present == wanted


def remove_hooks(settings: Settings) -> None:
    for event, group_index, index, _ in reversed(list(our_hooks(settings))):
        groups = settings["hooks"][event]
        del groups[group_index]["hooks"][index]
        if not groups[group_index]["hooks"]:
            del groups[group_index]
        if not groups:
            discard(settings, "hooks", event)
