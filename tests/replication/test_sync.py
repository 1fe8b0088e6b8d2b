"""Several machines, each a home of its own, and the folders and buckets between them."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.base import system, times
from lorebook.base.errors import InvalidInput, Refused
from lorebook.personas import edits

from support.helpers import converse, distill, eventually, files_holding, found, load, said, texts
from support.machines import file_of, machine, on_remote, sync
from support.systems import MAKES_SYMLINKS

PASSPHRASE = "correct horse battery staple"


def entries_of(book):
    return sorted((item for item in book.export(all=True) if item.kind == "entry"), key=lambda item: item.text)


def everything(book):
    return sorted((item.id, item.state, item.text) for item in book.export(all=True))


def test_a_second_machine_gets_everything_and_the_remote_learns_nothing(home, cli, tmp_path):
    secret = {"LOREBOOK_PASSPHRASE": PASSPHRASE}
    cli("persona", "create", "wren")
    (home / "personas/wren/SOUL.md").write_text("You keep the lighthouse.\n")
    converse(Lorebook.open(persona="wren", domain="project:atlas"), "We moved the queue to Postgres")
    remote = tmp_path / "remote"
    assert "LOREBOOK_PASSPHRASE" in cli("remote", "add", "drive", remote, status=1).stderr
    cli("remote", "add", "drive", remote, **secret)
    cli("push")
    assert system.is_private(str(home / "remotes/drive/remote.json"))
    for file in remote.glob("batches/*"):
        assert file.read_bytes().startswith(b"age-encryption.org/v1")
    seen = b"".join(
        str(file.relative_to(remote)).encode() + file.read_bytes() for file in remote.rglob("*") if file.is_file()
    )
    assert not any(word in seen for word in (b"atlas", b"Postgres", b"lighthouse", b"AGE-SECRET", PASSPHRASE.encode()))

    other = ("--home", tmp_path / "other")
    assert "does not open" in cli(*other, "remote", "add", "drive", remote, LOREBOOK_PASSPHRASE="no", status=1).stderr
    assert "is encrypted" in cli(*other, "remote", "add", "drive", remote, "--no-encryption", status=1).stderr
    assert cli.json(*other, "remote", "list") == {"remotes": []}
    cli(*other, "remote", "add", "drive", remote, **secret)
    cli(*other, "pull")
    assert (tmp_path / "other/personas/wren/SOUL.md").read_text() == "You keep the lighthouse.\n"
    wren = Lorebook.open(tmp_path / "other", persona="wren", domain="project:atlas")
    assert everything(wren) == everything(Lorebook.open(persona="wren", domain="project:atlas"))
    assert "Postgres" in wren.brief().text


def test_a_remote_cannot_ask_for_plain_text(pair, tmp_path):
    with pytest.raises(Refused, match="not encrypted"):
        pair[0].add_remote("again", tmp_path / "remote", passphrase=PASSPHRASE)


def test_only_what_is_new_moves(pair, tmp_path):
    a, b = pair
    a.remember("One")
    file_of(a).write_text("A line.\n")
    sync(a, b, a, b)
    before = sorted((tmp_path / "remote").rglob("*"))
    assert [(one.sent, one.received) for book in pair for one in book.sync()] == [(0, 0)] * 2
    assert sorted((tmp_path / "remote").rglob("*")) == before
    b.remember("Two")
    assert (b.sync()[0].sent, a.sync()[0].received) == (1, 1)


def test_an_unmounted_drive_is_not_written_to(pair, tmp_path):
    shutil.rmtree(tmp_path / "remote")
    (tmp_path / "remote").mkdir()
    assert ("mount it" in pair[0].sync()[0].failures[0], os.listdir(tmp_path / "remote")) == (True, [])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-5], "cut off or was altered"),
        (lambda data: data[:30] + bytes([data[30] ^ 1]) + data[31:], "cut off or was altered"),
        (lambda data: zstandard.compress(b'{"format": 1, "events": []}'), "cut off or was altered"),
        (lambda data: zstandard.compress(b'{"format": 2}'), "newer Lorebook"),
    ],
)
def test_a_bad_batch_is_named_and_the_others_apply(pair, tmp_path, damage, message):
    a, b = pair
    first = a.remember("Redis")
    sync(a)
    (batch,) = (tmp_path / "remote/batches").iterdir()
    batch.write_bytes(damage(whole := batch.read_bytes()))
    a.correct(first.id, "Postgres")
    sync(a)
    (failure,) = b.sync()[0].failures
    assert (batch.name in failure, message in failure, found(b, "Redis Postgres")) == (True, True, ["Postgres"])
    batch.write_bytes(whole)
    sync(b)
    assert b.get(first.id).state == "superseded"


@pytest.mark.parametrize("mender", [0, 1], ids=["its writer", "a reader"])
def test_a_batch_that_vanishes_is_sent_again_once(pair, tmp_path, mender):
    a, b = pair
    a.remember("One")
    sync(a, b, a)
    lost = list(tmp_path.glob("remote/batches/*"))
    a.remember("Two")
    sync(a, b)
    for batch in lost:
        batch.unlink()
    assert pair[mender].sync()[0].sent > 0
    assert [book.sync()[0].sent for book in pair] == [0, 0]
    sync(c := machine(tmp_path, "c"))
    assert (everything(c), on_remote(tmp_path / "remote").count("Two")) == (everything(a), 1)


def test_a_batch_that_was_cleaned_is_not_sent_again_and_an_emptied_remote_revives_nothing(pair, tmp_path):
    a, b = pair
    entry, late = a.remember("The safe opens with zanzibar"), machine(tmp_path, "late")
    sync(a, b, late, a, b)
    a.erase(entry.id)
    sync(a)
    assert b.sync()[0].sent == 0
    shutil.rmtree(tmp_path / "remote/batches")
    sync(late, a, late, c := machine(tmp_path, "c"))
    assert (entries_of(late), entries_of(c), "zanzibar" in on_remote(tmp_path / "remote")) == ([], [], False)


def test_limits_keep_back_other_domains_personas_and_raw_messages(home, tmp_path):
    a = machine(tmp_path, "a", personas=["default"], domains=["project:atlas"], entries_only=True)
    a.personas.ensure("hidden")
    atlas = Lorebook.open(a.home, domain="project:atlas")
    converse(atlas, "Whispered: we chose Postgres for the queue")
    distill(atlas, {"quote": "we chose Postgres for the queue"})
    late = a.remember("Moved later")
    Lorebook.open(a.home, persona="hidden", domain="project:atlas").remember("Another persona's")
    Lorebook.open(a.home, domain="project:birch").remember("Another project's")
    sync(a)
    there = on_remote(tmp_path / "remote")
    assert [word for word in ("Postgres", "Whispered", "hidden", "birch", "Moved", "SOUL") if word in there] == [
        "Postgres"
    ]
    a.move(late.id, "project:atlas")
    sync(a, b := machine(tmp_path, "b", domains=["project:atlas"]))
    assert texts(entries_of(b)) == ["Moved later", "we chose Postgres for the queue"]


def test_a_pause_and_a_models_edits_stay_on_their_machine(pair):
    a, b = pair
    converse(a, "I like herons")
    distill(a, long_term=["Likes herons."])
    a.pause()
    sync(a, b)
    converse(b, "Still listening")
    assert (file_of(b).read_text(), found(b, "listening")[0]) == ("- Likes herons.\n", "Still listening")


def test_files_edited_on_two_machines_merge_and_keep_their_secrets(pair):
    a, b = pair
    key = "ghp_" + "a1B2" * 9
    file_of(a).write_text(f"- City: Paris\n- Token: {key}\n- Tea\n- Cats\n")
    file_of(a, "SOUL.md").write_text("You are terse.\n")
    file_of(a, "memory/old.md").write_text("Old.\n")
    b.brief()
    sync(a, b)
    assert (key in file_of(b).read_text(), file_of(b, "SOUL.md").read_text()) == (False, "You are terse.\n")
    file_of(a).write_text(file_of(a).read_text().replace("Paris", "Rome") + "- Bees\n")
    file_of(b).write_text(file_of(b).read_text().replace("Paris", "Oslo").replace("- Tea\n", ""))
    file_of(b, "memory/old.md").unlink()
    sync(a, b, a, b)
    merged = file_of(a).read_text()
    assert [word in merged for word in ("Rome", "Oslo", "Bees", key, "Paris", "Tea")] == [True] * 4 + [False] * 2
    assert (everything(a) == everything(b), file_of(a, "memory/old.md").exists()) == (True, False)
    assert b.conflicts().files == [file_of(b)]
    file_of(b).write_text("- Cats\n")
    sync(b, a)
    assert (file_of(a).read_text(), len(files_holding(a.home / "trash", key))) == ("- Cats\n", 1)


def test_a_crash_after_a_file_was_written_loses_and_doubles_nothing(pair, monkeypatch):
    a, b = pair
    file_of(a).write_text("One\n")
    sync(a, b)
    file_of(a).write_text("One\nTwo\n")
    file_of(b).write_text("Zero\nOne\n")
    sync(a)

    def put_and_crash(file, text, put=edits.replace_text):
        put(file, text)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(edits, "replace_text", put_and_crash)
        with pytest.raises(KeyboardInterrupt):
            b.sync()
    sync(b, a)
    assert [file_of(book).read_text() for book in pair] == ["Zero\nOne\nTwo\n"] * 2


def test_a_persona_that_was_deleted_here_takes_no_file_from_the_others(pair):
    a, b = pair
    a.personas.ensure("wren")
    (a.home / "personas/wren/USER.md").write_text("Ann\n")
    sync(a, b)
    b.personas.delete("wren")
    Lorebook.open(a.home, persona="wren").remember("Hello")
    sync(a, b, a)
    (a.home / "personas/wren/MEMORY.md").write_text("Herons\n")
    sync(a, b, a)
    assert [(book.home / "personas/wren/USER.md").read_text() for book in pair] == ["Ann\n"] * 2


def test_two_replacements_of_one_entry_both_stand_until_a_person_chooses(pair, cli):
    a, b = pair
    old = a.remember("The queue is Redis")
    sync(a, b)
    kept, _ = a.correct(old.id, "The queue is Postgres"), b.correct(old.id, "The queue is SQS")
    sync(a, b, a)
    shown = cli("--home", b.home, "conflicts").stdout
    assert all(word in shown for word in ("Redis", "Postgres", "SQS"))
    cli("--home", b.home, "conflicts", "--keep", kept.id)
    sync(b, a)
    assert (a.conflicts().entries, found(a, "queue")) == ([], ["The queue is Postgres"])


def test_an_erasure_reaches_the_remote_and_a_machine_that_was_offline(pair, tmp_path):
    a, b = pair
    converse(a, "My safe opens with zanzibar marmalade quartz")
    file_of(a).write_text("- Tea\n- My safe opens with zanzibar marmalade quartz\n")
    sync(a, b)
    distill(b, {"quote": "My safe opens with zanzibar marmalade quartz", "type": "fact"})
    file_of(b).write_text(file_of(b).read_text() + "- Bees\n")
    a.erase(a.timeline()[0].id, repeats=True)
    assert a.sync()[0].cleaned > 0
    assert "zanzibar" not in on_remote(tmp_path / "remote")
    b.sync(pull=False)
    assert "zanzibar" not in on_remote(tmp_path / "remote")
    sync(a, b, c := machine(tmp_path, "c"))
    assert [(files_holding(book.home, "zanzibar"), file_of(book).read_text()) for book in (a, b, c)] == [
        ([], "- Tea\n- Bees\n")
    ] * 3


def test_erasures_in_one_file_on_two_machines_both_hold(pair, tmp_path):
    lines = ["- The safe opens with zanzibar", "- The shed opens with marmalade"]
    file_of(pair[0]).write_text("\n".join(["- Tea", *lines]))
    sync(*pair)
    for book, line in zip(pair, lines, strict=True):
        book.erase(book.remember(line).id, repeats=True)
    sync(*pair * 2)
    assert [file_of(book).read_text() for book in pair] == ["- Tea\n"] * 2
    assert not any(word in on_remote(tmp_path / "remote") for word in ("zanzibar", "marmalade"))


def test_an_erasure_of_a_line_that_one_of_two_merged_edits_had_deleted_does_not_wait(pair):
    a, b = pair
    file_of(a).write_text("- Tea\n- Cats\n- The safe opens with zanzibar\n")
    sync(a, b)
    file_of(a).write_text("- Cats\n- The safe opens with zanzibar\n")
    file_of(b).write_text("- Cats\n")
    sync(a, b, a)
    b.erase(b.remember("The safe opens with zanzibar").id)
    sync(b)
    assert (a.sync()[0].waiting, files_holding(a.home, "zanzibar")) == (0, [])


def test_a_line_is_erased_from_both_versions_of_a_code_block(pair, tmp_path):
    (a, b), c = pair, machine(tmp_path, "c")
    file_of(a).write_text("```\nThe safe opens with zanzibar\n```\n")
    sync(a, b, c)
    for book, line in ((a, "one"), (b, "two")):
        file_of(book).write_text(f"```\nThe safe opens with zanzibar\n{line}\n```\n")
    c.erase(c.remember("The safe opens with zanzibar").id, repeats=True)
    sync(a, b, c, a, b)
    assert [word in file_of(a).read_text() for word in ("one", "two", "zanzibar")] == [True, True, False]
    assert "zanzibar" not in on_remote(tmp_path / "remote")


def test_an_erasure_reaches_the_edits_that_another_machines_agent_made(pair):
    a, b = pair
    file_of(a, "USER.md").write_text("- Tea\n- The safe opens with zanzibar\n")
    a.write(None, [], long_term=["The safe opens with zanzibar"])
    sync(a, b)
    a.write(None, [], user_profile="- Coffee")
    b.erase(b.remember("The safe opens with zanzibar").id, repeats=True)
    sync(b, a)
    (backup,) = a.home.glob("personas/default/.undo/*")
    assert files_holding(a.home, "zanzibar") == []
    a.undo(backup.stem)
    assert file_of(a, "USER.md").read_text() == "- Tea\n"


def test_private_text_that_loses_its_line_beside_an_erasure_is_in_the_trash_without_the_erased_words(pair):
    a, b = pair
    file_of(a).write_text("- Dr <private>lupus</private>\n- The safe opens with zanzibar <private>4711</private>\n")
    sync(a, b)
    file_of(b).write_text(file_of(b).read_text().replace("Dr", "Doctor"))
    b.erase(b.remember("The safe opens with zanzibar").id, repeats=True)
    sync(b, a)
    assert (len(files_holding(a.home / "trash", "lupus")), files_holding(a.home, "zanzibar")) == (1, [])


def test_a_damaged_marker_holds_up_no_sync_and_spreads_to_no_generated_block(pair, tmp_path):
    (a, b), c = pair, machine(tmp_path, "c")
    begin, end = (f"<!-- {edge} LOREBOOK SNAPSHOT -->\n" for edge in ("BEGIN", "END"))
    file_of(c).write_text(begin + end)
    file_of(a).write_text(f"- Tea\n{begin}")
    sync(a, b)
    assert "Repair it there" in c.sync()[0].failures[0]
    file_of(a).write_text("- Tea\n")
    sync(a, b, c)
    assert (file_of(b).read_text(), file_of(c).read_text().startswith(f"- Tea\n{begin}")) == ("- Tea\n", True)


def test_a_hidden_folder_stays_on_its_machine(pair, tmp_path):
    (file := file_of(pair[0], "memory/.trash/old.md")).parent.mkdir()
    file.write_text("Thrown away\n")
    sync(*pair)
    assert "Thrown" not in on_remote(tmp_path / "remote")


@MAKES_SYMLINKS
def test_a_note_that_lands_in_a_linked_folder_is_not_taken_for_deleted(pair, tmp_path):
    a, b = pair
    (tmp_path / "vault").mkdir()
    file_of(b, "memory/birds").symlink_to(tmp_path / "vault")
    (file := file_of(a, "memory/birds/herons.md")).parent.mkdir()
    file.write_text("Herons nest here\n")
    sync(a, b)
    (linked := tmp_path / "vault/herons.md").write_text("Herons nest there\n")
    sync(b, a)
    file_of(b).write_text("- Tea\n")
    sync(b, a)
    assert file.read_text() == linked.read_text() == "Herons nest there\n"
    linked.unlink()
    sync(b, a)
    assert not file.exists()


def test_a_line_that_was_promoted_offline_goes_with_its_entry(pair, tmp_path):
    a, b = pair
    entry = a.remember("The safe opens with zanzibar", domain="personal")
    sync(a, b)
    b.promote(entry.id)
    a.erase(entry.id)
    sync(a, b, a)
    assert ("zanzibar" in on_remote(tmp_path / "remote"), files_holding(tmp_path, "zanzibar")) == (False, [])


def test_a_machine_with_limits_gets_what_is_moved_inside_them_and_waits_for_nothing_else(pair, tmp_path):
    a, limited = pair[0], machine(tmp_path, "c", domains=["project:atlas"])
    entry = a.remember("Moved later")
    file_of(a).write_text("Private\n")
    sync(a, limited)
    a.move(entry.id, "project:atlas")
    file_of(a).unlink()
    sync(a)
    assert (limited.sync()[0].waiting, texts(entries_of(limited))) == (0, ["Moved later"])


def test_a_copied_home_becomes_another_replica(pair, tmp_path):
    a, b = pair
    a.remember("Before")
    sync(a)
    a.close()
    copy = Lorebook.open(shutil.copytree(a.home, tmp_path / "copy"))
    a.remember("Original")
    copy.remember("Copy", domain="personal")
    sync(a, copy, b)
    assert len({file.name.partition("-")[0] for file in (tmp_path / "remote/batches").iterdir()}) == 2
    assert texts(entries_of(b)) == ["Before", "Copy", "Original"]


def test_the_worker_syncs_if_it_is_told_to(worker, home, cli, tmp_path):
    other = machine(tmp_path, "other")
    other.remember("From the other machine")
    sync(other)
    cli("remote", "add", "origin", tmp_path / "remote", "--no-encryption")
    cli("worker", "stop")
    cli("config", "set", "sync-interval", "1")
    cli("remember", "From this machine", "--domain", "personal")
    eventually(lambda: other.sync() and len(entries_of(other)) == 2, 90)
    assert "From the other machine" in cli("log").stdout


def test_the_shell_completes_a_remotes_name(book, cli, tmp_path):
    book.add_remote("drive", tmp_path / "drive", passphrase=None)
    for typed in ("remote remove d", "sync d"):
        asked = {"_LOREBOOK_COMPLETE": "bash_complete", "COMP_WORDS": f"lorebook {typed}"}
        assert cli(**asked, COMP_CWORD=str(len(typed.split()))).stdout.split() == ["plain,drive"]


def test_an_empty_passphrase_and_a_wrong_address_are_refused(book, tmp_path):
    for url, passphrase in ((tmp_path / "remote", " "), ("ftp://example.invalid/x", None), (book.home / "x", None)):
        with pytest.raises(InvalidInput):
            book.add_remote("origin", url, passphrase=passphrase)


STEPS = st.lists(
    st.tuples(
        st.sampled_from(
            [
                "remember",
                "correct",
                "forget",
                "erase",
                "add",
                "add",
                "delete",
                "purge",
                "sync",
                "sync",
                "push",
                "partly",
            ]
        ),
        st.integers(0, 2),
        st.integers(0, 9),
    ),
    min_size=8,
    max_size=22,
)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(STEPS)
def test_three_replicas_converge_with_nothing_lost_or_revived(home, steps):
    with ExitStack() as stack:
        root, patch = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(pytest.MonkeyPatch.context()),
        )
        books, now = [stack.enter_context(machine(root, name)) for name in "abc"], times.now
        written, gone, erased, lines = {}, set(), set(), set()
        for number, (action, who, pick) in enumerate(steps):
            book, word = books[who], f"word{number}x"
            patch.setattr(times, "now", lambda who=who: now() + (who - 1) * 3 * times.DAY)
            entries = entries_of(book)
            entry = entries[pick % len(entries)] if entries else None
            old = file_of(book).read_text().splitlines() if file_of(book).exists() else []
            if action == "remember":
                written[book.remember(word).id] = word
            elif action in ("correct", "forget", "erase") and entry:
                gone.add(entry.id)
                if action == "correct":
                    written[book.correct(entry.id, word).id] = word
                else:
                    getattr(book, action)(entry.id)
                    erased |= {entry.text} if action == "erase" else set()
            elif action == "add":
                lines.add(f"line{number}x")
                file_of(book).write_text("\n".join([*old[:pick], f"line{number}x", *old[pick:]]))
            elif action == "delete" and old:
                lines.discard(old.pop(pick % len(old)))
                file_of(book).write_text("\n".join(old))
            elif action == "purge" and old and (line := old[pick % len(old)]).startswith("line"):
                book.erase(book.remember(line).id, repeats=True)
                lines.discard(line)
                erased.add(line)
            elif action == "partly":
                # Some batches have not arrived yet, and those that were read are delivered again.
                hidden = sorted(root.glob("remote/batches/*"))[pick % 2 :: 2]
                for file in hidden:
                    file.rename(root / file.name)
                for file in book.home.glob("remotes/origin/ledger.db*") if pick > 6 else ():
                    file.unlink()
                book.sync()
                for file in hidden:
                    (root / file.name).replace(file)
            elif action in ("sync", "push"):
                book.sync(pull=action == "sync")
        patch.setattr(times, "now", lambda: now() + 9 * times.DAY)
        sync(*books * 3)
        assert everything(books[0]) == everything(books[1]) == everything(books[2])
        for book in books:
            assert {entry.id: entry.text for entry in entries_of(book)} == {
                id: written[id] for id in written.keys() - gone
            }
            kept = file_of(book).read_text().splitlines() if file_of(book).exists() else []
            assert sorted(line for line in kept if line.startswith("line")) == sorted(lines)
            assert [(one.sent, one.received, one.waiting) for one in book.sync()] == [(0, 0, 0)]
        for word in erased:
            assert (word in on_remote(root / "remote"), files_holding(root, word)) == (False, [])


@pytest.fixture
def bucket(home):
    """A real S3 server on loopback. Yields a remote's address and its options."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            endpoint = f"http://127.0.0.1:{port}"

            def make_bucket():
                try:
                    return (
                        urllib.request.urlopen(urllib.request.Request(f"{endpoint}/memory", method="PUT")).close()
                        or True
                    )
                except OSError:
                    return False

            eventually(make_bucket, 120)
            yield "s3://memory/mine", {"endpoint": endpoint, "access_key_id": "test", "secret_access_key": "test"}
        finally:
            server.kill()


