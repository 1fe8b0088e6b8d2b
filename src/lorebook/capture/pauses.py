"""Pauses and excluded folders. Both are events, so that a later back-fill knows about them."""

from lorebook.base import paths, times
from lorebook.base.ids import derived_id
from lorebook.capture import pause_check
from lorebook.store.kinds.capture import CAPTURE_PAUSED, CAPTURE_RESUMED
from lorebook.store.state.rows import Pause
from lorebook.store.store import Store


def set_paused(store: Store, paused: bool, folder: str = pause_check.EVERYWHERE) -> bool:
    """Stop or restart capture in a folder and all below it, and say whether that changed anything."""
    folder = folder if folder == pause_check.EVERYWHERE else paths.real(folder)
    kind = CAPTURE_PAUSED if paused else CAPTURE_RESUMED
    with store.write() as drafts:
        # A folder that did not exist yet was recorded as it was typed.
        spellings = [scope for scope in paused_folders(store) if paths.is_same(scope, folder)]
        for scope in ([] if spellings else [folder]) if paused else spellings:
            drafts.append(kind.draft([derived_id("pause", scope)], {"scope": scope, "time": times.now()}))
    publish_pauses(store)
    return bool(drafts)


def paused_folders(store: Store) -> list[str]:
    return sorted(pause.scope for pause in store.table(Pause).find() if pause.until is None)


def publish_pauses(store: Store) -> None:
    if pause_check.published_pauses(store.home) != paused_folders(store):
        with store.write():
            pause_check.publish(store.home, paused_folders(store))
