import os
import plistlib
import shlex
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from lorebook import InvalidInput, Lorebook
from lorebook.base import system
from lorebook.distill import rule_learning
from lorebook.store.database import Database

from support.helpers import eventually, found, load, said, texts


def test_a_second_round_changes_nothing(cli, book, home):
    book.remember("We use NATS", type="decision")
    first = cli.json("maintain")
    assert (first["ok"], first["projections"], Path(first["backup"]).is_file()) == (True, 2, True)
    assert first["domains"][1]["tiers"] == {"hot": 1, "warm": 0, "cold": 0}
    head = book._core().store.log.head()
    assert cli.json("maintain") == first | {"projections": 0, "backup": None}
    assert book._core().store.log.head() == head


def test_the_round_empties_the_journals_of_a_home_that_is_open(book, home):
    book.remember("We use NATS")
    journals = [home / "log.db-wal", *home.glob("cache/*/state.db-wal")]
    assert [bool(journal.stat().st_size) for journal in journals] == [True, True]
    assert book.maintain().ok
    assert [journal.stat().st_size for journal in journals] == [0, 0]


def test_a_reader_keeps_its_journal_and_does_not_fail_the_round(book, home):
    book.remember("We use NATS")
    with closing(Database(str(home / "log.db"), durable=True)) as reader, reader.snapshot():
        count = reader.value("SELECT count(*) FROM events")
        book.remember("We use Redis")
        assert book.maintain().ok
        assert reader.value("SELECT count(*) FROM events") == count
        assert (home / "log.db-wal").stat().st_size


