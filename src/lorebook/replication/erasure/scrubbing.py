"""Removing from the disk what the log no longer holds. This needs no text, so any process can finish it later."""

from lorebook import hosts
from lorebook.base.files import remove_abandoned_drafts
from lorebook.base.locks import Lock
from lorebook.core import Core
from lorebook.replication.backups import saving


def is_due(core: Core) -> bool:
    return core.store.state.mark("scrubbed") < core.store.log.last_stripping()


def scrub(core: Core) -> bool:
    """Clean every derived store and backup, unless that has been done since the last erasure."""
    store = core.store
    with Lock(core.home, "scrub"):
        if not is_due(core):
            return False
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
            briefing.unlink(missing_ok=True)
        store.log.database.purge()
        store.database.purge()
        store.state.set_mark("scrubbed", through)
    return True
