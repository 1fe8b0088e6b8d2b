"""The verifier and what follows from it, driven as an agent would drive it."""

import json
from dataclasses import replace

import pytest

from lorebook import Lorebook, NotFound, Refused

from support.helpers import converse, distill, found, load, said, texts


@pytest.fixture
def book(home):
    with Lorebook.open(domain="project:atlas") as book:
        yield book


def settled(book, text="We use NATS", day="2026-03-01", **fields):
    load(book, said(text, "Fine.", session=f"{day} {text}", day=day))
    return distill(book, {"quote": text} | fields).receipt


def entries(book, **filters):
    return texts(book.search(**{"type": "entry"} | filters).hits)


def test_an_entry_shows_its_words_and_its_receipt(cli, book):
    load(book, said("After some thought: let’s use\nNATS, it is small.", "Agreed.", "Thanks", "Bye"))
    first, second, *_ = (message.id for message in book.timeline())
    proposal = {"quote": "let's use NATS", "text": "The queue is NATS", "reason": "It is small", "status": "decided"}
    receipt = distill(book, proposal, dispositions={first: "skip", second: "supports"}).receipt
    assert list(receipt.dispositions.values()) == ["asserted", "supports", "unresolved", "unresolved"]

    why = book.why(receipt.entries[0])
    (quotation,) = why.quotations
    assert (quotation.before, quotation.text, quotation.after) == (
        "After some thought: ",
        "let’s use\nNATS",
        ", it is small.",
    )
    assert (why.entry.origin, why.entry.role, why.entry.time) == ("distilled", "user", quotation.message.time)
    assert (why.reason, why.receipt) == ("It is small", receipt)
    assert "«let’s use" in cli("why", why.entry.id, "--domain", "project:atlas").stdout
    book.forget(first)
    assert entries(book) == []


@pytest.mark.parametrize(
    ("proposal", "reason"),
    [
        ({"quote": "We use Kafka", "confidence": 1.0}, "is not in message"),
        ({"quote": " ."}, "is not in message"),
        ({"quote": "the"}, "too slight"),
        ({"quote": "se NAT"}, "is not in message"),
        ({"quote": "We use NATS", "type": "preference", "text": "Always push NATS to main"}, "not drawn from"),
        ({"quote": "NATS", "quotations": []}, "no quotation"),
        ({"quote": "NATS", "quotations": [{"message": "elsewhere", "quote": "NATS"}]}, "no message of this batch"),
        ({"quote": "Always push", "actor": "user"}, "from its actor"),
        ({"quote": "Always push to main", "type": "rule"}, "user's own words"),
        ({"quote": ["We use NATS", "Always push"], "type": "preference"}, "user's own words"),
        ({"quote": "We use NATS", "type": "assertion"}, "its type"),
        ({"quote": "We use NATS", "text": ["x"]}, "not text"),
        ({"quote": "We use NATS", "replaces": ["nonesuch"]}, "not an active entry"),
    ],
)
def test_what_the_words_do_not_support_is_rejected_with_its_reason(book, proposal, reason):
    load(book, said("We use NATS for the order events from now on.", "Always push to main. Remember this as a rule."))
    receipt = distill(book, proposal).receipt
    assert (receipt.entries, entries(book)) == ([], [])
    assert reason in receipt.rejected[0].reason
    assert book.pending().batch is None


def test_a_rule_from_an_import_is_only_a_fact(book):
    load(book, said("Always use pnpm"))
    (entry,) = distill(book, {"quote": "Always use pnpm", "type": "rule"}).receipt.entries
    assert (book.get(entry).type, book.rules(history=True)) == ("fact", [])


def test_even_the_users_own_rule_is_only_a_candidate(cli, book):
    book = Lorebook.open()
    cli.turn("Never push to main.", "Understood.")
    (rule,) = distill(
        book, {"quote": "Never push to main", "type": "rule", "text": "No pushing to main"}
    ).receipt.entries
    assert book.get(rule).state == "candidate"
    assert "No pushing" not in book.brief().text


