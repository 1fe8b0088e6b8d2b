"""The tools that Lorebook replaces: where they keep their data, and whether they are still wired into a host."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lorebook import hosts
from lorebook.base.files import text_if_any
from lorebook.base.values.findings import Finding
from lorebook.hosts.openclaw import history

_TRACES = {
    "Relic": r"\.relic[/\\]+hooks",
    "Memory Crystal": r"memory-crystal|\bcrystal[^\n\"]*hook",
    "Reclaw": r"\breclaw\b",
    "Engram": r"\bengram\W{0,2}:\s*\{",
    "Repository Memory": r"repository-memory",
}


def data_on_this_machine(claw: Path) -> list[tuple[str, Path]]:
    """`claw` is OpenClaw's folder."""
    shared = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    places = [
        ("Relic", Path.home() / ".relic"),
        ("Memory Crystal", Path(os.environ.get("CRYSTAL_DATA_DIR") or "~/.ldm/memory", "crystal.db").expanduser()),
        ("Repository Memory", shared / "repository-memory/memory/local.sqlite3"),
    ]
    found = [(tool, path) for tool, path in places if path.exists()]
    # Crystal leaves its old database behind when it moves, with what was forgotten since.
    in_claw = [(tool, path) for tool, path in data_in_openclaw(claw) if tool not in dict(found)]
    return [*([("OpenClaw", claw)] if history.files_in(claw) else []), *found, *in_claw]


def data_in_openclaw(claw: Path) -> list[tuple[str, Path]]:
    places = [
        ("Reclaw", claw / "reclaw"),
        ("Memory Crystal", claw / "memory-crystal/crystal.db"),
        *(("Engram", folder.parents[1]) for folder in sorted(claw.glob("workspace*/memory/domains"))),
        ("MemOS Local", claw / "memos-local/memos.db"),
    ]
    return [(tool, path) for tool, path in places if path.exists()]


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
