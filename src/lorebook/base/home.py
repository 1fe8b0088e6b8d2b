"""Where everything lies in a home. Hooks import this, so paths are strings: `pathlib` is slow to load."""

import os
import time

from lorebook.base import system

_KEEPS_ACTIONS = "keeps-actions"


class Home:
    is_hosted = False
    """A tenant's home on a server may use nothing else on that machine."""

    def __init__(self, root: "str | os.PathLike[str] | None" = None) -> None:
        chosen = root or os.environ.get("LOREBOOK_HOME") or "~/.lorebook"
        self.root = os.path.abspath(os.path.expanduser(chosen))
        self.config = self.path("config.toml")
        self.log = self.path("log.db")
        self.inbox = self.path("inbox")
        self.projections = self.path("projections")
        self.cache = self.path("cache")
        # Locks stay outside the cache, which may be deleted while they are held.
        self.run = self.path("run")

    def path(self, *parts: str) -> str:
        return os.path.join(self.root, *parts)

    def predates_actions(self) -> bool:
        """Whether 0.1.0 made this home. That promised to keep no tool output, so its user has to be asked."""
        return self._has_had_a_log() and not os.path.exists(self.path(_KEEPS_ACTIONS))

    def create(self) -> None:
        """Call this before the log is opened, while a new home can still be told from an old one."""
        if not self._has_had_a_log():
            system.create_private_file(os.path.join(self.folder(), _KEEPS_ACTIONS))

    def _has_had_a_log(self) -> bool:
        # A damaged log is moved to the trash before a new one is made.
        trash = os.listdir(self.path("trash")) if os.path.isdir(self.path("trash")) else []
        return os.path.exists(self.log) or any(name.startswith("damaged-log") for name in trash)

    def in_trash(self, name: str) -> str:
        """A new path for something that is taken out of use."""
        return os.path.join(self.folder("trash"), f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}-{name}")

    def folder(self, *parts: str) -> str:
        """Return a folder of this home, creating it owner-only if need be."""
        path = self.path(*parts)
        if not os.path.isdir(path):
            system.create_private_folder(self.root)
            system.create_private_folder(path)
        return path
