"""A home as another process would open it."""

from dataclasses import dataclass

from lorebook.app.api import Lorebook
from lorebook.app.worker import client
from lorebook.base.home import Home
from lorebook.base.settings import Config
from lorebook.base.values.views import View


@dataclass(frozen=True)
class Caller:
    """What `relay.caller` sends."""

    folder: str
    environ: dict[str, str]
    zone: str

    def can_be_served(self, home: Home) -> bool:
        """Dates depend on a process's time zone, and services on the keys in its environment."""
        config = Config(home, self.environ)
        return self.zone == client.time_zone() and not (config.providers() or config.embeds_remotely)


class CallersBook(Lorebook):
    """It has the caller's folder and settings. `fixed_view` is the view that an earlier call began with."""

    def __init__(
        self, home: Home, caller: Caller, persona: str | None, domain: str | None, fixed_view: View | None = None
    ) -> None:
        super().__init__(home, persona, domain, caller.folder, worker=True)
        self._caller, self._first_view = caller, fixed_view

    @property
    def config(self) -> Config:
        return Config(self._home, self._caller.environ)

    def fix_view(self) -> View:
        """The view as it is fixed now, before any later changes by the owner are applied to it."""
        view = self.view
        return self._first_view or view
