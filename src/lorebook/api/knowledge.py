"""Subjects, the knowledge graph, and where things belong."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from lorebook.api.opened import Opened, bounded, operation, several
from lorebook.memory import use
from lorebook.memory.entries import Author, standing_entry
from lorebook.memory.projects import resolve_domain
from lorebook.model.errors import InvalidInput
from lorebook.model.items import Item, Remembered
from lorebook.model.times import parse_moment, parse_period
from lorebook.model.views import PERSONAL, View
from lorebook.redaction import storable

if TYPE_CHECKING:
    from lorebook.memory.access import Access
    from lorebook.memory.domains import Domain
    from lorebook.memory.graph import Graph
    from lorebook.memory.history import Step
    from lorebook.memory.predicates import Predicate
    from lorebook.memory.subjects import Renamed, Subject


class Knowledge(Opened):
    @operation
    def subjects(self, *, all: bool = False) -> list[Subject]:
        from lorebook.memory.subjects import subjects

        core, view, _ = self._settled(all)
        return list(subjects(core.store.database, view).values())

    @operation
    def add_subject(
        self, name: str, *, type: str | None = None, display: str | None = None, aliases: Sequence[str] = ()
    ) -> Subject:
        """Register a subject before anything is said of it, or give one a type, a display name or aliases."""
        from lorebook.memory.subjects import add

        with self._changing() as (core, view):
            return add(core.store, view, name, type, display, several(aliases))

    @operation
    def rename_subject(self, old: str, new: str, *, merge: bool = False, all: bool = False) -> Renamed:
        """Give a subject a new name; or with `merge`, make it part of one that exists."""
        from lorebook.memory.subjects import rename

        with self._changing(all) as (core, view):
            return rename(core.store, view, old, new, merging=merge)

    @operation
    def trace(self, id: str | None = None, *, subject: str | None = None, all: bool = False) -> list[Step]:
        """The history of an entry, of a subject, or of everything in view, in order."""
        from lorebook.memory.history import history

        if id and subject:
            raise InvalidInput("A trace follows an entry or a subject. Give only one of the two.")
        core, view, _ = self._settled(all)
        return history(core.store, view, id and storable(id), subject)

    @operation
    def save(
        self,
        subject: str,
        predicate: str,
        value: str,
        *,
        since: str | date | None = None,
        until: str | date | None = None,
        turn: str | None = None,
        origin: Author = "user",
    ) -> Remembered:
        """Make an assertion, valid `since` and `until` some times. `turn` is the message that it came from."""
        from lorebook.memory import graph

        start, end = parse_period(since) if since else None, parse_moment(until) if until else None
        with self._changing() as (core, view):
            claim, turn = (subject, predicate, value), turn and storable(turn)
            return graph.save(core.store, view, claim, since=start, until=end, turn=turn, origin=origin)

    @operation
    def retract(self, id: str, *, at: str | date | None = None, origin: Author = "user", all: bool = False) -> Item:
        """End an assertion, now or `at` an earlier time. It stays in the history."""
        from lorebook.memory import graph

        with self._changing(all) as (core, view):
            return graph.retract(core.store, view, storable(id), at=parse_period(at) if at else None, origin=origin)

    @operation
    def graph(
        self,
        subject: str | None = None,
        *,
        depth: int = 1,
        as_of: str | date | None = None,
        history: bool = False,
        all: bool = False,
    ) -> Graph:
        """The assertions within `depth` links of a subject, or all of them. `history` adds those that have ended."""
        from lorebook.memory import graph

        if history and as_of:
            raise InvalidInput("The history holds every date. Ask for it, or for one date.")
        core, view, _ = self._settled(all)
        moment = parse_moment(as_of) if as_of else None
        return graph.show(core.store, view, subject, depth=bounded(depth), as_of=moment, history=history)

    @operation
    def predicates(self) -> list[Predicate]:
        from lorebook.memory.predicates import predicates

        return list(predicates(self._core().store.database, self.view).values())

    @operation
    def register_predicate(self, name: str, *, one_valued: bool = False) -> Predicate:
        from lorebook.memory.predicates import register

        return register(self._core().store, self.view, name, one_valued=one_valued)

    @operation
    def access(self, id: str, *, all: bool = False) -> use.Standing:
        """Count an entry as used, which keeps it from fading."""
        core, view, _ = self._settled(all)
        use.count_use(core.store, [entry := core.reader(view).entry(storable(id))])
        return use.standing_of(core.store.database, entry)

    @operation
    def pin(self, id: str, *, pinned: bool = True, all: bool = False) -> use.Standing:
        """Keep an entry from ever fading, or let it fade again."""
        core, view, _ = self._settled(all)
        use.pin(core.store, entry := standing_entry(core.store, view, storable(id)), pinned)
        return use.standing_of(core.store.database, entry)

    @operation
    def domains(self) -> list[Domain]:
        from lorebook.memory.domains import domains

        core, view, _ = self._settled()
        return domains(core.store, view.persona)

    @operation
    def domain_names(self) -> list[str]:
        """As `domains`, without the counting."""
        return sorted({PERSONAL, *self._core().domains(self.view.persona)})

    @operation
    def domain(self, name: str) -> Access:
        """What a domain reads, and where it writes."""
        from lorebook.memory.access import describe
        from lorebook.memory.domains import existing

        core, view, _ = self._settled()
        return describe(
            core.store, view.persona, existing(core.store, view.persona, resolve_domain(core.store, name)[0])
        )

    @operation
    def add_domain(self, name: str, *, grant: Sequence[str] = (), bind: str | None = None) -> Access:
        """Register a chat or a cron job, open other domains to it, and prove that it works. Safe to repeat."""
        from lorebook.health.probing import prove
        from lorebook.memory import access

        core, view, _ = self._settled()
        name = resolve_domain(core.store, name)[0]
        if bind:
            access.bind(core.store, view.persona, name, resolve_domain(core.store, bind)[0])
        for domain in several(grant):
            access.grant(core.store, view.persona, name, resolve_domain(core.store, domain)[0])
        # Last, because a cron job that is added and not bound reads personal memory.
        access.add(core.store, view.persona, name)
        prove(core, core.current(View.of(view.persona, name)))
        return self.domain(name)

    @operation
    def revoke(self, name: str, domain: str) -> Access:
        """Close to one domain another that it was granted or bound to."""
        from lorebook.memory import access

        core, view, _ = self._settled()
        name, domain = (resolve_domain(core.store, one)[0] for one in (name, domain))
        access.revoke(core.store, view.persona, name, domain)
        return access.describe(core.store, view.persona, name)

    @operation
    def merge_domains(self, source: str, into: str) -> str:
        """Make one domain part of another. Returns the id with which to undo that."""
        from lorebook.memory.domains import merge

        with self._changing() as (core, view):
            return merge(core.store, view.persona, *(resolve_domain(core.store, name)[0] for name in (source, into)))

    @operation
    def move(self, id: str, to: str, *, all: bool = False) -> list[str]:
        """Move an item or `session:<id>` to another domain, with its entries. Returns the ids of what moved."""
        from lorebook.memory.domains import move

        with self._changing(all) as (core, view):
            target = core.view(self._site(), view.persona, to).domain
            return move(core.store, view, storable(id), target)
