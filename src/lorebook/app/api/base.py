"""Opening a home, and what every operation on it shares."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from lorebook.app.kept_core import KeptCore
from lorebook.app.worker import client
from lorebook.base.errors import NotFound
from lorebook.base.home import Home
from lorebook.base.progress import Progress, silent
from lorebook.base.settings import Config
from lorebook.base.values.views import PERSONAL, View
from lorebook.core import Core
from lorebook.personas.folders import Personas
from lorebook.search.audit import trail
from lorebook.store.database import storage_errors
from lorebook.store.memory.projects import Site
from lorebook.store.reader import Reader

PathLike = str | os.PathLike[str]
P = ParamSpec("P")
R = TypeVar("R")

B = TypeVar("B", bound="BaseApi")


def operation(method: Callable[Concatenate[B, P], R]) -> Callable[Concatenate[B, P], R]:
    """Run an API method while no other thread uses the book, and turn storage failures into Lorebook's errors."""

    @wraps(method)
    def guarded(book: B, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with book._kept, storage_errors(book._home.root):
            return method(book, *args, **kwargs)

    return guarded


def operations(api: type[B]) -> type[B]:
    """Make an `operation` of each public method that a class defines."""
    for name, member in list(vars(api).items()):
        if callable(member) and not name.startswith("_"):
            setattr(api, name, operation(member))
    return api


class BaseApi:
    """A home, and the view from which it is used."""

    def __init__(self, home: Home, persona: str | None, domain: str | None, folder: str, worker: bool) -> None:
        self._home = home
        self._persona = persona
        self._domain = domain
        self._folder = folder
        self._uses_worker = worker and client.is_enabled()
        self._kept = KeptCore(home)
        self._first_view: View | None = None
        self._is_final = False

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
            book = cls(Home(home), persona, domain, os.path.abspath(os.path.expanduser(folder or ".")), worker)
        except FileNotFoundError:
            raise NotFound("The working folder no longer exists. Change to one that does.") from None
        if persona or domain:
            book.view  # noqa: B018 (a wrong name should fail here, and not at some later call)
        return book

    def close(self) -> None:
        self._kept.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def home(self) -> Path:
        return Path(self._home.root)

    @property
    @operation
    def view(self) -> View:
        """The persona and domains of every call. They are fixed at first use, and follow only the owner's changes."""
        core = self._core()
        self._first_view = self._first_view or core.base_view(self._site(), self._persona, self._domain)
        return self._first_view if self._is_final else core.current(self._first_view)

    @property
    def config(self) -> Config:
        """The home's settings. Use `setting` to include this project's overrides."""
        return Config(self._home, os.environ)

    @property
    def personas(self) -> Personas:
        return Personas(self._home, self.config.personas_folder)

    def record_call(self, tool: str, result: str, outcome: str = "ok") -> None:
        """Enter a door's call in the audit trail. Of the `result`, only the ids are kept."""
        if self._first_view:
            trail.record(self._home, self._first_view, tool, result, outcome)

    def _core(self, progress: Progress = silent) -> Core:
        return self._kept.current(progress)

    def _site(self) -> Site:
        return self._core().locate(self.config, self._folder)

    def _settled(self, all: bool = False) -> tuple[Core, View, list[str]]:
        core, view = self._core(), self.view
        warnings = core.ingest_pending(view.persona)
        if self._domain and not set(view.own) & {PERSONAL, *core.domains(view.persona)}:
            warnings.append(f"Nothing has been stored in {view.domain} yet. `lorebook status` lists the domains.")
        core.check_anchors(view := core.with_all_domains(view) if all else view)
        return core, view, warnings + core.follow_note_folders(view)

    def _reader(self, all: bool = False) -> Reader:
        core, view, _ = self._settled(all)
        return core.reader(view)

    @contextmanager
    def _changing(self, all: bool = False) -> Iterator[tuple[Core, View]]:
        """Wrap a change that the projections must show. Without a worker, existing ones are refreshed here."""
        core, view, _ = self._settled(all)
        yield core, view
        core.ingest_pending(view.persona)  # A promoted line follows its entry.
        self._wake()
        if not self._uses_worker and os.path.isdir(self._home.projections):
            core.refresh_projections()

    def _path(self, path: PathLike) -> Path:
        return Path(self._folder, Path(path).expanduser())

    def _wake(self) -> None:
        if self._uses_worker:
            client.wake(self._home)


def bounded(number: int) -> int:
    return min(max(0, number), 2**31)


def several(values: Sequence[str]) -> Sequence[str]:
    """Wrap a lone string in a list, since it would otherwise be read letter by letter."""
    return [values] if isinstance(values, str) else values