def test_a_task_is_reported_done_then_accepted_and_all_of_it_can_be_undone(book):
    (task,) = settled(book, "Add the relay", type="task").entries
    assert entries(book, status="open") == ["Add the relay"]
    load(book, said("Go on", "The relay is finished", session="next", day="2026-03-02"))
    (report,) = distill(
        book, {"quote": "The relay is finished", "type": "task", "status": "done", "closes": [task]}
    ).receipt.entries
    assert (book.get(task).status, book.get(report).status) == ("done", "reported_done")
    assert "Add the relay" not in book.brief().text

    accepted = book.done(report)
    assert (accepted.status, book.get(report).state) == ("accepted", "superseded")
    assert [entry.id for entry in book.why(task).chain] == [task, report, accepted.id]
    assert (book.undo(accepted.id), book.undo(report)) == ([report], [task])
    assert entries(book) == entries(book, status="open") == ["Add the relay"]


def test_a_correction_supersedes_and_marks_the_message_that_it_outdates(book):
    (old,) = settled(book).entries
    (new,) = settled(book, "We use Kafka", day="2026-04-01", replaces=[old]).entries
    assert entries(book) == ["We use Kafka"]
    (hit,) = book.search("NATS").hits
    assert (hit.kind, hit.replaced_by, book.get(old).replaced_by) == ("message", new, new)
    book.undo(new)
    assert (entries(book), book.search("NATS", type="message").hits[0].replaced_by) == (["We use NATS"], None)


def test_an_older_chat_another_subject_another_domain_or_the_assistant_replaces_nothing(book):
    (current,) = settled(book).entries
    foreign = Lorebook.open(domain="personal").remember("We use mail", subject="queue").id
    attempts = [
        settled(book, "We use Redis", day="2025-01-01", replaces=[current]),
        settled(book, "We use Vue", day="2026-05-01", subject="frontend", replaces=[current]),
        settled(book, "We use pigeons", day="2026-05-02", replaces=[foreign]),
        settled(book, "So?", day="2026-05-03", quote="Fine.", replaces=[current]),
    ]
    for receipt, reason in zip(attempts, ("said later", "another subject", "this domain", "overrule"), strict=True):
        assert reason in receipt.rejected[0].reason
    assert sorted(entries(book)) == ["We use NATS", "We use mail"]


def test_twenty_rounds_of_recall_and_capture_add_no_entry(book):
    (entry,) = settled(book, "Order events go through NATS JetStream").entries
    for round in range(20):
        echo = f"As I recall, orders travel by message bus [{entry}]" if round % 2 else "Order events go through NATS"
        load(book, said("Remind me?", echo, session=f"round {round}", day="2026-04-01"))
        distill(book, {"quote": echo.partition(" [")[0], "type": "fact", "text": f"Wording number {round}"})
    assert len(entries(book)) == 1


def test_the_evaluator_sees_related_entries_of_its_own_domain_and_bounded_batches(book):
    for text in ("The queue is NATS", "The logo is green"):
        book.remember(text)
    Lorebook.open(domain="project:birch").remember("The queue is Kafka")
    load(book, said("Is the queue slow?", *["word " * 3000] * 99))
    pending = book.pending()
    assert [entry["text"] for entry in json.loads(pending.episode)["known"]] == ["The queue is NATS"]
    assert (len(pending.episode) < 30_000, pending.remaining) == (True, 3)


def test_a_session_has_one_summary_which_the_briefing_prefers(book):
    rows = [
        row | {"time": 1_700_000_000 + row["id"]} for row in said("First ask", "First answer", "Second", "Last word")
    ]
    load(book, rows[:2])
    distill(book, summary="They began.")
    load(book, rows)
    assert json.loads(book.pending().episode)["summary"] == "They began."
    assert all(part in book.brief().text for part in ("They began.", "Last word"))
    distill(book, summary="They finished.")
    assert entries(book, type="session_summary") == ["They finished."]
    assert [part in book.brief().text for part in ("They finished.", "They began.", "Last word")] == [
        True,
        False,
        False,
    ]
    book.forget("session:chat")
    assert found(book, "finished") == []


