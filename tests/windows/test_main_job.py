"""The main job on Windows, from the installed command, while a worker and a host's MCP server have the files open."""

import json
import os
import random
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from mcp import StdioServerParameters

from lorebook import Lorebook, Unavailable
from lorebook.app.worker import client, control
from lorebook.base import failure_log, removal, system
from lorebook.base.files import write_atomically
from lorebook.base.home import Home
from lorebook.base.locks import Lock

from support.environment import COMMAND, ROOT, tools_folder
from support.helpers import claude_turn, eventually, files_holding, texts, write_lines
from support.mcp_client import Mcp
from support.systems import write_program
from support.viewers import Visitor

SHARED = Path("Z:/shared")
"""Where `run` puts the wheel, and the remote of a home on Linux."""


def worker_id(home):
    return control.status(Home(home)).pid


def failures(home):
    return [what for _, what in failure_log.recent(Home(home), 0)]


@pytest.fixture
def in_use(cli, home, semantic, worker, request):
    """The worker and two MCP servers have the databases open, and the indexes mapped. Returns the servers."""
    cli("remember", "The heron stands still", "--domain", "personal")
    cli("remember", "The vault opens with zanzibarquux", "--domain", "personal")
    cli("index")
    servers = [Mcp(request, "personal")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOREBOOK_WORKER", "off")
        servers.append(Mcp(request, "personal"))
    assert all("zanzibarquux" in server("search", "vault") for server in servers)
    eventually(lambda: worker_id(home) and not control.status(Home(home)).indexing)
    return servers


def test_the_demo_runs(home, model):
    done = subprocess.run([sys.executable, ROOT / "examples" / "demo.py"], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert "the card was billed again" in done.stdout


def test_hooks_start_a_worker_that_records_briefs_and_searches_by_meaning(cli, home, semantic, worker):
    cli.turn("My dog has a broken leg", "Take him to the vet in Zürich, or in 東京.")
    pid = eventually(lambda: worker_id(home))
    eventually(lambda: cli.json("status")["index"]["embedded"] == 2, 120)
    assert "Zürich, or in 東京" in cli.hook("codex", "SessionStart", session="s2")
    assert "vet in Zürich" in cli("search", "injured pet").stdout
    assert (worker_id(home), failures(home)) == (pid, [])
    assert cli.json("worker", "stop") == {"stopped": True}
    assert not worker_id(home)


def test_an_import_is_found_and_its_text_comes_through_a_pipe_as_utf8(cli, tmp_path):
    rows = claude_turn("t1", "Größe?", "It is 東京 ✓", cwd=os.getcwd())
    cli("import", write_lines(tmp_path / "mes données" / "s1.jsonl", rows))
    output = subprocess.run([COMMAND, "search", "Größe"], capture_output=True, check=True).stdout
    assert "It is 東京 ✓".encode() in output
    assert b"\r" not in output


def test_the_viewer_shows_memory(cli, gui):
    cli("remember", "The heron stands still")
    visit = Visitor(gui())
    assert "heron" in visit("/", q="heron")
    assert "javascript" in visit.http.get("/static/viewer.js").headers["content-type"]


def test_the_worker_answers_nobody_who_lacks_its_secret(cli, home, worker):
    cli("search", "anything")
    pid = eventually(lambda: worker_id(home))
    port = int.from_bytes(Path(client.address(Home(home))).read_bytes()[-2:])
    with socket.create_connection(("127.0.0.1", port)) as stranger, suppress(ConnectionError):
        stranger.sendall(b"?" * 32 + json.dumps({"do": "stop"}).encode() + b"\n")
        assert stranger.recv(100) == b""
    assert worker_id(home) == pid


def test_nothing_is_sent_to_the_port_of_a_worker_that_has_gone(tmp_path):
    system.Listener(address := str(tmp_path / "address")).close()
    with socket.create_server(("127.0.0.1", int.from_bytes(Path(address).read_bytes()[-2:]))):
        assert system.connect(address, 1) is None


def test_a_new_home_and_what_is_written_outside_it_are_private(cli, tmp_path):
    cli("--home", tmp_path / "new", "remember", "The heron stands still")
    cli("--home", tmp_path / "new", "backup", tmp_path / "copy.db")
    (tmp_path / "ordinary").touch()
    private = {name: system.is_private(str(tmp_path / name)) for name in ("new", "new/log.db", "copy.db", "ordinary")}
    assert private == {"new": True, "new/log.db": True, "copy.db": True, "ordinary": False}


def test_a_file_is_replaced_once_its_reader_has_closed_it(tmp_path):
    (file := tmp_path / "settings").write_bytes(b"old")
    with ThreadPoolExecutor() as pool, open(file, "rb") as reader:
        with pytest.raises(PermissionError):
            os.unlink(file)
        writing = pool.submit(write_atomically, file, b"new")
        eventually(lambda: len(list(tmp_path.iterdir())) == 2)
        assert reader.read() == b"old"
    assert (writing.result(), file.read_bytes()) == (None, b"new")


@pytest.mark.parametrize("status", [0, 3, 0xC000013A])
def test_a_launched_command_gives_its_exit_status(status):
    child = [sys.executable, "-c", f"import ctypes; ctypes.windll.kernel32.ExitProcess(ctypes.c_uint({status}))"]
    launch = f"import os; from lorebook.base import system; system.replace_process({child!r}, os.environ)"
    assert subprocess.run([sys.executable, "-c", launch]).returncode == status


def test_killing_a_group_ends_what_it_started(home):
    hold = "import time; from lorebook.base import locks, home; locks.Lock(home.Home(), 'x').acquire(); time.sleep(99)"
    with system.start_group(
        [sys.executable, "-c", f"import subprocess; subprocess.run({[sys.executable, '-c', hold]})"]
    ) as parent:
        eventually(Lock(Home(home), "x").is_held)
        system.kill_group(parent)
    eventually(lambda: not Lock(Home(home), "x").is_held())


def test_an_erasure_reaches_every_file_while_they_are_in_use(cli, home, in_use):
    pid = worker_id(home)
    # Terms are stored as an automaton, in which they cannot be looked for.
    assert (terms := set(home.glob("cache/*/*/keywords/*.term")))
    (secret,) = cli.json("search", "zanzibarquux", "--all", "--limit", "1")["hits"]
    cli("forget", secret["id"], "--erase", "--yes", "--all")
    assert files_holding(home, "zanzibarquux") == [file for file in terms if file.exists()] == []
    for server in in_use:
        assert "heron" in server("search", "heron")
        assert "zanzibarquux" not in server("search", "vault")
    assert (worker_id(home), failures(home)) == (pid, [])


def test_the_cache_is_rebuilt_while_it_is_in_use(cli, home, in_use):
    (before,) = home.glob("cache/*/*/keywords")
    assert cli.json("index", "--rebuild")["indexed"] == 2
    assert not before.exists()
    assert all("heron" in server("search", "wading bird") for server in in_use)
    assert failures(home) == []


def test_a_damaged_log_is_restored_while_it_is_in_use(cli, home, in_use):
    cli("backup")
    with Lorebook.open() as book:
        book._core().store.log.database.purge()
    with open(home / "log.db", "r+b") as log:
        log.seek(4096)
        log.write(b"\xff" * 8192)
    assert cli.json("restore")["set_aside"]
    assert all("heron" in server("search", "heron") for server in in_use)


def test_a_program_that_keeps_a_file_open_is_named_as_the_cause_and_nothing_is_lost(book, home, monkeypatch):
    book.remember("The heron stands still")
    monkeypatch.setattr(removal, "PATIENCE", 0)
    with open(next(home.glob("cache/*/state.db")), "rb"), pytest.raises(Unavailable, match=r"has .*state\.db open"):
        book.index(rebuild=True)
    assert texts(book.search("heron").hits) == ["The heron stands still"]


def test_an_index_file_that_is_held_stops_no_rebuild_and_an_erasure_says_what_is_left(book, home, monkeypatch):
    entry = book.remember("The vault opens with zanzibarquux")
    book.index()
    monkeypatch.setattr(removal, "PATIENCE", 0)
    with open(held := next(home.glob("cache/*/*/keywords/*.term")), "rb"):
        assert book.index(rebuild=True).indexed == 1
        with pytest.raises(Unavailable, match=r"not yet from every file.*\.term open.*lorebook maintain"):
            book.erase(entry.id)
        assert files_holding(home, "zanzibarquux") == []
    book.maintain()
    assert not held.exists()


def test_a_worker_that_waits_for_a_model_gives_way_to_a_rebuild(cli, home, worker):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        (home / "config.toml").write_text(f'embedder = "openai:silent"\nembedder-url = "{url}"\n')
        cli("remember", "The heron stands still")
        with silent.accept()[0]:
            (home / "config.toml").write_text('embedder = "off"\n')
            assert cli.json("index", "--rebuild", LOREBOOK_WORKER="off")["indexed"] == 1


def test_a_repository_cannot_bring_its_own_git(cli):
    Path(".git").mkdir(exist_ok=True)
    write_program(Path("git"), "open('ran', 'w')")
    cli("source", "add", ".", status=1)
    assert not Path("ran").exists()


@pytest.mark.skipif(not any(SHARED.glob("*.whl")), reason="only `run` provides the wheel")
def test_an_upgrade_succeeds_while_a_worker_and_a_host_run_and_then_replaces_the_worker(
    cli, home, worker, tmp_path, request
):
    def install():
        options = ["--quiet", "--no-index", "--no-deps", "--force-reinstall"]
        subprocess.run([python, "-m", "pip", "install", *options, *SHARED.glob("*.whl")], check=True)

    def search():
        return subprocess.run([python.with_name("lorebook.exe"), "search", "heron"], capture_output=True).stdout

    python = tmp_path / "venv" / "Scripts" / "python.exe"
    subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", tmp_path / "venv"])
    write_program(tools_folder() / "claude", "")
    install()
    cli("remember", "The heron stands still", LOREBOOK_WORKER="off")
    assert b"stands still" in search()
    old = eventually(lambda: worker_id(home))
    subprocess.run([python.with_name("lorebook.exe"), "install", "claude"], check=True)
    wired = json.loads((home.parent / ".claude.json").read_bytes())["mcpServers"]["lorebook"]
    server = Mcp.__new__(Mcp)
    server.connect(request, StdioServerParameters(command=wired["command"], args=wired["args"], env=dict(os.environ)))
    server("remember", "The egret flies")
    install()
    assert "The egret flies" in server("search", "egret")
    assert b"stands still" in search()
    eventually(lambda: search() and worker_id(home) not in (None, old))


def test_eight_writers_that_are_killed_at_random_lose_and_double_nothing(cli, home, worker):
    """Each command is killed with its children, as closing a terminal would. So is the worker, now and then."""

    def run(chance, *arguments, input=b"", **environment):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with system.start_group([COMMAND, *arguments], env=os.environ | environment, **pipes) as process:
            began, seconds = time.monotonic(), chance.uniform(0, 2 * usual.get(arguments[0], 0)) or None
            try:
                errors = process.communicate(input, seconds)[1]
            except subprocess.TimeoutExpired:
                system.kill_group(process)
                kills.append(arguments[0])
                return False
        assert process.returncode == 0, errors
        usual.setdefault(arguments[0], time.monotonic() - began)
        return True

    def write(writer):
        chance, uses_worker = random.Random(writer), ("on", "off")[writer % 2]
        for number in range(5):
            name = f"{writer}x{number}"
            payload = {"hook_event_name": "Stop", "session_id": str(writer), "cwd": os.getcwd(), "turn_id": name}
            turn = json.dumps(payload | {"last_assistant_message": f"reply{name}"}).encode()
            for arguments in (("hook", "codex"), ("remember", f"entry{name}")):
                while not run(chance, *arguments, input=turn, LOREBOOK_WORKER=uses_worker):
                    continue
            run(chance, "index", LOREBOOK_WORKER=uses_worker)
            if writer == 0 and (pid := worker_id(home)):
                with suppress(OSError):
                    os.kill(pid, 9)

    usual, kills = {}, []
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert len(kills) > 20

    expected = sorted(f"{kind}{writer}x{n}" for kind in ("entry", "reply") for writer in range(8) for n in range(5))
    assert cli.json("index")["indexed"] == len(expected)
    with Lorebook.open(worker=False) as book:
        assert sorted(texts(item for item in book.export(all=True) if item.kind != "note")) == expected
        assert all(book.search(text, all=True).hits[0].text == text for text in expected)
    assert failures(home) == []


@pytest.mark.skipif(not (SHARED / "remote").exists(), reason="only `run` provides a home on Linux")
def test_a_linux_home_and_a_windows_home_share_one_memory(cli, home, monkeypatch):
    (git := Path(".git")).mkdir()
    (git / "HEAD").write_text("ref: refs/heads/main\n")
    (git / "config").write_text('[remote "origin"]\n\turl = https://example.com/sam/tidepool\n')
    monkeypatch.setenv("LOREBOOK_PASSPHRASE", "a long passphrase")
    cli("remote", "add", "origin", SHARED / "remote")
    cli("sync")
    assert "The queue is NATS, naïvely." in cli("search", "queue").stdout

    cli.turn("Where is Größe?", "Größe is 東京")
    with open(home / "personas" / "default" / "MEMORY.md", "a", encoding="utf-8") as memory:
        memory.write("- Written on Windows\n")
    cli("sync")
