"""Whether a turn may be kept, and where it belongs. Hooks and back-fills both ask here."""

import os
from typing import NamedTuple

from lorebook.base import times
from lorebook.base.settings import Config
from lorebook.base.values.chats import Chat
from lorebook.base.values.turns import Turn
from lorebook.base.values.views import View
from lorebook.capture import pause_check
from lorebook.capture.chats import view_of
from lorebook.store.memory.projects import Site, known_folders, locate
from lorebook.store.state.rows import Pause
from lorebook.store.store import Store


class Place(NamedTuple):
    """A `live` place was chosen as the turn happened, and is never overruled."""

    persona: str
    domain: str
    live: bool = False


class Placer:
    """Good for one batch of work: it remembers what it has looked up."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._config = Config(store.home)
        self._pauses = store.table(Pause).find()
        self._folders: dict[str, tuple[str, bool]] = {}
        self._sites: dict[str, Site] = {}
        self._chats: dict[tuple[Chat, str | None], View | None] = {}

    def place(self, folder: str, persona: str | None = None) -> Place:
        if folder not in self._sites:
            self._sites[folder] = locate(self._store, self._config, folder)
        domains, config = self._sites[folder]
        return Place(persona or config.default_persona, domains[0])

    def place_chat(self, chat: Chat, persona: str | None = None) -> Place | None:
        if (chat, persona) not in self._chats:
            self._chats[chat, persona] = view_of(self._store, self._config, chat, persona)
        return Place(view.persona, view.domain) if (view := self._chats[chat, persona]) else None

    def objection(self, turn: Turn, *, live: bool = False) -> str | None:
        """Why a turn has to stay out of the log, if it does."""
        folders, opted_out = zip(*map(self._look_at, {turn.folder, turn.project or turn.folder}), strict=True)
        if any(opted_out):
            return "in an excluded folder"
        for _, scope, since, until in self._pauses:
            if live and until is not None and until > times.now() + times.DAY:
                # A wrong clock ended this pause, which would otherwise swallow every new turn until then.
                continue
            overlaps = turn.ended >= since and (until is None or turn.started < until)
            if scope == f"session:{turn.session}" and overlaps:
                return "forgotten"
            if scope == pause_check.EVERYWHERE and overlaps:
                return "said while capture was paused"
            # While a folder is excluded, so is its past.
            is_inside = scope != pause_check.EVERYWHERE and any(
                pause_check.is_within(folder, scope) for folder in folders
            )
            if is_inside and (overlaps or until is None):
                return "in an excluded folder"
        return None

    def known_folders(self) -> list[str]:
        return [*known_folders(self._store.database), *(pause.scope for pause in self._pauses)]

    def _look_at(self, folder: str) -> tuple[str, bool]:
        if folder not in self._folders:
            real = folder and os.path.realpath(folder)
            self._folders[folder] = real, pause_check.opted_out(real) is not None
        return self._folders[folder]