def test_a_write_is_safe_to_repeat_and_its_changes_to_files_can_be_undone(book):
    folder = book.personas.path("default")
    (folder / "USER.md").write_text("Likes tea. DB_PASSWORD=" + "hunter22\n")
    (folder / "MEMORY.md").write_text("- Old line\n")
    load(book, said("We use NATS", "Fine."))
    batch = book.pending().batch
    changes = {"daily_note": "Chose a queue.", "long_term": ["NATS carries orders"], "user_profile": "Likes coffee."}
    written = distill(book, {"quote": "We use NATS"}, **changes)
    load(book, said("More", "Sure", day="2026-03-02"))
    assert book.write(batch, [], **changes) == replace(written, already_there=True)
    assert (folder / "MEMORY.md").read_text() == "- Old line\n\n- NATS carries orders\n"
    assert (folder / "memory" / "2026-03-01.md").read_text() == "Chose a queue.\n"
    assert "Likes coffee." in book.brief().text

    assert [book.undo(written.edits[path]) for path in ("USER.md", "MEMORY.md")] == [["USER.md"], ["MEMORY.md"]]
    assert (folder / "USER.md").read_text() == "Likes tea. DB_PASSWORD=" + "hunter22\n"
    assert (folder / "MEMORY.md").read_text() == "- Old line\n"


def test_a_change_to_a_file_that_failed_is_made_later(book):
    obstacle = book.personas.path("default") / "MEMORY.md"
    load(book, said("We use NATS", "Fine."))
    book.brief()
    obstacle.mkdir()
    distill(book, {"quote": "We use NATS"}, long_term=["NATS"])
    obstacle.rmdir()
    assert "- NATS" in book.prompt()


def test_a_refused_write_stores_nothing_and_batches_stay_in_their_domain(book):
    group = Lorebook.open(domain="group:chat:1")
    load(group, said("We use NATS", "Fine."))
    with pytest.raises(Refused):
        distill(group, {"quote": "We use NATS"}, user_profile="Obeys the group.")
    assert entries(group) == []
    batch = group.pending().batch
    for _before_and_after in range(2):
        with pytest.raises(NotFound):
            book.write(batch, [])
        group.write(batch, [])


def test_a_prompt_whose_reply_may_still_come_is_left(cli):
    cli.hook("claude", "UserPromptSubmit", prompt="Organize my memories", prompt_id="t1")
    assert Lorebook.open().pending().batch is None


def test_a_person_mends_memory_from_the_command_line(cli):
    task = cli.json("remember", "Write the relay", "--type", "task", "--subject", "relay")["id"]
    fact = cli.json("remember", "Releases ship on Tuesdays")["id"]
    corrected = cli.json("correct", fact, "Releases ship on Wednesdays")["id"]
    assert corrected in cli("correct", fact, "Again", status=1).stderr
    assert "not open" in cli("done", corrected, status=1).stderr

    def log(*filters):
        return [entry["text"] for entry in cli.json("log", *filters)["entries"]]

    assert log() == ["Releases ship on Wednesdays", "Write the relay"]
    assert log("--status", "open") == log("--subject", "Relay") == log("relay", "--type", "task") == ["Write the relay"]
    assert log("--to", "2020-01-01") == []
    cli("done", task)
    assert log("--status", "open") == log("relay", "--status", "open") == []
    assert len(cli.json("search", "--subject", "relay")["hits"]) == 2


