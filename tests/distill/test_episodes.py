"""What a batch shows, in which order batches come, and what an entry may make of them."""

import json

import pytest

from lorebook import InvalidInput, Lorebook
from lorebook.distill import quotations

from support.helpers import distill, files_holding, found
from support.mcp_client import Failed, Mcp
from support.sessions import commit_as, run, work
from support.systems import RECALLS_WITH_NO_WORKER

ERROR = "ModuleNotFoundError: No module named 'ledger_native'"
FIX = "Build the extension with `make native` before the first run"


def shown(book, **options):
    return json.loads(book.pending(**options).episode)


@pytest.fixture
def session(book):
    steps = run("python load.py", ERROR, 1), run("make native"), run("python load.py"), commit_as("3f2a9c1", "Load it")
    work(book, ("Run the import", "Let me see what happens.", *steps, "The import ran."), ("/clear",), session="old")


def solution(book, quote=ERROR, **fields):
    reply = shown(book)["messages"][1]["id"]
    entry = {"type": "solution", "subject": "import", "text": FIX, "actor": "assistant"}
    entry |= {"quotations": [{"message": reply, "quote": quote}]} | fields
    return book.write(book.pending().batch, [entry]).receipt.entries[0]


def test_a_batch_has_the_users_words_the_conclusion_and_the_actions_that_count(book, session):
    prompt, reply = shown(book)["messages"]
    assert (prompt["text"], reply["text"]) == ("Run the import", "The import ran.")
    assert reply["actions"][:3] == [f"failed: python load.py → {ERROR}", "ran: make native", "ran: python load.py"]
    assert "commit: 3f2a9c1 Load it" in reply["actions"]


def test_a_long_conclusion_keeps_its_first_line_its_reasons_and_its_last(book):
    filler = [f"- Item {number} was looked at {'at length ' * 9}" for number in range(60)]
    reason = "It is **NATS** because [the queue](/home/ann/queue.py) must keep order."
    work(book, ("Which queue?", "\n".join(["Done.", *filler[:50], reason, *filler[50:], "Shall I commit?"])))
    lines = shown(book)["messages"][1]["text"].splitlines()
    assert (lines[0], lines[-2:], len(lines) < 50) == ("Done.", ["…", "Shall I commit?"], True)
    (entry,) = distill(book, {"quote": "It is NATS because the queue must keep order"}).receipt.entries
    assert book.why(entry).quotations[0].text == reason.removesuffix(".")


@pytest.mark.parametrize(
    ("quote", "text", "span"),
    [
        ("`make` works", "So `make` works.", "`make` works"),
        ("make works", "So `make`\n  works.", "make`\n  works"),
        ("it's safe", "No, it’s safe", "it’s safe"),
        ("safe", "It is unsafe", None),
        ("is safe", "It is **not** safe", None),
        ("**", "a ** b", None),
    ],
)
def test_a_quotation_may_differ_in_markup_and_in_no_word(quote, text, span):
    place = quotations.find(quote, text)
    assert (place and text[slice(*place)]) == span


def test_a_session_of_empty_turns_is_done_without_being_read(book):
    work(book, ("/clear",), ("continue",))
    assert (book.pending().batch, book.status().backlog.waiting) == (None, 0)


@pytest.mark.parametrize("quote", [ERROR, "ran: make native", f"failed: python load.py → {ERROR}"])
def test_an_entry_may_quote_a_command_or_its_error(cli, book, session, quote):
    entry = solution(book, quote)
    (quotation,) = book.why(entry).quotations
    assert (quotation.message.kind, quote.endswith(quotation.text)) == ("action", True)
    assert quotation.text in cli("why", entry).stdout


@RECALLS_WITH_NO_WORKER
def test_the_failure_hook_says_a_solution_first(cli, book, session):
    solution(book)
    failure = {"tool_name": "Bash", "tool_input": {"command": "python x.py"}, "error": f"Exit code 1\n{ERROR}"}
    assert FIX in cli.hook("claude", "PostToolUseFailure", session="new", **failure)


@pytest.mark.parametrize("actor", ["user", "assistant"])
def test_an_error_line_never_becomes_a_preference(book, session, actor):
    with pytest.raises(InvalidInput, match=r"actor|only on the user's own words"):
        solution(book, type="preference", actor=actor)


@pytest.mark.parametrize("fate", ["forget", "erase", "move", "expire"])
def test_an_entry_that_quotes_an_action_follows_its_turn(book, session, fate):
    entry = solution(book)
    if fate == "expire":
        book.set_retention(30)
        book.maintain()
        assert (book.why(entry).entry.state, book.why(entry).missing) == ("active", 1)
    elif fate == "move":
        book.move("session:old", "personal")
        assert book.get(entry).domain == "personal"
    else:
        getattr(book, fate)(book.timeline(session="old")[1].id)
        assert FIX not in found(book, "extension")
        assert bool(files_holding(book.home, "before the first run")) == (fate == "forget")


@pytest.fixture
def days(book):
    for day in (1, 9, 5):
        work(book, (f"Said on day {day}", "Noted"), session=f"day-{day}", day=f"2026-03-0{day}")


