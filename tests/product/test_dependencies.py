"""Where a library or a program that Lorebook relies on behaves otherwise than one would guess."""

import base64
import json
import os
import re

import pytest
from obstore.exceptions import GenericError
from obstore.store import LocalStore

from lorebook import InvalidInput, Unavailable
from lorebook.app.worker import client
from lorebook.base.home import Home
from lorebook.hosts.openclaw.client import OpenClaw
from lorebook.replication.sync import keys
from lorebook.replication.sync.storage import Storage
from lorebook.search.sources.git import Repository

from support.environment import ROOT
from support.helpers import eventually, git
from support.mock_services import Hub

# With no key, obstore would ask a cloud's metadata service for one.
BUCKET_KEY = {"access_key_id": "made-up", "secret_access_key": "made-up"}


@pytest.fixture
def endpoint(home, tmp_path):
    """A server on loopback that has no files."""
    with Hub(tmp_path) as server:
        yield server.url


@pytest.mark.parametrize("name", ["endpoint", "endpoint_url", "AWS_ENDPOINT_URL"])
def test_an_endpoint_may_be_plain_http_under_each_of_its_names(endpoint, name):
    assert Storage("s3://memory", BUCKET_KEY | {name: endpoint}).read("file") is None


@pytest.mark.parametrize(
    ("url", "options"),
    [("s3://my memory", {}), ("s3://memory", {"allow_http": "true"}), ("s3://memory", {"access_key_id": "a\n"})],
)
def test_what_obstore_cannot_take_is_an_ordinary_failure(endpoint, url, options):
    with pytest.raises(Unavailable, match="address and its options"):
        Storage(url, BUCKET_KEY | {"endpoint": endpoint} | options).read("file")


def test_an_endpoint_needs_its_scheme(endpoint):
    with pytest.raises(InvalidInput, match="https://"):
        Storage("s3://memory", BUCKET_KEY | {"endpoint": endpoint.removeprefix("http://")})


def test_a_folder_may_hold_the_finders_icon_and_lack_hard_links(tmp_path, monkeypatch):
    def put(store, path, data, mode=None, **options):
        if mode == "create":
            raise GenericError("Unable to rename file: Operation not permitted")
        real(store, path, data, **options)

    real = LocalStore.put
    monkeypatch.setattr(LocalStore, "put", put)
    storage = Storage(str(tmp_path), {})
    for data in (b"first", b"second"):
        storage.create("marker", data)
    assert (storage.read("marker"), storage.names("batches")) == (b"first", [])
    storage.write("batches/one", b"1")
    (tmp_path / "batches" / "Icon\r").touch()
    assert "one" in storage.names("batches")


def test_what_is_written_to_a_folder_is_on_its_disk(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    Storage(str(tmp_path), {}).write("batches/one", b"1")
    assert flushed == [(tmp_path / name).stat().st_ino for name in ("batches/one", "batches")]


def test_a_key_that_is_too_much_work_to_unlock_is_not_blamed_on_the_passphrase():
    marker = json.loads(keys.new_marker("secret"))
    locked = re.sub(rb"(-> scrypt \S+) \d+", rb"\1 40", base64.b64decode(marker["key"]))
    with pytest.raises(Unavailable, match="too slow or too busy"):
        keys.unlock(json.dumps(marker | {"key": base64.b64encode(locked).decode()}).encode(), "secret", "/remote")


@pytest.mark.parametrize(("name", "value"), [("color.ui", "always"), ("submodule.recurse", "true")])
def test_a_users_git_settings_do_not_change_its_answers(repo, name, value):
    git(repo, "config", name, value)
    assert Repository(str(repo)).ask("grep", "-l", "-e", "backoff_delay", "--untracked") == "src/retry.py"


def test_a_url_is_cloned_where_gits_default_hash_is_another(cli, repo, tmp_path):
    cli("source", "add", f"file://{repo}", cwd=tmp_path, GIT_DEFAULT_HASH="sha256")


@pytest.mark.parametrize(
    ("variables", "paths"),
    [
        ({"PROFILE": "work"}, (".openclaw", ".openclaw/openclaw.json", ".openclaw/extensions")),
        ({"CONFIG_PATH": "~/etc/claw.json"}, (".openclaw", "etc/claw.json", "etc/extensions")),
        ({"HOME": "~/bot", "STATE_DIR": "~/state"}, ("bot/state", "bot/state/openclaw.json", "bot/state/extensions")),
    ],
)
def test_openclaws_files_are_where_its_variables_put_them(book, home, monkeypatch, variables, paths):
    for name, value in variables.items():
        monkeypatch.setenv(f"OPENCLAW_{name}", value)
    claw = OpenClaw(book.config)
    assert [claw.folder, claw.settings, claw.plugins] == [home.parent / path for path in paths]


def test_the_worker_starts_on_a_python_whose_posix_spawn_lacks_setsid(home, worker, monkeypatch):
    def posix_spawn(*arguments, **options):
        raise NotImplementedError("posix_spawn: setsid unavailable on this platform")

    monkeypatch.setattr(os, "posix_spawn", posix_spawn)
    client.start(Home(home))
    eventually(lambda: client.is_listening(Home(home)))


def test_no_pattern_repeats_a_group_possessively():
    """Python 3.11.2 matches that wrongly, and kept quoted passwords. An atomic group does the same job."""
    for file in (ROOT / "src").rglob("*.py"):
        assert not re.search(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+", file.read_text(encoding="utf-8")), file
