"""The worker's entry point: take the lock, listen, serve, and record what is left before exiting."""

import os
import time

from lorebook.app.worker import client
from lorebook.base import failure_log, system
from lorebook.base.home import Home
from lorebook.base.lazy import lazy_imports
from lorebook.base.locks import Lock

with lazy_imports():
    from lorebook.app.worker import relayed, server


def run_worker(root: str | None, answer_relay: "relayed.RelayHandler") -> None:
    home = Home(root)
    system.release_inherited()
    lock = Lock(home, "worker")
    if not os.path.isdir(home.root) or not _acquire(home, lock):
        return
    try:
        worker = server.Worker(home, answer_relay)
        # Listen only once loaded: a hook that finds no listener recalls by itself, but a queued one would time out.
        listener = system.Listener(client.address(home))
        worker.serve(listener)
        listener.close()
        lock.release()
        worker.finish()
    except Exception as error:
        if os.path.isdir(home.root):
            failure_log.record(home, "worker", error)
    # The indexing thread may be in the middle of a download. What it writes is safe against a crash.
    os._exit(0)


def _acquire(home: Home, lock: Lock) -> bool:
    """Wait while the lock's holder is not listening, since it is then either starting or exiting."""
    for _ in range(250):
        if lock.acquire(wait=False):
            return True
        if client.is_listening(home):
            break
        time.sleep(0.02)
    return False
