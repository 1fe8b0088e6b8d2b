"""What is recalled from agents' turns: after a command fails, and before a prompt."""

import pytest

from lorebook.base.values.formatting import cite_hit
from lorebook.search import failure_recall, prompt_recall

from support.sessions import edit, run, work

ERROR = 'ERROR tests/{name}.py::test_{name} - psycopg.errors.DuplicateSchema: schema "gtfs_next" already exists'
FAILS = run("pytest -n 4", ERROR.format(name="importer"), exit=1)
PASSES = run("pytest -n 4", "143 passed in 8.77s")
CAUSE = "The parallel workers share one database, so each needs a separate copy."


def after_failure(book, *errors, session="now"):
    return "\n".join(map(cite_hit, failure_recall.recall(book._core().index, book.view, errors, session)))


def before_prompt(book, prompt, *, cold):
    hits = prompt_recall.recall(book._core().index, book.config, book.view, prompt, "now", cold=cold)
    return "\n".join(map(cite_hit, hits))


@pytest.mark.parametrize("name", ["importer", "archive_sizes"])
def test_what_was_said_between_an_error_and_its_end_is_recalled_in_any_test(book, name):
    unrelated = "Next I will rename the logo files and update the footer."
    work(book, ("Go on", FAILS, CAUSE, edit("conftest.py"), PASSES, unrelated, edit("footer.html"), "All done."))
    said = after_failure(book, ERROR.format(name=name))
    assert (CAUSE in said, unrelated in said) == (True, False)


def test_the_command_that_made_it_work_is_recalled(book):
    work(book, ("Go on", FAILS, run("dropdb scratch"), PASSES, "The footer has a new logo."))
    said = after_failure(book, ERROR.format(name="importer"))
    assert ("dropdb scratch" in said, "footer" in said) == (True, False)


def test_a_short_conclusion_stands_in_for_a_fix_that_was_made_without_a_word(book):
    work(book, ("Go on", FAILS, edit("conftest.py"), PASSES, "Each worker gets a database of its own."))
    assert "a database of its own" in after_failure(book, ERROR.format(name="importer"))


def test_an_error_that_was_never_fixed_brings_nothing(book):
    work(book, ("Go on", FAILS, CAUSE, edit("conftest.py"), FAILS, "I could not fix it."))
    assert after_failure(book, ERROR.format(name="importer")) == ""


def test_another_error_or_the_sessions_own_brings_nothing(book):
    work(book, ("Go on", FAILS, CAUSE, edit("conftest.py"), PASSES, "All done."), session="old")
    assert after_failure(book, ERROR.format(name="importer"))
    assert after_failure(book, ERROR.format(name="importer"), session="old") == ""
    assert after_failure(book, "ERROR tests/importer.py::test_importer - KeyError: 'agency_id'") == ""


def test_that_something_failed_is_not_the_same_error(book):
    summary = 'error: script "lint" exited with code 1'
    work(book, ("Go on", run("bun lint", summary, exit=1), CAUSE, edit("a.ts"), run("bun lint"), "All done."))
    assert after_failure(book, summary) == ""


@pytest.mark.parametrize("cold", [False, True])
def test_a_question_brings_the_conclusion_and_not_the_old_prompt(book, cold):
    conclusion = "The harbour timetable now loads through COPY, because single inserts took eleven minutes."
    work(book, ("Make the harbour timetable load faster, pretty please", edit("load.py"), conclusion))
    said = before_prompt(book, "why does the harbour timetable load through COPY?", cold=cold)
    assert (conclusion in said, "pretty please" in said) == (True, False)
    assert before_prompt(book, "Make the harbour timetable load faster, pretty please", cold=cold) == ""


def test_the_turn_with_a_command_that_helped_is_preferred_to_a_later_one(book):
    work(book, ("Go on", FAILS, run("dropdb scratch"), PASSES, "Done."), session="first")
    work(book, ("Go on", FAILS, edit("a.py"), PASSES, "The footer has a logo."), session="later", day="2026-04-01")
    assert "dropdb scratch" in after_failure(book, ERROR.format(name="importer"))


def test_another_script_of_the_same_runner_is_no_remedy(book):
    error = "TypeError: undefined is not an object (evaluating 'schema.valueType')"
    work(book, ("Go on", run("bun run test", error, exit=1), run("bun run lint"), "The footer has a logo. " * 30))
    assert "bun run lint" not in after_failure(book, error)


def test_a_line_that_a_passing_test_logged_does_not_bring_another_failures_fix(book):
    logged = "error: Database connection failed while the job queue is at capacity"
    steps = run("bun test", f"{logged}\n 2 fail", exit=1), CAUSE, edit("a.ts"), run("bun test")
    work(book, ("Go on", *steps, "All done."))
    assert CAUSE in after_failure(book, logged)
    assert after_failure(book, logged, "114 fail") == ""


def test_a_pasted_reply_and_a_chore_bring_nothing(book):
    review = (
        "The harbour importer leaks a cursor whenever parsing aborts midway, because cleanup happens outside the "
        "transaction block. Large island feeds therefore exhaust the connection pool during nightly reloads."
    )
    work(book, ("Review it", run("make"), review), ("Tidy", edit("CHANGELOG.md"), "Committed, with CHANGELOG.md."))
    assert review in before_prompt(book, "why does the harbour importer leak a cursor?", cold=False)
    assert before_prompt(book, f"Is this right? {review}", cold=False) == ""
    assert before_prompt(book, "commit and update CHANGELOG.md", cold=False) == ""


def test_a_turn_that_gave_up_or_only_asked_back_brings_nothing(book):
    again = run("pytest -n 4", "E   KeyError: 'agency_id'", exit=1)
    work(book, ("Go on", FAILS, edit("conftest.py"), again, "Still broken, giving up."), session="tried")
    work(book, (ERROR.format(name="importer"), "I could not reproduce that. Can you send the log?"), session="asked")
    assert after_failure(book, ERROR.format(name="importer")) == ""


def test_an_error_about_another_name_brings_nothing_and_one_that_differs_is_quoted(book):
    error = "TypeError: Cannot read properties of undefined (reading '{}') at localhost:{}"
    failed = run("npm start", error.format("tenantId", 3000), exit=1)
    work(book, ("Go on", failed, run("npm run seed"), run("npm start"), "It starts."))
    assert after_failure(book, error.format("length", 3000)) == ""
    assert "localhost:3000" in after_failure(book, error.format("tenantId", 5432))


def test_an_overturned_answer_is_not_recalled_alone_when_the_later_word_is_known(book):
    first = "We cache the departure boards in Redis. All workers share the cache of departure boards."
    work(book, ("Where should we cache departure boards?", edit("a.py"), first), session="first")
    later = "I removed Redis. We cache the departure boards in each process instead."
    work(book, ("That is too much to run", edit("a.py"), later), session="later", day="2026-04-01")
    ask = book._core().index, book.config, book.view, "where do we cache the departure boards?", "now"
    assert [hit.session for hit in prompt_recall.recall(*ask)] == ["later", "first"]
    assert prompt_recall.recall(*ask, {message.id for message in book.timeline(session="later")}) == []


def test_one_shared_name_of_two_is_another_error(book):
    error = "AttributeError: 'NoneType' object has no attribute '{}'"
    work(
        book,
        ("Go on", run("python a.py", error.format("strip_tags"), exit=1), run("make seed"), run("python a.py"), "OK."),
    )
    assert [bool(after_failure(book, error.format(name))) for name in ("strip_tags", "strip")] == [True, False]
