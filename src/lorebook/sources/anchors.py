"""Anchors: the code that an entry rests on, and whether that still stands where the caller is.

The log has only where the lines were, and their checksums. Whether they hold is worked out for each working tree and
kept as a cache, so that one branch's change is no news on another.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import apsw

from lorebook.log.events import Body, Draft, EventKind
from lorebook.memory.folders import identity_of
from lorebook.memory.store import Store
from lorebook.model.citations import Anchor, Reference
from lorebook.model.errors import InvalidInput, LorebookError, NotFound
from lorebook.model.ids import derived_id, derived_number, new_id
from lorebook.model.views import View
from lorebook.sources import checkouts, files, reading
from lorebook.sources.following import Follower, Mark, Whereabouts
from lorebook.sources.git import Repository
from lorebook.sources.registry import Source

LONGEST = 300


class _Traced(NamedTuple):
    stored: Body
    follower: Follower | None
    whereabouts: Whereabouts


def cited(store: Store, view: View, text: str, folder: str) -> Body:
    """The anchor for `PATH:10-20` as the caller sees it, committed or not; or for a citation's id."""
    reference = Reference.parse(text)
    if reference.start is None:
        raise InvalidInput(f"{text!r} names no lines. Write PATH:10-20, or give a citation's id.")
    if view.checkout and not reference.source:
        repository, source = Repository(view.checkout), here(view.checkout)
        for base in (folder, view.checkout):
            path = os.path.relpath(os.path.join(os.path.realpath(base), reference.path), view.checkout)
            if not path.startswith("../") and (data := repository.working_copy(path, files.LARGEST)) is not None:
                reading.check_path(path)
                return anchor(source, checkouts.head_of(repository, source), reference._replace(path=path), data)
    failure: LorebookError = NotFound(
        f"There is no file {reference.path} in this repository or a source. Check the path."
    )
    for source in reading.candidates(store.database, view, reference):
        try:
            repository = checkouts.repository_of(store.home, source, view.checkout)
            commit = reading.commit_of(repository, source, reference)
            return anchor(source, commit, reference, reading.content(repository, commit, reference.path))
        except NotFound as error:
            failure = error
    raise failure


def here(checkout: str) -> Source:
    """A working tree can be cited without being a source."""
    return Source(os.path.basename(checkout), checkout, None, tuple(identity_of(checkout)))


def anchor(source: Source, commit: str, reference: Reference, data: bytes, id: str | None = None) -> Body:
    lines = [] if files.unreadable(data) else files.lines_of(data)
    start, end = reading.lines_of(reference, len(lines))
    if end - start >= LONGEST or not "".join(lines[start - 1 : end]).strip():
        raise InvalidInput(f"An anchor is 1 to {LONGEST} lines of text, and {reference} is not. Cite other lines.")
    if not files.text_of(data).redacted.isdisjoint(range(start, end + 1)):
        # A checksum of a line would let a weak password in it be guessed.
        raise InvalidInput(f"{reference} holds what looks like a secret. Cite the lines around it.")
    repository = {"location": source.location, "branch": source.branch, "identity": source.identity}
    place = {"commit": commit, "path": reference.path, "start": start, "end": end}
    return {"id": id or new_id(), **repository, **place, "mark": Mark.of(lines, start, end)}


def anchored(entry: str, anchors: Sequence[Body]) -> list[Draft]:
    return [Draft(EventKind.ENTRY_ANCHORED, (entry,), {"anchors": anchors})] if anchors else []


def attach(store: Store, entry: str, anchors: Sequence[Body]) -> None:
    """Anchor an entry to whichever of some lines it does not rest on already."""
    with store.write() as drafts:
        known = [(one["path"], one["mark"][0]) for one in _stored(store, entry)]
        drafts += anchored(entry, [one for one in anchors if (one["path"], one["mark"].sums) not in known])