@pytest.mark.parametrize("kind", ["folder", "bucket"])
@pytest.mark.slow
def test_a_push_that_is_killed_goes_on_and_an_erasure_follows(request, home, tmp_path, kind):
    url, options = request.getfixturevalue("bucket") if kind == "bucket" else (str(tmp_path / "remote"), {})
    a, b = (machine(tmp_path, name, url, passphrase=PASSPHRASE, options=options) for name in "ab")
    load(a, said(*(f"Message number {number}" for number in range(50))))
    # The process dies when a batch has arrived, and before it has noted that.
    script = f"""
import os
from lorebook import Lorebook
from lorebook.replication.sync import exchange, ledger
exchange.BATCH, calls, record = 10, [], ledger.Ledger.record
def dying(*arguments, **options):
    calls.append(1)
    len(calls) < 3 or os.kill(os.getpid(), 9)
    record(*arguments, **options)
ledger.Ledger.record = dying
Lorebook.open({str(a.home)!r}).sync()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode in (-9, 9)
    sync(b)
    assert 0 < len(b.timeline(limit=0)) < 50
    sync(a, b, a)
    assert (len(b.timeline(limit=0)), everything(a)) == (50, everything(b))
    b.erase(b.timeline(limit=0)[0].id)
    assert b.sync()[0].cleaned == 1
    sync(a)
    assert len(a.timeline(limit=0)) == 49


def test_a_new_machine_learns_which_project_and_persona_are_meant(cli, home, tmp_path):
    cli("persona", "create", "wren")
    cli("remember", "Ships on Tuesdays", "--persona", "wren")
    adding = "remote", "add", "drive", tmp_path / "drive", "--no-encryption", "--domain", "project:project"
    assert cli(*adding).stderr == "No remote is there yet, so this sets up a new one.\n"
    cli("sync")
    laptop = {"cwd": "/", "LOREBOOK_HOME": str(tmp_path / "laptop")}
    told = cli(*adding, **laptop).stderr
    assert all(part in told for part in ("This joins", "nothing in project:project yet"))
    assert "default-persona wren" in cli("pull", **laptop).stderr
    assert "Tuesdays" in cli("log", "--persona", "wren", "--all", **laptop).stdout
    assert "over SSH" in cli("remote", "add", "box", "me@box:lore", status=1).stderr


def test_another_machines_turns_do_not_stall_distilling_here(book, cli, tmp_path, clock):
    book.use_distiller("ollama:any")
    cli.turn("Said on the laptop", "Noted.", env={"LOREBOOK_HOME": str(tmp_path / "laptop")})
    with Lorebook.open(tmp_path / "laptop") as laptop:
        for each in (laptop, book):
            each.add_remote("drive", tmp_path / "drive", passphrase=None)
            each.sync()
    clock(2)
    assert (book.status().backlog.waiting, book.status().backlog.stalled) == (2, False)


def test_two_machines_that_distill_one_batch_both_keep_their_entries(pair):
    a, b = pair
    converse(a, "We use NATS. Ana owns billing.")
    sync(a, b)
    distill(a, {"quote": "We use NATS"})
    distill(b, {"quote": "Ana owns billing"})
    sync(a, b, a)
    for book in pair:
        assert sorted(hit.text for hit in book.search(type="entry").hits) == ["Ana owns billing", "We use NATS"]


def test_a_machine_joins_its_small_batches(pair, tmp_path):
    a, b = pair
    for number in range(70):
        a.remember(f"Heron number {number}")
        sync(a, *[b] * (number == 30))
    assert len(list(tmp_path.glob("remote/batches/*"))) < 12
    with machine(tmp_path, "c") as c:
        sync(b, c)
        assert entries_of(a) == entries_of(b) == entries_of(c)
    assert [book.sync()[0].sent for book in pair] == [0, 0]


def test_a_new_machine_with_a_wrong_clock_expires_nothing(pair, clock):
    a, b = pair
    converse(a, "We moved the queue to Postgres")
    a.set_retention(90)
    sync(a)
    clock(730)
    b.maintain()
    sync(b)
    assert ["Check the date" in str(b.maintain()) for _ in range(2)] == [True, True]
    assert found(b, "queue")
    b.set_retention(90)
    b.maintain()
    assert not found(b, "queue")
