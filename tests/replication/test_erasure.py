"""Erasure, checked from the outside: by the bytes of every file, and by the terms of the index."""

import json
import re
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import numpy as np
import pytest
import tantivy

from lorebook import InvalidInput, Lorebook, NotFound, Refused, hosts
from lorebook.base import failure_log
from lorebook.base.home import Home
from lorebook.replication.erasure import erasing
from lorebook.search.analysis import analyse
from lorebook.store.database import Database

from support.environment import tools_folder
from support.helpers import converse, distill, files_holding, found, load, said, texts
from support.systems import write_program

SECRET = "My diagnosis is zanzibaritis, says Doctor Quuxley"


def traces(home):
    """The files that hold the secret's rarest word, in any case, and the keyword index if it has that term."""
    files = [path.relative_to(home).as_posix() for path in files_holding(home, "zanzibar")]
    for meta in home.rglob("meta.json"):
        searcher = tantivy.Index.open(str(meta.parent)).searcher()
        # These counts include deleted documents, whose terms a byte search can miss.
        files += ["the index"] * any(searcher.doc_freq("terms", term) for term in analyse("zanzibaritis"))
    return files


@pytest.fixture
def spread(cli, book, home):
    """One sentence, and everything that Lorebook can make of it. Gives the transcript, message and entry."""
    load(book, said(*(f"Filler number {number}" for number in range(300))))
    cli.hook("claude", "UserPromptSubmit", prompt=SECRET, prompt_id="s1-0")
    transcript = converse(book, SECRET, "We use NATS")
    pending = book.pending()
    message = json.loads(pending.episode)["messages"][0]["id"]
    good = {"type": "fact", "subject": "health", "text": "Has zanzibaritis", "actor": "user"}
    good["quotations"] = [{"message": message, "quote": "zanzibaritis"}]
    with pytest.raises(InvalidInput, match="Nothing was stored"):
        book.write(pending.batch, [good | {"quotations": []}])
    (entry,) = book.write(pending.batch, [good], summary=f"They said: {SECRET}.").receipt.entries
    book.save("health", "status", "zanzibaritis", turn=message)
    book.review(book.reflect().id, "accept")
    book.promote(entry)
    book.remember("Keep this one")
    (home / "inbox" / "1.json.rejected").write_text(json.dumps({"prompt": f"So:\n{SECRET}"}))
    (home / "trace.jsonl").write_text(json.dumps({"what": SECRET}) + "\n")
    book.launch("claude"), book.launch("gemini")
    book.index()
    # The journals keep the text too, as they do when a reader is in the round's way.
    with patch.object(Database, "empty_journal"):
        book.maintain()
    book.backup()
    assert {"log.db-wal", "the index", "trace.jsonl", "personas/default/MEMORY.md"} <= set(traces(home))
    return transcript, message, entry


@pytest.fixture(autouse=True)
def hosts_on_the_path(home):
    for host in ("claude", "gemini"):
        write_program(tools_folder() / host, "")


@pytest.mark.parametrize("what", ["message", "forgotten message", "session", "domain", "subject", "entry"])
def test_nothing_is_left_and_nothing_brings_it_back(cli, book, home, spread, tmp_path, what):
    transcript, message, entry = spread
    outside = book.backup(tmp_path).path
    (tmp_path / "export.jsonl").write_text(cli("export", "--all").stdout)
    if what == "forgotten message":
        book.forget(message)
    arguments = {
        "session": ["--session", "s1"],
        "domain": ["--domain", book.view.domain],
        "subject": ["--subject", "health", "--repeats"],
        "entry": [entry, "--repeats"],
    }
    report = cli.json("forget", "--erase", "--yes", *arguments.get(what, [message]))
    assert (traces(home), report["repeats"], hosts.get("gemini").launch.briefings(None)) == ([], [], [])
    assert all(any(str(path) in copy for copy in report["copies"]) for path in (transcript, outside))

    assert book.import_paths([transcript, tmp_path / "export.jsonl"]).added == 0
    for backup in (None, outside):
        book.restore(backup, replace_files=True)
    assert traces(home) == []
    book.close()
    (home / "log.db").write_bytes(b"damaged" * 1000)
    cli("restore", outside, "--replace-files")
    cli("index", "--rebuild")
    assert traces(home) == []
    assert len(found(book, "filler", limit=1000)) == 300
    assert bool(found(book, "nats", type="message")) == (what not in ("session", "domain"))


