"""The API for digests, rules and the profile, and for reviewing candidates before they take effect."""

from __future__ import annotations

from datetime import date
from functools import partial

from lorebook.app.api.base import operations
from lorebook.app.api.memory import MemoryApi
from lorebook.base.lazy import lazy_imports
from lorebook.base.redaction import storable
from lorebook.base.values.items import Item, Remembered

with lazy_imports():
    from lorebook.distill import rule_learning
    from lorebook.personas import promotion
    from lorebook.search.sources import anchors
    from lorebook.store.memory import digests, provenance, reopening, reversals, review


@operations
class ReviewApi(MemoryApi):
    def observe(self, *, session: str | None = None, limit: int = 20) -> list[provenance.Observed]:
        """The latest messages, each with what distillation has made of it."""
        return provenance.observed(self._core().store, self.view, self.timeline(session=session, limit=limit))

    def reflect(
        self,
        query: str = "",
        *,
        subject: str | None = None,
        session: str | None = None,
        since: str | date | None = None,
    ) -> Remembered:
        """Make a candidate digest of what a query, a subject, a session or else the last week brings up."""
        since = since or (None if query or subject or session else "7d")
        search = partial(self.search, query, limit=100, subject=subject, session=session, since=since, counts=False)
        material = [hit for kind in ("entry", "message") for hit in search(type=kind).hits]
        with self._changing() as (core, view):
            return digests.reflect(core.store, view, material, subject)

    def candidates(self, *, all: bool = False) -> list[Item]:
        """The entries that wait for review, oldest first: candidates, and those whose code has changed."""
        return self._reader(all).awaiting_review()

    def withdrawn(self, *, all: bool = False) -> list[Item]:
        """The entries that were rejected, retired, rolled back or retracted, the newest first."""
        return self._reader(all).withdrawn()

    def review(self, id: str, verdict: str, text: str | None = None, *, all: bool = False) -> Item:
        """`accept` or `reject` a candidate, or `edit` it: accept it with new text. Returns the resulting entry.

        For an entry that needs a check, these confirm it for the code as it is now, retire it, and reword it.
        """
        with self._changing(all) as (core, view):
            confirm = anchors.AnchorChecker(core.store, view).confirm
            entry = review.review(core.store, view, storable(id), verdict, text, confirm=confirm)
            core.check_anchors(view)
            return core.reader(view).entry(entry)

    def refuse(self, id: str, *, all: bool = False) -> Item:
        """Say that work which an agent reported done is not, and reopen its tasks. Returns the entry that says so."""
        with self._changing(all) as (core, view):
            return reopening.refuse(core.store, view, storable(id))

    def reopen(self, id: str, *, all: bool = False) -> Item:
        """Open a closed task or question again, whoever closed it, and return the open entry."""
        with self._changing(all) as (core, view):
            return reopening.reopen(core.store, view, storable(id))

    def changes(self, id: str, *, all: bool = False) -> list[reversals.ReversibleChange]:
        """The changes to an entry that can still be taken back, the latest first."""
        core, view, _ = self._settled(all)
        return reversals.changes(core.store, view, storable(id))

    def take_back(self, id: str, kind: reversals.ChangeKind, *, all: bool = False) -> Item:
        """Take back one of an entry's `changes`, and return the entry that then holds."""
        with self._changing(all) as (core, view):
            entry = reversals.take_back(core.store, view, storable(id), kind)
            core.check_anchors(view)
            return core.reader(view).entry(entry.id)

    def rules(self, *, history: bool = False, all: bool = False) -> list[Item]:
        """The active rules and the candidates. `history` adds those that were rejected, replaced or rolled back."""
        return self._reader(all).rules(include_past=history)

    def propose_rules(self) -> list[str]:
        """Learn candidate rules in every persona and domain now, as the daily round does, and return their ids."""
        core, _, _ = self._settled()
        return [
            id for persona, domain in core.store.domains() for id in rule_learning.propose(core.store, persona, domain)
        ]

    def roll_back(self, id: str, *, all: bool = False) -> Item:
        """Stop briefing a rule. It is not proposed again."""
        with self._changing(all) as (core, view):
            return review.roll_back(core.store, view, storable(id))

    def promote(self, id: str, *, file: str = "MEMORY.md", all: bool = False) -> promotion.Promoted:
        """Add an entry to the profile, which every project is briefed with, and read it back from there."""
        with self._changing(all) as (core, view):
            return promotion.promote(core.store, view, core.personas.path(view.persona), storable(id), file)
