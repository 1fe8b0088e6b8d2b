"""`lorebook mcp`, with each request answered by the worker.

A request carries all that its answer depends on. So any worker can answer it, even a newer one, as can this process.
"""

import _thread
import json
import os
import sys
import time
from _queue import SimpleQueue

from lorebook.app.worker import client
from lorebook.base.home import Home
from lorebook.doors import relay

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lorebook.doors.relay.mcp_answers import LocalServer

_PARSE_ERROR, _INTERNAL_ERROR = -32700, -32603
_ATTEMPTS = 3
_LONGEST_SILENCE = 3.0
"""Hosts give a server only some seconds to start, and a worker that is well says its status at once."""


def run(home: Home, arguments: list[str]) -> None:
    """Serve until the host closes the input, and exit. Return at once if the worker does not take the session."""
    if not ((caller := relay.caller()) and os.path.isdir(home.root)):
        return
    if client.is_listening(home) and not client.ask(home, {"do": "status"}, _LONGEST_SILENCE):
        return
    request = {"do": "relay mcp", "caller": caller}
    if session := _ask_worker(home, request | {"arguments": arguments}).get("session"):
        # From now on this process may be older than the installed code, and the worker must not leave on that account.
        _Relay(home, request | {"session": session, "build": None}).serve()
        os._exit(0)


def _ask_worker(home: Home, request: "dict[str, Any]") -> "dict[str, Any]":
    """A worker that leaves or dies is replaced. One that hangs or does not start is not asked again."""
    deadline = time.time() + client.SEARCH_TIMEOUT
    for _ in range(_ATTEMPTS):
        answer = client.ask_or_start(home, request | {"deadline": deadline}, client.SEARCH_TIMEOUT)
        if answer is not None or client.is_unresponsive(home):
            break
    return answer or {}


class _Relay:
    """One thread reads the host's messages. Another answers them in turn, so no host can crowd the worker."""

    def __init__(self, home: Home, request: "dict[str, Any]") -> None:
        self._home, self._request = home, request
        self._build = client.build()
        self._local: LocalServer | None = None
        self._queue: SimpleQueue[dict[str, Any]] = SimpleQueue()
        self._awaited_ids: list[object] = []
        self._writing = _thread.allocate_lock()
        # A program that a tool starts must neither take the host's messages nor write among ours.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def serve(self) -> None:
        # The answers come from the main thread, since `threading` takes whichever imports it first for that one.
        _thread.start_new_thread(self._read_all, ())
        while message := self._queue.get():
            if message["id"] in self._awaited_ids:
                reply = self._reply_to(message)
                if self._stop_awaiting(message["id"]):
                    self._write(reply)

    def _read_all(self) -> None:
        try:
            for line in filter(bytes.strip, self._input):
                try:
                    message = json.loads(line.decode(errors="replace"))
                except (ValueError, RecursionError):
                    self._write(_failure(None, _PARSE_ERROR, "Parse error"))
                    continue
                if isinstance(message, dict):
                    self._receive(message)
        finally:
            self._queue.put({})

    def _receive(self, message: "dict[str, Any]") -> None:
        """We ask the host nothing, and only one notification changes an answer."""
        match message:
            case {"method": "ping", "id": id}:
                # This would otherwise keep an idle worker from leaving.
                self._write({"jsonrpc": "2.0", "id": id, "result": {}})
            case {"method": _, "id": id}:
                self._awaited_ids.append(id)
                self._queue.put(message)
            case {"method": "notifications/cancelled", "params": {"requestId": id}}:
                self._stop_awaiting(id)

    def _stop_awaiting(self, id: object) -> bool:
        """Say whether the host was still waiting for that request."""
        try:
            self._awaited_ids.remove(id)
        except ValueError:
            return False
        return True

    def _reply_to(self, message: "dict[str, Any]") -> "dict[str, Any]":
        request = self._request | {"message": message}
        try:
            # Once the SDK is loaded here the worker saves nothing, and one that failed would cost every call a wait.
            answer = {} if self._local else _ask_worker(self._home, request)
            reply: dict[str, Any] = answer.get("reply") or self._local_server().reply(request)
        except Exception as error:
            return _failure(message["id"], _INTERNAL_ERROR, f"{type(error).__name__}: {error}")
        if message["method"] == "initialize" and "result" in reply:
            self._request |= {"initialize": message}
        return reply

    def _local_server(self) -> "LocalServer":
        if not self._local:
            if client.build() != self._build:
                _forget_our_modules()
            from lorebook.doors.relay.mcp_answers import LocalServer

            self._local = LocalServer(self._home.root, self._request)
        return self._local

    def _write(self, message: "dict[str, Any]") -> None:
        with self._writing:
            try:
                self._output.write(f"{json.dumps(message)}\n".encode())
                self._output.flush()
            except OSError:
                os._exit(0)  # The host has gone.


def _forget_our_modules() -> None:
    """Upgraded code cannot run on the old modules that the relay has loaded. The relay keeps its own references."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "lorebook"]:
        del sys.modules[name]


def _failure(id: object, code: int, text: str) -> "dict[str, Any]":
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}
