"""Talking to the worker. Hooks load this, so it uses `_socket`: the `socket` module takes 8 ms to import."""

import _socket
import json
import os
import sys
import time

import lorebook
from lorebook.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SOCKET = "worker.sock"
_children: list[int] = []


def is_enabled() -> bool:
    return os.environ.get("LOREBOOK_WORKER", "").lower() not in ("off", "0", "false", "no")


def build() -> str:
    """Differs after an upgrade, also one that keeps the version number."""
    return f"{lorebook.__version__}+{os.stat(lorebook.__file__).st_mtime_ns}"


def ask(home: Home, request: "dict[str, Any]", timeout: float) -> "dict[str, Any] | None":
    """The worker's answer, or None if there is no worker or it does not answer in time."""
    connection = _send(home, request, timeout)
    if connection is None:
        return None
    try:
        answer: dict[str, Any] = json.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))
    except (OSError, ValueError):
        return None
    finally:
        connection.close()
    return answer


def wake(home: Home) -> None:
    """Have a worker look at the inbox, starting one if need be, without waiting for it."""
    if connection := _send(home, {"do": "wake"}, 0.1):
        connection.close()
    else:
        start(home)


def ask_or_start(home: Home, request: "dict[str, Any]", timeout: float) -> "dict[str, Any] | None":
    """Like `ask`, but a worker is started if there is none, so that its model is loaded once and kept."""
    if not is_listening(home):
        start(home)
        deadline = time.monotonic() + 5
        while not is_listening(home) and _reap() and time.monotonic() < deadline:
            time.sleep(0.01)
    return ask(home, request, timeout)


def is_listening(home: Home) -> bool:
    connection = _connect(home, 0.1)
    if connection is not None:
        connection.close()
    return connection is not None


def start(home: Home) -> None:
    """The worker serves every caller, so it gets none of this one's choices, and none of its streams."""
    _reap()
    command = [sys.executable, "-P", "-m", "lorebook", "--home", home.root, "worker", "run"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LOREBOOK_")}
    environment.setdefault("OPENBLAS_NUM_THREADS", "1")
    streams = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1, 2)]
    try:
        _children.append(os.posix_spawn(sys.executable, command, environment, file_actions=streams, setsid=True))
    except NotImplementedError:
        # A Python that was built for an old C library, as conda's is, has only the slower way.
        from subprocess import DEVNULL, Popen

        child = Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, env=environment, start_new_session=True)
        _children.append(child.pid)
        child.returncode = 0  # `_reap` collects it, so Popen need not.


def at_socket(home: Home, act: "Callable[[str], None]") -> None:
    """Bind or connect. A socket's path holds about 100 bytes, so a longer one goes through an open folder."""
    path = os.path.join(home.run, SOCKET)
    if len(os.fsencode(path)) < 100:
        return act(path)
    folder = os.open(home.run, os.O_RDONLY)
    try:
        return act(f"/proc/self/fd/{folder}/{SOCKET}")
    finally:
        os.close(folder)


def _connect(home: Home, timeout: float) -> "_socket.socket | None":
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(timeout)
        at_socket(home, connection.connect)
    except OSError:
        connection.close()
        return None
    return connection


def _send(home: Home, request: "dict[str, Any]", timeout: float) -> "_socket.socket | None":
    if connection := _connect(home, timeout):
        try:
            connection.sendall(json.dumps(request | {"build": build()}).encode() + b"\n")
        except OSError:
            connection.close()
            return None
    return connection


def _reap() -> bool:
    """Collect the workers that this process started and that have ended. True if any is still alive."""
    for child in list(_children):
        try:
            if os.waitpid(child, os.WNOHANG)[0]:
                _children.remove(child)
        except ChildProcessError:
            _children.remove(child)
    return bool(_children)
