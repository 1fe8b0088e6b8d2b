"""A new host needs one package and one line in the registry, and a hook loads no more than it uses."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lorebook
from lorebook import NotFound, hosts
from lorebook.hosts import contracts

from support.environment import COMMAND, SAMPLES
from support.helpers import write_lines

SETTINGS = '{"theme": "plain"}\n'


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    """A copy of the product, with the package and the line added."""
    root = tmp_path_factory.mktemp("product")
    package = shutil.copytree(Path(lorebook.__file__).parent, root / "lorebook")
    shutil.copytree(SAMPLES / "made_up", package / "hosts/made_up")
    registry = package / "hosts/__init__.py"
    registry.write_text(registry.read_text().replace('"openclaw")', '"openclaw", "made-up")'))
    return root


@pytest.fixture
def folder(product, home, monkeypatch):
    """The made-up host's own folder. From here on, the `lorebook` command is the copy."""
    monkeypatch.setenv("PYTHONPATH", str(product))
    folder = Path.home() / ".made-up"
    (folder / "journals").mkdir(parents=True)
    (folder / "options.json").write_text(SETTINGS)
    return folder


def fire(folder, event, *, thread="th1", journal="", **fields):
    """Run the installed hook, as the host would."""
    command = json.loads((folder / "options.json").read_text())["listener"]
    payload = {"on": event, "thread": {"id": thread, "roots": [os.getcwd()], "journal": str(journal)}, **fields}
    return subprocess.check_output(command, shell=True, input=json.dumps(payload), text=True)


def write_journal(folder, *said):
    common = {"thread": "th1", "step": "s1", "root": os.getcwd(), "timestamp": "2026-03-01T10:00:00Z"}
    rows = [common | {"voice": "model" if index else "human", "said": text} for index, text in enumerate(said)]
    return write_lines(folder / "journals/th1.jsonl", rows)


def messages(cli):
    return [(message["host"], message["text"]) for message in cli.json("timeline")["messages"]]


def test_it_is_installed_checked_and_uninstalled(cli, folder):
    def levels():
        findings = cli.json("doctor", status=None)["findings"]
        return [finding["level"] for finding in findings if finding["check"] == "made-up"]

    assert levels() == ["warning"]
    assert cli("install", "made-up").stdout.startswith("Made Up: installed.")
    assert levels() == ["ok"]
    cli("uninstall", "made-up")
    assert (folder / "options.json").read_text() == SETTINGS


@pytest.mark.not_on_windows("this gives the hook's line to cmd, and it is written for PowerShell")
def test_its_turn_is_captured_completed_from_its_transcript_and_found(cli, folder):
    cli("install", "made-up")
    cli.turn("Where do herons sleep?", "In trees.")
    journal = write_journal(folder, "Where do herons nest?", "Let me look.")
    fire(folder, "ask", step="s1", said="Where do herons nest?")
    fire(folder, "rest", step="s1", said="In colonies.", journal=journal)
    assert [text for host, text in messages(cli) if host == "made-up"] == [
        "Where do herons nest?",
        "Let me look.\n\nIn colonies.",
    ]
    assert {hit["host"] for hit in cli.json("search", "herons")["hits"]} == {"claude", "made-up"}
    assert {hit["host"] for hit in cli.json("search", "herons", "--host", "made-up")["hits"]} == {"made-up"}


@pytest.mark.not_on_windows("this gives the hook's line to cmd, and it is written for PowerShell")
def test_it_is_briefed_in_its_own_form(cli, folder):
    cli("install", "made-up")
    cli("remember", "Releases ship on Tuesdays.")
    answer = fire(folder, "open")
    assert answer.startswith("<standing>")
    assert answer.endswith("</standing><passing></passing>\n")
    assert "Releases ship on Tuesdays." in answer


def test_its_history_is_found_imported_once_and_named_by_an_erasure(cli, folder):
    journal = write_journal(folder, "Where do herons nest?", "In colonies.")
    (found,) = cli.json("init", "--yes")["hosts"]
    assert (found["host"], found["backfill"]["files"]) == ("made-up", {"made-up": 1})
    assert messages(cli) == [("made-up", "Where do herons nest?"), ("made-up", "In colonies.")]
    again = cli.json("import", Path.home())
    assert (again["added"], again["already_there"]) == (0, 2)
    assert f"Made Up's transcript {journal}" in cli("forget", "--session", "th1", "--erase", "--yes").stdout


def test_what_it_lacks_is_not_offered(cli, folder):
    assert "No such command" in cli("made-up", status=2).stderr
    assert "off, claude, codex or gemini," in cli("distill", "configure", "made-up", "--yes", status=1).stderr


@pytest.mark.parametrize("name", hosts.NAMES)
def test_each_declared_capability_is_complete(name):
    host = hosts.get(name)
    assert host.name == name
    protocols = {
        "hooks": contracts.Hooks,
        "wiring": contracts.Wiring,
        "launch": contracts.Launcher,
        "headless": contracts.Headless,
        "chats": contracts.Chats,
    }
    assert set(host._modules) <= {"history", *protocols}
    for capability in filter(host.has, protocols):
        protocol = protocols[capability]
        required = {member for member in (*vars(protocol), *protocol.__annotations__) if not member.startswith("_")}
        assert required <= set(dir(getattr(host, capability)))


def test_a_host_without_a_capability_is_refused_with_those_that_have_it(book):
    with pytest.raises(NotFound, match=r"No host 'openclaw'. Choose from: claude, codex, gemini, copilot, qwen, pi\."):
        book.launch("openclaw")


def test_a_hook_loads_only_its_own_hosts_hook(home):
    command = [sys.executable, "-X", "importtime", COMMAND, "hook", "codex"]
    payload = (SAMPLES / "codex/hooks/Stop.json").read_bytes()
    report = subprocess.run(command, input=payload, capture_output=True).stderr.decode()
    loaded = {line.rpartition("lorebook.hosts.")[2] for line in report.splitlines() if "lorebook.hosts." in line}
    assert loaded == {"host", "hook_event", "standard_hooks", "codex", "codex.hook", "codex.prompts"}
