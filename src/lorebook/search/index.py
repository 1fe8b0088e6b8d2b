"""Everything that a search reads, and the work that keeps it current."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook.base.errors import NotFound, Unavailable
from lorebook.base.files import write_atomically
from lorebook.base.home import Home
from lorebook.base.lazy import lazy_imports
from lorebook.base.progress import Progress, silent
from lorebook.base.settings import Config
from lorebook.base.values.items import KINDS
from lorebook.base.values.views import PERSONAL, View
from lorebook.search.corpus import Corpus
from lorebook.search.embedders import Choice, open_embedder
from lorebook.search.keywords import KeywordIndex
from lorebook.search.passages import Passages, shelf_of
from lorebook.search.query import Scope
from lorebook.store.store import Store

with lazy_imports():
    from lorebook.search import scope_cache, vectors

if TYPE_CHECKING:
    from lorebook.search.vectors import Vectors


class Indexes:
    """The keywords and vectors of a corpus. Keywords load without numpy, which a hook could not wait for."""

    def __init__(self, home: Home, folder: str, corpus: Corpus) -> None:
        self._home, self.folder, self._corpus = home, folder, corpus
        self.keywords = KeywordIndex(home, os.path.join(folder, "keywords"), corpus)
        self._vectors: tuple[Choice, vectors.Vectors] | None = None

    def vectors(self, config: Config, *, download: bool = False) -> vectors.Vectors | None:
        """Return the configured embedder's vectors, or None if it is off. Raises `Unavailable` if it cannot be used."""
        choice = Choice.of(config)
        if self._vectors is None or self._vectors[0] != choice:
            if (embedder := open_embedder(choice, download=download)) is None:
                return None
            self._vectors = choice, vectors.Vectors(self._home, self.folder, self._corpus, embedder)
            with suppress(OSError):  # Only `earlier_vectors` needs this.
                if not (note := Path(self.folder, f"{embedder.space}.embedder")).exists():
                    write_atomically(note, json.dumps(choice).encode())
        self._vectors[1].refresh()
        return self._vectors[1]

    def earlier_vectors(self, provider: str) -> Vectors:
        """The latest that a provider made. Raises `NotFound` if there are none."""
        made = {}
        for file in sorted(Path(self.folder).glob("*.vectors"), key=os.path.getmtime):
            with suppress(OSError, ValueError, TypeError):
                choice = Choice(*json.loads(file.with_suffix(".embedder").read_bytes()))
                made[choice.provider] = choice
        if provider not in made or (embedder := open_embedder(made[provider], download=False)) is None:
            others = f"Choose from: {', '.join(made)}." if made else "Leave out the provider."
            raise NotFound(f"There are no vectors from {provider} here. {others}")
        found = vectors.Vectors(self._home, self.folder, self._corpus, embedder)
        found.refresh()
        return found

    def finish_vectors(self, config: Config, progress: Progress = silent) -> list[str]:
        """Embed every passage, fetching the model if need be. Returns the reason if that was not possible."""
        try:
            if vectors := self.vectors(config, download=True):
                total = vectors.pending()
                while pending := vectors.pending():
                    progress("Embedding", max(0, total - pending), total)
                    vectors.step(wait=True)
        except Unavailable as error:
            return [f"Search uses keywords only. {error}"]
        return []


class Index(Indexes):
    """The indexes of the messages, entries and notes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.passages = Passages(store.state)
        super().__init__(store.home, store.state.derived_folder(), self.passages)

    @cached_property
    def scopes(self) -> scope_cache.ScopeCache:
        return scope_cache.ScopeCache(self.passages)

    def recall_scope(self, view: View, session: str) -> Scope:
        """Catch up, and return what may be brought up unasked in a session."""
        self.passages.catch_up()
        self.keywords.refresh()
        # Private conversation does not come into a project unasked.
        searched = [(domain, ("entry",) if domain == PERSONAL != view.domain else KINDS) for domain in view.reads]
        shelves = (shelf_of(view.persona, domain, kind) for domain, kinds in searched for kind in kinds)
        return Scope(tuple(shelves), without_session=session)

    def keep_up(self) -> None:
        """During bulk writing, keep the tail short enough for searches to read."""
        self.passages.catch_up()
        self.keywords.refresh()
        if self.passages.last() - self.keywords.through > 20_000:
            self.keywords.catch_up(wait=False)

    def finish_keywords(self, progress: Progress = silent) -> None:
        self._store.state.catch_up(progress)
        self.passages.catch_up(progress)
        self.keywords.catch_up(wait=True, progress=progress)

    def purge_passages(self) -> None:
        """Remove the passages and vectors of items that no longer exist. Their keywords go only with a rebuild."""
        self.passages.catch_up()
        vectors.zero_dropped(self._store.home, self.folder, self.passages)
