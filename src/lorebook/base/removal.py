"""Deleting and moving a home's databases and indexes, which other processes may have open.

Linux and macOS allow that, and the others notice at their next use. Windows does not, so there the others are asked to
close their files first. The request is a lock, which `app/kept_core.py` looks out for.
"""

import os
from collections.abc import Callable

from lorebook.base import system
from lorebook.base.errors import Unavailable
from lorebook.base.home import Home
from lorebook.base.locks import Lock

PATIENCE = 30.0
"""Seconds that the others have to finish what they are doing."""


def remove(home: Home, *paths: "str | os.PathLike[str]") -> None:
    """Delete files and folders in order. Name first the file without which nobody opens the rest."""

    def remove_all() -> None:
        for path in paths:
            (system.remove_tree if os.path.isdir(path) else system.remove)(path)

    _when_closed(home, remove_all)


def move(home: Home, source: str, target: str) -> None:
    _when_closed(home, lambda: system.replace(source, target))


def is_waiting(home: Home) -> bool:
    """Whether some process wants the others to close their files."""
    return os.path.isdir(home.run) and Lock(home, "removal").is_held()


def _when_closed(home: Home, change: Callable[[], None]) -> None:
    if not system.PROTECTS_OPEN_FILES:
        return change()
    try:
        with Lock(home, "removal", shared=True):
            system.when_free(change, PATIENCE)
    except PermissionError as error:
        raise Unavailable(
            f"Another program has {error.filename} open. Let it finish or close it, and try again."
        ) from None
