"""Finding every event that repeats a text, without reading the whole log.

An event is passed over only if its item holds all of its text, and the item's term codes show no repeat.
"""

from collections.abc import Collection, Iterator
from itertools import chain

from lorebook.base.lazy import lazy_imports
from lorebook.replication.erasure.repeats import RepeatMatcher
from lorebook.search.passages import Passages
from lorebook.store.kinds.kind import text_of
from lorebook.store.kinds.notes import NOTE_EXTENDED
from lorebook.store.log.events import Event
from lorebook.store.store import Store

with lazy_imports():
    from lorebook.search import term_runs


def repeating_events(store: Store, matcher: RepeatMatcher, erased: Collection[str]) -> Iterator[Event]:
    """An addition to a note is passed over: a whole revision has its text too, and `scrub` erases every such event."""
    passages = Passages(store.state)
    with store.database.snapshot():
        folded = store.state.mark("log")
        targets = term_runs.items_with_runs(passages, matcher.codes)
        targets.update(passages.items_without_codes(), store.state.targets_with_other_text())
    unfolded = (event for page in store.log.pages(after=folded) for event in page)
    for event in chain(store.log.with_bodies(targets.difference(erased), folded), unfolded):
        if event.kind != NOTE_EXTENDED and event.refs[0] not in erased and matcher.matches(text_of(event)):
            yield event
