"""Whether a turn may be kept, and where it belongs. Hooks and back-fills both ask here."""

from functools import cache, partial
from typing import NamedTuple

from lorebook.base import paths, times
from lorebook.base.settings import ActionCapture, Config
from lorebook.base.values.chats import Chat
from lorebook.base.values.turns import Turn
from lorebook.capture.chats import view_of
from lorebook.capture.pause_check import EVERYWHERE, opted_out
from lorebook.store.memory.projects import known_folders, locate
from lorebook.store.state.rows import Pause
from lorebook.store.store import Store


class Place(NamedTuple):
    """A `live` place was chosen as the turn happened, and is never overruled."""

    persona: str
    domain: str
    live: bool = False


class Router:
    """Routes turns to a persona and a domain. It caches its lookups, so use a new one for each batch of work."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pauses = store.table(Pause).find()
        config = Config(store.home)
        self._site_of = cache(partial(locate, store, config))
        self._view_of = cache(partial(view_of, store, config))
        self._inspect = cache(_inspect)

    def place(self, folder: str, persona: str | None = None, remote: str = "") -> Place:
        """`remote` is the repository's address, which decides if the folder is gone."""
        domains, config = self._site_of(folder, remote)
        return Place(persona or config.default_persona, domains[0])

    def action_capture(self, folder: str, remote: str = "") -> ActionCapture:
        """The setting `capture-actions` in a project. A chat has no folder, and takes the home's."""
        return self._site_of(folder, remote).config.capture_actions

    def place_chat(self, chat: Chat, persona: str | None = None) -> Place | None:
        return Place(view.persona, view.domain) if (view := self._view_of(chat, persona)) else None

    def skip_reason(self, turn: Turn, *, live: bool = False) -> str | None:
        """The reason to skip a turn, or None if it may be recorded."""
        folders, are_excluded = zip(*map(self._inspect, {turn.folder, turn.project or turn.folder}), strict=True)
        if any(are_excluded):
            return "in an excluded folder"
        started, ended = turn.possible_times or (turn.started, turn.ended)
        for _, scope, since, until in self._pauses:
            if live and until is not None and until > times.now() + times.DAY:
                # A wrong clock ended this pause, which would otherwise swallow every new turn until then.
                continue
            overlaps = ended >= since and (until is None or started < until)
            if scope == f"session:{turn.session}" and overlaps:
                return "forgotten"
            if scope == EVERYWHERE and overlaps:
                return "perhaps " * bool(turn.possible_times) + "said while capture was paused"
            # While a folder is excluded, so is its past.
            is_inside = scope != EVERYWHERE and any(paths.is_within(folder, scope) for folder in folders)
            if is_inside and (overlaps or until is None):
                return "in an excluded folder"
        return None

    def known_folders(self) -> list[str]:
        return [*known_folders(self._store.database), *(pause.scope for pause in self._pauses)]


def _inspect(folder: str) -> tuple[str, bool]:
    """A folder's real path, and whether a project file there turns capture off."""
    real = paths.real(folder)
    return real, opted_out(real) is not None
