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
            drafts.append(Draft(kind, (derived_id("pause", folder),), {"scope": folder, "time": times.now()}))
    refresh_gate(store)
    return bool(drafts)


def paused_folders(store: Store) -> list[str]:
    return store.database.column("SELECT scope FROM pauses WHERE until IS NULL ORDER BY scope")


def refresh_gate(store: Store) -> None:
    if gate.closed_folders(store.home) != paused_folders(store):
        with store.write():
            gate.publish(store.home, paused_folders(store))
