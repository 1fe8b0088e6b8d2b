"""The indexes of all sources, and keeping each in step with its repository."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from lorebook.base import removal
from lorebook.base.errors import LorebookError
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.base.settings import Config
from lorebook.search.index import Indexes
from lorebook.search.sources import checkouts, note_folders, registry
from lorebook.search.sources.corpus import SourceCorpus
from lorebook.search.sources.git import Repository
from lorebook.search.sources.registry import Source
from lorebook.store.store import Store

_EXAMPLES = 20


@dataclass(frozen=True)
class SourceStatus:
    """`commit` is what the index holds, and `stale` says that the branch has moved on. `read` counts the files that
    a sync had to read. `skipped` counts by reason, and `skipped_paths` has the first few of each. A folder of notes
    `is_notes`, and has no commit.
    """

    name: str
    location: str
    branch: str | None
    domains: tuple[str, ...]
    commit: str | None
    stale: bool
    files: int
    read: int
    redacted_lines: int
    skipped: dict[str, int]
    skipped_paths: dict[str, list[str]]
    problem: str | None
    is_notes: bool = False


def _by_reason(skipped: dict[str, str]) -> tuple[Counter[str], dict[str, list[str]]]:
    """How many paths were skipped for each reason, and the first few."""
    counts = Counter(skipped.values())
    return counts, {
        reason: sorted(path for path in skipped if skipped[path] == reason)[:_EXAMPLES] for reason in counts
    }


class SourceIndex(Indexes):
    def __init__(self, store: Store, source: Source) -> None:
        folder = store.state.derived_folder("sources", source.key)
        self.contents = SourceCorpus(folder, source.key)
        super().__init__(store.home, folder, self.contents)

    def follow(
        self, repository: Repository, commit: str, *, most: int | None = None, progress: Progress = silent
    ) -> int:
        """Index a commit's keywords, and return how many files were read. With `most`, skip a commit that has more."""
        read, lock = 0, Lock(self._home, f"{self.contents.name}-contents")
        if not self.contents.has(commit) and lock.acquire(wait=most is None):
            try:
                read = 0 if self.contents.has(commit) else self.contents.add(repository, commit, most, progress) or 0
            finally:
                lock.release()
        self.keywords.catch_up(wait=most is None, most=most and 20 * most, progress=progress)
        return read


class SourceIndexes:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._indexes: dict[str, SourceIndex] = {}

    def index(self, source: Source) -> SourceIndex:
        if source.key not in self._indexes or self._indexes[source.key].contents.database.was_replaced():
            self._indexes[source.key] = SourceIndex(self.store, source)
        return self._indexes[source.key]

    def close(self) -> None:
        while self._indexes:
            self._indexes.popitem()[1].contents.database.close()

    def sync(
        self, source: Source, checkout: str = "", *, fetch: bool = False, progress: Progress = silent
    ) -> SourceStatus:
        """Bring a source's index up to date. A failure is reported in its status, so that other sources go on."""
        if source.is_notes:
            return self._sync_notes(source)
        try:
            if fetch and source.is_cloned:
                progress("Fetching", 0, 1)
                checkouts.fetch(self.store.home, source)
            repository = checkouts.repository_of(self.store.home, source, checkout)
            read = self.index(source).follow(repository, checkouts.head_of(repository, source), progress=progress)
        except LorebookError as error:
            return self.status(source, checkout, problem=str(error))
        return self.status(source, checkout, read)

    def status(self, source: Source, checkout: str = "", read: int = 0, problem: str | None = None) -> SourceStatus:
        if source.is_notes:
            return self._sync_notes(source)
        contents, head = self.index(source).contents, None
        try:
            head = checkouts.head_of(checkouts.repository_of(self.store.home, source, checkout), source)
        except LorebookError as error:
            problem = problem or str(error)
        commit = head if head and contents.has(head) else contents.latest()
        files = sorted(contents.files_at(commit or ""))
        skipped, paths = _by_reason({path: reason for path, reason, _ in files if reason})
        return SourceStatus(
            *(source.name, source.location, source.branch, source.domains, commit, commit != head),
            *(len(files) - skipped.total(), read, sum(count for *_, count in files), dict(skipped), paths, problem),
        )

    def _sync_notes(self, source: Source) -> SourceStatus:
        try:
            found, problem = note_folders.record(self.store, source), None
        except LorebookError as error:
            found, problem = note_folders.Recorded(len(note_folders.notes_of(self.store, source)), 0, {}), str(error)
        skipped, paths = _by_reason(found.skipped)
        return SourceStatus(
            name=source.name,
            location=source.location,
            branch=None,
            domains=source.domains,
            commit=None,
            stale=bool(problem),
            files=found.notes,
            read=found.changed,
            redacted_lines=0,
            skipped=dict(skipped),
            skipped_paths=paths,
            problem=problem,
            is_notes=True,
        )

    def keep_up(self, config: Config | None) -> bool:
        """Index every source's HEAD and, with a `config`, embed one batch. Return whether there was any to embed."""
        more = False
        for source in registry.all_sources(self.store.database):
            try:
                repository = checkouts.repository_of(self.store.home, source)
                (index := self.index(source)).follow(repository, checkouts.head_of(repository, source))
            except LorebookError:
                continue  # Every search and `doctor` say so.
            more = more or bool(config and (vectors := index.vectors(config)) and vectors.step(64))
        return more

    def tidy(self) -> None:
        """Delete the indexes and the clones of sources that were removed."""
        self.close()
        sources = registry.all_sources(self.store.database)
        kept = {name for source in sources for name in (source.key, checkouts.clone_name(source))}
        for parent in (self.store.state.derived_folder("sources"), os.path.join(self.store.home.cache, "clones")):
            for folder in Path(parent).glob("*"):
                if folder.name not in kept:
                    removal.remove(self.store.home, folder)
