"""Pauses and excluded folders. Both are events, so that a later back-fill knows about them."""

import os

from lorebook.base import times
from lorebook.base.ids import derived_id
from lorebook.capture import pause_check
from lorebook.store.kinds.capture import CAPTURE_PAUSED, CAPTURE_RESUMED
from lorebook.store.state.rows import Pause
from lorebook.store.store import Store


def set_paused(store: Store, paused: bool, folder: str = pause_check.EVERYWHERE) -> bool:
    """Stop or restart capture in a folder and all below it, and say whether that changed anything."""
    folder = os.path.realpath(folder)
    with store.write() as drafts:
        if (folder in paused_folders(store)) != paused:
            kind = CAPTURE_PAUSED if paused else CAPTURE_RESUMED
            drafts.append(kind.draft([derived_id("pause", folder)], {"scope": folder, "time": times.now()}))
    publish_pauses(store)
    return bool(drafts)


def paused_folders(store: Store) -> list[str]:
    return sorted(pause.scope for pause in store.table(Pause).find() if pause.until is None)


def publish_pauses(store: Store) -> None:
    if pause_check.published_pauses(store.home) != paused_folders(store):
        with store.write():
            pause_check.publish(store.home, paused_folders(store))
