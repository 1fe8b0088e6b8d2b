"""Looking at the worker, and ending it."""

import time
from dataclasses import dataclass

from lorebook.app.worker import client
from lorebook.base.home import Home
from lorebook.base.locks import Lock


@dataclass(frozen=True)
class WorkerStatus:
    running: bool
    pid: int | None = None
    uptime: int | None = None
    indexing: bool = False


def status(home: Home) -> WorkerStatus:
    answer = client.ask(home, {"do": "status"}, 10)
    return WorkerStatus(True, **answer) if answer else WorkerStatus(False)


def stop(home: Home) -> bool:
    """Ask the worker to leave, wait until it has, and say whether there was one."""
    if not client.ask(home, {"do": "stop"}, 30):
        return False
    lock = Lock(home, "worker")
    # Not forever: a hook may start the next worker at once.
    for _ in range(200):
        if not lock.is_held():
            break
        time.sleep(0.01)
    return True
