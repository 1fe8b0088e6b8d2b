"""Getting the worker's status, and stopping it."""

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
    """Stop the worker and wait for it to exit. Return whether one was running."""
    if not client.ask(home, {"do": "stop"}, 30):
        return False
    lock = Lock(home, "worker")
    # The wait is bounded, because a hook may start the next worker at once.
    for _ in range(200):
        if not lock.is_held():
            break
        time.sleep(0.01)
    return True
