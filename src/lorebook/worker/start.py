"""The worker's life: take the lock, listen, serve, and leave nothing undone."""

import os
import socket
import time
from contextlib import suppress

from lorebook import trace
from lorebook.home import Home
from lorebook.locks import Lock
from lorebook.worker import client


def run_worker(root: str | None) -> None:
    home = Home(root)
    # Holding one of a host's pipes would keep it waiting, and holding its folder would keep that in use.
    os.closerange(3, 4096)
    os.chdir("/")
    lock = Lock(home, "worker")
    if not os.path.isdir(home.root) or not _acquire(home, lock):
        return
    try:
        from lorebook.worker.server import Worker

        worker = Worker(home)
        # Only now: a hook that finds nobody listening recalls by itself, and one that queues would be late.
        listener = _listen(home)
        worker.serve(listener)
        listener.close()
        lock.release()
        worker.finish()
    except Exception as error:
        if os.path.isdir(home.root):
            trace.leave(home, "worker", error)
    # The indexing thread may be in the middle of a download. What it writes is safe against a crash.
    os._exit(0)


def _acquire(home: Home, lock: Lock) -> bool:
    """A holder that does not listen is about to, or is about to leave."""
    for _ in range(250):
        if lock.acquire(wait=False):
            return True
        if client.is_listening(home):
            break
        time.sleep(0.02)
    return False


def _listen(home: Home) -> socket.socket:
    path = os.path.join(home.run, client.SOCKET)
    with suppress(FileNotFoundError):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    os.umask(0o077)
    client.at_socket(home, listener.bind)
    listener.listen(128)
    return listener