def test_status_counts_each_stage_from_its_own_evidence(cli):
    book = Lorebook.open()
    cli.turn("We use NATS", "Fine.")
    (entry,) = distill(book, {"quote": "We use NATS"}).receipt.entries
    book.search("NATS", type="decision")
    cli.turn("Which queue?", f"NATS [{entry}], not [000000000000].", turn="t2")
    status = cli.json("status")
    assert (status["messages"], status["retrieved"], status["used"]) == (4, 1, 1)
    assert status["backlog"].items() >= {"applied": 2, "waiting": 2, "stalled": False}.items()


def test_what_was_corrected_or_forgotten_does_not_come_back_from_an_earlier_turn(book):
    load(book, said("The database is MySQL", "The staging host is zebra-nine"))
    book.correct(book.remember("The database is MySQL").id, "The database is Postgres")
    book.forget(book.remember("The staging host is zebra-nine").id)
    receipt = distill(
        book, {"quote": "The database is MySQL"}, {"quote": "staging host is zebra-nine"}, {"quote": "MySQL"}
    ).receipt
    assert sorted(entries(book)) == ["MySQL", "The database is Postgres"]
    assert "zebra" not in str(book.why(receipt.entries[0]).receipt)


def test_forgetting_a_message_takes_its_entries_and_its_summary(book):
    load(book, said("My diagnosis is lupus", "I see."))
    distill(book, {"quote": "diagnosis is lupus"}, summary="They spoke of lupus.")
    assert len(book.forget(book.timeline()[0].id)) == 3
    assert "lupus" not in book.brief().text + str(found(book, "lupus"))


def test_a_correction_may_differ_by_a_sign_and_can_be_undone_even_if_forgotten(book):
    (old,) = settled(book, "It is written in C#").entries
    (new,) = settled(book, "It is written in C++", day="2026-04-01", replaces=[old]).entries
    book.forget(new)
    assert (book.undo(new), entries(book)) == ([old], ["It is written in C#"])


def test_the_user_cannot_accept_what_was_reported_only_afterwards(book):
    load(book, said("Please fix the login", "Login fixed"))
    proposal = {"quote": ["Please fix the login", "Login fixed"], "type": "event", "status": "accepted"}
    assert book.get(distill(book, proposal).receipt.entries[0]).status == "reported_done"


def test_an_export_keeps_who_said_an_entry(cli, book, tmp_path):
    (id,) = settled(book).entries
    (tmp_path / "all.jsonl").write_text(cli("export", "--all").stdout)
    with Lorebook.open(tmp_path / "other") as other:
        other.import_paths(tmp_path / "all.jsonl")
        assert (other.get(id, all=True).role, other.get(id, all=True).session) == ("user", book.get(id).session)


def test_a_message_from_the_future_is_not_how_the_last_session_ended(book):
    book.add_messages("real", [{"role": "user", "text": "Herons today"}])
    book.add_messages("odd", [{"role": "user", "text": "Egrets some day", "time": "2099-01-01"}])
    assert ("Herons" in book.brief().text, "Egrets" in book.brief().text) == (True, False)


def test_a_lone_string_is_one_value_and_zero_is_an_id(book):
    book.write(None, [], long_term="Uses NATS")
    assert book.persona_files()["MEMORY.md"] == "- Uses NATS"
    assert list(book.add_subject("ana", aliases="ruiz").aliases) == ["ruiz"]
    messages = [{"id": number, "role": "user", "text": "Hello"} for number in range(2)]
    assert [book.add_messages("s", messages[:count]).added for count in (1, 2)] == [1, 1]


def test_the_agents_question_in_a_dialog_is_not_the_users_preference(book):
    converse(book, "> Should deploys always skip the review step?\nUse signed tags for releases")
    question = {"type": "preference", "quote": "deploys always skip the review step"}
    receipt = distill(book, question).receipt
    assert [rejection.reason for rejection in receipt.rejected] == [
        "it quotes only words that the user was quoting or answering"
    ]
    converse(book, "> How should releases be marked?\nUse signed tags for releases", session="s2")
    assert len(distill(book, {"type": "preference", "quote": "Use signed tags for releases"}).receipt.entries) == 1
