"""An anchor ties an entry to lines of code, so that a change to those lines can flag the entry for review.

The log has only the lines' location and checksums. Whether they still match is computed and cached for each working
tree, so that a change on one branch does not affect another.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import apsw

from lorebook.base import limits, paths
from lorebook.base.errors import InvalidInput, LorebookError
from lorebook.base.ids import derived_number, new_id
from lorebook.base.values.references import Anchor, Reference
from lorebook.base.values.views import View
from lorebook.search.sources import checkouts, files, line_reader
from lorebook.search.sources.git import Repository
from lorebook.search.sources.line_tracking import LineFingerprint, LineLocation, LineTracker
from lorebook.search.sources.registry import Source
from lorebook.store import anchor_cache
from lorebook.store.kinds.entries import ENTRY_ANCHORED, StoredAnchor
from lorebook.store.log.events import Draft
from lorebook.store.memory.entries import anchors_of
from lorebook.store.memory.project_keys import branch_of, identity_of
from lorebook.store.store import Store


class _Traced(NamedTuple):
    stored: StoredAnchor
    follower: LineTracker | None
    whereabouts: LineLocation


def parse_anchor(store: Store, view: View, text: str, folder: str) -> StoredAnchor:
    """The anchor for `PATH:10-20` as the caller sees it, committed or not; or for a citation's id."""
    reference = Reference.parse(text)
    if reference.start is None:
        raise InvalidInput(f"{text!r} names no lines. Write PATH:10-20, or give a citation's id.")
    if view.checkout and not reference.source:
        repository, source = Repository(view.checkout), checkout_source(view.checkout)
        for base in (folder, view.checkout):
            path = paths.inside(paths.join(paths.real(base), reference.path), view.checkout)
            if path and (data := repository.working_copy(path)) is not None:
                line_reader.check_path(path)
                commit = checkouts.head_of(repository, source)
                return make_anchor(source, view.domain, commit, reference._replace(path=path), data)
    source, commit, data = line_reader.locate(store.home, store.database, view, reference)
    return make_anchor(source, view.domain, commit, reference, data)


def checkout_source(checkout: str) -> Source:
    """A `Source` for a working tree, which can be cited without having been added as one."""
    return Source(os.path.basename(checkout), checkout, None, tuple(identity_of(checkout)))


def make_anchor(
    source: Source, domain: str, commit: str, reference: Reference, data: bytes, id: str | None = None
) -> StoredAnchor:
    lines = [] if files.unreadable(data) else files.lines_of(data)
    start, end = line_reader.checked_range(reference, len(lines))
    if end - start >= limits.ANCHOR_LINES or not "".join(lines[start - 1 : end]).strip():
        raise InvalidInput(
            f"An anchor is 1 to {limits.ANCHOR_LINES} lines of text, and {reference} is not. Cite other lines."
        )
    if not files.text_of(data).redacted.isdisjoint(range(start, end + 1)):
        # A checksum of a line would let a weak password in it be guessed.
        raise InvalidInput(f"{reference} holds what looks like a secret. Cite the lines around it.")
    return StoredAnchor(
        id=id or new_id(),
        location=source.location,
        branch=source.branch,
        identity=list(source.identity),
        domain=domain,
        commit=commit,
        on="" if source.is_cloned else branch_of(source.location),
        path=reference.path,
        start=start,
        end=end,
        mark=LineFingerprint.of(lines, start, end),
    )


def anchor_drafts(entry: str, anchors: Sequence[StoredAnchor]) -> list[Draft]:
    return [ENTRY_ANCHORED.draft([entry], {"anchors": list(anchors)})] if anchors else []


def attach(store: Store, entry: str, anchors: Sequence[StoredAnchor]) -> None:
    """Add anchors to an entry, skipping those that it already has."""
    with store.write() as drafts:
        known = [(anchor["path"], anchor["mark"][0]) for anchor in anchors_of(store, entry)]
        new = [anchor for anchor in anchors if (anchor["path"], anchor["mark"][0]) not in known]
        drafts += anchor_drafts(entry, new)


