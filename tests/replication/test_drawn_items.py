"""What is drawn from an item follows it, whichever machine drew it, and whenever."""

import pytest

from lorebook import Lorebook, Refused

from support.helpers import distill, files_holding, load, said, texts
from support.machines import file_of, on_remote, sync

OLD, NEW = "Never call the payment gateway from a test", "Call the sandbox gateway from tests"


def accepted_digest(book):
    digest = book.reflect(since="2020-01-01")
    book.review(digest.id, "accept")
    assert digest.id in book.brief().text
    return digest


def shown(book):
    held = [item for item in book.export() if item.state == "active"]
    return str([book.brief().text, texts(held), texts(book.search("gateway").hits), book.persona_files()])


@pytest.fixture
def pair(pair):
    with Lorebook.open(pair[0].home, domain="personal") as a, Lorebook.open(pair[1].home, domain="personal") as b:
        yield a, b


@pytest.fixture
def entry(pair):
    a, b = pair
    entry = a.remember(OLD, type="decision", domain="personal")
    a.remember("Invoices go out on Fridays", type="decision", domain="personal")
    sync(a, b)
    return entry


def test_a_digest_is_withheld_once_one_of_its_entries_is_corrected(book):
    entry = book.remember(OLD, type="decision")
    book.remember("Invoices go out on Fridays", type="decision")
    digest = accepted_digest(book)
    new = book.correct(entry.id, NEW)
    assert (OLD in shown(book), NEW in shown(book)) == (False, True)
    with pytest.raises(Refused, match="lorebook reflect"):
        book.undo(digest.id)
    book.undo(new.id)
    assert digest.id in book.brief().text


def test_a_digest_does_not_call_a_closed_task_open(book):
    task = book.remember("Rotate the gateway's key", type="task")
    book.remember("Invoices go out on Fridays", type="decision")
    assert "Still open" in accepted_digest(book).text
    book.done(task.id)
    assert "Still open" not in book.brief().text
    assert "Still open" not in book.reflect(since="2020-01-01").text


@pytest.mark.parametrize("change", ["forget", "correct", "erase"])
def test_what_an_offline_machine_reflected_and_promoted_follows(pair, entry, tmp_path, change):
    a, b = pair
    b.review(b.reflect(since="2020-01-01").id, "accept")
    b.promote(entry.id)
    assert OLD in file_of(b).read_text()
    getattr(a, change)(entry.id, *[NEW] * (change == "correct"))
    sync(a, b, a, b)
    for book in pair:
        assert OLD not in shown(book)
        assert (NEW in str(book.persona_files())) == (change == "correct")
    if change == "erase":
        assert not files_holding(a.home, "payment") + files_holding(b.home, "payment")
        assert "payment" not in on_remote(tmp_path / "remote")


def test_what_an_offline_machine_distilled_goes_with_its_message(pair):
    a, b = pair
    load(a, said(OLD))
    sync(a, b)
    distill(b, {"quote": OLD})
    a.forget(a.timeline()[0].id)
    sync(a, b, a)
    assert [OLD in shown(book) for book in pair] == [False, False]


def test_two_machines_that_distill_one_batch_keep_one_of_each_entry(pair):
    a, b = pair
    load(a, said("We moved the queue to Postgres, and deploys are on Tuesdays"))
    sync(a, b)
    distill(a, {"quote": "moved the queue to Postgres", "text": "The queue is in Postgres"})
    distill(
        b,
        {"quote": "We moved the queue to Postgres", "text": "The queue was moved to Postgres"},
        {"quote": "deploys are on Tuesdays", "subject": "deploys"},
    )
    sync(a, b, a)
    entries = [sorted(it.text for it in book.export() if (it.kind, it.state) == ("entry", "active")) for book in pair]
    assert entries[0] == entries[1]
    assert [sum(word in text for text in entries[0]) for word in ("Postgres", "Tuesdays")] == [1, 1]


def test_a_restore_brings_no_forgotten_line_or_note_back(book):
    entry = book.remember(OLD, domain="personal")
    book.promote(entry.id)
    file_of(book, "memory").mkdir(exist_ok=True)
    (note := file_of(book, "memory/gateway.md")).write_text("The gateway's fee is disputed\n")
    book.backup()
    book.forget(entry.id)
    book.forget("memory/gateway.md")
    note.unlink()
    book.restore(replace_files=True)
    assert ("gateway" in shown(book), note.exists()) == (False, False)


def test_a_restore_brings_back_the_rest_of_a_file_from_which_a_line_was_erased(book, tmp_path):
    file_of(book).write_text(f"- Likes tea\n- {OLD}\n")
    book.backup(tmp_path / "outside.db")
    book.erase(book.remember(OLD).id, repeats=True)
    file_of(book).unlink()
    assert book.restore(tmp_path / "outside.db").lost == []
    assert file_of(book).read_text() == "- Likes tea\n"


def test_the_users_own_line_that_cites_a_task_outlasts_it(book):
    task = book.remember("Renew the certificate", type="task", domain="personal")
    file_of(book).write_text(own := f"- Certificates come from Dana in IT, ask two weeks ahead, see [{task.id}]\n")
    book.done(task.id)
    assert file_of(book).read_text() == own


def test_two_machines_that_draw_different_facts_from_one_sentence_keep_both(pair):
    a, b = pair
    load(a, said(quote := "Staging database runs on port 5433 and production database runs on port 6432"))
    sync(a, b)
    distill(a, {"quote": quote, "text": "Staging database runs on port 5433"})
    distill(b, {"quote": quote, "text": "Production database runs on port 6432"})
    sync(a, b, a)
    assert [item.state for item in a.export() if item.kind == "entry"] == ["active"] * 2


def test_a_repeat_that_was_promoted_stays(pair):
    a, b = pair
    load(a, said(OLD))
    sync(a, b)
    distill(a, {"quote": OLD})
    b.promote(distill(b, {"quote": OLD}).receipt.entries[0])
    sync(b, a, b, a)
    assert [OLD in file_of(book).read_text() for book in pair] == [True, True]
