"""What the bearer of a token can do: a fixed list of methods, in the token's view, with nothing about the machine."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ParamSpec, TypeVar

from lorebook.app.api import Lorebook
from lorebook.app.api.base import operation
from lorebook.app.health.status import index_status
from lorebook.base.errors import InvalidInput, NotFound, Refused, Unavailable
from lorebook.base.settings import Config
from lorebook.base.values.findings import Finding
from lorebook.base.values.items import Remembered
from lorebook.base.values.search import SearchResult
from lorebook.base.values.views import PERSONAL, View, check_domain
from lorebook.core import Core
from lorebook.distill.foreground import Written
from lorebook.doors.server.tokens import Access, Token
from lorebook.personas.folders import DEFAULT, PERSONA
from lorebook.replication.team.membership import Team
from lorebook.replication.team.record_store import TeamRecordStore
from lorebook.search.sources.indexes import SourceStatus
from lorebook.store.memory.counts import count_items, totals
from lorebook.store.memory.domains import existing
from lorebook.store.memory.projects import resolve_domain
from lorebook.store.state.renames import Names

_P = ParamSpec("_P")
_R = TypeVar("_R")


@dataclass(frozen=True)
class ViewChoice:
    """The persona and domain that a request picks from its token's. `all` reads all of the token's domains."""

    persona: str | None = None
    domain: str | None = None
    all: bool = False


@dataclass(frozen=True)
class Overview:
    """What a token may do, and how much it can see. `domain` is where it writes; `domains` counts what it reads."""

    token: str
    tenant: str
    access: Access
    persona: str
    domain: str
    domains: dict[str, int]
    messages: int
    entries: int
    notes: int


class Guest:
    """The methods that a token is granted. A new method of `Lorebook` is out of its reach until it is listed here."""

    def __init__(
        self,
        core: Core,
        token: Token,
        choice: ViewChoice,
        is_mirror: Callable[[], bool],
        require_room: Callable[[], None],
    ) -> None:
        def adding(method: Callable[_P, _R]) -> Callable[_P, _R]:
            def checked(*args: _P.args, **kwargs: _P.kwargs) -> _R:
                require_room()
                return method(*args, **kwargs)

            return checked

        token.require("read")
        self.view = view_of(core, token, choice)
        book = _ConfinedBook(core, token, self.view, is_mirror)
        self.overview, self.doctor, self.record_call = book.overview, book.doctor, book.record_call
        self.search, self.get, self.context, self.brief = book.search, book.get, book.context, book.brief
        self.timeline, self.observe, self.add_messages = book.timeline, book.observe, adding(book.add_messages)
        self.remember, self.forget, self.erase = adding(book.remember), book.forget, book.erase
        self.pending, self.write, self.reflect = book.pending, adding(book.write), adding(book.reflect)
        self.save, self.retract, self.access = adding(book.save), book.retract, adding(book.access)
        self.sync_sources, self.blame = book.sync_sources, book.blame
        self.publish, self.activate, self.feedback = adding(book.publish), adding(book.activate), adding(book.feedback)


class _ConfinedBook(Lorebook):
    """Lorebook, confined to a token's view. It borrows a tenant's core for one request, and so is never closed."""

    def __init__(self, core: Core, token: Token, view: View, is_mirror: Callable[[], bool]) -> None:
        super().__init__(core.home, None, None, "", worker=False)
        self._token, self._kept.opened, self._first_view, self._is_final = token, core, view, True
        self._is_mirror, self._missing_from_mirror = is_mirror, None
        if _is_unknown_project(core, view) and is_mirror():
            self._missing_from_mirror = (
                f"The mirror has nothing of {view.domain}. If it is being reset, try again shortly. Otherwise run "
                "`lorebook sync` at home, where that project has to hold something and be among the mirror's domains."
            )

    @operation
    def overview(self) -> Overview:
        core, view, _ = self._settled()
        groups = count_items(core.store.database, view.persona, view.reads)
        domains = dict.fromkeys(view.reads, 0) | totals(groups, "domain")
        counts = (totals(groups, "kind").get(kind, 0) for kind in ("message", "entry", "note"))
        token = self._token
        return Overview(token.name, token.tenant, token.access, view.persona, view.domain, domains, *counts)

    def doctor(self, *, probe: bool = True) -> list[Finding]:
        """Report only on the token and the search. The machine's own health is for its operator to see."""
        found = self.overview()
        summary = f"The token {found.token} has {found.access} access to {', '.join(found.domains)}."
        findings = [Finding("server", "ok", summary)]
        if self._missing_from_mirror:
            findings.append(Finding("mirror", "warning", self._missing_from_mirror))
        if index_status(self._core(), self.config).warning:
            fix = "Its operator can run `lorebook doctor` there."
            findings.append(Finding("search", "warning", "The server searches by keyword only.", fix))
        return findings

    def search(self, query: str = "", **options: Any) -> SearchResult:
        """A command that resumes a session names a folder of the user's machine."""
        found = super().search(query, **options)
        return replace(found, sessions=tuple(replace(session, resume=None) for session in found.sessions))

    def remember(self, text: str, *, cite: Sequence[str] = (), **fields: Any) -> Remembered:
        if cite and self._home.is_hosted:
            raise Refused("This server has no repository in which to check a citation. Leave out cite.")
        return super().remember(text, cite=cite, **fields)

    def write(self, batch: str | None, entries: Sequence[Mapping[str, object]], **fields: Any) -> Written:
        if self._home.is_hosted and any(map(fields.get, ("daily_note", "long_term", "user_profile"))):
            raise Refused("The persona's files are on the user's own machines. Write the entries alone.")
        return super().write(batch, entries, **fields)

    def forget(self, id: str, **options: Any) -> list[str]:
        """The home takes no such change from its mirror, and the next reset would bring the item back."""
        rows = self._core().store.items.find(id=super().forget(id, dry_run=True), state="active")
        if any(row.type == "rule" or row.origin == "file" for row in rows) and self._is_mirror():
            raise Refused("A rule or a persona's note cannot be forgotten on a mirror. The user can do that at home.")
        return super().forget(id, **options)

    def sync_sources(self, name: str | None = None, **options: Any) -> list[SourceStatus]:
        return [] if self._home.is_hosted else super().sync_sources(name, **options)

    def _settled(self, all: bool = False) -> tuple[Core, View, list[str]]:
        """Only the token widens the view. A warning about the inbox or a persona's folder would name paths."""
        core, view, _ = super()._settled()
        return core, view, [self._missing_from_mirror] if self._missing_from_mirror else []

    @contextmanager
    def _changing(self, all: bool = False) -> Iterator[tuple[Core, View]]:
        if self._missing_from_mirror:
            # The name may later resolve to a project's id, and the home collects only from the domains that it sends.
            raise Unavailable(self._missing_from_mirror)
        if _is_team(self.view.domain) and self._token.access != "owner":
            raise Refused(
                "A team's memory changes only by review. Write in another domain, and offer it with "
                "memory_team_publish."
            )
        with super()._changing(all) as changing:
            yield changing

    @contextmanager
    def _team(self, name: str | None) -> Iterator[tuple[Team, TeamRecordStore]]:
        teams = [domain.removeprefix("team:") for domain in self.view.reads if _is_team(domain)]
        if (name := name or next(iter(teams), None)) not in teams or PERSONAL not in self.view.reads:
            raise Refused("This token cannot work in that team. Make one with --domain personal --domain team:NAME.")
        with super()._team(name) as found:
            yield found


