"""The revisions of one persona file. Each names its parents, so they branch and merge as commits do.

Each also records the revision in which each of its lines began. That tells a deleted line from an added one when the
common ancestor has been erased, and finds the copies of an erased line without keeping any of its text.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from graphlib import CycleError, TopologicalSorter

from lorebook.base.files import read_text
from lorebook.personas.folders import SAMPLES
from lorebook.personas.merging import erasable_hashes, merge, outline, without
from lorebook.store.kinds.notes import NOTE_EXTENDED, NOTE_REMOVED, NOTE_REVISED, NoteBody, extended, pending_insertions
from lorebook.store.log.events import Draft, Event

KINDS = (NOTE_REVISED, NOTE_REMOVED)


class Revisions:
    """`erased` names revisions that are known to be erased, even if their text has not been stripped yet."""

    def __init__(self, note: str, events: Iterable[Event], erased: Collection[str] = ()) -> None:
        self.note = note
        self.events = {event.id: event for event in events if event.kind in KINDS}
        self.erased = {id for id, event in self.events.items() if event.body is None or id in erased}
        self.heads = self._heads_among(self.events.keys())

    def ancestry(self, ids: Iterable[str]) -> set[str]:
        """The given revisions and all their ancestors."""
        found, pending = set[str](), list(ids)
        while pending:
            if (id := pending.pop()) in self.events and id not in found:
                found.add(id)
                pending += self.events[id].refs[1:]
        return found

    def complete(self) -> "Revisions":
        """These revisions, except those with a missing ancestor."""
        connected: dict[str, Event] = {}
        # Revisions that name each other as parents are never reached.
        order = TopologicalSorter({id: event.refs[1:] for id, event in self.events.items()})
        with suppress(CycleError):
            order.prepare()
        while ready := order.get_ready():
            for id in ready:
                if id in self.events and connected.keys() >= set(self.events[id].refs[1:]):
                    connected[id] = self.events[id]
            order.done(*ready)
        return Revisions(self.note, connected.values(), self.erased)

    def text(self, heads: Iterable[str] | None = None) -> str:
        """The merged text of some revisions, by default the heads. Every replica computes the same result."""
        text, merged, origins = "", set[str](), dict[str, str]()
        for id in self.heads if heads is None else heads:
            if (body := self.events[id].body) is None:
                continue
            theirs, ancestry = body.get("text", ""), self.ancestry([id])
            common = self._heads_among(merged & ancestry)
            if not merged or (not common and text in samples()):
                text = theirs
            elif common and self.erased.isdisjoint(common):
                text = merge(outline(self.text(common)), text, theirs).text.strip()
            elif common or theirs not in samples():
                # A line that only one side has was deleted by the other, if the other ever had it.
                ours, others = set(erasable_hashes(text)), self._origins(id)
                text = without(text, {key for key in ours - others.keys() if origins.get(key) in ancestry})
                theirs = without(theirs, {key for key in others.keys() - ours if others[key] in merged})
                shared = {key for key in ours & others.keys() if origins.get(key) == others[key]}
                text = merge(None, text, theirs, shared).text.strip()
            merged, origins = merged | ancestry, self._origins(id) | origins
        return text

    def tainted(self, merged: str) -> list[str]:
        """The revisions concurrent with an erasure that still hold an erased line which `merged` lacks."""
        intact, kept = self.events.keys() - self.erased, set(erasable_hashes(merged))
        found = set()
        for after in (id for id in intact if not self.erased.isdisjoint(self.events[id].refs[1:])):
            before = self.ancestry([after])
            for id in intact - before:
                lost = {origin for key, origin in self._origins(id).items() if key not in kept}
                if lost & before & self.erased and after not in self.ancestry([id]):
                    found.add(id)
        return sorted(found)

    def lines(self, ids: Iterable[str]) -> set[str]:
        """The non-empty lines of some revisions, as far as their text is still available."""
        texts = ((self.events[id].body or {}).get("text", "") for id in ids)
        return {line.strip() for text in texts for line in text.splitlines()} - {""}

    def revised(self, body: NoteBody, *, is_merge: bool = False) -> Draft:
        known = [pair for head in reversed(self.heads) for pair in self._origins(head).items()]
        origins = dict(known)
        # A line that is added again gets a new origin, or deleting the older copy elsewhere would delete both.
        keys, in_parents = erasable_hashes(body["text"]), Counter[str]()
        for head in self.heads:
            in_parents |= Counter(erasable_hashes((self.events[head].body or {}).get("text", "")))
        added = set(Counter(keys) - in_parents)
        if is_merge:
            # Merging two versions of a code block repeats lines. They keep their origin, so an erasure finds them.
            added &= {key for key, origin in known if origin != origins[key]}
        body = body | {"origins": ["" if key in added else origins.get(key, "") for key in keys]}
        # The text is redacted already. Doing that again could change the lines that `origins` describes.
        return Draft(NOTE_REVISED, (self.note, *self.heads), body)

    def removed(self) -> Draft:
        return NOTE_REMOVED.draft((self.note, *self.heads), {})

    def _origins(self, id: str) -> dict[str, str]:
        body = self.events[id].body or {}
        lines = zip(erasable_hashes(body.get("text", "")), body.get("origins", ()), strict=False)
        return {key: origin or id for key, origin in lines}

    def _heads_among(self, ids: Collection[str]) -> list[str]:
        """The revisions among `ids` that are not a parent of another, in replay order."""
        parents = {parent for id in ids for parent in self.events[id].refs[1:]}
        return sorted((id for id in ids if id not in parents), key=lambda id: (self.events[id].time, id))


def logged(history: list[Event]) -> NoteBody:
    """A file as the log has it, with its latest additions, also if it is forgotten or missing."""
    body, insertions = NOTE_REVISED.bodies(history)[-1], pending_insertions(history)
    time = NOTE_EXTENDED.bodies(insertions)[-1]["time"] if insertions else body["time"]
    return body | {"text": extended(body["text"], insertions), "time": time}


def completed(history: list[Event]) -> list[Draft]:
    """A whole revision, if the latest additions have none yet."""
    return [Revisions(history[0].refs[0], history).revised(logged(history))] if pending_insertions(history) else []


@cache
def samples() -> set[str]:
    """The texts of the sample files. A new home begins with these, so they do not count as edits."""
    return {read_text(file).strip() for file in SAMPLES.glob("*/*.md")}
