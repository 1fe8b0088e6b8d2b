"""Where everything lies in a home. Hooks import this, so paths are strings: `pathlib` is slow to load."""

import os
import time

from lorebook.base import system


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
