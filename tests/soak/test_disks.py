"""A real full disk and a real read-only one: a small tmpfs, in a mount namespace that lives as long as the test."""

import json
import os
import shutil
import subprocess

import pytest
from scene import processes, stop_payload

from support.environment import COMMAND, OUTER_ENVIRONMENT
from support.helpers import eventually, said, write_lines


def tool(name):
    return shutil.which(name, path=OUTER_ENVIRONMENT["PATH"]) or name


class Disk:
    def __init__(self, folder, holder):
        self.folder, self.home = folder, folder / "home"
        as_user = ["--user", "--preserve-credentials"] if os.getuid() else []
        self._enter = [tool("nsenter"), f"--target={holder}", "--mount", f"--wd={os.getcwd()}", *as_user]

    def do(self, program, *arguments, input=""):
        command = [*self._enter, tool(program), *map(str, arguments)]
        return subprocess.run(command, input=input, capture_output=True, text=True, timeout=120)

    def mount(self, *options):
        assert self.do("mount", *options, self.folder).returncode == 0

    def leave_free(self, size):
        self.do("rm", "-f", filler := self.folder / "filler")
        assert "No space" in self.do("dd", "if=/dev/zero", f"of={filler}", "bs=64k").stderr
        self.do("truncate", f"--size=-{size}", filler)

    def attempt(self, *arguments):
        """Whether a command was acknowledged. If not, it has to say what to do."""
        done = self.do(COMMAND, "--home", self.home, *arguments)
        assert done.returncode == 0 or (done.returncode == 1 and "free space" in done.stderr), done.stderr
        assert "Traceback" not in done.stderr
        return done.returncode == 0

    def hook(self, word):
        """Whether the turn was taken. The host is not harmed either way."""
        before = self._trace()
        done = self.do(COMMAND, "--home", self.home, "hook", "claude", input=stop_payload(word, word))
        assert (done.returncode, done.stdout) == (0, "")
        return not done.stderr and self._trace() == before

    def json(self, *arguments):
        done = self.do(COMMAND, "--home", self.home, *arguments, "--json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def holds(self):
        return sorted(hit["text"] for hit in self.json("search", "heron", "--all", "--limit", 100)["hits"])

    def _trace(self):
        return self.do("stat", "--format=%y %s", self.home / "trace.jsonl").stdout


@pytest.fixture
def disk(home, tmp_path):
    (folder := tmp_path / "disk").mkdir()
    command = [tool("unshare"), "-rm" if os.getuid() else "-m", "/bin/sh", "-c", "echo ready; read _"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            (pytest.fail if OUTER_ENVIRONMENT.get("CI") else pytest.skip)("This system allows no mount namespace.")
        disk = Disk(folder, holder.pid)
        disk.mount("-t", "tmpfs", "-o", "size=16m", "tmpfs")
        disk.do("cp", "-a", home, disk.home)
        assert disk.attempt("remember", "heron first")
        yield disk
        disk.do(COMMAND, "--home", disk.home, "worker", "stop")


def test_a_disk_that_fills_up_loses_nothing_and_works_again_with_room(disk, tmp_path):
    promised, tried = {"heron first"}, {"heron first"}
    # The less room there is, the earlier in a command it runs out.
    for free in (0, 40, 70, 100, 160, 400):
        disk.leave_free(free * 1024)
        hooked, entry, imported = (f"heron {way}{free}" for way in ("hooked", "entry", "imported"))
        file = write_lines(tmp_path / "chat.jsonl", said(imported, session=f"s{free}"))
        taken = {hooked: disk.hook(hooked), entry: disk.attempt("remember", entry)}
        taken[imported] = disk.attempt("import", file)
        assert free or not any(taken.values())
        tried.update(taken)
        promised.update(filter(taken.get, taken))
        disk.attempt(*(("backup",) if free % 20 else ("index", "--rebuild")))
    disk.do("rm", disk.folder / "filler")
    held = disk.holds()
    assert {"heron first"} < promised <= set(held) <= tried
    assert len(held) == len(set(held))
    assert "disk was probably full" in str(disk.json("doctor"))


def test_an_erasure_that_runs_out_of_room_is_finished_by_asking_again(disk):
    erase = "--home", disk.home, "forget", disk.json("remember", "heron zanzibar")["id"], "--erase", "--yes"
    assert disk.attempt("backup")
    for free in (0, 150, 300, 8000):
        disk.leave_free(free * 1024)
        if "free space" not in disk.do(COMMAND, *erase).stderr:
            break
    assert free
    assert disk.do("grep", "-rl", "zanzibar", disk.home).stdout == ""
    assert disk.holds() == ["heron first"]


def test_a_worker_on_a_full_disk_still_leaves_and_the_next_one_catches_up(disk, worker, tmp_path):
    disk.json("config", "set", "worker-idle", 2)
    assert disk.hook("heron before")
    eventually(lambda: disk.json("worker", "status")["running"])
    disk.leave_free(8192)
    disk.do(COMMAND, "--home", disk.home, "hook", "claude", input=stop_payload("t2", "heron during"))
    eventually(lambda: not processes(tmp_path))
    disk.do("rm", disk.folder / "filler")
    assert disk.holds() == ["heron before", "heron during", "heron first"]


def test_a_read_only_home_refuses_clearly_and_starts_nothing_that_stays(disk, tmp_path, monkeypatch):
    assert disk.hook("heron waiting")
    disk.mount("-o", "remount,ro")
    monkeypatch.delenv("LOREBOOK_WORKER")
    assert not disk.hook("heron refused")
    start = json.dumps({"hook_event_name": "SessionStart", "session_id": "s2", "cwd": os.getcwd()})
    assert disk.do(COMMAND, "--home", disk.home, "hook", "claude", input=start).returncode == 0
    file = write_lines(tmp_path / "chat.jsonl", said("heron imported"))
    for command in (("remember", "heron refused"), ("import", file), ("index", "--rebuild"), ("backup",)):
        assert not disk.attempt(*command)
    disk.attempt("search", "heron")
    assert "permissions" in disk.do(COMMAND, "--home", disk.home, "doctor").stdout
    eventually(lambda: not processes(tmp_path))
    disk.mount("-o", "remount,rw")
    assert disk.holds() == ["heron first", "heron waiting"]
