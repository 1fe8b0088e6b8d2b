"""Two machines may distill the same turns between syncs. Each entry that repeats the other's is retracted."""

from collections import defaultdict

from lorebook.base.values.items import PROFILE_FILES
from lorebook.personas.promotion import promoted_in
from lorebook.search.analysis import content_terms
from lorebook.store import distill_queries
from lorebook.store.kinds.entries import ENTRY_ANCHORED, ENTRY_USED, ENTRY_WRITTEN, EntryBody
from lorebook.store.memory.entries import judged
from lorebook.store.store import Store

_OWN_KINDS = (ENTRY_WRITTEN, ENTRY_ANCHORED, ENTRY_USED)
_OF_ONE_SUBJECT = 2 / 3
"""The share of a repeat's words that the first entry has. With another subject, it must have them all."""


def retract(store: Store) -> None:
    """Every machine chooses the later of a pair, so it does not matter which of them comes to it first.

    An entry that somebody has reviewed, pinned, promoted or brought back stays. One entry stands for at most one other.
    """
    with store.write() as drafts:
        pairs = distill_queries.distilled_twice(store.database)
        histories = store.log.about({id for pair in pairs for id in pair}, store.log.head())
        bodies = {id: body for id, events in histories.items() for body in ENTRY_WRITTEN.bodies(events, id)}
        likeness = {pair: _likeness(*map(bodies.__getitem__, pair)) for pair in pairs if bodies.keys() >= set(pair)}
        profiles = store.items.find(kind="note", origin="file", ref=PROFILE_FILES) if pairs else []
        promoted = {id for note in profiles for id in promoted_in(note.text)}
        repeats = defaultdict[str, set[str]](set)
        for first, later in sorted(filter(likeness.get, likeness), key=lambda pair: (-likeness[pair], pair)):
            machine = min(histories[later]).replica
            if machine not in repeats[first] and later not in repeats[later]:
                repeats[first].add(machine)
                repeats[later].add(later)
                is_untouched = all(event.kind in _OWN_KINDS and event.refs[0] == later for event in histories[later])
                if is_untouched and later not in promoted:
                    drafts.append(judged(later, "retracted"))


def _likeness(first: EntryBody, later: EntryBody) -> float:
    """Zero if the later entry may say anything of its own. A repeat that stays does less harm than a lost fact."""
    words, others = content_terms(first["text"]), content_terms(later["text"])
    shared, least = (
        len(words & others) / max(1, len(others)),
        _OF_ONE_SUBJECT if first["subject"] == later["subject"] else 1,
    )
    adds_a_number = any(letter.isdigit() for word in others - words for letter in word)
    return shared if first["type"] == later["type"] and shared >= least and not adds_a_number else 0
