"""Talking to the worker. Hooks load this, so it imports nothing slow."""

import json
import os
import sys
import time

import lorebook
from lorebook.base import system
from lorebook.base.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any

SEARCH_TIMEOUT = 20.0
_START_TIMEOUT = 5.0
_CHECK_TIMEOUT = 0.2

_children: list[int] = []
_unresponsive: set[str] = set()
"""The homes whose worker did not start or answer in time, and has not answered since."""


def address(home: Home) -> str:
    return os.path.join(home.run, "worker.sock")


def is_enabled() -> bool:
    return os.environ.get("LOREBOOK_WORKER", "").lower() not in ("off", "0", "false", "no")


def own_variables() -> dict[str, str]:
    """The settings in this process's environment, which the worker needs in order to answer as this process would."""
    return {name: value for name, value in os.environ.items() if name.startswith("LOREBOOK_")}


def time_zone() -> str:
    """Equal in two processes for which each day begins at the same moment."""
    return f"{os.environ.get('TZ')} {time.timezone} {time.altzone}"


def build() -> str:
    """Identify the installed code. This changes with every upgrade, even one that keeps the version number."""
    return f"{lorebook.__version__}+{os.stat(lorebook.__file__).st_mtime_ns}"


def ask(home: Home, request: "dict[str, Any]", timeout: float) -> "dict[str, Any] | None":
    """The worker's answer, or None if there is no worker or it does not answer in time."""
    try:
        connection = _send(home, request, timeout)
        try:
            answer: dict[str, Any] = json.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))
        finally:
            connection.close()
    except TimeoutError:
        _unresponsive.add(home.root)
        return None
    except (OSError, ValueError):
        return None
    _unresponsive.discard(home.root)
    return answer


def wake(home: Home) -> None:
    """Have a worker look at the inbox, starting one if need be, without waiting for it."""
    try:
        _send(home, {"do": "wake"}, 0.1).close()
    except OSError:
        start(home)


def ask_or_start(home: Home, request: "dict[str, Any]", timeout: float) -> "dict[str, Any] | None":
    """Like `ask`, but a worker is started if there is none, so that its model is loaded once and kept.

    An unresponsive worker is not waited for again until it has shown that it is well.
    """
    if not is_listening(home):
        start(home)
        if not (is_unresponsive(home) or _wait_until_listening(home)):
            _unresponsive.add(home.root)
    if is_unresponsive(home) and not ask(home, {"do": "status"}, _CHECK_TIMEOUT):
        return None
    return ask(home, request, timeout)


def is_unresponsive(home: Home) -> bool:
    return home.root in _unresponsive


def is_listening(home: Home) -> bool:
    connection = system.connect(address(home), 0.1)
    if connection is not None:
        connection.close()
    return connection is not None


def start(home: Home) -> None:
    """The worker serves every caller, so it inherits neither this one's LOREBOOK_ variables nor its streams."""
    _reap()
    command = [sys.executable, "-P", "-m", "lorebook", "--home", home.root, "worker", "run"]
    environment = {name: os.environ[name] for name in os.environ.keys() - own_variables().keys()}
    environment.setdefault("OPENBLAS_NUM_THREADS", "1")
    _children.append(system.start_detached(command, environment))


def _wait_until_listening(home: Home) -> bool:
    deadline = time.monotonic() + _START_TIMEOUT
    while _reap() and time.monotonic() < deadline:
        if is_listening(home):
            return True
        time.sleep(0.01)
    return is_listening(home)  # Ours has exited if another was quicker.


def _send(home: Home, request: "dict[str, Any]", timeout: float) -> "socket":
    """Raises `OSError` if there is no worker, or it does not take the request."""
    if not (connection := system.connect(address(home), timeout)):
        raise ConnectionRefusedError
    try:
        connection.sendall(json.dumps({"build": build()} | request).encode() + b"\n")
    except OSError:
        connection.close()
        raise
    return connection


def _reap() -> bool:
    """Collect the workers that this process started and that have ended. True if any is still alive."""
    _children[:] = [child for child in _children if not system.has_ended(child)]
    return bool(_children)
