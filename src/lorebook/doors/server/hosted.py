"""A tenant's memory on a server: a log and its indexes, and nothing else of the machine.

Its persona files are notes in the log, which the tenant's own machines keep. Folders and URLs in its events are those
machines' too, so no repository is ever opened for it.
"""

from pathlib import Path

from typing_extensions import override

from lorebook.base.home import Home
from lorebook.base.progress import Progress, silent
from lorebook.base.settings import Config
from lorebook.base.values.views import View
from lorebook.core import Core
from lorebook.personas.folders import Personas
from lorebook.personas.projections.folder import Refreshed
from lorebook.search.embedders import Choice


class HostedHome(Home):
    is_hosted = True

    def adopt(self, server: Config) -> None:
        """Copy only the server's embedder settings, since the others name its owner's files and services."""
        self.folder()
        if (wanted := Choice.of(server)) != Choice.of(Config(self)):
            Config(self).set(wanted.settings)


class _NoFolders(Personas):
    @override
    def path(self, persona: str) -> Path:
        return self.folder / persona

    @override
    def ensure(self, persona: str) -> None:
        pass


class HostedCore(Core):
    @property
    @override
    def has_sources(self) -> bool:
        return False

    @property
    @override
    def has_note_folders(self) -> bool:
        return False

    @property
    @override
    def personas(self) -> Personas:
        return _NoFolders(self.home, "personas")

    @override
    def check_anchors(self, view: View) -> None:
        pass

    @override
    def ingest_pending(
        self, persona: str | None = None, *, defer_large: bool = False, in_full: bool = False
    ) -> list[str]:
        return []

    @override
    def refresh_projections(
        self, *, thorough: bool = False, progress: Progress = silent
    ) -> tuple[Refreshed, list[str]]:
        return Refreshed(0, 0), []
