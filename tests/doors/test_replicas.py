"""Several servers over one PostgreSQL."""

import itertools
import subprocess
import threading
from contextlib import ExitStack, closing

import httpx2
import pytest

from lorebook import InvalidInput, Refused, Unavailable
from lorebook.doors.server.database import connect

from support.environment import COMMAND
from support.helpers import eventually, files_holding
from support.servers import Caller, Site, free_port


def test_a_write_an_erasure_and_a_wipe_reach_the_other_replica(cluster, database, serve):
    one, other = serve(database), serve(database)
    here = one.caller(access="owner")
    there = other.again(here.token)
    entry = here("remember", text="The zebra is a secret")["id"]
    assert there("remember", text="The zebra is a secret") == here("remember", text="The zebra is a secret")
    there.say("The heron stays")
    assert here.found("heron") == ["The heron stays"]
    assert files_holding(other.home, "zebra")
    here("erase", id=entry)
    # Nobody asks the other replica, which has to notice by itself.
    eventually(lambda: not files_holding(other.home, "zebra"))
    assert one.service.records.rows("SELECT 1 FROM events WHERE strpos(body, 'zebra') > 0") == []
    assert serve(database).again(here.token).found("zebra heron") == ["The heron stays"]
    one.caller(access="mirror")("mirror/destroy", regardless=True)
    eventually(lambda: not files_holding(other.home, "heron"))
    there.read("status", 401)


def test_a_replica_that_was_stopped_mends_its_cache_and_drops_a_deleted_tenant(cluster, database, serve, tmp_path):
    site = serve(database)
    callers = {name: site.caller(tenant=name) for name in ("ada", "bob")}
    callers["ada"]("remember", text="The heron stays")
    callers["bob"]("remember", text="The zebra goes")
    (home := tmp_path / "stopped").mkdir()
    (home / "config.toml").write_text('embedder = "off"\n')
    with ExitStack() as stack:
        stopped = Site(stack, home, database)
        assert all(stopped.again(one.token).found("heron zebra") for one in callers.values())
    site.service.delete_tenant("bob", agreed=True)
    (home / "cache/tenants/ada/log.db").write_text("No database at all. " * 1000)
    restarted = serve(database, home).again(callers["ada"].token)
    eventually(lambda: not files_holding(home, "zebra") + files_holding(home, "No database at all"))
    assert restarted.found("heron") == ["The heron stays"]


def test_killing_a_replica_and_the_database_loses_nothing_and_doubles_nothing(
    request, cli, cluster, database, tmp_path
):
    token = cli.json("token", "create", "agent", "--database", database)["token"]
    ports, replicas = [free_port(), free_port()], {}

    def start(number):
        (home := tmp_path / f"replica{number}").mkdir(exist_ok=True)
        (home / "config.toml").write_text('embedder = "off"\n')
        options = ["--port", str(ports[number]), "--database", database, "--rate", "1000000"]
        replicas[number] = subprocess.Popen(
            [COMMAND, "--home", home, "serve", *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        request.addfinalizer(replicas[number].kill)
        assert replicas[number].stdout.readline()

    for number in (0, 1):
        start(number)
    acknowledged, statuses, is_over = [], set(), threading.Event()

    def write(writer):
        """Each text is sent until it is acknowledged, to either replica in turn."""
        callers = itertools.cycle([Caller(f"http://127.0.0.1:{port}", token) for port in ports])
        for number in itertools.takewhile(lambda _: not is_over.is_set(), itertools.count()):
            text, status = f"heron {writer} {number}", 0
            route, body = (
                ("remember", {"text": text})
                if number % 2
                else ("messages", {"session": "s", "messages": [{"role": "user", "text": text}]})
            )
            while status != 200:
                try:
                    statuses.add(status := next(callers).http.post(f"/v1/{route}", json=body).status_code)
                except httpx2.TransportError:
                    is_over.wait(0.02)
            acknowledged.append(text)

    def progress():
        goal = len(acknowledged) + 60
        eventually(lambda: len(acknowledged) > goal)

    writers = [threading.Thread(target=write, args=[writer], daemon=True) for writer in range(6)]
    for writer in writers:
        writer.start()
    progress()
    replicas[0].kill()
    progress()
    start(0)
    progress()
    cluster.crash()
    try:
        assert httpx2.get(f"http://127.0.0.1:{ports[1]}/health", timeout=30).status_code == 503
        assert "database" in Caller(f"http://127.0.0.1:{ports[1]}", token).read("status", 503)["message"]
    finally:
        cluster.start()
    progress()
    is_over.set()
    for writer in writers:
        writer.join(60)
    assert statuses == {200, 503}
    with closing(connect(database)) as postgres:
        assert sorted(text for (text,) in postgres.rows("SELECT body::json ->> 'text' FROM events")) == sorted(
            acknowledged
        )
    for port in ports:
        status = Caller(f"http://127.0.0.1:{port}", token).read("status")
        assert status["messages"] + status["entries"] == len(acknowledged)


def test_a_database_that_cannot_be_used_is_explained_without_its_password(cluster, database):
    with pytest.raises(Unavailable, match="does not exist"):
        connect(f"{database}_missing")
    with pytest.raises(InvalidInput, match="malformed") as raised:
        connect("postgresql://ada:" + "hunter2%zz@127.0.0.1/x")
    assert "hunter2" not in str(raised.value)
    with closing(connect(database)) as postgres:
        postgres.rows("INSERT INTO migrations VALUES (99)")
    with pytest.raises(Refused, match="newer"):
        connect(database)


def test_a_database_has_to_hold_any_character(cluster, database, serve):
    with pytest.raises(InvalidInput, match="UTF8"):
        connect(cluster.create("TEMPLATE template0 LOCALE 'C' ENCODING 'LATIN1'"))
    # This is what `initdb` makes on a machine with no locale.
    plain = cluster.create("TEMPLATE template0 LOCALE 'C' ENCODING 'SQL_ASCII'")
    (agent := serve(plain).caller())("remember", text="The heron is 鷺")
    assert serve(plain).again(agent.token).found("heron") == ["The heron is 鷺"]


def test_schemathesis_finds_no_server_error(cluster, database, serve, tmp_path):
    site = serve(database, leaderboard=True, rate=10**6)
    (owner := site.caller(access="owner")).say("A heron stands", "It does.")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--max-examples", "40", "--seed", "1", "--generation-database", "none"]
    command = [COMMAND.replace("bin/lorebook", "bin/schemathesis"), "run", f"{site.url}/openapi.json", *options]
    done = subprocess.run(
        [*command, "--header", f"Authorization: Bearer {owner.token}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-6000:]
    assert "Tested: 17" in done.stdout
