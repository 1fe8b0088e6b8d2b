"""A check of whether capture is paused that is quick enough for a hook.

The log decides. This is a copy of its current pauses, which spares paused text even a moment in the inbox.
"""

import json
import os

from lorebook.base import paths
from lorebook.base.errors import InvalidInput
from lorebook.base.files import read_bytes, read_text, write_atomically
from lorebook.base.home import Home

EVERYWHERE = "/"
"""The scope of a pause on every drive, and in chats. It is not read as a path."""
DISTILLING = "LOREBOOK_DISTILLING"
"""Set for a host that runs as the background model."""
PROJECT_FILE = ".lorebook.toml"


def is_capturing(home: Home, folder: str) -> bool:
    # A chat has no folder, and must not be given that of its host.
    folder = paths.real(folder)
    return not (any(covers(paused, folder) for paused in published_pauses(home)) or opted_out(folder))


def published_pauses(home: Home) -> list[str]:
    try:
        return list(json.loads(read_bytes(os.path.join(home.run, "paused.json"))))
    except (OSError, ValueError):
        return []


def publish(home: Home, folders: list[str]) -> None:
    write_atomically(os.path.join(home.folder("run"), "paused.json"), json.dumps(folders).encode())


def covers(scope: str, folder: str) -> bool:
    return scope == EVERYWHERE or paths.is_within(folder, scope)


def opted_out(folder: str) -> str | None:
    """The project file, here or above, that says `capture = false`. A repository can set nothing else."""
    while os.path.isabs(folder) and not paths.is_foreign(folder):
        if os.path.isfile(path := os.path.join(folder, PROJECT_FILE)):
            import tomllib

            try:
                setting = tomllib.loads(read_text(path)).get("capture", True)
                if str(setting).lower() in ("false", "off", "no", "0"):
                    return path
            except (OSError, ValueError, InvalidInput):
                # The file has only one use, so whoever wrote it wanted no capture.
                return path
        folder = "" if folder == os.path.dirname(folder) else os.path.dirname(folder)
    return None
