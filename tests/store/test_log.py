import os
import random
import shutil
import subprocess
import sys

import apsw
import pytest

from lorebook import Lorebook, Refused
from lorebook.base import removal, system
from lorebook.base.home import Home
from lorebook.store.database import Database
from lorebook.store.kinds.items import ITEM_FORGOTTEN
from lorebook.store.log.events import next_time
from lorebook.store.log.migrations import MIGRATIONS, migrate
from lorebook.store.store import Store

from support.helpers import delete, found, load, said, texts
from support.systems import DELETES_OPEN_FILES


def test_logical_time_advances_when_the_clock_goes_back():
    first = next_time(0, wall_clock=2_000)
    assert first < next_time(first, wall_clock=1_000) < next_time(first, wall_clock=2_001)


def test_an_envelope_holds_no_text_names_or_paths(book, home):
    book.remember("Tuesdays", subject="releases")
    load(book, said("Zanzibar", session="holiday"))
    book.pause(home.parent / "private-folder")
    envelopes = repr(Database(str(home / "log.db"), durable=True).rows("SELECT id, kind, replica, refs FROM events"))
    for word in ("Tuesdays", "releases", "Zanzibar", "holiday", "private-folder", "default", "project:"):
        assert word not in envelopes


def test_a_failed_write_stores_none_of_its_events(home):
    store = Store(Home(home))
    good = ITEM_FORGOTTEN.draft(("a",), {})
    with pytest.raises(TypeError), store.write() as drafts:
        drafts += [good, ITEM_FORGOTTEN.draft(("b",), {"not json": object()})]
    assert store.log.head() == 0


def test_a_migration_keeps_the_data_and_a_failed_one_changes_nothing(book, home):
    book.remember("kept")
    database = Database(str(home / "log.db"), durable=True)
    before = database.rows("SELECT * FROM events")
    with pytest.raises(apsw.SQLError):
        migrate(database, [*MIGRATIONS, "DELETE FROM events", "NOT SQL"])
    assert database.value("PRAGMA user_version") == len(MIGRATIONS)
    migrate(database, [*MIGRATIONS, "CREATE TABLE later (x)"])
    assert database.value("PRAGMA user_version") == len(MIGRATIONS) + 1
    assert database.rows("SELECT * FROM events") == before


def test_a_log_from_a_newer_version_is_refused(book, home):
    book.remember("kept")
    Database(str(home / "log.db"), durable=True).run("PRAGMA user_version = 999")
    with pytest.raises(Refused, match="Upgrade"):
        Lorebook.open().timeline()


def test_a_damaged_log_is_named_and_left_as_it_is(cli, home):
    garbage = random.Random(1).randbytes(8192)
    (home / "log.db").write_bytes(garbage)
    assert "damaged" in cli("remember", "x", status=1).stderr
    assert (home / "log.db").read_bytes() == garbage


def test_state_follows_a_log_that_was_restored_from_a_backup(cli, home, tmp_path):
    cli("remember", "older entry")
    shutil.copy(home / "log.db", tmp_path / "backup")
    cli("remember", "newer entry")
    shutil.copy(tmp_path / "backup", home / "log.db")
    assert [hit["text"] for hit in cli.json("search", "entry")["hits"]] == ["older entry"]


@pytest.mark.parametrize("victim", ["state.db", "meta.json"])
def test_a_damaged_cache_is_rebuilt(cli, home, victim):
    with Lorebook.open() as book:
        load(book, said("the heron stands still"))
    next((home / "cache").rglob(victim)).write_bytes(b"garbage" * 1000)
    assert cli.json("search", "heron")["hits"]
    assert cli.json("index")["indexed"] == 1


WRITER = """
import json, subprocess, sys
from lorebook import Lorebook
name = sys.argv[1]
with Lorebook.open() as book:
    for number in range(10):
        book.remember(f"entry{name}x{number}")
        book.remember("said by everyone")
        payload = {"hook_event_name": "Stop", "session_id": name, "cwd": ".", "turn_id": f"{name}-{number}",
                   "last_assistant_message": f"reply{name}x{number}"}
        subprocess.run([sys.executable, "-m", "lorebook", "hook", "codex"], input=json.dumps(payload), text=True)
        assert book.search(f"reply{name}x{number}", all=True).hits
"""


@pytest.mark.parametrize("with_worker", ["off", "on"])
def test_eight_writers_on_a_new_home_lose_nothing_and_the_cache_is_disposable(cli, home, with_worker, monkeypatch):
    shutil.rmtree(home)
    monkeypatch.setenv("LOREBOOK_WORKER", with_worker)
    monkeypatch.setenv("HF_HUB_CACHE", os.devnull)
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, str(name)]) for name in range(8)]
    assert [writer.wait(200) for writer in writers] == [0] * 8

    removal.remove(Home(home), home / "cache")
    assert cli.json("index")["indexed"] == 161
    expected = [f"{kind}{name}x{number}" for kind in ("entry", "reply") for name in range(8) for number in range(10)]
    with Lorebook.open() as book:
        kept = texts(item for item in book.export(all=True) if item.kind != "note")
        assert sorted(kept) == sorted([*expected, "said by everyone"])
        assert all(found(book, text, all=True)[0] == text for text in expected)


@DELETES_OPEN_FILES
def test_an_open_book_survives_the_deletion_of_its_cache(book, home):
    book.remember("the heron stands still")
    assert found(book, "heron")
    delete(home / "cache")
    book.remember("the heron flies")
    assert len(found(book, "heron")) == 2


def test_the_home_is_owner_only(cli, home):
    shutil.rmtree(home)
    cli("remember", "private")
    cli.turn("a prompt", "a reply")
    for path in (home, home / "log.db", home / "cache", home / "inbox", *(home / "inbox").iterdir()):
        assert system.is_private(str(path)), path


@pytest.mark.not_on_windows("SQLite has no such limit there")
def test_a_home_too_deep_for_sqlite_is_named(cli, tmp_path):
    assert "shorter one" in cli("--home", tmp_path.joinpath(*["a" * 200] * 3), "status", status=1).stderr
