"""Running the commands of thin clients in the worker."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lorebook.app.worker import client
from lorebook.base import failure_log
from lorebook.base.home import Home
from lorebook.base.json_codec import to_json

RelayHandler = Callable[[Home, dict[str, Any]], object]
"""Runs a command for a thin client. The doors supply it."""


class RelayedCommands:
    """Each command has a thread of its own: it may be slow, and it asks the main thread for its searches."""

    def __init__(self, home: Home, handler: RelayHandler) -> None:
        self._home, self._handler = home, handler
        self._threads: list[threading.Thread] = []

    def start(self, request: dict[str, Any], connection: socket.socket) -> None:
        thread = threading.Thread(target=self._run, args=(request, connection), daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def wait(self) -> None:
        for thread in self._threads:
            thread.join(client.SEARCH_TIMEOUT)

    def _run(self, request: dict[str, Any], connection: socket.socket) -> None:
        with connection:
            # A caller that has given up does the work itself.
            if time.time() > request["deadline"]:
                return
            try:
                answer = self._handler(self._home, request)
            except Exception as error:
                failure_log.record(self._home, f"worker {request['do']}", error)
                answer = {}
            with suppress(OSError):
                connection.sendall(to_json(answer, ascii_only=True).encode())
