"""The worker's main thread, which records new turns and answers requests, one at a time and in order."""

import json
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lorebook.app.agents.hook_session import HookSession
from lorebook.app.kept_core import KeptCore
from lorebook.app.worker import client, jobs
from lorebook.base import failure_log, removal, system
from lorebook.base.errors import LorebookError
from lorebook.base.home import Home
from lorebook.base.json_codec import decode, to_json
from lorebook.base.settings import Config
from lorebook.base.values.search import Request
from lorebook.base.values.views import View
from lorebook.hosts.activity import tool_findings
from lorebook.hosts.hook_event import ToolResult

# These are loaded now, so that the first answer is quick.
from lorebook.search import failure_recall, file_recall, onnx_model, prompt_recall, searcher  # noqa: F401

RelayHandler = Callable[[Home, dict[str, Any]], object]
"""Runs a command for a thin client. The doors supply it."""

_TICK = 1.0
_LONGEST_IN_THE_WAY = 5.0


class Worker:
    def __init__(self, home: Home, answer_relay: RelayHandler) -> None:
        self._home, self._answer_relay = home, answer_relay
        self._relayed: list[threading.Thread] = []
        self._kept = KeptCore(home)
        self._kept.open()
        self._build = client.build()
        self._started = self._last_busy = time.monotonic()
        self._indexing = jobs.IndexJob(home)
        dependents = self._indexing, jobs.MaintenanceJob(home)
        self._jobs = *dependents, jobs.DistillJob(home, dependents), jobs.SyncJob(home, dependents)
        self._is_leaving = False
        self._last_unloaded = self._last_caught_up = 0.0
        self._is_catch_up_due = False
        self._last_without_removal = time.monotonic()

    def serve(self, listener: system.Listener) -> None:
        address = client.address(self._home)
        inode = os.stat(address).st_ino
        for job in self._jobs:
            threading.Thread(target=job.run, daemon=True).start()
        self._catch_up()
        while not self._is_leaving:
            connection = listener.accept(_TICK)
            if not os.path.exists(address) or os.stat(address).st_ino != inode or self._may_be_in_the_way():
                return
            has_work = connection is not None and self._answer(connection)
            if has_work or (self._is_catch_up_due and time.monotonic() - self._last_caught_up >= _TICK):
                self._catch_up()
            elif connection is None:
                self._rest()

    def finish(self) -> None:
        """A hook may have posted just before the socket closed, and counted on this worker."""
        if os.path.isdir(self._home.run):
            self._catch_up()
        for thread in self._relayed:
            thread.join(client.SEARCH_TIMEOUT)

    def _may_be_in_the_way(self) -> bool:
        """A job that waits for a model or a download cannot close its files. Exiting does, and loses nothing."""
        if not (system.PROTECTS_OPEN_FILES and removal.is_waiting(self._home)):
            self._last_without_removal = time.monotonic()
        return time.monotonic() - self._last_without_removal > _LONGEST_IN_THE_WAY

    def _rest(self) -> None:
        """Unload the model after a third of the idle time, and leave after all of it, or after an upgrade."""
        self._is_leaving = client.build() != self._build
        is_working = self._indexing.is_behind or any(job.is_working for job in self._jobs)
        if is_working or (config := Config(self._home)).worker_resident:
            return
        idle = time.monotonic() - self._last_busy
        if idle > config.worker_idle:
            self._is_leaving = True
        elif idle > config.worker_idle / 3 and self._last_unloaded < self._last_busy:
            onnx_model.unload_all()
            self._last_unloaded = time.monotonic()

    def _catch_up(self) -> None:
        with self._kept:
            self._kept.current().ingest_pending()
        self._last_busy = self._last_caught_up = time.monotonic()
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
                self._start_relayed(request, connection.dup())
                return False
            if request["do"] in ("status", "stop"):
                status = {"pid": os.getpid(), "uptime": round(time.monotonic() - self._started)}
                connection.sendall(to_json(status | {"indexing": self._indexing.is_behind}).encode())
                return False
            # With no answer, the caller does the work itself, and so sees any error directly.
            if request["do"] != "wake" and not self._is_leaving and (answer := self._work(request)):
                with suppress(OSError):
                    connection.sendall(to_json(answer, ascii_only=True).encode())
            if request["do"] in ("recall_after_tool", "search"):
                # These come in bursts, and the jobs would compete with the next one. A searcher has recorded what
                # was waiting, so the indexes follow within a tick.
                self._is_catch_up_due |= request["do"] == "search"
                self._last_busy = time.monotonic()
                return False
            return True
        return False

    def _start_relayed(self, request: dict[str, Any], connection: socket.socket) -> None:
        """A command has a thread of its own: it may be slow, and it asks this thread for its searches."""

        def run() -> None:
            with connection:
                # A caller that has given up does the work itself.
                if time.time() > request["deadline"]:
                    return
                try:
                    answer = self._answer_relay(self._home, request)
                except Exception as error:
                    failure_log.record(self._home, f"worker {request['do']}", error)
                    answer = {}
                with suppress(OSError):
                    connection.sendall(to_json(answer, ascii_only=True).encode())

        self._last_busy = time.monotonic()
        self._relayed = [*filter(threading.Thread.is_alive, self._relayed), threading.Thread(target=run, daemon=True)]
        self._relayed[-1].start()

    def _work(self, request: dict[str, Any]) -> object:
        try:
            with self._kept:
                return self._result_of(request)
        except LorebookError:
            return None
        except Exception as error:
            failure_log.record(self._home, f"worker {request['do']}", error)
            return None

    def _result_of(self, request: dict[str, Any]) -> object:
        if request["do"] == "recall_after_tool":
            return {"text": self._recall_after_tool(request["caller"], **request["with"])}
        core = self._kept.current()
        if request["do"] == "brief":
            return {"text": HookSession(core, **request["caller"]).brief(**request["with"])}
        if request["do"] == "recall":
            return {"text": HookSession(core, **request["caller"]).recall(**request["with"])}
        return core.search(decode(View, request["view"]), decode(Request, request["request"]), defer_large=True)

    def _recall_after_tool(self, caller: dict[str, Any], tool: dict[str, Any], deadline: float) -> str:
        if time.time() > deadline:
            return ""
        result = ToolResult(**tool)
        errors, files = tool_findings.error_lines(result), tool_findings.files_read(result)
        if not (errors or files):
            return ""
        session = HookSession(self._kept.current(), **caller)
        return session.recall_after_tool(errors, files, result.subagent, deadline=deadline)
