"""Taking changes back, reopening tasks and refusing reports."""

from datetime import date, timedelta
from functools import partial

import pytest

from lorebook import InvalidInput, Lorebook, Refused

from support.helpers import distill, found
from support.sessions import work


def kinds(book, entry):
    return [change.kind for change in book.changes(entry.id)]


@pytest.fixture
def report(book):
    """An agent's report that closed two tasks."""
    tasks = [book.remember(text, type="task", subject="queue") for text in ("Add retries", "Add paging")]
    tomorrow = date.today() + timedelta(days=1)
    work(book, ["Add retries and paging to the queue", "I added retries and paging to the queue."], day=tomorrow)
    closing = {"type": "event", "status": "reported_done", "closes": [task.id for task in tasks]}
    distill(book, {"quote": "I added retries and paging"} | closing)
    assert not found(book, "", status="open")
    return book.search(status="reported_done").hits[0]


def test_verdicts_are_taken_back_one_by_one_to_the_state_before_each(book):
    rule = book.remember("Always push to main", type="rule", origin="agent")
    book.review(rule.id, "accept")
    book.roll_back(rule.id)
    assert ([it.id for it in book.withdrawn()], kinds(book, rule)) == ([rule.id], ["withdrawal"])
    assert book.take_back(rule.id, "withdrawal").state == "active"
    assert book.take_back(rule.id, "acceptance").state == "candidate"
    assert kinds(book, rule) == book.withdrawn() == []
    with pytest.raises(Refused, match="taken back already"):
        book.take_back(rule.id, "acceptance")


def test_a_refusal_reopens_the_tasks_and_taking_it_back_closes_them(book, report):
    refusal = book.refuse(report.id)
    assert (refusal.status, book.get(report.id).state) == ("failed", "superseded")
    assert sorted(found(book, "", status="open")) == ["Add paging", "Add retries"]
    assert not book.conflicts().entries
    assert book.take_back(refusal.id, "work_refused").id == report.id
    assert sorted(found(book, "", status="done")) == ["Add paging", "Add retries"]
    assert not found(book, "", status="open")


def test_a_refusal_stays_once_its_task_was_reworded(book, report):
    refusal = book.refuse(report.id)
    book.correct(book.search(status="open").hits[0].id, "Add them properly")
    assert kinds(book, refusal) == []


def test_reopening_keeps_the_report_that_closed_the_task(book, report):
    task = book.search(status="done").hits[0]
    book.pin(task.id)
    reopened = book.reopen(task.id)
    assert (reopened.text, reopened.status, book.why(reopened.id).use.pinned) == (task.text, "open", True)
    assert book.why(report.id).quotations
    for refused in (book.reopen, book.refuse):
        with pytest.raises(Refused, match="Only"):
            refused(reopened.id)


def test_a_corrected_assertion_never_held(book):
    book.add_subject("queue")
    wrong = book.save("queue", "uses", "Redsi", since="2026-01-01")
    right = book.correct_assertion(wrong.id, " Redis ")
    assert [it.value for it in book.graph(as_of="2026-02-01").assertions] == ["Redis"]
    with pytest.raises(InvalidInput, match="correction is empty"):
        book.correct_assertion(right.id, " ")
    book.take_back(right.id, "correction")
    assert [it.value for it in book.graph().assertions] == ["Redsi"]


def test_a_choice_in_a_conflict_is_taken_back_on_another_machine(book, tmp_path):
    entry = book.remember("Releases ship on Tuesdays", domain="personal")
    with Lorebook.open(tmp_path / "laptop") as laptop:
        for one in (book, laptop):
            one.add_remote("shared", tmp_path / "remote", passphrase=None)
            one.sync()
        kept = laptop.correct(entry.id, "Releases ship on Fridays")
        book.correct(entry.id, "Releases ship on Mondays")
        laptop.sync(), book.sync()
        book.resolve_conflict(kept.id)
        book.sync(), laptop.sync()
        laptop.take_back(kept.id, "choice")
        laptop.sync(), book.sync()
    assert [len(conflict.rivals) for conflict in book.conflicts().entries] == [2]


@pytest.mark.parametrize("remove", ["forget", "erase"])
def test_reopened_tasks_outlast_the_session_whose_report_was_refused(book, report, remove):
    book.refuse(report.id)
    getattr(book, remove)(f"session:{report.session}")
    assert sorted(found(book, "", status="open")) == ["Add paging", "Add retries"]


