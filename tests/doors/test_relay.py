"""`lorebook mcp` and `lorebook search` as thin clients of the worker."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import lorebook
from lorebook.app.worker import client, control
from lorebook.base.home import Home

from support.helpers import eventually, load, on_a_terminal, said
from support.mcp_client import Failed, Mcp
from support.systems import KILL, is_gone

pytestmark = pytest.mark.usefixtures("worker")

SLOW_TO_IMPORT = {"apsw", "click", "dataclasses", "mcp", "pathlib", "typing"}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}


class Host:
    """A host that speaks the protocol by hand. The server's imports are written to a file."""

    def __init__(self, request, *arguments, **environment):
        self._imports = request.getfixturevalue("tmp_path") / f"imports-{id(self)}"
        with self._imports.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-X", "importtime", "-m", "lorebook", "mcp", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=os.environ | environment,
            )
        request.addfinalizer(self.process.communicate)
        self.greeting = self.ask("initialize", **HELLO)
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def send(self, message):
        self.process.stdin.write(message if isinstance(message, bytes) else f"{json.dumps(message)}\n".encode())
        self.process.stdin.flush()

    def ask(self, method, **params):
        self.send({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
        return json.loads(self.process.stdout.readline())

    def call(self, tool, **arguments):
        result = self.ask("tools/call", name=f"memory_{tool}", arguments=arguments)["result"]
        assert not result["isError"], result
        return result["content"][0]["text"]

    @property
    def is_thin(self):
        return not slow_imports(self._imports.read_text())


def slow_imports(report):
    return SLOW_TO_IMPORT & {line.rpartition("|")[2].strip() for line in report.splitlines()}


def worker_id(home):
    return control.status(Home(home)).pid


@pytest.fixture
def heron(book, home):
    load(book, said("Where does the heron nest?", "The heron nests in Zürich."))
    eventually(lambda: worker_id(home))


def test_a_host_gets_the_same_answers_from_the_worker_as_from_a_server_of_its_own(request, heron):
    relayed, direct = Host(request, "--read-only"), Host(request, "--read-only", LOREBOOK_WORKER="off")
    assert relayed.greeting == direct.greeting
    calls = [{"name": "memory_search", "arguments": {"query": "heron", "maxResults": 1}}]
    calls += {"name": "memory_get", "arguments": {"id": "nothing"}}, {"name": "memory_remember", "arguments": {}}
    for method, params in [("tools/list", {}), ("ping", {}), ("made/up", {}), *(("tools/call", it) for it in calls)]:
        assert relayed.ask(method, **params) == direct.ask(method, **params)
    assert "Zürich" in relayed.call("search", query="heron")
    assert (relayed.is_thin, direct.is_thin) == (True, False)


def test_the_sdks_own_client_is_served_also_with_calls_at_once(request, heron):
    mcp = Mcp(request, "personal")
    with ThreadPoolExecutor(4) as pool:
        assert all("Zürich" in text for text in pool.map(mcp, ["search"] * 8, ["heron"] * 8))
    with pytest.raises(Failed, match="nothing"):
        mcp("get", "nothing")


def test_the_view_is_that_of_the_hosts_folder_and_variables_and_stays_so(request, cli, home, tmp_path, monkeypatch):
    cli("persona", "create", "wren")
    cli("remember", "The heron is grey")
    first = Host(request)
    (other := tmp_path / "other").mkdir()
    monkeypatch.chdir(other)
    second, wren = Host(request), Host(request, LOREBOOK_PERSONA="wren")
    wren.call("remember", text="The heron is blue")
    cli("config", "set", "default-persona", "wren")
    control.stop(Home(home))
    seen = [[word in host.call("search", query="heron") for word in ("grey", "blue")] for host in (first, second, wren)]
    assert seen == [[True, False], [False, False], [False, True]]


@pytest.mark.parametrize("fate", ["stopped", "killed", "upgraded"])
def test_a_worker_that_goes_costs_no_call(request, heron, home, tmp_path, fate):
    installed = shutil.copytree(Path(lorebook.__file__).parent, tmp_path / "site" / "lorebook")
    control.stop(Home(home))
    host = Host(request, PYTHONPATH=str(installed.parent))
    before = worker_id(home)
    if fate == "stopped":
        control.stop(Home(home))
    elif fate == "killed":
        os.kill(before, KILL)
    else:
        (file := installed / "__init__.py").write_text(file.read_text().replace(lorebook.__version__, "99.0"))
    assert "Zürich" in host.call("search", query="heron")
    after = worker_id(home)
    assert "Remembered" in host.call("remember", text="The heron is grey")
    assert before != after == worker_id(home)
    assert host.is_thin
    eventually(lambda: is_gone(before))


def test_a_worker_that_cannot_start_costs_no_call(request, heron, home):
    host = Host(request)
    control.stop(Home(home))
    Path(client.address(Home(home))).unlink()
    Path(client.address(Home(home))).mkdir()
    assert "Zürich" in host.call("search", query="heron")
    assert not host.is_thin


def test_what_depends_on_the_hosts_own_process_is_done_there(request, heron):
    host = Host(request)
    assert "ok log" in host.call("doctor")
    assert not host.is_thin
    assert not Host(request, TZ="JST-9").is_thin


def test_garbage_is_refused_and_the_session_goes_on(request, heron):
    host = Host(request)
    host.send(b"\n[]\n{not json\n")
    assert json.loads(host.process.stdout.readline())["error"]["code"] == -32700
    host.send({"id": 8, "method": ["tools/list"]})
    assert json.loads(host.process.stdout.readline())["error"]["code"] == -32600
    assert "Zürich" in host.call("search", query="heron")


@pytest.mark.parametrize("arguments", [["--persona", "nobody"], ["--made-up"]])
def test_a_wrong_option_fails_at_once_as_it_does_with_no_worker(cli, heron, arguments):
    for command in (["mcp"], ["search", "a", "heron"]):
        relayed, direct = (cli(*command, *arguments, status=None, LOREBOOK_WORKER=use) for use in ("on", "off"))
        assert (relayed.returncode, relayed.stderr) == (direct.returncode, direct.stderr)
        assert relayed.returncode


@pytest.mark.parametrize("options", [[], ["--json"], ["--domain", "project:empty"]])
def test_a_search_prints_the_same_through_the_worker(cli, heron, home, options):
    eventually(lambda: worker_id(home) and not control.status(Home(home)).indexing)
    direct = cli("search", "heron", *options, LOREBOOK_WORKER="off")
    relayed = cli("search", "heron", *options, PYTHONPROFILEIMPORTTIME="1")
    notes = "".join(line for line in relayed.stderr.splitlines(keepends=True) if not line.startswith("import time"))
    assert (relayed.stdout, notes) == (direct.stdout, direct.stderr)
    assert slow_imports(relayed.stderr) == set()


def test_a_search_is_coloured_on_a_terminal(heron, home):
    eventually(lambda: worker_id(home))
    assert "\x1b[36m" in on_a_terminal("search", "heron")
    assert "\x1b" not in on_a_terminal("search", "heron", NO_COLOR="1")
