"""Which tests run on which system. Each one that is left out on Windows says why."""

import io
import subprocess
import sys
import zipfile
from importlib import resources

import pytest

from support.environment import GIT, IS_WINDOWS

DELETES_OPEN_FILES = pytest.mark.not_on_windows("a file that is open cannot be deleted by hand there")
FREEZES_A_PROCESS = pytest.mark.not_on_windows("there is no SIGSTOP")
MAKES_SYMLINKS = pytest.mark.not_on_windows("making a symbolic link takes a privilege there")
RECALLS_WITH_NO_WORKER = pytest.mark.not_on_windows("under Wine, loading the core takes longer than a recall may")
RUNS_THE_SERVER = pytest.mark.not_on_windows("the server does not run on Windows")
KILL = 9
"""SIGKILL. Windows lacks the name, and kills for any number."""


def require_git():
    if IS_WINDOWS and not GIT:
        pytest.skip("Wine has no Git")


def terminals():
    return pytest.importorskip("pty", reason="Windows has no pseudo-terminals that Python can open")


def resource_limits():
    return pytest.importorskip("resource", reason="Windows has no `setrlimit`")


def write_program(path, script):
    """Make a program of a Python script, and return its path."""
    content = f"#!{sys.executable}\n{script}".encode()
    if IS_WINDOWS:
        # As pip makes one: its launcher, the interpreter's path, and the script in a zip file.
        path, archive = path.with_suffix(".exe"), io.BytesIO()
        with zipfile.ZipFile(archive, "w") as files:
            files.writestr("__main__.py", script)
        launcher = resources.files("pip._vendor.distlib") / "t64.exe"
        content = launcher.read_bytes() + f'#!"{sys.executable}"\n'.encode() + archive.getvalue()
    path.write_bytes(content)
    path.chmod(0o755)
    return path


def is_gone(pid):
    if IS_WINDOWS:
        import win32process

        return pid not in win32process.EnumProcesses()
    state = subprocess.run(["/bin/ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")
