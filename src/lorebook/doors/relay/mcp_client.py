"""`lorebook mcp`, with each request answered by the worker.

A request carries all that its answer depends on. So any worker can answer it, even a newer one, as can this process.
"""

import _thread
import json
import os
import time

from lorebook.app.worker import client
from lorebook.base.home import Home
from lorebook.doors import relay

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lorebook.doors.relay.mcp_answers import LocalServer

_PARSE_ERROR, _INTERNAL_ERROR = -32700, -32603
_ATTEMPTS = 3


def run(home: Home, arguments: list[str]) -> None:
    """Serve until the host closes the input, and exit. Return at once if the worker does not take the session."""
    if not (client.is_enabled() and os.path.isdir(home.root)):
        return
    start = {"do": "relay mcp", "caller": relay.caller(), "arguments": arguments}
    if session := _ask_worker(home, start).get("session"):
        _Relay(home, start | {"session": session}).serve()
        os._exit(0)


def _ask_worker(home: Home, request: "dict[str, Any]") -> "dict[str, Any]":
    """A worker that leaves or dies is replaced. One that hangs is not waited for a second time."""
    deadline = time.time() + client.SEARCH_TIMEOUT
    for _ in range(_ATTEMPTS):
        # This process may be older than the installed code, and the worker must not leave on that account.
        answer = client.ask_or_start(home, request | {"build": None, "deadline": deadline}, client.SEARCH_TIMEOUT)
        if answer is not None or time.time() > deadline:
            break
    return answer or {}


class _Relay:
    def __init__(self, home: Home, request: "dict[str, Any]") -> None:
        self._home, self._request = home, request
        self._local: LocalServer | None = None
        self._writing, self._loading = _thread.allocate_lock(), _thread.allocate_lock()
        # A program that a tool starts must neither take the host's messages nor write among ours.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def serve(self) -> None:
        running: list[_thread.LockType] = []
        for line in filter(bytes.strip, self._input):
            try:
                message = json.loads(line.decode(errors="replace"))
            except (ValueError, RecursionError):
                self._write(_failure(None, _PARSE_ERROR, "Parse error"))
                continue
            if not (isinstance(message, dict) and {"id", "method"} <= message.keys()):
                continue  # No notification changes an answer, and we ask the host nothing.
            if message["method"] == "ping":
                # This would otherwise keep an idle worker from leaving.
                self._write({"jsonrpc": "2.0", "id": message["id"], "result": {}})
            elif message["method"] == "initialize":
                if "result" in self._answer(message):
                    self._request |= {"initialize": message}
            else:
                (done := _thread.allocate_lock()).acquire()
                running = [*filter(_thread.LockType.locked, running), done]
                _thread.start_new_thread(self._answer_and_release, (message, done))
        for done in running:
            done.acquire()

    def _answer_and_release(self, message: "dict[str, Any]", done: _thread.LockType) -> None:
        try:
            self._answer(message)
        finally:
            done.release()

    def _answer(self, message: "dict[str, Any]") -> "dict[str, Any]":
        request = self._request | {"message": message}
        try:
            reply: dict[str, Any] = _ask_worker(self._home, request).get("reply") or self._server().reply(request)
        except Exception as error:
            reply = _failure(message["id"], _INTERNAL_ERROR, f"{type(error).__name__}: {error}")
        self._write(reply)
        return reply

    def _server(self) -> "LocalServer":
        with self._loading:
            from lorebook.doors.relay.mcp_answers import LocalServer

            self._local = self._local or LocalServer(self._home, self._request)
            return self._local

    def _write(self, message: "dict[str, Any]") -> None:
        with self._writing:
            try:
                self._output.write(f"{json.dumps(message)}\n".encode())
                self._output.flush()
            except OSError:
                os._exit(0)  # The host has gone.


def _failure(id: object, code: int, text: str) -> "dict[str, Any]":
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}
