"""Talking to a host while it runs: in lines of JSON, or through a terminal."""

import json
import os
import pty
import select
import signal
import subprocess
import termios
import threading
import time
from contextlib import contextmanager, suppress

from machine import Machine

TIMEOUT = 400


class JsonPeer:
    def __init__(self, process: subprocess.Popen):
        self._process = process

    def send(self, message: dict) -> None:
        print(json.dumps(message), file=self._process.stdin, flush=True)

    def wait_for(self, **fields) -> dict:
        passed = []
        for message in map(json.loads, self._process.stdout):
            if fields.items() <= message.items():
                return message
            passed.append(message)
        raise AssertionError(f"The host ended without sending {fields}. Its last messages: {passed[-5:]}")


class Screen:
    def __init__(self, descriptor: int):
        self._descriptor = descriptor
        self._shown = b""

    def wait_for(self, text: str) -> None:
        self.wait_until(lambda: text.encode() in self._shown)

    def press_enter_until(self, text: str) -> None:
        """A dialog is drawn before it listens for keys, so the first press may be lost."""

        def is_shown():
            os.write(self._descriptor, b"\r")
            return text.encode() in self._shown

        self.wait_until(is_shown)

    def wait_until(self, holds) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not holds():
            assert time.monotonic() < deadline, self._shown[-4000:].decode(errors="replace")
            pause = time.monotonic() + 0.5
            while (left := pause - time.monotonic()) > 0 and select.select([self._descriptor], [], [], left)[0]:
                self._shown += os.read(self._descriptor, 65536)


@contextmanager
def json_lines(machine: Machine, *command):
    """The host ends when its input does."""
    with _start(machine, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(TIMEOUT, _end, [process])
        watchdog.start()
        try:
            yield JsonPeer(process)
        finally:
            process.communicate()
            watchdog.cancel()


@contextmanager
def terminal(machine: Machine, *command):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 120))
    with _start(machine, command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        try:
            yield Screen(ours)
        finally:
            _end(process)
            os.close(ours)


def _start(machine: Machine, command, **streams) -> subprocess.Popen:
    return subprocess.Popen(command, cwd=machine.project, env=machine.environment, start_new_session=True, **streams)


def _end(process: subprocess.Popen) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
