"""`lorebook mcp` and `lorebook search` as thin clients of the worker."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

import lorebook
from lorebook.app.worker import client, control
from lorebook.base import failure_log
from lorebook.base.home import Home
from lorebook.base.ids import CITED
from lorebook.base.json_codec import to_json
from lorebook.base.locks import Lock
from lorebook.doors import relay
from lorebook.doors.relay import callers_book, mcp_answers, mcp_client, search_client
from lorebook.search.audit import trail

from support.environment import COMMAND
from support.helpers import eventually, load, on_a_terminal, said
from support.mcp_client import Failed, Mcp
from support.systems import FREEZES_A_PROCESS, KILL, is_gone, terminals

pytestmark = pytest.mark.usefixtures("worker")

SLOW_TO_IMPORT = {"apsw", "click", "dataclasses", "mcp", "pathlib", "typing"}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}


class Host:
    """A host that speaks the protocol by hand. The server's imports are written to a file."""

    def __init__(self, request, *arguments, **environment):
        self.errors = request.getfixturevalue("tmp_path") / f"imports-{id(self)}"
        with self.errors.open("w") as errors:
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
        reply = self.ask("tools/call", name=f"memory_{tool}", arguments=arguments)
        assert "result" in reply, reply
        result = reply["result"]
        assert not result["isError"], result
        return result["content"][0]["text"]

    @property
    def is_thin(self):
        return not slow_imports(self.errors.read_text())


def slow_imports(report):
    return SLOW_TO_IMPORT & {line.rpartition("|")[2].strip() for line in report.splitlines()}


def worker_id(home):
    return control.status(Home(home)).pid


@contextmanager
def frozen_worker(home):
    os.kill(pid := worker_id(home), signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def remembering(id, text):
    params = {"name": "memory_remember", "arguments": {"text": text}}
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}


@pytest.fixture
def sent(monkeypatch):
    """The kinds of request that this process sends to the worker."""
    kinds, ask = [], client.ask

    def recording(home, request, timeout):
        kinds.append(request["do"])
        return ask(home, request, timeout)

    monkeypatch.setattr(client, "ask", recording)
    return kinds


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


def test_an_upgrade_costs_no_call_that_the_relay_answers_itself(request, heron, home, tmp_path):
    installed = shutil.copytree(Path(lorebook.__file__).parent, tmp_path / "site" / "lorebook")
    control.stop(Home(home))
    host = Host(request, PYTHONPATH=str(installed.parent))
    [id] = CITED.findall(host.call("remember", text="The heron is grey"))
    # The new code needs something new in a module that the relay has loaded already.
    for name, line in {
        "__init__.py": "__version__ = '99.0'",
        "base/home.py": "ADDED = 1",
        "core.py": "from lorebook.base.home import ADDED",
    }.items():
        with (installed / name).open("a") as file:
            print(line, file=file)
    assert host.call("forget", id=id) == "Forgot 1 item."
    assert "Zürich" in host.call("search", query="heron")


def test_a_worker_that_cannot_start_costs_no_call(request, heron, home):
    host = Host(request)
    control.stop(Home(home))
    Path(client.address(Home(home))).unlink()
    Path(client.address(Home(home))).mkdir()
    tools = host.ask("tools/list")["result"]
    assert not host.is_thin
    assert host.ask("tools/list")["result"] == tools
    assert len(failure_log.recent(Home(home), 0)) == 1, "no further worker is started in vain"
    # This comes last, since a search tries to start a worker and does not wait for it to fail.
    assert "Zürich" in host.call("search", query="heron")


def test_a_new_server_replaces_the_worker_of_another_installation(request, heron, home, tmp_path):
    installed = shutil.copytree(Path(lorebook.__file__).parent, tmp_path / "site" / "lorebook")
    (file := installed / "__init__.py").write_text(file.read_text().replace(lorebook.__version__, "99.0"))
    assert Host(request, PYTHONPATH=str(installed.parent)).greeting["result"]["serverInfo"]["version"] == "99.0"


@FREEZES_A_PROCESS
def test_a_server_starts_without_sending_its_session_to_a_frozen_worker(heron, home, monkeypatch):
    monkeypatch.setattr(mcp_client, "_LONGEST_SILENCE", 0.1)
    monkeypatch.setattr(mcp_client, "_ask_worker", lambda *_: pytest.fail("This outlasts a host's patience."))
    with frozen_worker(home):
        mcp_client.run(Home(home), [])


@FREEZES_A_PROCESS
def test_a_search_waits_only_once_for_a_frozen_worker_which_then_drops_it(cli, heron, home, monkeypatch):
    with monkeypatch.context() as patch, frozen_worker(home):
        patch.setattr(client, "SEARCH_TIMEOUT", 0.1)
        search_client.run(Home(home), ["heron"])
        assert client.is_unresponsive(Home(home))
    cli("search", "heron")
    assert len(list(trail.calls(Home(home)))) == 1


@FREEZES_A_PROCESS
def test_a_server_waits_only_once_for_a_worker_that_freezes_later(heron, home, monkeypatch, sent):
    with monkeypatch.context() as patch, frozen_worker(home):
        patch.setattr(client, "SEARCH_TIMEOUT", 0.1)
        assert mcp_client._ask_worker(Home(home), {"do": "relay mcp"}) == {}
    assert sent.count("relay mcp") == 1


