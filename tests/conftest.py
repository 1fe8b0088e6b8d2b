"""Every test gets a scratch HOME, a clean environment, and a project folder to work in."""

import importlib
import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import apsw
import pytest
from hypothesis import HealthCheck, settings

from lorebook import Lorebook
from lorebook.app.worker import control
from lorebook.base import times
from lorebook.base.home import Home
from lorebook.replication.sync.scope import Scope, outgoing
from lorebook.store.log.validation import events_of

from support.environment import COMMAND, IS_WINDOWS, MODELS, OUTER_ENVIRONMENT, scratch_environment
from support.helpers import GUIDE, RETRY, commit, repository

# The hub's client reads these once, when it is imported.
os.environ.update(HF_HUB_CACHE=str(MODELS), HF_HUB_OFFLINE="1")
importlib.import_module("huggingface_hub.constants")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


pytest_plugins = ["support.servers", "support.viewers"]


def pytest_runtest_setup(item):
    if IS_WINDOWS and (mark := item.get_closest_marker("not_on_windows")):
        pytest.skip(mark.args[0])


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The Lorebook home of a scratch user. It searches by keyword, and uses no worker, until a test says otherwise."""
    user = tmp_path / "user"
    (user / "project").mkdir(parents=True)
    for name in list(os.environ):
        if name not in ("HF_HUB_CACHE", "HF_HUB_OFFLINE") and not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    for name, value in (scratch_environment(user) | {"LOREBOOK_WORKER": "off"}).items():
        monkeypatch.setenv(name, value)
    if not IS_WINDOWS:
        time.tzset()
    monkeypatch.chdir(user / "project")
    home = user / ".lorebook"
    home.mkdir(mode=0o700)
    (home / "config.toml").write_text('embedder = "off"\n')
    yield home
    for one in (home, *(run.parent for run in tmp_path.glob("*/run"))):
        control.stop(Home(one))


@pytest.fixture
def book(home):
    with Lorebook.open() as book:
        yield book
        check_is_syncable(book)


def check_is_syncable(book):
    """Whatever a test has the product write, another machine has to accept."""
    with suppress(apsw.Error):
        for page in (store := book._kept.opened.store).log.pages() if book._kept.opened else ():
            events_of(json.loads(json.dumps(outgoing(store, Scope(), page, 0))))


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The default embedding model, downloaded once into the checkout by the product itself."""
    (scratch := tmp_path_factory.mktemp("download") / "user").mkdir()
    network = ("HF_HUB_", "SSL_", "HTTP", "NO_PROXY")
    environment = {name: value for name, value in OUTER_ENVIRONMENT.items() if name.upper().startswith(network)}
    environment |= scratch_environment(scratch) | {"HF_HUB_CACHE": str(MODELS), "LOREBOOK_WORKER": "off"}
    environment.pop("HF_HUB_OFFLINE", None)
    done = subprocess.run([COMMAND, "index", "--json"], env=environment, capture_output=True, check=True)
    if warning := json.loads(done.stdout)["warning"]:
        (pytest.fail if OUTER_ENVIRONMENT.get("CI") else pytest.skip)(warning)


@pytest.fixture
def semantic(home, model):
    (home / "config.toml").write_text("")


@pytest.fixture
def worker(home, monkeypatch):
    monkeypatch.delenv("LOREBOOK_WORKER")


@pytest.fixture
def repo(home):
    """The working folder, as a repository with some code and a guide."""
    folder = repository(Path.cwd())
    commit(folder, {"src/retry.py": RETRY, "docs/guide.md": GUIDE})
    return folder


@pytest.fixture
def clock(monkeypatch):
    """Call it with a number of days to move this process's clock on."""

    def advance(days):
        before = times.now
        monkeypatch.setattr(times, "now", lambda: before() + round(days * times.DAY))

    return advance


class Cli:
    """The installed command."""

    def __call__(self, *arguments, status=0, input="", cwd=None, **environment):
        done = subprocess.run(
            [COMMAND, *map(str, arguments)],
            input=input,
            cwd=cwd,
            env=os.environ | environment,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert status in (None, done.returncode), done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def hook(self, host, event, *, session="s1", env=None, **fields):
        """Send one payload, and return what the hook gives the model."""
        payload = {"hook_event_name": event, "session_id": session, "cwd": os.getcwd()} | fields
        output = self("hook", host, input=json.dumps(payload), **(env or {})).stdout
        return json.loads(output)["hookSpecificOutput"]["additionalContext"] if output else ""

    def turn(self, prompt, reply, *, turn="t1", **fields):
        self.hook("claude", "UserPromptSubmit", prompt=prompt, prompt_id=turn, **fields)
        self.hook("claude", "Stop", last_assistant_message=reply, prompt_id=turn, **fields)


@pytest.fixture
def cli(home):
    return Cli()
