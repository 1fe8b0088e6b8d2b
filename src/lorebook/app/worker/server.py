"""The worker at work. One thread records and answers, in order; others index and embed, distill, maintain and sync.

Those spend most of their time in Tantivy, ONNX Runtime, SQLite or waiting, outside the interpreter's lock, so bulk work
does not hold up an answer.
"""

import json
import os
import socket
import threading
import time
from contextlib import closing, suppress
from typing import Any

from lorebook.app.agents.hook_session import caller_for
from lorebook.app.worker import client
from lorebook.base import failure_log
from lorebook.base.errors import LorebookError, Refused, Unavailable
from lorebook.base.home import Home
from lorebook.base.json_codec import to_json
from lorebook.base.lazy import lazy_imports
from lorebook.base.locks import Lock
from lorebook.base.settings import Config
from lorebook.base.values.search import Filters, Request
from lorebook.base.values.views import View
from lorebook.core import Core
from lorebook.search import prompt_recall, searcher  # noqa: F401 (loaded now, so that the first answer is quick)
from lorebook.search.embedders import Choice
from lorebook.store.database import storage_errors

with lazy_imports():
    from lorebook.app.maintenance import daily
    from lorebook.distill import background
    from lorebook.replication.erasure import scrubbing
    from lorebook.replication.sync import exchange, remotes


_TICK = 1.0
_HEAD_CHECK = 3.0
_QUIET = 3.0
_IDLE_CHECK = 60.0
_RETRY_AFTER = 300.0


