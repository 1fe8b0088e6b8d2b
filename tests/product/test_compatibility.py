"""What a release has promised: its surface stays, and its data opens."""

import json
import shutil

import pytest

from lorebook import Lorebook
from lorebook.store.database import Database

from released.record import PASSPHRASE, contents
from support import surface
from support.environment import ROOT
from support.helpers import files_holding, found, texts
from support.systems import RUNS_THE_SERVER

RELEASES = sorted((ROOT / "tests" / "released").glob("*.tar.xz"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def released(request, tmp_path, home):
    (folder := tmp_path / "released").mkdir()
    shutil.unpack_archive(request.param, folder, filter="data")
    return folder


def narrowed(now, then):
    """Today's value without the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(narrowed, now, then))
    return now


def check_is_whole(home, released):
    expected = json.loads((released / "expected.json").read_text())
    assert len(expected["default"]["items"]) > 40
    assert narrowed(contents(home), expected) == expected
    assert not files_holding(home, "Erased zebra")


@RUNS_THE_SERVER
def test_nothing_is_removed_from_the_surface_and_nothing_is_added_unawares(home):
    released, present = set(surface.RELEASED.read_text().splitlines()), surface.surface()
    assert not [line for line in released if not surface.is_kept(line, present)], "Programs rely on these."
    assert not present - released, "If these are meant to stay for good, run `make reference`."


def test_a_released_home_opens_whole(released, cli):
    home = released / ".lorebook"
    waiting = (home / "inbox").rename(released / "inbox")
    check_is_whole(home, released)
    shutil.copytree(waiting, home / "inbox", dirs_exist_ok=True)
    with Lorebook.open(home) as book:
        assert texts(book.timeline(session="late", all=True)) == ["Still in the inbox"]
        assert found(book, "idempotency", all=True)
    assert [one["name"] for one in cli.json("--home", home, "token", "list")["tokens"]] == ["agent"]


def test_a_released_backup_restores(released, book):
    book.restore(released / "backup.db", replace_files=True)
    check_is_whole(book.home, released)


def test_a_released_remote_is_pulled(released, book):
    book.add_remote("drive", released / "remote", passphrase=PASSPHRASE)
    assert not book.sync(push=False)[0].failures
    check_is_whole(book.home, released)


def test_a_home_from_a_newer_version_is_refused_untouched(released, cli, monkeypatch):
    monkeypatch.setenv("LOREBOOK_HOME", str(home := released / ".lorebook"))
    (database := Database(str(home / "log.db"), durable=True)).run("PRAGMA user_version = 999")
    database.close()

    def contents():
        files = (file for file in home.rglob("*") if file.relative_to(home).parts[0] != "run")
        return {file: file.is_file() and file.read_bytes() for file in files}

    before = contents()
    for command in ("status", "search x", "remember x", "index --rebuild", "maintain", "init", "backup"):
        assert "Upgrade Lorebook" in cli(*command.split(), status=1).stderr, command
    cli("restore", released / "backup.db", status=1)
    assert "Upgrade Lorebook" in cli("doctor", status=1).stdout
    assert contents() == before
