"""Where a library or a program that Lorebook relies on behaves otherwise than one would guess."""

import base64
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import apsw
import pytest
from obstore.exceptions import GenericError
from obstore.store import LocalStore

from lorebook import InvalidInput, Unavailable
from lorebook.app.worker import client
from lorebook.base.home import Home
from lorebook.base.locks import Lock
from lorebook.capture.importers.databases import DatabaseReader
from lorebook.core import Core
from lorebook.hosts.openclaw.client import OpenClaw
from lorebook.replication.sync import keys
from lorebook.replication.sync.storage import Storage
from lorebook.search.sources.git import Repository
from lorebook.store import database as sqlite
from lorebook.store.log.postgres import SCHEMA, Postgres

from support import mock_embedder
from support.environment import ROOT
from support.helpers import eventually, git, load, said
from support.mock_services import Hub, Service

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


@pytest.mark.not_on_windows("the icon's name is not allowed there")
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


@pytest.mark.not_on_windows("a folder cannot be flushed there")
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


@pytest.mark.not_on_windows("there is no `posix_spawn`")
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


@pytest.fixture
def postgres(cluster, database):
    with closing(Postgres(database, (SCHEMA,))) as postgres:
        yield postgres


def test_writers_take_turns_whatever_isolation_postgresql_has_by_default(cluster, database):
    def write():
        with postgres.locked("acme") as connection:
            return connection.execute("SELECT last_event FROM tenants").fetchall()

    url = f"{database}?options=-c%20default_transaction_isolation%3Dserializable"
    with ThreadPoolExecutor() as threads:
        replicas = list(threads.map(Postgres, [url] * 4, [(f"{SCHEMA}; SELECT pg_sleep(0.2)",)] * 4))
        postgres = replicas[0]
        with postgres.locked("acme") as connection:
            connection.execute("UPDATE tenants SET last_event = 'first'")
            second = threads.submit(write)
            eventually(lambda: postgres.rows("SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert second.result() == [("first",)]
    for replica in replicas:
        replica.close()


def test_a_busy_tenant_is_not_taken_for_a_dead_database(postgres):
    """psycopg raises both as an `OperationalError`."""
    with postgres.locked("acme") as held, pytest.raises(Unavailable, match="still writing"):
        postgres.locked("acme", timeout=0.01).__enter__()
    assert not held.closed


def test_postgresqls_full_disk_is_named(postgres):
    with pytest.raises(Unavailable, match="disk is full"):
        postgres.rows("DO $$ BEGIN RAISE disk_full; END $$")


@pytest.mark.parametrize(("encoding", "text"), [("UTF-8", "6375742020eda0bd"), ("UTF-16le", "630075007400")])
def test_another_programs_text_is_read_even_where_apsw_would_refuse_it(tmp_path, encoding, text):
    """JavaScript can cut a string inside a character, and SQLite stores whatever it is given."""
    with closing(apsw.Connection(str(path := tmp_path / "other.db"))) as other:
        other.execute(f"PRAGMA encoding = '{encoding}'; CREATE TABLE notes (text, number, data)")
        other.execute(f"INSERT INTO notes VALUES (CAST(x'{text}' AS TEXT), 1, x'ff'), ('', NULL, 'café')")
        other.execute("ALTER TABLE notes ADD COLUMN 'a\"quote'")
    first, second = DatabaseReader(SimpleNamespace(tables=["notes"]), path, None).rows("notes")
    assert (first["text"].rstrip(" \ufffd"), first["number"], first["data"]) == ("cut", 1, b"\xff")
    assert second == {"text": "", "number": None, "data": "café"}


def test_text_that_apsw_refuses_is_blamed_on_its_database(tmp_path):
    apsw.Connection(str(path := tmp_path / "other.db")).execute("CREATE TABLE notes AS SELECT CAST(x'ff' AS TEXT)")
    with pytest.raises(InvalidInput, match=r"other\.db"), sqlite.foreign_database(path, ["notes"]) as other:
        other.execute("SELECT * FROM notes").fetchall()


def test_a_purge_fails_while_a_reader_keeps_deleted_text_in_the_journal(tmp_path, monkeypatch):
    """As a pragma, the checkpoint would say so only in a row of its result."""
    monkeypatch.setattr(sqlite, "LOCK_TIMEOUT", 0.01)
    writer, reader = (sqlite.Database(str(tmp_path / "log.db"), durable=False) for _ in range(2))
    with closing(writer), closing(reader), reader.snapshot():
        writer.run("CREATE TABLE notes AS SELECT 'secret'")
        reader.run("SELECT * FROM notes")
        writer.run("DELETE FROM notes")
        with pytest.raises(apsw.BusyError):
            writer.purge()


def test_an_exception_that_is_kept_does_not_keep_tantivys_lock(book):
    def interrupt(stage, done, total):
        if stage == "Indexing keywords":
            raise KeyboardInterrupt

    book.remember("The heron stands still")
    book.index()
    book.remember("The egret flies")
    with pytest.raises(KeyboardInterrupt) as kept:
        book.index(progress=interrupt)
    assert (book.index().indexed, kept.type) == (2, KeyboardInterrupt)


def test_tantivys_files_are_not_mapped_while_their_writer_is_waited_for(book, home):
    """That writer may be an erasure, which on Windows waits in turn until they can be deleted."""
    book.remember("The heron stands still")
    book.index()
    book.remember("The egret flies")
    with closing(Core(Home(home))) as core, ThreadPoolExecutor() as threads:
        keywords = core.index.keywords
        core.index.passages.catch_up()
        keywords.refresh()
        assert keywords.through == 1
        with Lock(core.home, f"{core.index.passages.name}-keywords"):
            caught_up = threads.submit(keywords.catch_up, wait=True)
            eventually(lambda: not keywords.through)
        assert (caught_up.result(), keywords.through) == (True, 2)


@pytest.mark.parametrize("tokens_a_minute", [1_000_000, 40_000])
def test_the_densest_text_stays_within_openais_limits(book, tokens_a_minute):
    def exceeds_the_rate(request):
        return len("".join(request.body["input"]).encode()) > tokens_a_minute

    passages = [f"{number} " + "\U00020bb7" * 795 for number in range(100)]
    with Service(mock_embedder.respond) as service:
        # Waiting does not help with this 429.
        error = {"message": "Request too large for text-embedding-3-small on tokens per min (TPM)", "type": "tokens"}
        service.declines, service.refusal = exceeds_the_rate, (429, {"error": error}, {})
        book.use_embedder("openai:model-8", url=service.url)
        load(book, said(*passages))
        assert book.index().embedded == len(passages)
        book.search("\U00020bb7" * 10_000)
    # A token has at least one byte.
    sizes = [[len(text.encode()) for text in request.body["input"]] for request in service.requests]
    assert all(len(sent) <= 2048 and sum(sent) <= 300_000 and 0 < min(sent) <= max(sent) <= 8192 for sent in sizes)
    taken = "".join(text for it in service.requests if not exceeds_the_rate(it) for text in it.body["input"])
    assert all(passage in taken for passage in passages)