class Worker:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._core = Core(home)
        self._build = client.build()
        self._started = self._last_busy = time.monotonic()
        self._has_work = threading.Event()
        self._has_turns = threading.Event()
        self._has_changes = threading.Event()
        self._is_indexing = self._is_distilling = self._is_maintaining = self._is_syncing = False
        self._is_leaving = False

    def serve(self, listener: socket.socket) -> None:
        address = client.address(self._home)
        inode = os.stat(address).st_ino
        threading.Thread(target=self._index_forever, daemon=True).start()
        threading.Thread(target=self._distill_forever, daemon=True).start()
        threading.Thread(target=self._maintain_forever, daemon=True).start()
        threading.Thread(target=self._sync_forever, daemon=True).start()
        listener.settimeout(_TICK)
        self._catch_up()
        while not self._is_leaving:
            try:
                connection, _ = listener.accept()
            except TimeoutError:
                connection = None
            if not os.path.exists(address) or os.stat(address).st_ino != inode:
                return
            if connection is None:
                self._is_leaving = self._is_idle() or client.build() != self._build
            elif self._answer(connection):
                self._catch_up()

    def finish(self) -> None:
        """A hook may have posted just before the socket closed, and counted on this worker."""
        if os.path.isdir(self._home.run):
            self._catch_up()

    def _is_idle(self) -> bool:
        quiet = time.monotonic() - self._last_busy
        return (
            not (self._is_indexing or self._is_distilling or self._is_maintaining or self._is_syncing)
            and quiet > Config(self._home).worker_idle
        )

    def _catch_up(self) -> None:
        self._core.refresh()
        self._core.settle()
        self._has_turns.set()
        self._has_changes.set()
        self._last_busy = time.monotonic()
        self._has_work.set()

    def _answer(self, connection: socket.socket) -> bool:
        """Serve one caller, and say whether it may have brought work."""
        with connection, suppress(OSError, ValueError, LookupError, TypeError):
            connection.settimeout(2)
            with connection.makefile("rb") as lines:
                request = json.loads(lines.readline())
            if request["do"] == "stop" or (request["do"] != "status" and request["build"] != self._build):
                self._is_leaving = True
            if request["do"] in ("status", "stop"):
                status = {"pid": os.getpid(), "uptime": round(time.monotonic() - self._started)}
                connection.sendall(to_json(status | {"indexing": self._is_indexing}).encode())
                return False
            # With no answer, the caller does the work itself, and so meets any error at first hand.
            if request["do"] != "wake" and not self._is_leaving and (answer := self._work(request)):
                with suppress(OSError):
                    connection.sendall(to_json(answer, ascii_only=True).encode())
            return True
        return False

    def _work(self, request: dict[str, Any]) -> object:
        core = self._core
        try:
            core.refresh()
            if request["do"] == "brief":
                return {"text": caller_for(core, **request["caller"]).brief(**request["with"])}
            if request["do"] == "recall":
                return {"text": caller_for(core, **request["caller"]).recall(**request["with"])}
            view = View(**{key: _frozen(value) for key, value in request["view"].items()})
            search = request["request"] | {"filters": Filters(**request["request"]["filters"])}
            return core.search(view, Request(**search), hurry=True)
        except LorebookError:
            return None
        except Exception as error:
            failure_log.leave(self._home, f"worker {request['do']}", error)
            return None

    def _index_forever(self) -> None:
        core = Core(self._home)
        choice, embed_after, has_sources = None, 0.0, False
        while os.path.isdir(self._home.run):
            # Nothing announces a commit, so a home with sources looks for one now and then.
            if not self._has_work.wait(_HEAD_CHECK) and not has_sources:
                continue
            self._has_work.clear()
            self._is_indexing, vectors = True, None
            try:
                with storage_errors(self._home.root):
                    core.refresh()
                    core.index.passages.catch_up()
                    more = core.index.keywords.catch_up(wait=False, most=50_000)
                    config = Config(self._home)
                    may_embed = time.monotonic() > embed_after or choice != Choice.of(config)
                    # An import is waiting for keywords, and wakes the worker again when it has them.
                    if may_embed and not Lock(self._home, "import").is_held():
                        choice, embed_after = Choice.of(config), 0.0
                        vectors = core.index.vectors(config, download=True)
                        more |= bool(vectors and vectors.step())
                        if vectors and not more:
                            vectors.embedder.warm_up()
                    if has_sources := core.has_sources:
                        more |= core.library.keep_up(config if vectors and not more else None)
                if more:
                    self._has_work.set()
            except Exception as error:
                embed_after = time.monotonic() + _RETRY_AFTER
                # A download while offline is no failure: `status` and every search say that the model is missing.
                if (vectors or not isinstance(error, Unavailable)) and os.path.isdir(self._home.run):
                    failure_log.leave(self._home, "worker indexing", error)
            self._is_indexing = self._has_work.is_set()

    def _distill_forever(self) -> None:
        """After each new turn, and now and then for sessions that have gone idle."""
        while os.path.isdir(self._home.run):
            self._has_turns.wait(_IDLE_CHECK)
            self._has_turns.clear()
            try:
                if (config := Config(self._home))["distiller"] == "off":
                    continue
                self._is_distilling = True
                with closing(Core(self._home)) as core:
                    core.refresh()
                    report = background.run_due(core.store, config)
                if report:
                    self._has_changes.set()
                    self._has_work.set()
                self._is_distilling = False
                time.sleep(_RETRY_AFTER if report and report.stopped else _TICK)
            except Exception as error:
                self._is_distilling = False
                if not isinstance(error, Refused) and os.path.isdir(self._home.run):
                    failure_log.leave(self._home, "worker distilling", error)
                time.sleep(_IDLE_CHECK)

    def _maintain_forever(self) -> None:
        """The projections a little after each change, and the whole round once a day."""
        while self._has_changes.wait():
            time.sleep(_QUIET)
            self._is_maintaining = True
            try:
                if os.path.isdir(self._home.run) and not Lock(self._home, "import").is_held():
                    self._has_changes.clear()
                    with closing(Core(self._home)) as core:
                        core.refresh()
                        if not daily.is_due(self._home):
                            scrubbing.scrub(core)
                            core.project()
                        elif failures := daily.maintain(core).all_failures():
                            failure_log.leave(self._home, "worker maintaining", failures[0])
            except Exception as error:
                if os.path.isdir(self._home.run):
                    failure_log.leave(self._home, "worker maintaining", error)
                self._is_maintaining = False
                time.sleep(_RETRY_AFTER)
            self._is_maintaining = False

    def _sync_forever(self) -> None:
        while os.path.isdir(self._home.run):
            pause = _IDLE_CHECK
            try:
                if interval := Config(self._home).sync_interval:
                    pause, self._is_syncing = interval, True
                    self._sync()
            except Exception as error:
                if os.path.isdir(self._home.run):
                    failure_log.leave(self._home, "worker syncing", error)
            self._is_syncing = False
            time.sleep(pause)

    def _sync(self) -> None:
        with closing(Core(self._home)) as core:
            for name in remotes.synced(self._home):
                report = exchange.exchange(core, name, pull=True, push=True)
                if report.received:
                    self._has_work.set()
                    self._has_changes.set()
                if report.failures:
                    failure_log.leave(self._home, "worker syncing", report.failures[0])


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
