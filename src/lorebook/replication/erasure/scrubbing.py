"""Removing from the disk what the log no longer holds. This needs no text, so any process can finish it later."""

from lorebook import hosts
from lorebook.base import system
from lorebook.base.files import remove_abandoned_drafts
from lorebook.base.locks import Lock
from lorebook.core import Core
from lorebook.personas.notes import complete_revisions
from lorebook.replication.backups import saving
from lorebook.store.kinds.items import ITEMS_ERASED, erasures
from lorebook.store.kinds.notes import NOTE_EXTENDED, pending_insertions
from lorebook.store.store import Store


def is_due(core: Core) -> bool:
    return core.store.state.mark("scrubbed") < core.store.log.last_stripping()


def scrub(core: Core) -> bool:
    """Clean every derived store and backup, unless that has been done since the last erasure."""
    if not is_due(core):
        return False
    store = core.store
    # Whoever has the lock may be waiting to delete them.
    core.close_indexes()
    with Lock(core.home, "scrub"):
        if not is_due(core):
            return False
        _erase_additions(store)
        through = store.log.last_stripping()
        store.state.catch_up()
        saving.apply_erasures(store)
        for folder in (core.home.inbox, core.personas.folder):
            remove_abandoned_drafts(folder)
        core.index.purge()
        core.refresh_projections()
        core.library.tidy()
        # The next launch writes its briefing anew.
        for briefing in [file for host in hosts.every("launch") for file in host.launch.briefings(core.home)]:
            system.remove(briefing)
        store.log.database.purge()
        store.database.purge()
        store.state.set_mark("scrubbed", through)
    return True


def _erase_additions(store: Store) -> None:
    """Any addition to a note may hold part of what was erased, and none is needed once a whole revision follows it."""
    complete_revisions(store)
    with store.write() as drafts:
        additions = [event for event in store.log.of_kind(NOTE_EXTENDED) if event.body]
        histories = store.log.about({event.refs[0] for event in additions}, store.log.head())
        needed = {event.id for history in histories.values() for event in pending_insertions(sorted(history))}
        drafts += erasures(ITEMS_ERASED, [event.id for event in additions if event.id not in needed])