@FREEZES_A_PROCESS
def test_a_server_that_began_beside_a_frozen_worker_asks_it_only_when_it_has_recovered(
    heron, home, book, monkeypatch, sent
):
    monkeypatch.setattr(mcp_client, "_LONGEST_SILENCE", 0.1)
    with frozen_worker(home):
        mcp_client.run(Home(home), [])
        assert book.search("heron").hits
        assert "search" not in sent
    eventually(lambda: book.search("heron").hits and "search" in sent)


def test_a_server_waits_only_once_for_a_worker_that_holds_its_lock_and_does_not_listen(book, home, monkeypatch):
    started = []
    monkeypatch.setattr(client, "_START_TIMEOUT", 0.1)
    monkeypatch.setattr(client, "start", lambda home, start=client.start: started.append(start(home)))
    with Lock(Home(home), "worker"):
        mcp_client.run(Home(home), [])
    assert len(started) == 1
    eventually(lambda: worker_id(home))


@FREEZES_A_PROCESS
def test_a_cancelled_call_gets_no_reply_and_is_not_begun(request, heron, home, book):
    host = Host(request)
    with frozen_worker(home):
        host.send(remembering(1, "The heron is grey"))
        host.send(remembering(2, "The heron is blue"))
        for id in 2, 1:
            host.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
        assert host.ask("ping")["result"] == {}
    assert host.ask("tools/list")["id"] == 7
    assert not any("blue" in item.text for item in book.export())


def test_calls_that_are_sent_at_once_are_answered_in_turn(request, heron):
    host = Host(request)
    for id in range(12):
        host.send(remembering(id, f"The heron has {id} eggs"))
    assert [json.loads(host.process.stdout.readline())["id"] for _ in range(12)] == list(range(12))


def test_an_unexpected_error_of_a_tool_in_the_worker_is_logged(book, home, monkeypatch):
    monkeypatch.setattr(callers_book.CallersBook, "remember", lambda *_, **__: 1 / 0)
    request = {
        "caller": relay.caller(),
        "initialize": {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO},
    }
    session = json.loads(to_json(mcp_answers.answer(Home(home), request | {"arguments": []})))
    answer = mcp_answers.answer(Home(home), request | session | {"message": remembering(1, "Tea")})
    assert answer["reply"]["result"]["isError"]
    assert "ZeroDivisionError" in str(failure_log.recent(Home(home), 0))


@pytest.mark.not_on_windows("there is no SIGINT to send")
def test_an_interrupted_server_ends_without_a_traceback(request, heron):
    # A shell starts a background job with SIGINT ignored, and the server would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    host = Host(request)
    host.process.send_signal(signal.SIGINT)
    assert host.process.wait(timeout=30) == 1
    assert host.errors.read_text().endswith("\nAborted!\n")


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


@pytest.mark.not_on_windows("Python does not follow TZ there")
def test_a_day_in_a_query_is_the_callers_and_not_the_workers(cli, heron):
    search = partial(cli.json, "search", "heron yesterday", "--explain")
    cli("remember", "The heron is grey")
    for zone in "EAST-14", "WEST+12":
        relayed, direct = (search(TZ=zone, LOREBOOK_WORKER=use)["hits"][0]["signals"] for use in ("on", "off"))
        assert relayed["date"] == pytest.approx(direct["date"], abs=0.01)


def test_a_search_is_coloured_on_a_terminal(heron, home):
    eventually(lambda: worker_id(home))
    assert "\x1b[36m" in on_a_terminal("search", "heron")
    assert "\x1b" not in on_a_terminal("search", "heron", NO_COLOR="1")


@pytest.mark.parametrize("environment", [{"COLUMNS": "50"}, {"COLUMNS": "120", "NO_COLOR": "1"}])
def test_a_terminal_gets_the_same_through_the_worker(heron, home, environment):
    eventually(lambda: worker_id(home) and not control.status(Home(home)).indexing)
    direct = on_a_terminal("search", "heron", LOREBOOK_WORKER="off", **environment)
    relayed = on_a_terminal("search", "heron", PYTHONPROFILEIMPORTTIME="1", **environment)
    assert "opens the first" in direct
    assert "".join(line for line in relayed.splitlines(keepends=True) if not line.startswith("import time")) == direct
    assert slow_imports(relayed) == set()


def test_notes_that_go_to_a_file_are_not_coloured(heron):
    ours, theirs = terminals().openpty()
    with open(ours, "rb"), open(theirs, "wb") as screen:
        command = [COMMAND, "search", "heron", "--domain", "project:empty"]
        assert subprocess.run(command, stdout=screen, stderr=subprocess.PIPE).stderr.startswith(b"Note:")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="only Linux has a file that is always full")
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.not_on_windows("these redirections are for a POSIX shell")
def test_a_search_that_cannot_print_shows_no_traceback(heron, redirection):
    done = subprocess.run(
        ["/bin/sh", "-c", f'"$0" search heron {redirection}', COMMAND], capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    assert ("No space left" in done.stderr) == bool(done.returncode) == ("full" in redirection)