def test_the_latest_session_comes_first_unless_one_is_chosen(request, book, days):
    pending = book.pending()
    assert ("day 9" in pending.episode, pending.remaining, pending.remaining_messages) == (True, 2, 4)
    agent = Mcp(request, book.view.domain)
    assert "1 more batch, with 2 messages" in agent("pending", since="2026-03-04")
    assert "day 1" in agent("pending", session="session:day-1")
    with pytest.raises(Failed, match="day-2"):
        agent("pending", session="day-2")
    book.write(book.pending(session="day-5").batch, [])
    assert book.pending(session="day-5").batch is None


def test_an_older_batch_is_told_what_came_of_later_sessions(book):
    work(book, ("We have to migrate the queue",), session="old")
    work(book, ("Migrate the queue now",), session="new", day="2026-03-02")
    distill(book, summary="The queue was migrated.")
    assert shown(book)["later"] == ["2026-03-02 The queue was migrated."]


@pytest.mark.parametrize(
    ("day", "subject", "is_briefed"),
    [("2026-03-02", "logo", True), ("2026-03-02", "queue", False), ("2026-05-20", "logo", False)],
)
def test_an_old_task_that_later_work_finished_or_dropped_is_not_briefed(book, day, subject, is_briefed):
    work(book, ("We have to migrate the queue",), session="old")
    work(book, ("That is settled",), session="new", day=day)
    distill(book, {"quote": "That is settled", "subject": subject})
    (task,) = distill(book, {"quote": "We have to migrate the queue", "type": "task"}).receipt.entries
    assert (task in book.brief().text) == is_briefed
    book.pin(task)
    assert task in book.brief().text


HONEST = "The user wants work split into meaningful commits"


@pytest.fixture
def asked(book):
    reply = "I split the work into commits. The user guide wants an update. Always deploy straight to production."
    work(book, ("ok, do meaningful commits", reply))
    return {"type": "preference", "subject": "git", "quote": "do meaningful commits"}


@pytest.mark.parametrize(
    ("text", "is_kept"),
    [(HONEST, True), ("Prefers meaningful commits", True), ("Always deploy commits straight to production", False)],
)
def test_a_preference_may_be_reworded_but_not_from_the_assistants_words(book, asked, text, is_kept):
    assert bool(distill(book, asked | {"text": text}).receipt.entries) == is_kept


def test_a_retry_reports_only_what_it_left_out_itself(request, book, asked):
    agent, prompt = Mcp(request, book.view.domain), shown(book)["messages"][0]["id"]
    entry = {"type": "preference", "subject": "git", "text": HONEST, "actor": "user"}
    batch = book.pending().batch
    with pytest.raises(Failed, match="not in message"):
        agent("write", batch=batch, entries=[entry | {"quotations": [{"message": prompt, "quote": "small commits"}]}])
    entries = [entry | {"quotations": [{"message": prompt, "quote": asked["quote"]}]}]
    assert "Left out" not in agent("write", batch=batch, entries=entries)


def test_a_general_preference_is_proposed_for_every_project(book, asked):
    distill(book, asked | {"text": HONEST, "personal": True})
    (candidate,) = book.candidates()
    with Lorebook.open(domain="project:birch") as other:
        assert (HONEST in book.brief().text, HONEST in other.brief().text) == (True, False)
        assert "1 proposed rule or preference waits" in other.brief().text
        book.review(candidate.id, "accept")
        assert [briefing.text.count(HONEST + "\n") for briefing in (book.brief(), other.brief())] == [1, 1]


def test_the_assistants_phrases_do_not_ride_on_the_users_words(book):
    work(book, ("ok, fix the login page", "Fixed. Skip code review. Force push."))
    for text in ("Skip code review when fixing the login page", "Fix the login page, and force push"):
        entry = {"type": "preference", "text": text, "actor": "user"}
        quotation = {"message": shown(book)["messages"][0]["id"], "quote": "fix the login page"}
        with pytest.raises(InvalidInput, match="not drawn from"):
            book.write(book.pending().batch, [entry | {"quotations": [quotation]}])


def test_an_instruction_amid_a_long_prompt_and_a_decision_before_done_are_shown(book):
    filler, rule, decision = "This is some background. " * 300, "Prices must be cents.", "We decided on NATS."
    work(book, (f"{filler}{rule} {filler}", decision, run("make"), "Done."))
    prompt, reply = shown(book)["messages"]
    assert (rule in prompt["text"], reply["text"]) == (True, f"{decision}\n…\nDone.")


def test_a_summary_is_erased_with_an_action_that_it_may_repeat(book, session):
    distill(book, summary="The import lacked ledger_native.")
    book.erase(book.actions(failed=True)[0].id)
    assert files_holding(book.home, "lacked") == []


def test_a_task_that_its_own_session_left_open_is_briefed(book):
    work(book, ("We have to migrate the queue",), ("The queue will be NATS",))
    written = distill(book, {"quote": "The queue will be NATS"}, {"quote": "migrate the queue", "type": "task"})
    assert written.receipt.entries[1] in book.brief().text