def test_the_preview_changes_nothing_and_names_what_would_stay(cli, book, home, spread):
    transcript, message, entry = spread
    cli.turn("What did I say?", f"As [{entry}] has it, you are ill.", turn="cites", session="s2")
    cli.turn("And?", "Your diagnosis was Zanzibaritis, said doctor Quuxley.", turn="repeats", session="s2")
    before = book.export(all=True)
    refusal = cli("forget", message, "--erase", status=1).stderr
    going, staying, copies = re.split("These say the same|Not Lorebook's", refusal)
    assert [entry in going, "MEMORY.md" in going, "you are ill" in staying, "Your diagnosis" in staying] == [True] * 4
    assert (str(transcript) in copies, "--yes" in copies, book.export(all=True)) == (True, True, before)
    assert len(book.erase(message).repeats) == 2
    assert found(book, "quuxley") == ["Your diagnosis was Zanzibaritis, said doctor Quuxley."]


def test_the_worker_may_run_throughout(cli, worker, home):
    id = cli.json("remember", SECRET)["id"]
    assert cli.json("search", "zanzibaritis")["hits"]
    cli("forget", id, "--erase", "--yes")
    assert (cli.json("search", "zanzibaritis")["hits"], traces(home)) == ([], [])


def test_an_erasure_that_was_cut_short_is_noticed_and_finished(book, home, spread, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(erasing, "scrub", lambda core: None)
        book.erase("session:s1")
    assert (found(book, "zanzibaritis"), bool(traces(home))) == ([], True)
    assert any("Erased text" in finding.detail for finding in book.doctor())
    assert book.maintain().scrubbed
    assert traces(home) == []


def test_vectors_are_blanked_and_the_others_are_kept(book, home, semantic):
    id = book.remember(SECRET).id
    book.remember("The dog barks")
    book.index()
    book.erase(id)
    rows = np.fromfile(next(home.rglob("*.vectors")), np.int8).reshape(-1, 4 + 384)[1:]
    assert (rows.any(axis=1).tolist(), found(book, "puppy")) == ([False, True], ["The dog barks"])


def test_a_note_goes_with_its_file_and_its_revisions_and_its_path_can_be_used_again(book, home):
    book.brief()
    file = home / "personas/default/memory/2026-03-01.md"
    for text in (SECRET, "Edited"):
        file.write_text(text)
        book.backup()
    book.erase("memory/2026-03-01.md")
    book.restore()
    assert (file.exists(), traces(home)) == (False, [])
    file.write_text("A new day")
    assert found(book, "day") == ["A new day"]


def test_a_users_own_file_is_only_reported_unless_they_ask(book, home):
    id = book.remember(SECRET).id
    file = home / "personas/default/USER.md"
    file.write_text(f"Likes tea.\n{SECRET}.\n")
    assert [one.ref for one in book.erase(id, dry_run=True).repeats] == ["USER.md"]
    (note := file.parent / "memory" / "hidden.md").write_text(SECRET)
    book.forget("memory/hidden.md")
    book.backup()
    assert book.erase(id, repeats=True).lines == {str(file): [f"{SECRET}."], str(note): [SECRET]}
    assert (file.read_text(), traces(home), "Likes tea" in book.brief().text) == ("Likes tea.\n", [], True)
    file.unlink()
    assert book.restore().files == [file]


def test_erasing_a_correction_does_not_revive_what_it_corrected(book):
    old = book.remember("Lives in Oslo")
    book.erase(book.correct(old.id, "Lives in Zanzibar").id)
    assert found(book, "lives") == []


def test_a_provisional_message_does_not_come_back_under_its_transcripts_id(cli, book, home):
    cli.hook("claude", "Stop", last_assistant_message=SECRET)
    (message,) = book.timeline()
    book.erase(message.id)
    rows = converse(book, SECRET, at=message.time)
    assert (rows.exists(), traces(home)) == (True, [])


def test_an_erasure_keeps_to_the_view(book):
    id = Lorebook.open(domain="project:other").remember(SECRET).id
    with pytest.raises(NotFound, match="--all"):
        book.erase(id)
    assert [one.id for one in book.erase(book.remember(SECRET).id, repeats=True).repeats] == [id]
    assert len(book.erase(id, all=True).items) == 1


def test_retention_expires_messages_and_keeps_entries_and_receipts(cli, book, home):
    transcript = converse(book, f"We use NATS. {SECRET}", at=datetime.now(UTC) - timedelta(40))
    with pytest.raises(InvalidInput, match="Nothing was stored"):
        book.write(book.pending().batch, [{"text": SECRET}])
    (entry,) = distill(book, {"quote": "We use NATS"}).receipt.entries
    converse(book, "A recent one", session="s2")
    load(book, said("Personal, and as old"))
    assert [one.expired for one in book.maintain().domains] == [0, 0]
    assert "2 of them" in cli("retention", "30", status=1).stderr
    cli("retention", "30", "--yes")
    assert [one.expired for one in book.maintain().domains] == [0, 2]
    assert (book.import_paths(transcript).added, traces(home)) == (0, [])
    assert texts(book.timeline()) == ["Personal, and as old", "A recent one", "Fine."]
    why = book.why(entry)
    assert (why.entry.text, why.missing, len(why.receipt.dispositions)) == ("We use NATS", 1, 2)
    assert [one.id for one in book.erase("session:s1").items] == [entry]


def test_after_a_leap_of_the_clock_retention_waits_a_round(book, clock):
    converse(book, "We use NATS")
    book.set_retention(30)
    book.maintain()
    clock(3650)
    (report,) = (one for one in book.maintain().domains if one.domain == book.view.domain)
    assert (report.expired, "3,650 days ago" in report.warnings[0]) == (0, True)
    assert sum(one.expired for one in book.maintain().domains) == 2


def test_a_file_from_an_old_editor_loses_its_line_and_no_other_byte(book):
    entry = book.remember("Ada’s spare key lies under the blue flowerpot", domain="personal")
    (file := book.personas.path("default") / "MEMORY.md").write_bytes(
        b"Caf\xe9 \x81\n" + f"{entry.text}\n".encode("cp1252")
    )
    book.erase(entry.id, repeats=True)
    assert file.read_bytes() == b"Caf\xe9 \x81\n"


def test_no_copy_is_left_by_an_uninstall_or_a_long_trace(book, home, cli):
    entry = book.remember("The spare key lies under the blue flowerpot")
    cli("gemini")
    cli("uninstall", "gemini")
    for _ in range(600):
        failure_log.record(Home(home), "hook", f"{entry.text} {'x' * 450}")
    book.erase(entry.id)
    assert not files_holding(home, "flowerpot")


def test_a_note_is_erased_by_its_full_path(book):
    (note := book.personas.path("default") / "memory" / "keys.md").parent.mkdir(exist_ok=True)
    note.write_text("Under the flowerpot")
    book.erase(str(note))
    assert not note.exists()


def test_an_entrys_earlier_wordings_are_named_and_go_with_its_repeats(book, home):
    first = book.remember("Safe code is zanzibar, ask Gregor")
    second = book.correct(first.id, "Safe code is zanzibar, ask Maria")
    last = book.correct(second.id, "Safe code is zanzibar, ask Ines")
    assert [one.id for one in book.erase(last.id, dry_run=True).repeats] == [first.id, second.id]
    book.erase(last.id, repeats=True)
    assert traces(home) == []


def test_an_imported_note_is_known_by_the_path_that_a_search_shows(book, home, tmp_path):
    for folder in ("one", "two"):
        (file := tmp_path / folder / "old/notes/trip.md").parent.mkdir(parents=True)
        file.write_text(f"Zanzibar {folder}")
    book.import_paths(tmp_path / "one/old/notes/../notes")
    (hit,) = book.search("zanzibar").hits
    assert (hit.ref, book.get(hit.ref).id) == ("imports/old/notes/trip.md", hit.id)
    assert "the file that each note was imported from" in book.erase(hit.ref, dry_run=True).copies
    book.import_paths(tmp_path / "two")
    with pytest.raises(InvalidInput, match=hit.id):
        book.forget(hit.ref)
    book.forget(hit.id)
    assert book.get(hit.ref).text == "Zanzibar two"
    assert [one.ref for one in book.search(type="note").hits] == [hit.ref]


@pytest.mark.parametrize("hiding", [None, Lorebook.forget, Lorebook.undo])
def test_a_later_wording_goes_too_and_unasked_if_nobody_can_see_it(book, home, hiding):
    first = book.remember("Marta takes zanzibar 300 mg nightly")
    second = book.correct(first.id, "Marta takes zanzibar 600 mg nightly")
    if hiding:
        hiding(book, second.id)
    book.erase(first.id, repeats=not hiding)
    assert traces(home) == []


def test_a_replacement_that_says_something_else_is_no_repeat(book):
    book.correct(book.remember("The queue is NATS").id, "We moved to Kafka")
    book.add_subject("billing")
    book.save("billing", "owner", "bob", since="2026-01-01")
    for id in (book.save("billing", "owner", "carla").id, book.search("Kafka").hits[0].id):
        assert book.erase(id, dry_run=True).repeats == []


def test_what_the_log_never_saw_is_cut_or_named(book):
    folder = book.personas.path("default")
    (folder / "USER.md").write_text("My diagnosis is zanzibaritis,\nsays Doctor Quuxley\n")
    book.write(None, [], user_profile="Likes tea")
    (folder / "MEMORY.md").write_text(f"{SECRET} <private>and flu</private>\n<private>\n{SECRET}.\n")
    entry = book.remember(SECRET)
    with pytest.raises(Refused, match="Close that tag"):
        book.promote(entry.id)
    (folder / "memory/day.md").write_text(f"Rain <private>{SECRET}</private>\n")
    erasure = book.erase(entry.id, repeats=True)
    assert erasure.lines[str(folder / "MEMORY.md")][0] == f"{SECRET} (with its secret or private part)"
    assert erasure.copies[0].startswith(str(folder / "memory/day.md"))
    assert traces(book.home) == ["personas/default/memory/day.md"]
