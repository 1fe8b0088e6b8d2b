"""Real servers for the tests. With `--postgres`, those tests that have a `database` run over a real PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import httpx2
import pytest

from lorebook.base.home import Home
from lorebook.base.ids import new_id

from support.environment import IS_WINDOWS

PATH = os.environ["PATH"]


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Run the tests that have a database, over PostgreSQL.")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--postgres"):
        items[:] = [item for item in items if "database" in item.fixturenames]
    else:
        items[:] = [item for item in items if "cluster" not in item.fixturenames]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Cluster:
    """PostgreSQL in a throw-away folder, on loopback."""

    def __init__(self, folder):
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")), shutil.which("pg_ctl", path=PATH)]
        assert found[0], "PostgreSQL is not installed"
        self.folder, self.programs, self.port = folder, Path(found[0]).parent, free_port()
        # It refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        self.run("initdb", "--username=lorebook", "--auth=trust", "--encoding=UTF8", "--no-sync")

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, env={}, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self.run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k ''")

    def crash(self):
        self.run("pg_ctl", "stop", "-m", "immediate")

    def create(self, options=""):
        import psycopg

        server = f"postgresql://lorebook@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'test_{new_id()}')} {options}")
        return f"{server}/{name}"


@pytest.fixture(scope="session")
def cluster():
    with tempfile.TemporaryDirectory(prefix="lorebook-postgres-") as folder:
        (cluster := Cluster(folder)).start()
        yield cluster
        cluster.crash()


@pytest.fixture
def database(request):
    """A new database's address, or None for SQLite."""
    return request.getfixturevalue("cluster").create() if request.config.getoption("--postgres") else None


class Caller:
    """An HTTP client with a token. Each call checks the status, and returns the JSON."""

    def __init__(self, url, token):
        self.url, self.token = url, token
        self.http = httpx2.Client(base_url=url, headers={"authorization": f"Bearer {token}"}, timeout=60)

    def __call__(self, route, status=200, params=None, **body):
        return self._checked(self.http.post(f"/v1/{route}", json=body, params=params), status)

    def read(self, route, status=200, **params):
        return self._checked(self.http.get(f"/v1/{route}", params=params), status)

    def found(self, query, **options):
        return [hit["text"] for hit in self("search", query=query, **options)["hits"]]

    def say(self, *texts, session="chat", **params):
        messages = [{"role": ("user", "assistant")[place % 2], "text": text} for place, text in enumerate(texts)]
        return self("messages", session=session, messages=messages, params=params)["ids"]

    @staticmethod
    def _checked(response, status):
        assert response.status_code == status, response.text
        return response.json()


class Site:
    """A server in a thread of this process."""

    def __init__(self, stack, home, database, cached_tenants=64, **options):
        from lorebook.doors.http import app, guard, runner
        from lorebook.doors.server.service import Service

        if not home.exists():
            home.mkdir()
            (home / "config.toml").write_text('embedder = "off"\n')
        self.home, self.database = home, database
        self.service = stack.enter_context(closing(Service(Home(home), database, cached_tenants)))
        listener, self.url = runner.listen("127.0.0.1", 0)
        server = runner.server_for(app.create_app(self.service, guard.Options(**options)))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        self._stack = stack

    def caller(self, *domains, tenant="ada", access="write", personas=("default",)):
        if access not in ("read", "write"):
            personas = ()
        _, token = self.service.tokens.create(new_id(), tenant, access, personas, domains)
        return self.again(token)

    @property
    def operator(self):
        """The environment in which the operator runs commands."""
        return {"LOREBOOK_HOME": str(self.home), "LOREBOOK_DATABASE": self.database or ""}

    def again(self, token):
        self._stack.callback((caller := Caller(self.url, token)).http.close)
        return caller


@pytest.fixture
def serve(home, tmp_path):
    if IS_WINDOWS:
        pytest.skip("the server does not run on Windows")
    with ExitStack() as stack:
        yield lambda database=None, home=None, **options: Site(stack, home or tmp_path / new_id(), database, **options)


@pytest.fixture
def site(serve, database):
    return serve(database)
