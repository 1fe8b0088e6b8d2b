"""The worker's background jobs, each in a thread of its own: indexing, distilling, maintaining and syncing.

They spend most of their time in Tantivy, ONNX Runtime, SQLite or waiting, outside the interpreter's lock, so bulk work
does not hold up an answer.
"""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property

from lorebook.app.kept_core import KeptCore
from lorebook.base import failure_log, system
from lorebook.base.errors import Refused, Unavailable
from lorebook.base.home import Home
from lorebook.base.lazy import lazy_imports
from lorebook.base.locks import Lock
from lorebook.base.settings import Config
from lorebook.core import Core
from lorebook.search.embedders import Choice
from lorebook.search.vectors import BATCH, Vectors
from lorebook.store.database import storage_errors

with lazy_imports():
    from lorebook.app.maintenance import daily
    from lorebook.distill import background
    from lorebook.replication.erasure import scrubbing
    from lorebook.replication.sync import exchange, remotes

_BETWEEN_BATCHES = 1.0
_COMMIT_CHECK = 3.0
_DEBOUNCE = 3.0
_IDLE_CHECK = 60.0
_RETRY_AFTER = 300.0
_LOCAL_BATCH = 32
"""A fraction of a second's work for a local model, which is how long a new turn may have to wait."""


class Job(ABC):
    """Waits, works and pauses for as long as the home exists. A job that adds to memory wakes its `dependents`."""

    name: str
    pause_after_failure = 0.0

    def __init__(self, home: Home, dependents: Sequence["Job"] = ()) -> None:
        self._home, self._dependents = home, dependents
        self._woken = threading.Event()
        self.is_working = False

    def run(self) -> None:
        while self._home_exists():
            pause = 0.0
            try:
                if self._wait_until_due() and self._home_exists():
                    self.is_working = True
                    pause = self._work()
            except Exception as error:
                pause = self.pause_after_failure
                if self._home_exists():
                    self._log_failure(error)
            self.is_working = False
            time.sleep(pause)

    def wake(self) -> None:
        self._woken.set()

    @abstractmethod
    def _wait_until_due(self) -> bool:
        """Block for a while, and say whether there is work to do."""

    @abstractmethod
    def _work(self) -> float:
        """Do the work once, and return how many seconds to pause afterwards."""

    def _wake_dependents(self) -> None:
        for job in self._dependents:
            job.wake()

    def _log_failure(self, failure: Exception | str) -> None:
        failure_log.record(self._home, f"worker {self.name}", failure)

    def _home_exists(self) -> bool:
        return os.path.isdir(self._home.run)


class IndexJob(Job):
    """Indexes and embeds one batch at a time. After a failure, only the embedding pauses."""

    name = "indexing"
    _embedder: Choice | None = None
    _embed_after = 0.0
    _has_sources = False

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        # A backlog gets a thread of its own: a priority cannot be raised again, and others wait for the keywords.
        self._low_priority = ThreadPoolExecutor(1, initializer=system.lower_thread_priority)

    @property
    def is_behind(self) -> bool:
        return self._woken.is_set() or self.is_working

    @cached_property
    def _kept(self) -> KeptCore:
        return KeptCore(self._home)

    def _wait_until_due(self) -> bool:
        # Nothing announces a commit or an edit, so a home with sources looks for one now and then.
        return self._woken.wait(_COMMIT_CHECK) or self._has_sources

    def _work(self) -> float:
        was_woken = self._woken.is_set()
        self._woken.clear()
        with self._kept:
            self._index_a_batch(warms_up=was_woken)
        return 0

    def _index_a_batch(self, *, warms_up: bool) -> None:
        """A mere look for new commits does not warm up, since that would load an idle worker's model again."""
        vectors = None
        try:
            with storage_errors(self._home.root):
                core = self._kept.current()
                core.follow_note_folders()
                with core.store.small_caches():
                    core.index.passages.catch_up()
                    more = core.index.keywords.catch_up(wait=False, most=50_000)
                config = Config(self._home)
                may_embed = time.monotonic() > self._embed_after or self._embedder != Choice.of(config)
                # An import is waiting for keywords, and wakes the worker again when it has them.
                if may_embed and not Lock(self._home, "import").is_held():
                    self._embedder, self._embed_after = Choice.of(config), 0.0
                    vectors = core.index.vectors(config, download=True)
                    more |= bool(vectors and self._embed(vectors, warms_up))
                self._has_sources = core.has_sources or core.has_note_folders
                if core.has_sources:
                    more |= core.library.keep_up(config if vectors and not more else None)
            if more:
                self.wake()
        except Exception as error:
            self._embed_after = time.monotonic() + _RETRY_AFTER
            # A download while offline is no failure: `status` and every search say that the model is missing.
            if vectors or not isinstance(error, Unavailable):
                raise

    def _embed(self, vectors: Vectors, warms_up: bool) -> bool:
        """Embed until something else is due, and say whether any passage waited."""
        if warms_up:
            vectors.embedder.warm_up()
        batch = BATCH if vectors.embedder.url else _LOCAL_BATCH
        if vectors.pending() <= batch:
            return vectors.step()
        until = time.monotonic() + _COMMIT_CHECK
        while self._low_priority.submit(vectors.step, batch).result():
            if self._woken.is_set() or time.monotonic() > until:
                return True
        return False


class DistillJob(Job):
    """Runs after each new turn, and now and then for sessions that have gone idle."""

    name = "distilling"
    pause_after_failure = _IDLE_CHECK

    def _wait_until_due(self) -> bool:
        self._woken.wait(_IDLE_CHECK)
        self._woken.clear()
        return bool(Config(self._home)["distiller"] != "off")

    def _work(self) -> float:
        try:
            with closing(Core(self._home)) as core:
                core.refresh()
                report = background.run_due(core.store, Config(self._home))
        except Refused:
            return self.pause_after_failure
        if report:
            self._wake_dependents()
        return _RETRY_AFTER if report and report.stopped else _BETWEEN_BATCHES


class MaintenanceJob(Job):
    """Refreshes the projections shortly after each change, and runs the full maintenance once a day."""

    name = "maintaining"
    pause_after_failure = _RETRY_AFTER

    def _wait_until_due(self) -> bool:
        self._woken.wait()
        time.sleep(_DEBOUNCE)
        return self._home_exists() and not Lock(self._home, "import").is_held()

    def _work(self) -> float:
        self._woken.clear()
        with closing(Core(self._home)) as core:
            core.refresh()
            if not daily.is_due(self._home):
                scrubbing.scrub(core)
                with core.store.small_caches():
                    core.refresh_projections()
            elif failures := daily.maintain(core).all_failures():
                self._log_failure(failures[0])
        system.release_free_memory()
        return 0


class SyncJob(Job):
    """Syncs with every remote at the configured interval, whether or not the last attempt failed."""

    name = "syncing"

    def _wait_until_due(self) -> bool:
        self.pause_after_failure = _IDLE_CHECK  # The settings may be unreadable.
        if interval := Config(self._home).sync_interval:
            self._interval = self.pause_after_failure = interval
        else:
            time.sleep(_IDLE_CHECK)
        return bool(interval)

    def _work(self) -> float:
        with closing(Core(self._home)) as core:
            for name in remotes.synced(self._home):
                report = exchange.exchange(core, name, pull=True, push=True)
                if report.received:
                    self._wake_dependents()
                if report.failures:
                    self._log_failure(report.failures[0])
        return self._interval