class Checker:
    def __init__(self, store: Store, view: View) -> None:
        self._store, self._view = store, view
        self._followers: dict[tuple[str, str | None], Follower | None] = {}

    def refresh(self) -> None:
        """Bring up to date what every reader in this working tree is told."""
        database, checkout = self._store.database, derived_id(self._view.checkout)
        rows = database.rows(
            "SELECT id, anchors, stamp FROM anchored CROSS JOIN items ON id = target "
            "LEFT JOIN anchor_checks ON checkout = ? AND entry = id "
            "WHERE persona = ? AND domain IN (SELECT value FROM json_each(?))",
            *(checkout, self._view.persona, json.dumps(self._view.reads)),
        )
        due = []
        for entry, anchors, old in rows:
            stored = json.loads(anchors)
            heads = (follower.head if (follower := self._follower(one)) else "" for one in stored)
            if (stamp := derived_number(anchors, *heads)) != old:
                due.append((entry, stamp, stored))
        for follower in filter(None, self._followers.values()):
            paths = (one["path"] for *_, stored in due for one in stored if self._follower(one) is follower)
            follower.read_ahead([f"{follower.head}:{path}" for path in paths])
        for entry, stamp, stored in due:
            changes = (one.whereabouts.commit for one in self._trace(stored))
            # Each is kept at once, so that a hook which runs out of time has still got somewhere.
            with suppress(apsw.ReadOnlyError):
                sql = "REPLACE INTO anchor_checks VALUES (?, ?, ?, ?)"
                database.run(sql, checkout, entry, stamp, next(filter(None, changes), None))

    def describe(self, entry: str) -> list[Anchor]:
        found = []
        for stored, follower, at in self._trace(_stored(self._store, entry)):
            reference = Reference(None, None, at.path, at.start or stored["start"], at.end or stored["end"])
            found.append(
                Anchor(str(reference), at.state, at.commit, follower.diff(at) if follower and at.commit else None)
            )
        return found

    def confirm(self, entry: str) -> None:
        """The entry is true of the code as it is now. Branches that lack the change keep the anchor that they had."""
        renewed: list[Body] = []
        for stored, follower, at in self._trace(_stored(self._store, entry)):
            if follower and at.commit:
                renewed.append(stored | {"confirmed": at.commit})
                if place := follower.successor(at, follower.head):
                    data = "\n".join(follower.lines(follower.head, place[0])).encode()
                    with suppress(InvalidInput):
                        renewed.append(
                            anchor(_source(stored), follower.head, Reference(None, None, *place), data, stored["id"])
                        )
        with self._store.write() as drafts:
            drafts += anchored(entry, renewed)

    def _trace(self, stored: list[Body]) -> Iterator[_Traced]:
        """For each anchor, the version that holds here; or else the latest whose change nobody has confirmed."""
        for id in dict.fromkeys(one["id"] for one in stored):
            confirmed = {one["confirmed"] for one in stored if one["id"] == id and "confirmed" in one}
            traced = [self._follow(one) for one in stored[::-1] if one["id"] == id and "confirmed" not in one]
            open_ones = [one for one in traced if one.whereabouts.commit not in confirmed]
            yield from sorted(open_ones, key=lambda one: ("holds", "changed", "absent").index(one.whereabouts.state))[
                :1
            ]

    def _follow(self, stored: Body) -> _Traced:
        with suppress(LorebookError):
            if follower := self._follower(stored):
                return _Traced(
                    stored, follower, follower.follow(Mark(*stored["mark"]), stored["path"], stored["commit"])
                )
        return _Traced(stored, None, Whereabouts("absent", stored["path"]))

    def _follower(self, stored: Body) -> Follower | None:
        if (key := (stored["location"], stored["branch"])) not in self._followers:
            self._followers[key] = None
            with suppress(LorebookError):
                repository = checkouts.repository_of(self._store.home, source := _source(stored), self._view.checkout)
                self._followers[key] = Follower(repository, checkouts.head_of(repository, source))
        return self._followers[key]


def _source(stored: Body) -> Source:
    return Source("", stored["location"], stored["branch"], tuple(stored["identity"]))


def _stored(store: Store, entry: str) -> list[Body]:
    return list(json.loads(store.database.value("SELECT anchors FROM anchored WHERE target = ?", entry) or "[]"))
