"""The revisions of one persona file. Each names those that it was made from, so they branch and merge as commits do."""

from collections.abc import Collection, Iterable
from functools import cache
from graphlib import TopologicalSorter

from lorebook.files import read_text
from lorebook.log.events import Body, Draft, Event, EventKind
from lorebook.personas.folders import SAMPLES
from lorebook.personas.merging import merge, outline

KINDS = (EventKind.NOTE_REVISED, EventKind.NOTE_REMOVED)


class Revisions:
    """`erased` names revisions whose erasure is known, also where their text is still at hand."""

    def __init__(self, note: str, events: Iterable[Event], erased: Collection[str] = ()) -> None:
        self.note = note
        self.events = {event.id: event for event in events if event.kind in KINDS}
        self.erased = {id for id, event in self.events.items() if event.body is None or id in erased}
        self.heads = self._newest(self.events.keys())

    def ancestry(self, ids: Iterable[str]) -> set[str]:
        """Some revisions, and all that led to them."""
        found, pending = set[str](), list(ids)
        while pending:
            if (id := pending.pop()) in self.events and id not in found:
                found.add(id)
                pending += self.events[id].refs[1:]
        return found

    def complete(self) -> "Revisions":
        """Without the revisions that come from one that is missing."""
        whole: dict[str, Event] = {}
        for id in TopologicalSorter({id: event.refs[1:] for id, event in self.events.items()}).static_order():
            if id in self.events and whole.keys() >= set(self.events[id].refs[1:]):
                whole[id] = self.events[id]
        return Revisions(self.note, whole.values(), self.erased)

    def is_tainted(self, id: str) -> bool:
        """Whether a revision comes from one that was erased, and was made without knowing that."""
        event = self.events[id]
        if event.kind == EventKind.NOTE_REMOVED or not self.erased:
            return False
        return not set((event.body or {}).get("without", ())) >= self.ancestry([id]) & self.erased

    def text(self, heads: Iterable[str] | None = None) -> str:
        """What some revisions merge to. Every replica gets the same, so their merges agree."""
        text, merged = "", set[str]()
        for id in self.heads if heads is None else heads:
            theirs, ancestry = (self.events[id].body or {}).get("text", ""), self.ancestry([id])
            if self.events[id].body is None:
                continue
            common = self._newest(merged & ancestry)
            if not merged or (not common and text in _samples()):
                text = theirs
            elif common or theirs not in _samples():
                is_known = bool(common) and all(self.events[one].body is not None for one in common)
                text = merge(outline(self.text(common)) if is_known else None, text, theirs).text.strip()
            merged |= ancestry
        return text

    def revised(self, body: Body) -> Draft:
        without = {"without": sorted(self.erased)} if self.erased else {}
        return Draft(EventKind.NOTE_REVISED, (self.note, *self.heads), body | without)

    def removed(self) -> Draft:
        return Draft(EventKind.NOTE_REMOVED, (self.note, *self.heads), {})

    def _newest(self, ids: Collection[str]) -> list[str]:
        """Those of some revisions that none of the others comes from, in the order of replay."""
        parents = {parent for id in ids for parent in self.events[id].refs[1:]}
        return sorted((id for id in ids if id not in parents), key=lambda id: (self.events[id].time, id))


@cache
def _samples() -> set[str]:
    """A new home begins with these, and they are nobody's edit."""
    return {read_text(file).strip() for file in SAMPLES.glob("*/*.md")}
