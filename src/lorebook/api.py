"""The facade that every door calls. Rarely used parts are imported where they are used, to start quickly."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar

from lorebook import hosts
from lorebook.capture import gate, pauses
from lorebook.config import Config, Value
from lorebook.core import Core
from lorebook.database import storage_errors
from lorebook.home import Home
from lorebook.locks import Lock
from lorebook.memory import entries
from lorebook.memory.projects import Site, resolve_domain
from lorebook.memory.reading import Reader
from lorebook.model.errors import InvalidInput, NotFound
from lorebook.model.items import ENTRY_TYPES, KINDS, ROLES, Excerpt, Item, Remembered, Session
from lorebook.model.markers import BRIEFING_LIMIT
from lorebook.model.progress import Progress, silent
from lorebook.model.search import Filters, Request, SearchResult
from lorebook.model.times import parse_bound
from lorebook.model.views import PERSONAL, View
from lorebook.personas.folders import Personas
from lorebook.worker import client, searching

if TYPE_CHECKING:
    from lorebook.health.status import IndexStatus, Status
    from lorebook.hosts.contracts import Launch
    from lorebook.hosts.setup import Report
    from lorebook.importers.run import ImportReport
    from lorebook.model.health import Finding
    from lorebook.personas.briefing import Briefing

PathLike = str | os.PathLike[str]
P = ParamSpec("P")
R = TypeVar("R")

MOST_HITS = 1000


def _operation(method: Callable[Concatenate[Lorebook, P], R]) -> Callable[Concatenate[Lorebook, P], R]:
    """One call at a time, with storage failures named."""

    @wraps(method)
    def guarded(book: Lorebook, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with book._turn, storage_errors(book._home.root):
            return method(book, *args, **kwargs)

    return guarded


class Lorebook:
    """One persona's memory, as seen from one domain. Get one from `Lorebook.open`; threads may share it."""

    def __init__(self, home: Home, persona: str | None, domain: str | None, folder: str, worker: bool) -> None:
        self._home = home
        self._persona = persona
        self._domain = domain
        self._folder = folder
        self._uses_worker = worker and client.is_enabled()
        self._turn = threading.RLock()
        self._opened: Core | None = None

    @classmethod
    def open(
        cls,
        home: PathLike | None = None,
        *,
        persona: str | None = None,
        domain: str | None = None,
        folder: PathLike | None = None,
        worker: bool = True,
    ) -> Self:
        """Open a home, which is created if need be.

        Without a `domain`, the `folder` decides, or else the working folder. Without the `worker`, all work is
        done in this process.
        """
        try:
            book = cls(Home(home), persona, domain, os.path.abspath(folder or "."), worker)
        except FileNotFoundError:
            raise NotFound("The working folder no longer exists. Change to one that does.") from None
        if persona or domain:
            book.view  # noqa: B018 (a wrong name should fail here, and not at some later call)
        return book

    def close(self) -> None:
        with self._turn:
            if self._opened:
                self._opened.close()
            self._opened = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def home(self) -> Path:
        return Path(self._home.root)

    @cached_property
    def view(self) -> View:
        """The persona and domains of every call. They are fixed at first use."""
        return self._resolve_view()

    @property
    def config(self) -> Config:
        """The home's settings. Those of this project come from `setting`."""
        return Config(self._home, os.environ)

    @property
    def personas(self) -> Personas:
        return Personas(self._home, self.config["personas-folder"])

    # Remembering and recalling

    @_operation
    def remember(
        self,
        text: str,
        *,
        type: str = "fact",
        subject: str | None = None,
        domain: str | None = None,
        origin: entries.Author = "user",
    ) -> Remembered:
        """Store an entry, or return the same one if it is there. A preference defaults to `personal`."""
        store = self._core().store
        domain = domain and resolve_domain(store, domain)[0]
        entry = entries.remember(store, self.view, text, type=type, subject=subject, domain=domain, origin=origin)
        self._wake()
        return entry

    @_operation
    def forget(self, id: str, *, all: bool = False) -> list[str]:
        """Hide an item, or `session:<id>`, from every door, and return the ids of what was hidden."""
        core, view, _ = self._settled(all)
        return entries.forget(core.store, view, _storable(id))

    @_operation
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        all: bool = False,
        since: str | date | None = None,
        until: str | date | None = None,
        session: str | None = None,
        host: str | None = None,
        role: str | None = None,
        type: str | None = None,
        explain: bool = False,
        deep: bool = False,
    ) -> SearchResult:
        """Find messages, entries and notes. `type` is an entry type or a kind; `all` searches every domain."""
        if not 1 <= limit <= MOST_HITS:
            raise InvalidInput(f"The limit is {limit}. Choose one from 1 to {MOST_HITS}.")
        filters = Filters(
            since=parse_bound(since) if since else None,
            until=parse_bound(until, end=True) if until else None,
            session=_session(session),
            host=_one_of("host", host, tuple(hosts.HOSTS)),
            role=_one_of("role", role, ROLES),
            type=_one_of("type", type, (*KINDS, *ENTRY_TYPES)),
        )
        if since and until and (filters.since or 0) >= (filters.until or 0):
            raise InvalidInput(f"{since} is not before {until}. Swap the two times.")
        core, view, warnings = self._settled(all)
        request = Request(query, filters, limit, explain, deep)
        # A deep search, or a call to a service, would hold up other hosts' prompts in the worker.
        is_quick = not deep and self.config["embedder"].startswith(("local:", "off"))
        result = searching.search(self._home, view, request) if self._uses_worker and is_quick else None
        result = result or core.searcher(view).search(request)
        return SearchResult(result.mode, result.hits, (*warnings, *result.warnings))

    @_operation
    def get(self, id: str, *, around: int = 2, all: bool = False) -> Excerpt | Session:
        """An item with the messages around it, `session:<id>`, or a note by its path."""
        return self._reader(all).get(_storable(id), _count(around))

    @_operation
    def timeline(self, *, session: str | None = None, limit: int = 20, all: bool = False) -> list[Item]:
        """The latest messages, oldest first. A limit of 0 gives all of them."""
        return self._reader(all).timeline(_session(session), _count(limit))

    @_operation
    def export(self, *, all: bool = False) -> list[Item]:
        """Every message, entry and note in view."""
        return list(self._reader(all).everything())

    @_operation
    def brief(self, *, limit: int = BRIEFING_LIMIT, window: int | None = None) -> Briefing:
        """What a host is told at the start of a session, in at most `limit` bytes."""
        core, view, _ = self._settled()
        return core.brief(view, limit=_count(limit), window=self._window(window))

    @_operation
    def prompt(self, *, window: int | None = None) -> str:
        """The persona's files and latest notes, composed whole."""
        from lorebook.personas.briefing import compose

        return compose(self._reader(), self._window(window))

    # Capture

    @_operation
    def import_paths(self, paths: PathLike | Sequence[PathLike], *, progress: Progress = silent) -> ImportReport:
        """Import files and folders, and return once keywords can find what they held."""
        from lorebook.importers.job import Job
        from lorebook.importers.run import import_paths

        # Turns that hooks saw come first, so that a back-fill cannot claim them.
        core, view, _ = self._settled()
        is_chosen = self._persona or self.config.explain("default-persona").source.isupper()
        domain = self._domain and resolve_domain(core.store, self._domain)[0]
        # The worker analyses and indexes one batch while this process records the next.
        job = Job(
            core.store,
            view.persona if is_chosen else None,
            domain,
            self._wake if self._uses_worker else core.index.keep_up,
        )
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        with Lock(self._home, "import"):
            report = import_paths(job, [Path(path).expanduser() for path in paths], progress)
            core.index.finish_keywords(progress)
        self._wake()
        return report

    @_operation
    def pause(self, folder: PathLike | None = None) -> bool:
        """Stop capturing, everywhere or in one folder and those below it. False if that was so already."""
        return self._set_paused(True, folder)

    @_operation
    def resume(self, folder: PathLike | None = None) -> bool:
        """Undo `pause`. What was said in between stays out of memory, also in a back-fill."""
        return self._set_paused(False, folder)

    # Upkeep

    @_operation
    def configure(self, key: str, value: object, *, project: bool = False) -> Value:
        """Change a setting, for the home or for this project, and return it as it now applies. None unsets."""
        key = key.replace("_", "-")
        if key == "default-persona" and value is not None:
            self.personas.path(str(value))
        if key == "personas-folder" and value is not None:
            value = os.path.join(self._folder, os.path.expanduser(str(value)))
            if not os.path.isdir(value):
                raise NotFound(f"There is no folder {value}. Check the path, or create it first.")
        if key in ("default-persona", "project"):
            # Turns that are waiting were said under the old setting.
            self._core().settle()
        (self._site().config if project else self.config).set({key: value}, for_project=project)
        return self._site().config.explain(key)

    @_operation
    def use_embedder(
        self, embedder: str, *, url: str | None = None, key: str | None = None, may_send: bool = False
    ) -> IndexStatus:
        """Switch embedders, if the new one works. One on another machine needs `may_send`."""
        from lorebook.search.embedders import Choice
        from lorebook.search.embedders.choosing import choose

        choose(self.config, Choice(embedder, url, key), may_send=may_send)
        self._wake()
        return self.status().index

    @_operation
    def setting(self, key: str) -> Value:
        """A setting as it applies in this project, and where its value comes from."""
        return self._site().config.explain(key)

    @_operation
    def index(self, *, rebuild: bool = False, progress: Progress = silent) -> IndexStatus:
        """Finish all pending work, vectors included. `rebuild` first discards all that is derived."""
        from lorebook.health.status import index_status

        if rebuild:
            self.close()
            self._opened = Core(self._home, rebuild=True)
        core, config = self._core(progress), self.config
        warnings = [warning for persona in [None, *self.personas.ids()] for warning in core.settle(persona)]
        core.index.finish_keywords(progress)
        warnings += core.index.finish_vectors(config, progress)
        status = index_status(core, config)
        return replace(status, warning=warnings[0]) if warnings else status

    @_operation
    def status(self) -> Status:
        from lorebook.health.status import status

        core, view, _ = self._settled()
        return status(core, self._site().config, view)

    @_operation
    def doctor(self) -> list[Finding]:
        from lorebook.health.doctor import examine

        return examine(self._home, self._folder, self._persona)

    # Hosts

    @_operation
    def install(self, host: str, *, dry_run: bool = False) -> Report:
        """Give the host's plain command memory, changing only Lorebook's own entries in its settings."""
        from lorebook.hosts import setup

        return setup.install(self._home, host, dry_run=dry_run)

    @_operation
    def uninstall(self, host: str, *, dry_run: bool = False) -> Report:
        from lorebook.hosts import setup

        return setup.uninstall(self._home, host, dry_run=dry_run)

    @_operation
    def launch(self, host: str, arguments: Sequence[str] = ()) -> Launch:
        """Prepare one run of a host with memory, and return the command that starts it."""
        from lorebook.hosts import setup

        briefing = self.brief(limit=hosts.wiring(host).LAUNCH_LIMIT).text
        self._wake()
        return setup.prepare_launch(self._home, host, self.view.persona, self.view.domain, briefing, arguments)

    def _core(self, progress: Progress = silent) -> Core:
        self._opened = self._opened or Core(self._home)
        self._opened.refresh(progress)
        return self._opened

    @_operation
    def _resolve_view(self) -> View:
        return self._core().view(self._site(), self._persona, self._domain)

    def _site(self) -> Site:
        return self._core().locate(self.config, self._folder)

    def _settled(self, all: bool = False) -> tuple[Core, View, list[str]]:
        core, view = self._core(), self.view
        warnings = core.settle(view.persona)
        if self._domain and not set(view.own) & {PERSONAL, *core.domains(view.persona)}:
            warnings.append(f"Nothing has been stored in {view.domain} yet. `lorebook status` lists the domains.")
        return core, core.widened(view) if all else view, warnings

    def _reader(self, all: bool = False) -> Reader:
        core, view, _ = self._settled(all)
        return core.reader(view)

    def _window(self, window: int | None) -> int:
        return _count(self.setting("memory-window").value if window is None else window)

    def _set_paused(self, paused: bool, folder: PathLike | None) -> bool:
        core = self._core()
        core.settle()
        scope = gate.EVERYWHERE if folder is None else os.path.realpath(Path(self._folder, Path(folder).expanduser()))
        if folder is not None and scope == gate.EVERYWHERE:
            raise InvalidInput("That folder holds every other. To capture nothing at all, use `lorebook pause`.")
        return pauses.set_paused(core.store, paused, scope)

    def _wake(self) -> None:
        if self._uses_worker:
            client.wake(self._home)


def _one_of(what: str, value: str | None, choices: Sequence[str]) -> str | None:
    if value and value not in choices:
        raise InvalidInput(f"No {what} {value!r}. Choose from: {', '.join(choices)}.")
    return value or None


def _session(name: str | None) -> str | None:
    return _storable(name).removeprefix("session:") if name else None


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _count(number: int) -> int:
    return min(max(0, number), 2**31)
