"""A plugin as it is installed: one file, with how to call Lorebook, `plugin.js`, and the host's own part."""

import json
import re
from importlib.resources import files
from pathlib import Path

from lorebook.base.files import read_text_or_empty
from lorebook.base.home import Home
from lorebook.hosts import commands
from lorebook.hosts.contracts import Change


def add(path: Path, home: Home, host: str) -> Change:
    program, here = commands.program(home), files(__package__)
    wiring = {"hook": [*program, "hook", host], "server": [*program, "mcp"], "line": commands.hook_command(home, host)}
    parts = (
        f"const WIRING = {json.dumps(wiring)};\n".encode(),
        *(it.read_bytes() for it in (here / "plugin.js", here / host / "plugin.js")),
    )
    return Change(path, b"\n".join(parts), "the plugin")


def remove(path: Path) -> Change:
    return Change(path, None, "the plugin")


def installed_hook(path: Path) -> str | None:
    found = re.match(r'const WIRING = .*"line": (".*")};', read_text_or_empty(path))
    return str(json.loads(found[1])) if found else None
