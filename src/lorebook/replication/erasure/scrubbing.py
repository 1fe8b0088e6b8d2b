"""Removing from the disk what the log no longer holds. This needs no text, so any process can finish it later."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from lorebook import hosts
from lorebook.base import system
from lorebook.base.errors import InvalidInput
from lorebook.base.files import remove_abandoned_drafts
from lorebook.base.lazy import lazy_imports
from lorebook.base.locks import Lock
from lorebook.core import Core
from lorebook.personas.notes import complete_revisions
from lorebook.replication.backups import saving
from lorebook.store.kinds.items import ITEMS_ERASED, erasures
from lorebook.store.kinds.notes import NOTE_EXTENDED, pending_insertions
from lorebook.store.store import Store

with lazy_imports():
    from lorebook.personas.projections import memory_file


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
        steps: tuple[Callable[[], object], ...] = (
            partial(saving.apply_erasures, store),
            partial(_remove_loose_files, core),
            core.index.purge_passages,
            core.index.keywords.rebuild,
            core.refresh_projections,
            *(partial(_refresh_generated_blocks, core, persona) for persona in core.personas.ids()),
            core.library.tidy,
            partial(store.state.remove_leftovers, core.home),
            store.log.database.purge,
            store.database.purge,
        )
        # A step that fails, as on a file that is in use, must not leave the text in the later steps' files.
        with ExitStack() as every_step:
            for step in reversed(steps):
                every_step.callback(step)
        store.state.set_mark("scrubbed", through)
    return True


def _remove_loose_files(core: Core) -> None:
    for folder in (core.home.inbox, core.personas.folder):
        remove_abandoned_drafts(folder)
    # The next launch writes its briefing anew.
    for briefing in [file for host in hosts.every("launch") for file in host.launch.briefings(core.home)]:
        system.remove(briefing)


def _refresh_generated_blocks(core: Core, persona: str) -> None:
    """`refresh_projections` only warns of a MEMORY.md that cannot be written, which may still hold the erased text."""
    with suppress(InvalidInput):
        memory_file.refresh(core.store, persona, core.personas.path(persona))


def _erase_additions(store: Store) -> None:
    """Any addition to a note may hold part of what was erased, and none is needed once a whole revision follows it."""
    complete_revisions(store)
    with store.write() as drafts:
        additions = [event for event in store.log.of_kind(NOTE_EXTENDED) if event.body]
        histories = store.log.about({event.refs[0] for event in additions}, store.log.head())
        needed = {event.id for history in histories.values() for event in pending_insertions(sorted(history))}
        drafts += erasures(ITEMS_ERASED, [event.id for event in additions if event.id not in needed])
