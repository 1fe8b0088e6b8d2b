"""The tools that Lorebook replaces: where they keep their data, and whether they are still wired into a host."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lorebook import hosts
from lorebook.files import text_if_any
from lorebook.hosts.openclaw import history
from lorebook.model.health import Finding

_TRACES = {
    "Relic": r"\.relic[/\\]+hooks",
    "Memory Crystal": r"memory-crystal|\bcrystal[^\n\"]*hook",
    "Reclaw": r"\breclaw\b",
    "Engram": r"\bengram\W{0,2}:\s*\{",
    "Repository Memory": r"repository-memory",
}


def data_on_this_machine(claw: Path) -> Iterator[tuple[str, Path]]:
    """`claw` is OpenClaw's folder."""
    home, crystals = Path.home(), (os.environ.get("CRYSTAL_DATA_DIR"), "~/.ldm/memory", claw / "memory-crystal")
    shared = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    places = {
        "OpenClaw": [claw] if history.files_in(claw) else [],
        "Relic": [home / ".relic"],
        "Reclaw": [claw / "reclaw"],
        "Memory Crystal": [Path(folder, "crystal.db").expanduser() for folder in crystals if folder],
        "Repository Memory": [shared / "repository-memory/memory/local.sqlite3"],
        "Engram": [folder.parents[1] for folder in sorted(claw.glob("workspace*/memory/domains"))],
        "MemOS Local": [claw / "memos-local/memos.db"],
    }
    for tool, paths in places.items():
        yield from [(tool, path) for path in paths if path.exists()][:1]


def leftover_hooks(claw_settings: Path) -> Iterator[Finding]:
    files = [hosts.wiring(host).folder() / name for host in hosts.HOSTS for name in ("settings.json", "hooks.json")]
    for file in (*files, claw_settings):
        text = text_if_any(file) if file.is_file() else ""
        # In a coding host's settings the names may also stand in permissions, or in the paths of projects.
        wired = text if file == claw_settings else "\n".join(re.findall(r'"command"\s*:\s*"(?:[^"\\]|\\.)*"', text))
        for tool, pattern in _TRACES.items():
            if re.search(pattern, wired):
                detail = f"{tool} is still wired in {file}, so turns are kept twice, and both tools brief the agent."
                yield Finding(
                    "old tools", "warning", detail, f"Import its data, then remove {tool}'s entries from that file."
                )
