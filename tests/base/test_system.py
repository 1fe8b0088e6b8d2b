"""The calls that differ between systems. Those of Windows are in `tests/windows`."""

import errno
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lorebook.base import system
from lorebook.base.files import write_atomically

F_FULLFSYNC = 51


@pytest.fixture
def flushes_on_macos(monkeypatch):
    """Call it with what macOS answers to a full flush. It returns the list of the calls that are made."""
    fcntl = pytest.importorskip("fcntl", reason="this imitates macOS, which is POSIX")

    def imitate(error=None):
        def control(descriptor, command):
            calls.append(command)
            if error:
                raise OSError(error, os.strerror(error))

        calls = []
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
        monkeypatch.setattr(fcntl, "fcntl", control)
        monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
        return calls

    return imitate


def test_on_macos_a_file_and_its_name_reach_the_drive(flushes_on_macos, tmp_path):
    calls = flushes_on_macos()
    write_atomically(tmp_path / "file", b"text")
    assert calls == [F_FULLFSYNC] * 2


def test_on_macos_a_network_drive_is_flushed_as_far_as_it_can_be(flushes_on_macos, tmp_path):
    calls = flushes_on_macos(errno.ENOTSUP)
    write_atomically(tmp_path / "file", b"text")
    assert calls == [F_FULLFSYNC, "fsync"] * 2


def test_on_macos_a_failing_drive_is_no_success(flushes_on_macos, tmp_path):
    flushes_on_macos(errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        write_atomically(tmp_path / "file", b"text")
    assert list(tmp_path.iterdir()) == []


def test_a_channel_may_have_a_longer_path_than_a_socket(tmp_path):
    (folder := tmp_path / ("long" * 30)).mkdir()
    address = str(folder / "worker.sock")
    assert system.connect(address, 5) is None
    listener = system.Listener(address)
    with ThreadPoolExecutor() as pool:
        accepting = pool.submit(listener.accept, 30)
        caller = system.connect(address, 5)
        caller.sendall(b"hello")
        with accepting.result() as connection:
            assert connection.recv(5) == b"hello"
    caller.close()
    listener.close()
    assert system.connect(address, 5) is None
