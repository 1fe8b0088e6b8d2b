"""Distilling conversation into entries, and inspecting and correcting those entries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from lorebook.app.api.base import BaseApi, operations, several
from lorebook.base.errors import InvalidInput
from lorebook.base.lazy import lazy_imports
from lorebook.base.prefixes import expand
from lorebook.base.progress import Progress, silent
from lorebook.base.redaction import storable
from lorebook.base.settings import checked
from lorebook.base.times import parse_bound
from lorebook.base.values.items import Item
from lorebook.store.memory import entries
from lorebook.store.prefixes import undoable_starting

with lazy_imports():
    from lorebook.distill import background, evaluation, foreground, models, owners, token_budget
    from lorebook.personas import edits
    from lorebook.search.sources import anchors
    from lorebook.store.memory import declarations, provenance


@operations
class DistillApi(BaseApi):
    def pending(
        self, *, since: str | date | None = None, session: str | None = None, turns: int | None = None
    ) -> foreground.Pending:
        """The next batch that an agent may distill here, with its instructions. The latest session comes first.

        It has at most so many `turns`.
        """
        if turns is not None and turns < 1:
            raise InvalidInput(f"A batch cannot have {turns} turns. Ask for 1 or more.")
        core, view, _ = self._settled()
        reader, name = core.reader(view), storable(session or "").removeprefix("session:")
        chosen = reader.timeline(reader.full_session(name), 1)[0].session if name else None
        return foreground.pending(core.store, self.config, view, parse_bound(since) if since else 0, chosen, turns)

    def write(
        self,
        batch: str | None,
        entries: Sequence[Mapping[str, object]],
        *,
        dispositions: Mapping[str, str] | None = None,
        summary: str = "",
        daily_note: str | Mapping[str, str] = "",
        long_term: Sequence[str] = (),
        user_profile: str = "",
    ) -> foreground.Written:
        """Verify and store what an agent made of a batch: all of it or none, and only once.

        A `daily_note` is for the batch's day, or is a text for each of several days.
        """
        if entries and not batch:
            raise InvalidInput("Entries belong to a batch. Give the one that memory_pending named.")
        core, view, _ = self._settled()
        proposed = evaluation.Evaluation(list(entries), dict(dispositions or {}), summary)
        changes = daily_note, several(long_term), user_profile
        written = foreground.write(core.store, self.config, view, batch and storable(batch), proposed, *changes)
        core.ingest_pending(view.persona)
        self._wake()
        return written

    def distill(
        self,
        *,
        since: str | date | None = None,
        all: bool = False,
        retry: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> background.RunReport:
        """Have the chosen model distill now. `since` takes in earlier and imported history too."""
        core, view, _ = self._settled(all)
        domains = view.reads if all else view.own
        start = parse_bound(since) if since else None
        report = background.run_now(core.store, self.config, view.persona, domains, start, retry, dry_run, progress)
        self._wake()
        return report

    def use_distiller(
        self, model: str, *, url: str | None = None, key: str | None = None, history: bool = False, check: bool = False
    ) -> owners.Owner:
        """Let a model distill in the background from now on, spending tokens; or with `off`, stop that.

        With `history` it also works back through what this machine has captured. `check` tries the model first.
        """
        distiller, store = checked("distiller", model, models.check_distiller), self._core().store
        if check and distiller != "off":
            background.try_model(store, self.config, distiller, checked("distiller-url", url) if url else None, key)
        self.config.set({"distiller": distiller, "distiller-url": url, "distiller-key": key})
        owners.take_history(store, takes=history)
        self._wake()
        return self.owner()

    def estimate_history(self) -> background.RunReport:
        """What `use_distiller` with `history` would take on, in every persona and domain."""
        core, _, _ = self._settled()
        return background.estimate_history(core.store)

    def owner(self, owner: str | None = None) -> owners.Owner:
        """Who distills this domain's new turns. Give `foreground` or `background` to hand it over."""
        core, view, _ = self._settled()
        owners.follow_settings(core.store, self.config)
        if owner:
            owners.hand_over(core.store, self.config, view.persona, view.domain, owner)
        return owners.owner_of(core.store, view.persona, view.domain)

    def usage(self) -> list[token_budget.Usage]:
        """The tokens that background distillation has spent, by day and model, latest first."""
        return token_budget.usage(self._core().store)

    def why(self, id: str, *, all: bool = False) -> provenance.Provenance:
        """An entry's quotations in their turns, its receipt, and what it replaced or was replaced by."""
        core, view, _ = self._settled(all)
        found = provenance.provenance(core.store, view, storable(id))
        return replace(found, anchors=anchors.AnchorChecker(core.store, view).describe(found.entry.id))

    def correct(self, id: str, text: str, *, all: bool = False) -> Item:
        """Replace an entry with new text, also where it was promoted, and return the new entry."""
        with self._changing(all) as (core, view):
            return entries.correct(core.store, view, storable(id), text)

    def done(self, id: str, *, all: bool = False) -> Item:
        """Close a task or a question, or accept what an agent reported done. Returns the entry that says so."""
        with self._changing(all) as (core, view):
            return entries.finish(core.store, view, storable(id))

    def undo(self, id: str, *, all: bool = False) -> list[str]:
        """Take back an entry, restoring what it replaced or closed; or a retraction, a renaming or a merge; or a
        change to a persona's file. Returns the ids, the name or the path of what was restored.
        """
        id = storable(id).strip("[] ").lower()
        with self._changing(all) as (core, view):
            folder, id = core.personas.path(view.persona), expand(id, undoable_starting(core.store.database, view, id))
            name = edits.undo(core.store, view, folder, id) or declarations.undo(core.store, view, id)
            return [name] if name else entries.undo(core.store, view, id)
