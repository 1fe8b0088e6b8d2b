"""Locks between processes. The system releases them when their holder dies, so none is ever stale."""

import os

from lorebook.base import system
from lorebook.base.home import Home


class Lock:
    def __init__(self, home: Home, name: str, *, shared: bool = False) -> None:
        self._home, self._is_shared = home, shared
        self._name = f"{name}.lock"
        self._descriptor: int | None = None

    def acquire(self, *, wait: bool = True) -> bool:
        descriptor = system.open_private(os.path.join(self._home.folder("run"), self._name), os.O_RDWR)
        if not system.lock(descriptor, wait=wait, shared=self._is_shared):
            os.close(descriptor)
            return False
        self._descriptor = descriptor
        return True

    def is_held(self) -> bool:
        """Whether someone else has it at this moment."""
        if is_free := self.acquire(wait=False):
            self.release()
        return not is_free

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()
