"""Two machines may distill the same turns between syncs. Each entry that repeats the other's is retracted."""

from collections import defaultdict

from lorebook.search.analysis import content_terms
from lorebook.store import distill_queries
from lorebook.store.kinds.entries import ENTRY_ANCHORED, ENTRY_USED, ENTRY_WRITTEN, EntryBody
from lorebook.store.memory.entries import judged
from lorebook.store.store import Store

_OWN_KINDS = (ENTRY_WRITTEN, ENTRY_ANCHORED, ENTRY_USED)
_WITH_ONE_QUOTATION, _ALONE = 0.25, 0.7
"""The share of their words that two entries have in common, if one repeats the other."""


def retract(store: Store) -> None:
    """Every machine chooses the later of a pair, so it does not matter which of them comes to it first.

    An entry that somebody has reviewed, pinned or brought back stays, and one entry stands for at most one other.
    """
    with store.write() as drafts:
        pairs = distill_queries.distilled_twice(store.database)
        histories = store.log.about({id for pair in pairs for id in pair}, store.log.head())
        bodies = {id: body for id, events in histories.items() for body in ENTRY_WRITTEN.bodies(events, id)}
        likeness = {pair: _likeness(*map(bodies.__getitem__, pair)) for pair in pairs if bodies.keys() >= set(pair)}
        repeats = defaultdict[str, set[str]](set)
        for first, later in sorted(filter(likeness.get, likeness), key=lambda pair: (-likeness[pair], pair)):
            machine = min(histories[later]).replica
            if machine not in repeats[first] and later not in repeats[later]:
                repeats[first].add(machine)
                repeats[later].add(later)
                if all(event.kind in _OWN_KINDS and event.refs[0] == later for event in histories[later]):
                    drafts.append(judged(later, "retracted"))


def _likeness(first: EntryBody, later: EntryBody) -> float:
    """Zero unless they are of one type, and quote the same words or say much the same."""
    words, others = content_terms(first["text"]), content_terms(later["text"])
    shared = len(words & others) / max(1, len(words | others))
    overlaps = any(
        ours["message"] == theirs["message"] and ours["start"] < theirs["end"] and theirs["start"] < ours["end"]
        for ours in first.get("quotations", ())
        for theirs in later.get("quotations", ())
    )
    return shared if first["type"] == later["type"] and shared >= (_WITH_ONE_QUOTATION if overlaps else _ALONE) else 0
