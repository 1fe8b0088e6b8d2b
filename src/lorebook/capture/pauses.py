"""Pauses and excluded folders. Both are events, so that a later back-fill knows about them."""

import os

from lorebook.capture import gate
from lorebook.log.events import Draft, EventKind
from lorebook.memory.store import Store
from lorebook.model import times
from lorebook.model.ids import derived_id


def set_paused(store: Store, paused: bool, folder: str = gate.EVERYWHERE) -> bool:
    """Stop or restart capture in a folder and all below it, and say whether that changed anything."""
    folder = os.path.realpath(folder)
    with store.write() as drafts:
        if (folder in paused_folders(store)) != paused:
            kind = EventKind.CAPTURE_PAUSED if paused else EventKind.CAPTURE_RESUMED
            drafts.append(Draft(kind, (derived_id("pause", folder),), {"folder": folder, "time": times.now()}))
    refresh_gate(store)
    return bool(drafts)


def paused_folders(store: Store) -> list[str]:
    return store.database.column("SELECT folder FROM pauses WHERE until IS NULL ORDER BY folder")


def refresh_gate(store: Store) -> None:
    if gate.closed_folders(store.home) != paused_folders(store):
        with store.write():
            gate.publish(store.home, paused_folders(store))


class Policy:
    """Which turns must stay out of the log."""

    def __init__(self, store: Store) -> None:
        self._pauses = store.database.rows("SELECT folder, since, until FROM pauses")
        self._folders: dict[str, tuple[str, bool]] = {}

    def objection(self, folder: str, started: int, ended: int) -> str | None:
        if folder not in self._folders:
            real = folder and os.path.realpath(folder)
            self._folders[folder] = real, gate.opted_out(real) is not None
        folder, opted_out = self._folders[folder]
        if opted_out:
            return "in an excluded folder"
        for paused, since, until in self._pauses:
            overlaps = ended >= since and (until is None or started < until)
            if paused == gate.EVERYWHERE:
                if overlaps:
                    return "said while capture was paused"
            # While a folder is excluded, so is its past.
            elif gate.is_within(folder, paused) and (overlaps or until is None):
                return "in an excluded folder"
        return None
