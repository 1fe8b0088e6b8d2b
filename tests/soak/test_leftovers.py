"""Kills at the few moments that chance seldom finds: when a file is written, and not yet in its place."""

import os
import shutil
import signal
import subprocess
import sys

from scene import stop_payload

from support.helpers import files_holding, found, texts

STOPS_BEFORE_RENAMING = """
import os, signal
from lorebook.__main__ import main
replace = os.replace
os.replace = lambda *paths: (os.kill(os.getpid(), signal.SIGSTOP), replace(*paths))
main()
"""


def stopped_hook(turn, reply):
    command = [sys.executable, "-c", STOPS_BEFORE_RENAMING, "hook", "claude"]
    hook = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
    hook.stdin.write(stop_payload(turn, reply))
    hook.stdin.close()
    os.waitpid(hook.pid, os.WUNTRACED)
    return hook


def test_an_erasure_takes_the_draft_of_a_killed_hook_and_spares_that_of_a_slow_one(book, home):
    entry = book.remember("zanzibar")
    killed, slow = stopped_hook("t1", "zanzibar"), stopped_hook("t2", "A heron")
    try:
        killed.kill()
        killed.wait()
        assert files_holding(home / "inbox", "zanzibar")
        book.erase(entry.id)
    finally:
        slow.send_signal(signal.SIGCONT)
        slow.wait()
    assert (files_holding(home, "zanzibar"), texts(book.timeline())) == ([], ["A heron"])


def test_indexing_goes_on_after_a_kill_just_before_its_commit(book, home, tmp_path):
    book.remember("A heron")
    book.remember("A crane")
    book.index()
    (folder,) = home.glob("cache/*/*/keywords")
    shutil.copytree(folder, tmp_path / "before")
    book.remember("An egret")
    book.index()
    book.close()
    # The new files are there, and the list of segments is the old one.
    shutil.copytree(tmp_path / "before", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".managed.json"))
    index = book.index()
    assert (index.indexed, found(book, "egret")) == (index.passages, ["An egret"])


def test_a_sync_removes_the_drafts_of_killed_pushes(book, tmp_path):
    book.add_remote("origin", tmp_path / "remote", passphrase=None)
    book.remember("A heron")
    book.sync()
    (batch,) = tmp_path.glob("remote/batches/*")
    ours, old, under_way = (batch.with_name(f"{name}#1") for name in (batch.name, "a-b", "c-d"))
    for draft in (ours, old, under_way):
        draft.write_bytes(batch.read_bytes())
    os.utime(old, (0, 0))
    book.sync()
    assert list(tmp_path.glob("remote/batches/*#*")) == [under_way]
