"""The worker's main thread, which records new turns and answers requests, one at a time and in order."""

import json
import os
import socket
import threading
import time
from contextlib import suppress

from lorebook.app.kept_core import KeptCore
from lorebook.app.worker import answers, client, jobs
from lorebook.app.worker.relayed import RelayedCommands, RelayHandler
from lorebook.base import removal, system
from lorebook.base.home import Home
from lorebook.base.json_codec import to_json
from lorebook.base.settings import Config
from lorebook.search import onnx_model
from lorebook.search.embedders.local import Local

_TICK = 1.0
_LONGEST_IN_THE_WAY = 5.0


class _Stopwatch:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._began = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began


class Worker:
    def __init__(self, home: Home, answer_relay: RelayHandler) -> None:
        self._home = home
        self._relayed = RelayedCommands(home, answer_relay)
        self._kept = KeptCore(home)
        self._kept.open()
        self._build = client.build()
        self._uptime, self._idle, self._since_catch_up, self._in_the_way = (_Stopwatch() for _ in range(4))
        self._indexing = jobs.IndexJob(home)
        dependents = self._indexing, jobs.MaintenanceJob(home)
        self._jobs = *dependents, jobs.DistillJob(home, dependents), jobs.SyncJob(home, dependents)
        self._is_leaving = self._is_catch_up_due = False

    def serve(self, listener: system.Listener) -> None:
        address = client.address(self._home)
        inode = os.stat(address).st_ino
        # Embedding has a low priority, which ONNX Runtime's own threads would not inherit.
        Local.most_threads = 1
        for job in self._jobs:
            threading.Thread(target=job.run, daemon=True).start()
        self._catch_up()
        while not self._is_leaving:
            connection = listener.accept(_TICK)
            if not os.path.exists(address) or os.stat(address).st_ino != inode or self._may_be_in_the_way():
                return
            has_work = connection is not None and self._answer(connection)
            if has_work or (self._is_catch_up_due and self._since_catch_up.seconds >= _TICK):
                self._catch_up()
            elif connection is None:
                self._rest()

    def finish(self) -> None:
        """A hook may have posted just before the socket closed, and counted on this worker."""
        if os.path.isdir(self._home.run):
            self._catch_up()
        self._relayed.wait()

    def _may_be_in_the_way(self) -> bool:
        """A job that waits for a model or a download cannot close its files. Exiting does, and loses nothing."""
        if not (system.PROTECTS_OPEN_FILES and removal.is_waiting(self._home)):
            self._in_the_way.reset()
        return self._in_the_way.seconds > _LONGEST_IN_THE_WAY

    def _rest(self) -> None:
        """Unload the model after a third of the idle time, and leave after all of it, or after an upgrade."""
        self._is_leaving = client.build() != self._build
        is_working = self._indexing.is_behind or any(job.is_working for job in self._jobs)
        if is_working or (config := Config(self._home)).worker_resident:
            return
        if self._idle.seconds > config.worker_idle:
            self._is_leaving = True
        elif self._idle.seconds > config.worker_idle / 3:
            onnx_model.unload_all()

    def _catch_up(self) -> None:
        with self._kept:
            self._kept.current().ingest_pending()
        self._idle.reset()
        self._since_catch_up.reset()
        self._is_catch_up_due = False
        for job in self._jobs:
            job.wake()

    def _answer(self, connection: socket.socket) -> bool:
        """Serve one caller, and say whether it may have brought work."""
        with connection, suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            connection.settimeout(2)
            with connection.makefile("rb") as lines:
                request = json.loads(lines.readline())
            # A caller that names no build takes whichever is installed.
            is_outdated = (
                request["do"] not in ("status", "stop") and (request["build"] or client.build()) != self._build
            )
            if request["do"] == "stop" or is_outdated:
                self._is_leaving = True
            if request["do"].startswith("relay ") and not self._is_leaving:
                self._relayed.start(request, connection.dup())
                self._idle.reset()
                return False
            if request["do"] in ("status", "stop"):
                status = {"pid": os.getpid(), "uptime": round(self._uptime.seconds)}
                connection.sendall(to_json(status | {"indexing": self._indexing.is_behind}).encode())
                return False
            is_wanted = request["do"] != "wake" and not self._is_leaving
            if is_wanted and (answer := answers.answer(self._home, self._kept, request)):
                with suppress(OSError):
                    connection.sendall(to_json(answer, ascii_only=True).encode())
            if request["do"] in ("recall_after_tool", "search"):
                # These come in bursts, and the jobs would compete with the next one. A searcher has recorded what
                # was waiting, so the indexes follow within a tick.
                self._is_catch_up_due |= request["do"] == "search"
                self._idle.reset()
                return False
            return True
        return False
