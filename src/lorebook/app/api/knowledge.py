"""Subjects, the knowledge graph and domains."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date

from lorebook.app.api.base import BaseApi, bounded, operations, several
from lorebook.base.errors import InvalidInput
from lorebook.base.lazy import lazy_imports
from lorebook.base.redaction import storable
from lorebook.base.times import parse_moment, parse_period
from lorebook.base.values.items import Item, Remembered
from lorebook.base.values.views import PERSONAL, View, is_pattern
from lorebook.store.memory import projects, usage
from lorebook.store.memory.entries import Author, current_entry
from lorebook.store.memory.projects import resolve_domain

with lazy_imports():
    from lorebook.app.health import probe
    from lorebook.store.memory import access, archiving, domains, graph, history, predicates, subjects


@operations
class KnowledgeApi(BaseApi):
    def add_subject(
        self, name: str, *, type: str | None = None, display: str | None = None, aliases: Sequence[str] = ()
    ) -> subjects.Subject:
        """Register a subject before anything is said of it, or give one a type, a display name or aliases."""
        with self._changing() as (core, view):
            return subjects.add(core.store, view, name, type, display, several(aliases))

    def rename_subject(self, old: str, new: str, *, merge: bool = False, all: bool = False) -> subjects.Renamed:
        """Give a subject a new name; or with `merge`, make it part of one that exists."""
        with self._changing(all) as (core, view):
            return subjects.rename(core.store, view, old, new, merging=merge)

    def subjects(self, *, all: bool = False) -> list[subjects.Subject]:
        core, view, _ = self._settled(all)
        return list(subjects.subjects(core.store.database, view).values())

    def trace(self, id: str | None = None, *, subject: str | None = None, all: bool = False) -> list[history.Step]:
        """The history of an entry, of a subject, or of everything in view, in order."""
        if id and subject:
            raise InvalidInput("A trace follows an entry or a subject. Give only one of the two.")
        core, view, _ = self._settled(all)
        return history.history(core.store, view, id and storable(id), subject)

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
        start, end = parse_period(since) if since else None, parse_moment(until) if until else None
        with self._changing() as (core, view):
            claim, turn = (subject, predicate, value), turn and storable(turn)
            return graph.save(core.store, view, claim, since=start, until=end, turn=turn, origin=origin)

    def correct_assertion(self, id: str, value: str, *, all: bool = False) -> Item:
        """Replace a value that was wrong from the start. For one that has changed since, use `save`."""
        with self._changing(all) as (core, view):
            return graph.correct(core.store, view, storable(id), value)

    def retract(self, id: str, *, at: str | date | None = None, origin: Author = "user", all: bool = False) -> Item:
        """End an assertion, now or `at` an earlier time. It stays in the history."""
        with self._changing(all) as (core, view):
            return graph.retract(core.store, view, storable(id), at=parse_period(at) if at else None, origin=origin)

    def graph(
        self,
        subject: str | None = None,
        *,
        depth: int = 1,
        as_of: str | date | None = None,
        history: bool = False,
        all: bool = False,
    ) -> graph.Graph:
        """The assertions within `depth` links of a subject, or all of them. `history` adds those that have ended."""
        if history and as_of:
            raise InvalidInput("The history already covers every date. Ask for either the history or one date.")
        core, view, _ = self._settled(all)
        moment = parse_moment(as_of) if as_of else None
        return graph.show(core.store, view, subject, depth=bounded(depth), as_of=moment, history=history)

    def register_predicate(self, name: str, *, one_valued: bool = False) -> predicates.Predicate:
        return predicates.register(self._core().store, self.view, name, one_valued=one_valued)

    def predicates(self) -> list[predicates.Predicate]:
        return list(predicates.predicates(self._core().store.database, self.view).values())

    def domains(self) -> list[domains.Domain]:
        core, view, _ = self._settled()
        return domains.domains(core.store, view.persona)

    def domain_names(self) -> list[str]:
        """The names of the domains. This is quicker than `domains`, which counts their items."""
        return sorted({PERSONAL, *self._core().domains(self.view.persona)})

    def projects(self) -> list[projects.Project]:
        """The projects in which any persona has memory, each with its folder and the persona that it uses."""
        return projects.describe_all(self._core().store, self.config, self._site())

    def domain(self, name: str) -> access.Access:
        """What a domain reads, and where it writes."""
        core, view, _ = self._settled()
        name = domains.existing(core.store, view.persona, resolve_domain(core.store, name)[0])
        return access.describe(core.store, view.persona, name)

    def add_domain(self, name: str, *, grant: Sequence[str] = (), bind: str | None = None) -> access.Access:
        """Register a chat or a cron job, open other domains to it, and prove that it works. Safe to repeat.

        A grant can be a pattern such as `topic:*`, which also covers the domains that come later.
        """
        if is_pattern(name):
            raise InvalidInput(f"{name} is a pattern, which can only be read. Name one domain as the reader.")
        core, view, _ = self._settled()
        name = resolve_domain(core.store, name)[0]
        if bind:
            access.bind(core.store, view.persona, name, resolve_domain(core.store, bind)[0])
        for domain in several(grant):
            access.grant(core.store, view.persona, name, self._domain_or_pattern(domain))
        # Last, because a cron job that is added and not bound reads personal memory.
        access.add(core.store, view.persona, name)
        probe.run_probe(core, core.current(View.of(view.persona, name)))
        return self.domain(name)

    def revoke(self, name: str, domain: str) -> access.Access:
        """Close to one domain another that it was granted or bound to."""
        core, view, _ = self._settled()
        name, domain = resolve_domain(core.store, name)[0], self._domain_or_pattern(domain)
        access.revoke(core.store, view.persona, name, domain)
        return access.describe(core.store, view.persona, name)

    def archive_idle(self, name: str, days: int | None) -> list[str]:
        """Archive a chat, or those of a pattern, whenever it has been idle for `days`; with None, never.

        Returns all of the persona's domains that are archived now.
        """
        core, view, _ = self._settled()
        archiving.set_limit(core.store, view.persona, self._domain_or_pattern(name), days)
        return archiving.archived(core.store.database, view.persona, self.domain_names())

    def _domain_or_pattern(self, name: str) -> str:
        return name if is_pattern(name) else resolve_domain(self._core().store, name)[0]

    def merge_domains(self, source: str, into: str) -> str:
        """Make one domain part of another. Returns the id with which to undo that."""
        with self._changing() as (core, view):
            source, into = (resolve_domain(core.store, name)[0] for name in (source, into))
            return domains.merge(core.store, view.persona, source, into)

    def move(self, id: str, to: str, *, all: bool = False) -> list[str]:
        """Move an item or `session:<id>` to another domain, with its entries. Returns the ids of what moved."""
        with self._changing(all) as (core, view):
            target = core.view(self._site(), view.persona, to).domain
            return domains.move(core.store, view, storable(id), target)

    def access(self, id: str, *, all: bool = False) -> usage.Standing:
        """Count an entry as used, which keeps it from fading."""
        core, view, _ = self._settled(all)
        usage.count_use(core.store, [entry := core.reader(view).entry(storable(id))])
        return usage.usage_of(core.store.database, entry)

    def pin(self, id: str, *, pinned: bool = True, all: bool = False) -> usage.Standing:
        """Keep an entry from ever fading, or let it fade again."""
        core, view, _ = self._settled(all)
        usage.pin(core.store, entry := current_entry(core.store, view, storable(id)), pinned)
        return usage.usage_of(core.store.database, entry)
