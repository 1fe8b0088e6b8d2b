"""Remembering and recalling."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import islice
from typing import Any

from lorebook.app.api.base import BaseApi, bounded, operations, several
from lorebook.app.api.search_filters import check_choice, parse_filters
from lorebook.app.worker import search_client
from lorebook.base import limits, paths
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.lazy import lazy_imports
from lorebook.base.markers import BRIEFING_LIMIT
from lorebook.base.redaction import storable
from lorebook.base.values.citations import Range
from lorebook.base.values.items import ACTION_TYPES, PERSONA_FILES, PROFILE_FILES, Excerpt, Item, Remembered, Session
from lorebook.base.values.search import SCOPES, Filters, Hit, Request, SearchResult
from lorebook.base.values.sessions import Conversation
from lorebook.base.values.views import PERSONAL, View
from lorebook.core import Core
from lorebook.store import session_cache
from lorebook.store.memory import entries
from lorebook.store.memory.projects import settings_of
from lorebook.store.memory.usage import count_use
from lorebook.store.session_reader import SessionReader
from lorebook.store.state.renames import Names

with lazy_imports():
    from lorebook.app.agents import briefing
    from lorebook.base.values import references
    from lorebook.capture import direct_messages
    from lorebook.personas.projections import memory_file
    from lorebook.search import providers
    from lorebook.search.sessions import listing, why
    from lorebook.search.sources import anchors, line_reader
    from lorebook.store.memory import counts


@operations
class MemoryApi(BaseApi):
    def remember(
        self,
        text: str,
        *,
        type: str = "fact",
        subject: str | None = None,
        domain: str | None = None,
        cite: Sequence[str] = (),
        origin: entries.Author = "user",
    ) -> Remembered:
        """Store an entry, or return the same one if it is there. A preference defaults to `personal`.

        It is anchored to the code that you `cite`, as `PATH:10-20` or by a citation's id.
        """
        with self._changing() as (core, view):
            domain = domain and core.view(self._site(), view.persona, domain).domain
            remember = partial(
                entries.remember, core.store, view, text, type=type, subject=subject, domain=domain, origin=origin
            )
            if not cite:
                return remember()
            places = map(storable, several(cite))
            cited = [anchors.parse_anchor(core.store, view, place, self._folder) for place in places]
            anchors.attach(core.store, (entry := remember()).id, cited)
            return entry

    def add_messages(self, session: str, messages: Sequence[Mapping[str, object]]) -> direct_messages.Added:
        """Store turns, each a `role` and a `text`, with any `id`, `time` and `speaker`. A repeat adds nothing."""
        with self._changing() as (core, view):
            return direct_messages.post(core.store, view, storable(session), messages)

    def forget(self, id: str, *, all: bool = False, dry_run: bool = False) -> list[str]:
        """Hide an item, or `session:<id>`, from search, briefings and agents, and return the hidden ids."""
        with self._changing(all) as (core, view):
            return entries.forget(core.store, view, storable(id), dry_run=dry_run)

    def search(
        self,
        query: str = "",
        *,
        limit: int | None = None,
        all: bool = False,
        scope: str = "all",
        since: str | date | None = None,
        until: str | date | None = None,
        session: str | None = None,
        host: str | None = None,
        file: str | None = None,
        branch: str | None = None,
        role: str | None = None,
        type: str | None = None,
        subject: str | None = None,
        status: str | None = None,
        as_of: str | date | None = None,
        explain: bool = False,
        deep: bool = False,
        provider: str | None = None,
        typing: bool = False,
        counts: bool = True,
    ) -> SearchResult:
        """Find messages, entries, notes and actions. `type` is an entry type or a kind; `all` searches every domain.

        With the `type` `session`, and for a question about a time or about unfinished work, it finds `sessions`.

        With filters and no query, the hits are the newest items that pass them. `as_of` searches what was held true
        at that time. Unless there are filters or the `scope` is `memory`, sources are searched too. The usual
        `limit` is ten hits and five citations.

        A `provider`, such as `ollama`, picks an embedder that is or was in use here.

        While someone is `typing`, an unfinished last word is completed. A search `counts` its hits as retrieved.
        """
        citations, limit = limit and min(limit, limits.CITATIONS), 10 if limit is None else limit
        if not 1 <= limit <= limits.HITS:
            raise InvalidInput(f"The limit is {limit}. Choose one from 1 to {limits.HITS}.")
        core, view, warnings = self._settled(all)
        filters = self._filters(core, view, locals())
        check_choice("scope", scope, SCOPES)
        is_filtered = filters != Filters()
        if scope == "repository" and is_filtered:
            raise InvalidInput("Filters apply to memory, and not to a repository. Leave them out.")
        if not query.strip() and type == "session":
            reader = SessionReader(core.store.database, view)
            found = listing.of(reader, reader.latest_sessions(replace(filters, type=None)), limit)
            return SearchResult("keyword", [], tuple(warnings), sessions=tuple(found))
        if not query.strip() and is_filtered:
            hits = [Hit(**vars(item), score=0.0) for item in core.reader(view, filters.as_of).matching(filters, limit)]
            return SearchResult("keyword", hits, tuple(warnings))
        if typing:
            query = core.searcher(view).complete_last_word(storable(query))
        searched = "memory" if is_filtered else scope
        request = Request(query, filters, limit, bool(explain), bool(deep), searched, citations, provider=provider)
        result = self._run_search(view, request)
        if counts:
            session_cache.record_retrieved(core.store, (hit.id for hit in result.hits))
        if scope == "repository" and result.repository is None:
            warnings.append(f"No repository has been added for {view.domain}. Add one with `lorebook source add .`.")
        # Those services hold the owner's memory, and know nothing of domains.
        if request.scope == "all" and PERSONAL in view.reads and query.strip() and (tables := self.config.providers()):
            suggestions, failures = providers.ask(tables, query)
            result, warnings = replace(result, providers=tuple(suggestions)), warnings + failures
        return replace(result, warnings=(*warnings, *result.warnings))

    def get(self, id: str, *, around: int = 2, all: bool = False, counts: bool = True) -> Excerpt | Session | Range:
        """An item with the messages around it, `session:<id>`, a note by its path, or cited lines.

        Getting an entry `counts` as using it. MEMORY.md comes with its generated blocks.
        """
        core, view, _ = self._settled(all)
        if not memory_file.is_named(view, storable(id)):
            return self._get(core, view, id, around, counts=counts)
        if not memory_file.has_blocks(core.personas.path(view.persona)):
            with suppress(NotFound):
                return self._get(core, view, id, around, counts=counts)
        return memory_file.with_blocks(core.store, view.persona)

    def _get(self, core: Core, view: View, id: str, around: int, *, counts: bool) -> Excerpt | Session | Range:
        try:
            found = core.reader(view).get(storable(id), bounded(around))
        except NotFound:
            # A session's id is often pasted as its host prints it.
            if (reader := core.reader(view)).first_message(session := reader.full_session(storable(id))):
                return reader.get(f"session:{session}")
            reference = references.Reference.parse(storable(id))
            is_file = core.has_sources and {".", "/", ":"} & set(id) and not id.startswith(("session:", "memory/"))
            if not (reference.commit or is_file):
                raise
            return line_reader.read(self._home, core.store.database, view, reference)
        if counts and isinstance(found, Excerpt):
            count_use(self._core().store, [found])
        return found

    def items(self, ids: Sequence[str], *, all: bool = False) -> dict[str, Item]:
        """Many items at once, by their whole ids. Those that are not in view are left out, and none counts as used."""
        return self._reader(all).by_id([storable(id) for id in several(ids)], include_past=True)

    def timeline(
        self,
        *,
        session: str | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        limit: int = 20,
        all: bool = False,
    ) -> list[Item]:
        """The latest messages, oldest first. A limit of 0 gives all of them."""
        core, view, _ = self._settled(all)
        filters = self._filters(core, view, locals())
        return core.reader(view).timeline(filters.session, bounded(limit), filters)

    def turns_containing(self, phrase: str, *, limit: int = 5, all: bool = False) -> list[tuple[Item, ...]]:
        """The latest turns that have these very characters, in any case. The newest comes first."""
        return self._reader(all).turns_containing(storable(phrase), max(1, min(limit, limits.HITS)))

    def actions(
        self,
        query: str = "",
        *,
        session: str | None = None,
        type: str | None = None,
        failed: bool = False,
        limit: int = 20,
        all: bool = False,
    ) -> list[Item]:
        """The latest things that agents did, oldest first. A limit of 0 gives all of them.

        Each word of the `query` has to be in an action's text, its description or its error lines.
        """
        check_choice("type", type or "", ACTION_TYPES)
        words, reader = storable(query).split()[: limits.SEARCHED_TERMS], self._reader(all)
        session = reader.full_session(storable(session)) if session else None
        return reader.actions(words, session, type or None, failed=failed, limit=bounded(limit))

    def sessions(
        self,
        query: str = "",
        *,
        since: str | date | None = None,
        until: str | date | None = None,
        host: str | None = None,
        branch: str | None = None,
        file: str | None = None,
        limit: int = 20,
        offset: int = 0,
        all: bool = False,
    ) -> list[Conversation]:
        """The sessions, the most recently active first, or the best for a `query`. A limit of 0 gives all of them."""
        core, view, _ = self._settled(all)
        filters, limit, offset = self._filters(core, view, locals()), bounded(limit), bounded(offset)
        if query.strip():
            most = min(offset + limit, limits.HITS) if limit else limits.HITS
            return list(
                self._run_search(view, Request(query, replace(filters, type="session"), most)).sessions[offset:]
            )
        reader = SessionReader(core.store.database, view)
        return listing.of(reader, islice(reader.latest_sessions(filters), offset, None), limit)

    def activity(self, since: date, *, all: bool = False) -> list[counts.Activity]:
        """How many messages each host brought on each day."""
        core, view, _ = self._settled(all)
        return counts.activity(core.store.database, view, since)

    def export(self, *, all: bool = False) -> list[Item]:
        """Every message, entry, note and action in view."""
        return list(self._reader(all).everything())

    def brief(self, *, limit: int = BRIEFING_LIMIT, window: int | None = None) -> briefing.Briefing:
        """What a host is told at the start of a session, in at most `limit` bytes."""
        core, view, _ = self._settled()
        return briefing.brief(core.store, view, limit=bounded(limit), window=self._window(window))

    def prompt(self, *, window: int | None = None) -> str:
        """The persona's files and latest notes, composed whole."""
        return briefing.compose(self._reader(), self._window(window))

    def persona_files(self, *, daily_notes: int = 0) -> dict[str, str]:
        """The persona's own files by path, as recorded and so redacted; then its latest daily notes."""
        reader = self._reader()
        files, notes = reader.persona_files(), reader.daily_notes(bounded(daily_notes))[::-1]
        ordered = {name: files[name] for name in (*PERSONA_FILES, *PROFILE_FILES) if name in files}
        return ordered | {str(note.ref): note.text for note in notes}

    def _filters(self, core: Core, view: View, arguments: Mapping[str, Any]) -> Filters:
        """The filters among a call's arguments, with their names as they are stored."""
        filters = parse_filters(arguments)
        return replace(
            filters,
            subject=filters.subject and Names(core.store.database).present(view, filters.subject),
            session=filters.session and core.reader(view).full_session(filters.session),
            file=filters.file and why.from_top(filters.file, self._folder, self._top(view)),
        )

    def _top(self, view: View) -> str:
        """The project's top folder. A server's guest has none."""
        return view.checkout or paths.real(self._folder)

    def _run_search(self, view: View, request: Request) -> SearchResult:
        # A deep search, or a call to a service, would hold up other hosts' prompts in the worker.
        is_quick = not (request.deep or request.provider or self.config.embeds_remotely)
        result = search_client.search(self._home, view, request) if self._uses_worker and is_quick else None
        return result or self._core().search(view, request)

    def _window(self, window: int | None) -> int:
        if window is not None:
            return bounded(window)
        config = settings_of(self._core().store, self.config, self.view.domain) if self._domain else self._site().config
        return bounded(config.memory_window)