def test_one_failure_hides_nothing_else(book, monkeypatch):
    for domain in ("project:a", "project:b"):
        Lorebook.open(domain=domain).remember("Something")
    monkeypatch.setattr(rule_learning, "propose", lambda store, persona, domain: [] * (1 // (domain != "project:a")))
    report = book.maintain()
    outcomes = {one.domain: (len(one.failures), one.tiers["hot"]) for one in report.domains}
    assert outcomes == {"personal": (0, 0), "project:a": (1, 1), "project:b": (0, 1)}
    assert (report.ok, bool(report.backup)) == (False, True)


def test_validation_finds_two_values_where_one_is_allowed(book):
    for domain, owner in (("project:a", "ana"), ("project:b", "bo")):
        other = Lorebook.open(domain=domain)
        other.add_subject("billing")
        other.save("billing", "owner", owner)
    book.merge_domains("project:a", "project:b")
    assert "several values for owner" in book.maintain().domains[-1].warnings[0]
    other.save("billing", "owner", "bo")
    assert book.maintain().domains[-1].warnings == []


def test_backups_rotate_and_an_idle_day_makes_none(book, home, clock):
    manual = book.backup().path
    for day in range(9):
        book.remember(f"Day {day}")
        assert book.maintain().backup
        clock(1)
    assert book.maintain().backup is None
    assert (len(list(home.glob("backups/*-daily.db"))), manual.exists()) == (7, True)


def test_the_worker_does_the_round_once_a_day(cli, worker, home):
    (home / "run").mkdir()
    (home / "run" / "maintained").touch()
    os.utime(home / "run" / "maintained", (0, 0))
    cli("remember", "We use NATS")
    eventually(lambda: list(home.glob("backups/*-daily.db")))


def test_a_backup_restores_a_whole_home_elsewhere_without_its_secrets(cli, book, home, tmp_path):
    cli("persona", "create", "wren", "--description", "A bird")
    load(book, said("The heron stands still"))
    key = "sk-ant-api03-" + "a1B2" * 20
    (home / "personas/default/SOUL.md").write_text(f"Be brief. {key}\n")
    backup = book.backup(tmp_path / "saved.db").path
    saved = backup.read_bytes()
    assert (key.encode() in saved, system.is_private(str(backup))) == (False, True)

    with Lorebook.open(tmp_path / "new") as new:
        new.remember("Said before the restore")
        report = new.restore(backup)
        assert (found(new, "heron"), len(found(new, "restore"))) == (["The heron stands still"], 1)
        assert ("Be brief" in new.brief().text, new.personas.describe("wren").description) == (True, "A bird")
        assert (report.kept, new.restore(backup).events, backup.read_bytes()) == ([], 0, saved)


def test_a_restore_keeps_a_changed_file_unless_told_otherwise(book, home):
    book.brief()
    file = home / "personas/default/USER.md"
    file.write_text("Then\n")
    book.backup()
    file.write_text("Now\n")
    assert (book.restore().kept, "Now" in book.brief().text) == ([file], True)
    book.restore(replace_files=True)
    assert (file.read_text(), next((home / "trash").iterdir()).read_text()) == ("Then\n", "Now\n")


def test_what_is_no_backup_is_refused_and_changes_nothing(book, home, tmp_path):
    book.remember("Kept")
    whole = book.backup().path.read_bytes()
    for data in (b"", b"text", whole[: len(whole) // 2]):
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(InvalidInput, match="Choose another backup"):
            book.restore(tmp_path / "bad")
    assert found(book, "kept") == ["Kept"]


WRITER = """
import json, subprocess, sys
for number in range(25):
    payload = {"hook_event_name": "Stop", "session_id": "s", "cwd": ".", "turn_id": str(number),
               "last_assistant_message": f"reply {number}"}
    subprocess.run([sys.executable, "-m", "lorebook", "hook", "codex"], input=json.dumps(payload), text=True)
"""


def test_backup_and_restore_lose_nothing_while_a_host_is_talking(cli, worker, home):
    with subprocess.Popen([sys.executable, "-c", WRITER]) as host:
        while True:
            cli("backup")
            cli("restore")
            if host.poll() is not None:
                break
    assert sorted(texts(Lorebook.open().timeline(limit=0, all=True))) == sorted(
        f"reply {number}" for number in range(25)
    )


def test_a_damaged_log_is_set_aside_and_restored(cli, home):
    cli("remember", "The heron stands still")
    cli("backup")
    with open(home / "log.db", "r+b") as log:
        log.seek(4096)
        log.write(b"garbage!" * 1024)
    report = cli.json("restore")
    assert b"garbage!" in Path(report["set_aside"]).read_bytes()
    assert len(cli.json("search", "heron")["hits"]) == 1


@pytest.mark.not_on_windows("Task Scheduler has tests of its own.")
def test_each_scheduler_is_given_a_command_that_does_the_round(cli, home):
    odd = home.parent / "my 100% $home"

    def entries(scheduler):
        return list(cli.json("--home", odd, "maintain", "--schedule", scheduler, "--dry-run")["entries"].values())

    command = plistlib.loads(entries("launchd")[0].encode())["ProgramArguments"]
    service, timer = entries("systemd")
    assert shlex.split(service.partition("ExecStart=:")[2].replace("%%", "%")) == command
    assert "OnCalendar=" in timer
    subprocess.run(["/bin/sh", "-c", entries("cron")[0].split(" ", 5)[5].replace("\\%", "%")], check=True)
    assert list(odd.glob("backups/*-daily.db"))
    assert not shutil.which("crontab")
    assert "Neither systemd nor cron" in cli("maintain", "--schedule", status=1).stderr


def test_a_dry_run_says_whether_the_round_is_scheduled(cli):
    command = ("maintain", "--schedule", "systemd", "--dry-run")
    assert "At present it is not scheduled." in cli(*command).stdout
    for name, text in cli.json(*command)["entries"].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    assert "At present it is scheduled." in cli(*command).stdout


def test_a_folder_takes_backups_and_gives_its_latest_but_has_to_exist(cli, book, tmp_path):
    assert "no folder" in cli("backup", f"{tmp_path}/stick/", status=1).stderr
    (stick := tmp_path / "stick").mkdir()
    assert "no backup" in cli("restore", stick, status=1).stderr
    book.remember("Herons nest here")
    *_, latest = book.backup(stick), book.backup(stick)
    assert book.restore(stick).backup == latest.path


def test_a_restore_keeps_private_text_that_was_added_to_a_sample(book, tmp_path):
    (book.personas.path("default") / "SOUL.md").write_text("Be terse.\n")
    with Lorebook.open(tmp_path / "other") as other:
        soul = other.personas.path("default") / "SOUL.md"
        soul.write_text(soul.read_text() + "<private>4455</private>\n")
        assert soul in other.restore(book.backup().path).kept
    assert "4455" in soul.read_text()