def test_a_refusal_reaches_the_tasks_through_corrections(book, report):
    tasks = {task.text: task.id for task in book.search(status="done").hits}
    book.correct(tasks["Add paging"], "Add a pager")
    refusal = book.refuse(book.correct(report.id, "Both were added").id)
    assert sorted(found(book, "", status="open")) == ["Add a pager", "Add retries"]
    book.take_back(refusal.id, "work_refused")
    assert sorted(found(book, "", status="done")) == ["Add a pager", "Add retries"]


def test_a_refusal_leaves_a_task_that_the_user_has_closed_since(book, report):
    task = book.reopen(book.search(status="done").hits[0].id)
    book.done(task.id)
    book.refuse(report.id)
    assert found(book, "", status="done") == [task.text]


def test_a_closed_task_can_be_corrected_and_still_taken_back_or_reopened(book):
    task = book.remember("Add paging", type="task")
    closing = book.done(task.id)
    assert book.take_back(book.correct(task.id, "Add a pagre").id, "correction").id == task.id
    corrected = book.correct(task.id, "Add a pager")
    assert kinds(book, closing) == []
    book.reopen(corrected.id)
    assert [(hit.text, hit.status) for hit in book.search(type="entry").hits] == [("Add a pager", "open")]


def test_no_assertion_comes_to_hold_beside_one_that_excludes_it(book):
    book.add_subject("queue")
    book.retract((ana := book.save("queue", "owner", "ana", since="2026-01-01")).id)
    sam = book.save("queue", "owner", "sam")
    for bring_back in (book.undo, partial(book.take_back, kind="withdrawal")):
        with pytest.raises(Refused, match="“queue owner: sam” holds now"):
            bring_back(ana.id)
    book.retract(sam.id)
    assert book.take_back(ana.id, "withdrawal").state == "active"

    book.save("queue", "uses", "Redis")
    with pytest.raises(Refused, match="“queue uses: Redis” holds now"):
        book.correct_assertion(book.save("queue", "uses", "Redsi").id, "Redis")


def test_undoing_a_replacement_brings_back_no_assertion_that_is_excluded(book):
    book.add_subject("queue")
    book.save("queue", "owner", "ana", since="2026-01-01")
    book.forget((sam := book.save("queue", "owner", "sam", since="2026-02-01")).id)
    book.save("queue", "owner", "kim")
    with pytest.raises(Refused, match="“queue owner: kim” holds now"):
        book.undo(sam.id)

    correction = book.correct_assertion(book.save("queue", "uses", "Redis").id, "Valkey")
    book.save("queue", "uses", "Redis")
    with pytest.raises(Refused, match="“queue uses: Redis” holds now"):
        book.take_back(correction.id, "correction")


@pytest.mark.parametrize("until", ["2026-03-01", None])
def test_an_assertion_that_ends_before_the_present_one_begins_can_be_brought_back(book, until):
    book.add_subject("queue")
    book.retract((ana := book.save("queue", "owner", "ana", since="2026-01-01", until=until)).id)
    book.save("queue", "owner", "sam", since="2026-06-01")
    book.undo(ana.id)
    assert [it.value for it in book.graph().assertions] == ["sam"]


def test_an_assertion_that_has_ended_can_be_corrected_to_the_present_value(book):
    book.add_subject("queue")
    ended = book.save("queue", "owner", "smm", since="2026-01-01", until="2026-03-01")
    book.save("queue", "owner", "sam")
    book.correct_assertion(ended.id, "sam")
    assert [it.value for it in book.graph(as_of="2026-02-01").assertions] == ["sam"]


def test_taking_back_a_value_restores_the_one_before_it_that_was_saved_later(book):
    book.add_subject("queue")
    book.save("queue", "owner", "ana", since="2026-01-01")
    last = book.save("queue", "owner", "sam", since="2026-03-01")
    book.save("queue", "owner", "kim", since="2026-02-01")
    book.take_back(last.id, "correction")
    assert [it.value for it in book.graph().assertions] == ["kim"]


@pytest.mark.parametrize("is_closed_again", [False, True])
def test_undoing_a_closing_reopens_a_task_that_was_corrected_since(book, report, is_closed_again):
    task = next(task for task in book.search(status="done").hits if task.text == "Add paging")
    corrected = book.correct(book.correct(task.id, "Add a pagre").id, "Add a pager")
    if is_closed_again:
        book.done(book.reopen(corrected.id).id)
    restored = book.undo(report.id)
    expected = ["Add retries"] if is_closed_again else ["Add a pager", "Add retries"]
    assert sorted(book.get(id).text for id in restored) == sorted(found(book, "", status="open")) == expected
