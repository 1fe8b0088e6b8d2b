"""The tools that Lorebook replaces: where they keep their data, and whether they are still wired into a host."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lorebook import hosts
from lorebook.base.files import read_text_or_empty
from lorebook.base.settings import Config
from lorebook.base.values.findings import Finding
from lorebook.capture.importers import claude_mem
from lorebook.capture.importers.engram.workspace import is_workspace

_WIRING = re.compile(r'"command"\s*:\s*"(?:[^"\\]|\\.)*"|"[\w.-]+@[\w.-]+"\s*:\s*true')
"""A hook's command, or a plugin that is switched on."""
_TRACES = {
    "claude-mem": r"\bclaude-mem(?![\w-])",
    "Relic": r"\.relic[/\\]+hooks",
    "Memory Crystal": r"memory-crystal|\bcrystal[^\n\"]*hook",
    "Reclaw": r"\breclaw\b",
    "Engram": r"\bengram\W{0,2}:\s*\{",
    "Repository Memory": r"repository-memory",
}


def data_on_this_machine(config: Config) -> list[tuple[str, Path]]:
    """Each tool's title and its data. The histories of the hosts that have no wiring come first."""
    shared = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    places = [
        ("claude-mem", claude_mem.database_path()),
        ("Relic", Path.home() / ".relic"),
        ("Memory Crystal", Path(os.environ.get("CRYSTAL_DATA_DIR") or "~/.ldm/memory", "crystal.db").expanduser()),
        ("Repository Memory", shared / "repository-memory/memory/local.sqlite3"),
    ]
    found = [(tool, path) for tool, path in places if path.exists()]
    for host in hosts.every("history"):
        if not host.has("wiring") and (folder := host.history.folder(config)):
            # Crystal leaves its old database behind when it moves, with what was forgotten since.
            found += [(tool, path) for tool, path in plugin_data(folder) if tool not in dict(found)]
            if host.history.files_in(folder):
                found.insert(0, (host.title, folder))
    return found


def plugin_data(folder: Path) -> list[tuple[str, Path]]:
    """What memory plugins keep in the folder of a host that serves chats."""
    places = [
        ("Reclaw", folder / "reclaw"),
        ("Memory Crystal", folder / "memory-crystal/crystal.db"),
        *(("Engram", workspace) for workspace in sorted(folder.glob("workspace*")) if is_workspace(workspace)),
        ("MemOS Local", folder / "memos-local/memos.db"),
    ]
    return [(tool, path) for tool, path in places if path.exists()]


def leftover_hooks(config: Config) -> Iterator[Finding]:
    files = [host.wiring.folder() / name for host in hosts.every("wiring") for name in ("settings.json", "hooks.json")]
    plugin_lists = [host.chats.settings_file(config) for host in hosts.every("chats")]
    for file in (*files, *plugin_lists):
        text = read_text_or_empty(file) if file.is_file() else ""
        # In a coding host's settings the names may also stand in permissions, or in the paths of projects.
        wired = text if file in plugin_lists else "\n".join(_WIRING.findall(text))
        for tool, pattern in _TRACES.items():
            if re.search(pattern, wired):
                detail = (
                    f"{tool} is still installed in {file}, so turns are kept twice, and both tools brief the agent."
                )
                fix = f"Import its data, then remove {tool}'s entries from that file."
                yield Finding("old tools", "warning", detail, fix)