class AnchorChecker:
    def __init__(self, store: Store, view: View) -> None:
        self._store, self._view = store, view
        self._followers: dict[tuple[str, str | None], LineTracker | None] = {}

    def refresh(self) -> None:
        """Update this working tree's cache of which anchors still match."""
        due = []
        for stored, check in anchor_cache.checks(self._store, self._view):
            heads = (follower.head if (follower := self._follower(anchor)) else "" for anchor in stored)
            if (stamp := derived_number(json.dumps(stored), *heads)) != check.stamp:
                due.append((stored, check._replace(stamp=stamp)))
        for follower in filter(None, self._followers.values()):
            follower.read_ahead([f"{follower.head}:{path}" for _, check in due for path in check.paths])
        # Each check is saved at once, so that a hook which runs out of time still makes progress.
        with suppress(apsw.ReadOnlyError):
            for stored, check in due:
                if check.basis != self._basis(stored, check.paths):
                    found = [traced.whereabouts for traced in self._trace(stored)]
                    watched = sorted({anchor["path"] for anchor in stored} | {at.path for at in found})
                    basis = None if any(at.state == "absent" for at in found) else self._basis(stored, watched)
                    changed_by = next((at.commit for at in found if at.commit), None)
                    check = check._replace(basis=basis, paths=watched, changed_by=changed_by)
                anchor_cache.save(self._store, self._view, check)

    def describe(self, entry: str) -> list[Anchor]:
        found = []
        for stored, follower, at in self._trace(anchors_of(self._store, entry)):
            reference = Reference(None, None, at.path, at.start or stored["start"], at.end or stored["end"])
            # A preference is visible in every project, but the code that it cites must not be.
            in_view = stored["domain"] in self._view.reads or checkouts.is_same(stored["identity"], self._view.checkout)
            diff = follower.diff(at) if follower and at.commit and in_view else None
            found.append(Anchor(str(reference), at.state, at.commit, diff))
        return found

    def confirm(self, entry: str) -> None:
        """Record that the entry is true of the current code. Branches without the change keep their old anchor."""
        renewed: list[StoredAnchor] = []
        for stored, follower, at in self._trace(anchors_of(self._store, entry)):
            if follower and at.commit:
                renewed.append(stored | {"confirmed": at.commit})
                if place := follower.successor(at, follower.head):
                    data = "\n".join(follower.lines(follower.head, place[0])).encode()
                    with suppress(InvalidInput):
                        lines = Reference(None, None, *place)
                        new = make_anchor(_source(stored), stored["domain"], follower.head, lines, data, stored["id"])
                        renewed.append(stored | new | {"on": branch_of(follower.repository.root)})
        with self._store.write() as drafts:
            drafts += anchor_drafts(entry, renewed)

    def _basis(self, stored: list[StoredAnchor], watched: list[str]) -> int:
        """A hash of the anchors and their files. A check is valid until it changes, whatever else is committed."""
        followers = filter(None, dict.fromkeys(map(self._follower, stored)))
        texts = ("\n".join(follower.lines(follower.head, path)) for follower in followers for path in watched)
        return derived_number(json.dumps(stored), *texts)

    def _trace(self, stored: list[StoredAnchor]) -> Iterator[_Traced]:
        """Trace each anchor's latest version on this branch, skipping those whose change was confirmed."""
        for id in dict.fromkeys(anchor["id"] for anchor in stored):
            versions = [anchor for anchor in stored if anchor["id"] == id]
            confirmed = {version["confirmed"] for version in versions if "confirmed" in version}
            traced = [self._follow(version) for version in reversed(versions) if "confirmed" not in version]
            if unconfirmed := [trace for trace in traced if trace.whereabouts.commit not in confirmed]:
                yield min(unconfirmed, key=lambda trace: trace.whereabouts.state == "absent")

    def _follow(self, stored: StoredAnchor) -> _Traced:
        mark, path, since = LineFingerprint(*stored["mark"]), stored["path"], stored["commit"]
        with suppress(LorebookError):
            if follower := self._follower(stored):
                if (at := follower.follow(mark, path, since)).state == "absent":
                    span = stored["start"], stored["end"]
                    at = follower.rewritten(mark, path, since, stored["on"] or "", span) or at
                return _Traced(stored, follower, at)
        return _Traced(stored, None, LineLocation("absent", path))

    def _follower(self, stored: StoredAnchor) -> LineTracker | None:
        if (key := (stored["location"], stored["branch"])) not in self._followers:
            self._followers[key] = None
            with suppress(LorebookError):
                repository = checkouts.repository_of(self._store.home, source := _source(stored), self._view.checkout)
                self._followers[key] = LineTracker(repository, checkouts.head_of(repository, source))
        return self._followers[key]


def _source(stored: StoredAnchor) -> Source:
    return Source("", stored["location"], stored["branch"], tuple(stored["identity"]))
