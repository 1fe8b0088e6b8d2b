"""Runs each command in a process of its own, and kills it after a given amount of work.

The process is forked with Lorebook already imported, so no kill is spent on Python's start-up. Work is counted in
processor time, so none is spent on waiting for a lock either, however busy the machine is.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from typing import NamedTuple

_UNUSED = "bench server serving http mcp relay viewer postgres onnx reranker windows windows_access windowless".split()
_HUNG = 120


class Outcome(NamedTuple):
    status: int
    work: float
    stdout: str
    stderr: str

    @property
    def was_killed(self):
        return self.status == -signal.SIGKILL


class Launcher(subprocess.Popen):
    def __init__(self, folder, **environment):
        command = [sys.executable, __file__, folder]
        super().__init__(
            command, env=os.environ | environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def run(self, *arguments, input="", kill_after=None):
        print(json.dumps([list(map(str, arguments)), input, kill_after]), file=self.stdin, flush=True)
        return Outcome(*json.loads(self.stdout.readline()))


def work_of(pid):
    """Seconds of processor time. The number is what `clock_getcpuclockid` gives on Linux."""
    return time.clock_gettime(~pid << 3 | 2)


def _load(package):
    for module in pkgutil.iter_modules(package.__path__):
        if module.name not in _UNUSED:
            loaded = importlib.import_module(f"{package.__name__}.{module.name}")
            if module.ispkg:
                _load(loaded)


def _be_the_command(arguments, streams):
    from lorebook.__main__ import main

    try:
        for number, stream in enumerate(streams):
            os.dup2(stream.fileno(), number)
        sys.argv[1:], sys.stdin = arguments, open(0, closefd=False)  # noqa: SIM115
        main()
    except SystemExit as leaving:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(leaving.code or 0)
    except BaseException:
        traceback.print_exc()
    os._exit(70)


def _run(folder, arguments, input, kill_after):
    streams = [tempfile.TemporaryFile("w+", dir=folder) for _ in range(3)]  # noqa: SIM115
    streams[0].write(input)
    streams[0].seek(0)
    if not (pid := os.fork()):
        _be_the_command(arguments, streams)
    deadline = time.monotonic() + _HUNG
    while not (ended := os.wait4(pid, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            os.kill(pid, signal.SIGTERM)
        with suppress(OSError):
            if kill_after is not None and work_of(pid) >= kill_after:
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01 if kill_after is None else 0.001)
    for stream in streams:
        stream.seek(0)
    work = ended[2].ru_utime + ended[2].ru_stime
    return Outcome(os.waitstatus_to_exitcode(ended[1]), work, streams[1].read(), streams[2].read())


if __name__ == "__main__":
    # A fork takes only one thread along.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    _load(importlib.import_module("lorebook"))
    gc.freeze()
    for line in sys.stdin:
        print(json.dumps(_run(sys.argv[1], *json.loads(line))), flush=True)