def view_of(core: Core, token: Token, choice: ViewChoice) -> View:
    """A token reads the domains that it names and no others, whatever a local caller there would read."""
    persona = _persona(core, token, choice.persona)
    named = partial(_domains, core, persona)
    allowed = [domain for name in token.domains for domain in named(name)]
    requested = check_domain(choice.domain or min(token.domains, key=_is_team, default=PERSONAL))
    try:
        own = named(requested)
    except InvalidInput:
        if not allowed:
            raise
        own = [requested]  # The error would name other projects.
    if allowed and own[0] not in allowed:
        raise Refused(f"This token is not for {requested}. Choose from: {', '.join(token.domains)}.")
    if choice.domain and not choice.all:
        wanted: Sequence[str] = core.current(View.of(persona, *own)).reads
    else:
        wanted = allowed or [PERSONAL, *core.domains(persona)]
    reads = tuple(domain for domain in dict.fromkeys((*own, *wanted)) if not allowed or domain in allowed)
    if token.access != "owner" and any(map(_is_team, reads)):
        joined = core.domains(persona)
        reads = tuple(domain for domain in reads if domain in joined or not _is_team(domain))
    teams = tuple(filter(_is_team, reads))
    return View(persona, own[0], tuple(domain for domain in reads if domain in own), reads, granted=teams)


def _is_team(domain: str) -> bool:
    return domain.startswith("team:")


def _is_unknown_project(core: Core, view: View) -> bool:
    try:
        if view.domain.startswith("project:"):
            existing(core.store, view.persona, view.domain)
    except NotFound:
        return True
    return False


def _persona(core: Core, token: Token, requested: str | None) -> str:
    persona = requested or next(iter(token.personas), None) or str(Config(core.home).default_persona)
    if persona not in (token.personas or [persona]):
        raise Refused(f"This token is not for that persona. Choose from: {', '.join(token.personas)}.")
    if not re.fullmatch(PERSONA, persona) or not (core.home.is_hosted or persona in (DEFAULT, *core.personas.ids())):
        raise NotFound(f"The server has no persona {persona!r}. Check the id.")
    return persona


def _domains(core: Core, persona: str, name: str) -> list[str]:
    """Resolve a name to a project's id and its inherited ids. Merges are followed, except into `personal`."""
    present = partial(Names(core.store.database).domain, persona)
    return [domain if present(domain) == PERSONAL else present(domain) for domain in resolve_domain(core.store, name)]
