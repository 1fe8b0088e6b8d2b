"""This version beside 0.1.0, which is installed from the Git history: one machine has been upgraded, one has not."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import zstandard

from support.environment import COMMAND, OUTER_ENVIRONMENT, ROOT, SAMPLES
from support.helpers import claude_turn, files_holding, said, write_lines

RELEASE = "b850223"


@pytest.fixture(scope="session")
def released_command(tmp_path_factory):
    """0.1.0's `lorebook`, with the versions of its dependencies that it was released with."""
    run = partial(subprocess.run, check=True, env=OUTER_ENVIRONMENT, cwd=(folder := tmp_path_factory.mktemp("0.1.0")))
    run(["git", "clone", "--quiet", "--no-checkout", ROOT, "source"])
    run(["git", "-C", "source", "checkout", "--quiet", RELEASE])
    run([sys.executable, "-m", "venv", "venv"])
    run(["venv/bin/pip", "install", "--quiet", "--no-compile", "-c", "source/constraints.txt", "./source[sync]"])
    return folder / "venv" / "bin" / "lorebook"


class Machine:
    def __init__(self, command, home, remote):
        self.command, self.home = command, home
        home.mkdir()
        (home / "config.toml").write_text('embedder = "off"\n')
        self("remote", "add", "drive", remote, "--no-encryption")

    def __call__(self, *arguments):
        done = subprocess.run([self.command, "--home", self.home, *arguments, "--json"], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def texts(self, query):
        return sorted(hit["text"] for hit in self("search", query, "--all")["hits"])

    @property
    def memory_file(self):
        return self.home / "personas" / "default" / "MEMORY.md"


@pytest.fixture(params=["0.1.0 first", "this version first"])
def machines(request, home, tmp_path, released_command):
    commands = [released_command, COMMAND][:: 1 if request.param == "0.1.0 first" else -1]
    return [
        Machine(command, tmp_path / name, tmp_path / "remote") for command, name in zip(commands, "ab", strict=True)
    ]


def sync(*machines):
    for machine in machines:
        machine("sync")


def on_remote(folder):
    return b"".join(zstandard.decompress(file.read_bytes()) for file in folder.glob("batches/*")).decode()


def test_each_version_takes_what_the_other_wrote_and_what_it_erased(machines, tmp_path):
    first, second = machines
    first("import", write_lines(tmp_path / "chat.jsonl", said("Where is the heron?", "The heron is on the roof.")))
    entry = first("remember", "Releases ship on Tuesdays")["id"]
    first.memory_file.write_text("- The kettle is blue.\n")
    sync(first, second)
    assert second.texts("heron") == ["The heron is on the roof.", "Where is the heron?"]
    assert second.memory_file.read_text() == "- The kettle is blue.\n"

    second("correct", entry, "Releases ship on Fridays")
    second.memory_file.write_text("- The kettle is blue.\n- The door is red.\n")
    sync(second, first)
    assert first.texts("releases") == ["Releases ship on Fridays"]
    assert first.memory_file.read_text() == "- The kettle is blue.\n- The door is red.\n"

    assert "heron" in on_remote(tmp_path / "remote")
    assert files_holding(first.home, "heron")
    second("forget", "session:chat", "--erase", "--yes", "--all")
    sync(second, first, second)
    assert "heron" not in on_remote(tmp_path / "remote")
    for machine in machines:
        assert not files_holding(machine.home, "heron")
        assert machine.texts("releases") == ["Releases ship on Fridays"]


def test_the_released_version_carries_actions_and_takes_them_away_with_their_turn(home, tmp_path, released_command):
    old, new = (
        Machine(released_command, tmp_path / "a", tmp_path / "remote"),
        Machine(COMMAND, tmp_path / "b", tmp_path / "remote"),
    )
    for session, command in (("s1", "make heron"), ("s2", "make egret")):
        use = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": command}}
        rows = claude_turn(session, "Build it", use, "Built.", cwd=Path.cwd(), session=session)
        new("import", write_lines(tmp_path / f"{session}.jsonl", rows))
    assert len(new("actions")["actions"]) == 2
    sync(new, old)
    assert files_holding(old.home, "make heron")
    assert old.texts("heron") == []

    old("forget", "session:s1", "--erase", "--yes", "--all")
    old("forget", "session:s2", "--yes", "--all")
    sync(old, new, old)
    assert new("actions")["actions"] == []
    assert "heron" not in on_remote(tmp_path / "remote")
    assert not files_holding(old.home, "heron") + files_holding(new.home, "heron")


def test_importing_again_enriches_a_released_home_and_doubles_nothing(home, tmp_path, released_command):
    machine, transcripts = Machine(released_command, tmp_path / "a", tmp_path / "remote"), SAMPLES / "activity"
    machine("import", transcripts)
    before = {message["id"] for message in machine("timeline", "--all", "--limit", "0")["messages"]}
    machine.command = COMMAND
    machine("config", "set", "capture-actions", "full")
    report = machine("import", transcripts)
    assert report["actions"] > 20
    assert report["updated"] > 0
    fresh = Machine(COMMAND, tmp_path / "b", tmp_path / "other remote")
    fresh("import", transcripts)
    upgraded, expected = (
        {message["id"]: message["text"] for message in each("timeline", "--all", "--limit", "0")["messages"]}
        for each in (machine, fresh)
    )
    assert upgraded.keys() == before | expected.keys()
    assert {id: upgraded[id] for id in expected} == expected
    assert machine("import", transcripts)["job"] is None


def test_the_released_version_passes_over_a_personas_name(home, tmp_path, released_command):
    commands = {"a": COMMAND, "b": released_command, "c": COMMAND}
    first, old, last = (Machine(command, tmp_path / name, tmp_path / "remote") for name, command in commands.items())
    first("persona", "create", "owl", "--name", "Night Owl")
    sync(first, old)
    old("remember", "Owls hunt at dusk", "--persona", "owl")
    sync(old, last, first)
    names = [machine("persona", "show", "owl")["name"] for machine in (first, old, last)]
    assert names == ["Night Owl", "owl", "Night Owl"]
    assert first("search", "dusk", "--persona", "owl", "--all")["hits"]
    assert "fault" not in json.dumps([it["level"] for it in old("doctor")["findings"]])
