"""A core that stays open between uses, as in the worker, an MCP server or a program that uses the API."""

import gc
import threading
import time
from contextlib import suppress
from weakref import WeakSet

from lorebook.base import removal, system
from lorebook.base.home import Home
from lorebook.base.progress import Progress, silent
from lorebook.core import Core

_CHECK_EVERY = 0.25
_LONGEST_WAIT = 2.0


class KeptCore:
    """One thread at a time uses it, inside `with`. In between, it closes if another process has to delete its files."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.RLock()
        self._uses = 0
        self._is_in_the_way = False
        self.opened: Core | None = None

    def __enter__(self) -> None:
        self._lock.acquire()
        self._uses += 1

    def __exit__(self, *exception: object) -> None:
        try:
            self._uses -= 1
            if self._is_in_the_way and not self._uses:
                self.close()
                gc.collect()  # An index stays mapped for as long as anything refers to it.
        finally:
            self._lock.release()

    def current(self, progress: Progress = silent) -> Core:
        """The core, opened if need be, and caught up with other processes."""
        core = self.opened or self.open()
        core.refresh(progress)
        return core

    def open(self, *, rebuild: bool = False) -> Core:
        self.close()
        if system.PROTECTS_OPEN_FILES:
            self._wait_for_removal()
            _watcher.watch(self)
        self.opened = Core(self._home, rebuild=rebuild)
        return self.opened

    def close(self) -> None:
        with self._lock:
            if self.opened:
                self.opened.close()
            self.opened, self._is_in_the_way = None, False

    def make_way(self) -> None:
        """If a removal is waiting, close now, or else when the present use ends."""
        if self.opened and removal.is_waiting(self._home):
            self._is_in_the_way = True
            if self._lock.acquire(blocking=False):
                with self:
                    self._lock.release()

    def _wait_for_removal(self) -> None:
        """A busy user would otherwise have the files open again before anybody found them closed."""
        deadline = time.monotonic() + _LONGEST_WAIT
        while removal.is_waiting(self._home) and time.monotonic() < deadline:
            time.sleep(0.02)


class _Watcher:
    """One thread that looks out for removals on behalf of all of a process's cores."""

    def __init__(self) -> None:
        self._cores: WeakSet[KeptCore] = WeakSet()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def watch(self, core: KeptCore) -> None:
        with self._lock:
            self._cores.add(core)
            if not self._thread.is_alive():
                self._thread.start()

    def _run(self) -> None:
        while not threading.Event().wait(_CHECK_EVERY):
            self._check()

    def _check(self) -> None:
        with self._lock:
            cores = list(self._cores)
        for core in cores:
            with suppress(OSError):  # Its home may be gone.
                core.make_way()


_watcher = _Watcher()
