"""What a search shows of an agent's turns."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook.base.values.formatting import cite_hit
from lorebook.search.passage_splitting import cut, sentence_groups
from lorebook.search.pasted_errors import without_details

from support.sessions import edit, run, work

REASON = "We swap schemas because a truncate would lock the timetable for the whole load, and every board would hang."
FILLER = [f"Step {number} of the tidying touched module {number} and changed no behaviour." for number in range(60)]
ERROR = "{path}/ledger.go:{line}:7: undefined: reconcileBalances"


def shown(book, query, **options):
    return [cite_hit(hit) for hit in book.search(query, **options).hits]


def test_a_turn_is_one_hit_with_its_time_and_its_sessions_title(book):
    work(book, ("Why swap schemas?", "Looking at the schemas.", run("make schemas"), REASON), title="Faster imports")
    (hit,) = shown(book, "why do we swap schemas?")
    assert "2026-03-01 09:00" in hit
    assert "“Faster imports”" in hit
    assert REASON in hit


def test_the_sentence_that_answers_is_shown_whole_from_the_middle_of_a_long_reply(book):
    work(book, ("Tidy up", "\n\n".join([*FILLER[:30], REASON, *FILLER[30:]])))
    (hit,) = book.search("why would a truncate be a problem for the timetable?").hits
    lines = [line.removeprefix("… ") for snippet in hit.snippets for line in snippet.text.splitlines() if line]
    assert REASON in lines
    assert set(lines) < {"Tidy up", REASON, *FILLER}


def test_a_conclusion_leads_narration_that_has_the_same_words(book):
    guess = "I wonder whether a truncate would lock the timetable, so let me look at that first."
    work(book, ("Speed up the import", guess, run("make load"), REASON))
    assert book.search("would a truncate lock the timetable?").hits[0].text == REASON


def test_a_command_is_shown_whole(book):
    command = "uv run maturin develop --release " + " ".join(f"--features part{number}" for number in range(20))
    work(book, ("Build it", run(command), "Built."))
    assert command in shown(book, "which command builds with maturin?")[0]


def test_a_prompt_that_matches_brings_its_answer(book):
    work(book, ("Which queue should the webhooks use?", "NATS, since the cluster has it already."))
    assert "NATS, since" in shown(book, "webhooks queue")[0]


def test_a_long_turn_that_mentions_everything_loses_to_the_one_that_is_about_it(book):
    passing = [f"{line} I saw the {word}." for line, word in zip(FILLER, ["truncate", "timetable"] * 30, strict=True)]
    work(book, ("Review it all", *(step for line in passing for step in (line, run("make"))), "Done."), session="long")
    work(book, ("Speed up the import", REASON), session="short", day="2026-02-01")
    assert book.search("would a truncate lock the timetable?").hits[0].session == "short"


def test_assent_is_no_hit(book):
    work(book, ("Shall we swap schemas?", REASON), ("yeah", "OK."), ("yeah go ahead", "Done."))
    assert len(book.search("why do we swap schemas?").hits) == 1


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_a_question_about_something_absent_finds_nothing(request, book, mode):
    if mode == "hybrid":
        request.getfixturevalue("semantic")
    work(book, ("What about the trailing slash?", "It's also dropped."), ("Speed up the import", REASON))
    book.index()
    result = book.search("why did we drop redis")
    assert (result.mode, list(result.hits)) == (mode, [])


def test_a_hit_with_little_of_the_question_is_labelled_weak(book):
    work(book, ("Speed up the import", REASON))
    (weak,) = book.search("does the Kubernetes ingress throttle websocket uploads of the timetable?").hits
    (strong,) = book.search("would a truncate lock the timetable?").hits
    assert (weak.weak, strong.weak) == (True, False)
    assert "weak match" in cite_hit(weak)


def test_the_later_word_comes_first_and_the_earlier_says_so(book):
    first = "We cache the departure boards in Redis. All workers share the cache of departure boards."
    work(book, ("Where should we cache departure boards?", first), session="first")
    later = "I removed Redis. Departure boards are cached in each process instead."
    work(book, ("That is too much to run", later), session="later", day="2026-04-01")
    new, old = book.search("where do we cache departure boards?").hits
    assert (new.session, new.later, old.session, old.later) == ("later", None, "first", new.id)
    assert f"revisited later in [{new.id}]" in cite_hit(old)


def test_a_later_turn_that_changes_nothing_does_not_take_the_lead(book):
    work(book, ("Where should we cache departure boards?", "We cache departure boards in Redis."), session="first")
    work(book, ("Add a logo", "The boards have a logo."), session="later", day="2026-04-01")
    hits = book.search("where do we cache departure boards?").hits
    assert [(hit.session, hit.later) for hit in hits] == [("first", None), ("later", None)]


def test_a_pasted_error_finds_its_fix_and_not_the_turn_with_its_path(book):
    failure = run("go build ./...", ERROR.format(path="internal", line=12), exit=1)
    fix = "It had moved to the accounts package, so I added the import."
    work(book, ("Build it", failure, fix, edit("ledger.go"), run("go build ./..."), "It builds."), session="fixed")
    work(book, ("Where is the checkout?", "It is in /srv/ci_runner7/work/ledger.go."), session="path")
    hit = book.search(ERROR.format(path="/srv/ci_runner7/work", line=981)).hits[0]
    assert hit.session == "fixed"
    assert fix in cite_hit(hit)
    assert book.search("/srv/ci_runner7/work/ledger.go").hits[0].session == "path"


def test_an_error_is_shown_with_its_command(book):
    work(book, ("Build it", run("go build ./...", ERROR.format(path="internal", line=12), exit=1), "It fails."))
    (hit,) = shown(book, "reconcileBalances")
    assert "command (failed, exit 1): go build ./...\n  error: internal/ledger.go" in hit


@pytest.mark.parametrize(
    "error",
    [
        "--- FAIL: TestSync ({n}.25s)",
        "fatal: bad object {n}f3a9c1d2",
        'File "/home/user{n}/app/load.py", line {n}',
        r"C:\Users\user{n}\app\load.ts({n},5): error TS2304",
        "2026-03-0{n} 10:00:0{n} error: dial tcp localhost:808{n}: refused",
        "panic: nil pointer at 0x{n}c000 in goroutine {n}",
    ],
)
def test_an_errors_details_do_not_tell_its_occurrences_apart(error):
    first, second = (without_details(error.format(n=n)) for n in (3, 7))
    assert first == second
    assert re.search("TestSync|bad object|load|refused|nil pointer", first)


def test_a_command_of_many_turns_is_one_hit_but_words_said_twice_are_two(book):
    for session in ("s1", "s2"):
        work(book, ("Check the herons", run("make lighthouse"), "Fine."), session=session)
    assert [len(book.search(word).hits) for word in ("lighthouse", "herons")] == [1, 2]


def test_a_note_is_found_by_its_file_name(book, tmp_path):
    (note := tmp_path / "heron-migration.md").write_text("They leave in October.\n")
    book.import_paths(note)
    assert [hit.text for hit in book.search("heron migration").hits] == ["They leave in October."]


def test_the_command_line_shows_the_text_that_a_model_gets(cli, book):
    work(book, ("Why swap schemas?", run("make schemas"), REASON), title="Faster imports")
    query = "why do we swap schemas?"
    (hit,), screen = book.search(query).hits, " ".join(cli("search", query).stdout.split())
    assert [snippet.text for snippet in hit.snippets if snippet.text not in screen] == []
    (row,) = json.loads(cli("search", query, "--json").stdout)["hits"]
    assert [snippet["text"] for snippet in row["snippets"]] == [snippet.text for snippet in hit.snippets]
    assert (row["title"], "Faster imports" in screen) == ("Faster imports", True)


@given(st.lists(st.sampled_from(["word", "Word", "e.g.", "3.14", ". ", " ", "\n", "\n\n", ":", "# ", "x" * 90])))
def test_sentence_groups_cover_a_text_and_split_no_word(parts):
    text = "".join(parts)
    spans = sentence_groups(text)
    assert "".join(text[start:end] for start, end in spans) == text
    assert all(text[start - 1].isspace() for start, _ in spans[1:])


def test_a_word_before_an_unbroken_run_is_not_left_alone():
    assert cut(f"heron {'語' * 700}", 250)[0][1] > 200


def test_a_change_of_mind_needs_no_cue_if_the_question_asks_how_it_ended(book):
    work(book, ("Which broker for ticket events?", "Ticket events go through RabbitMQ."), session="first")
    later = "RabbitMQ keeps crashing, use NATS for ticket events", "Done. Ticket events go through NATS."
    work(book, later, session="later", day="2026-04-01")
    new, old = book.search("which broker did we end up using for ticket events?").hits
    assert (new.session, new.weak, old.later) == ("later", False, new.id)


def test_a_command_that_is_longer_than_a_passage_is_shown_whole_and_is_no_weak_hit(book):
    command = f"docker run {' '.join(f'--env VAR{number}=value{number}' for number in range(45))} acme/frobnicator"
    work(book, ("Start it", run(command), "Started."))
    assert command in shown(book, "frobnicator")[0]
    assert [hit.weak for hit in book.search("what command did we run for frobnicator?").hits] == [False]


def test_the_question_that_was_just_asked_comes_after_its_answer(book):
    work(book, ("Speed up the import", REASON), session="old")
    work(book, (question := "why do we swap schemas?",), session="now", day="2026-04-01")
    assert [hit.session for hit in book.search(question).hits] == ["old", "now"]


def test_a_hits_own_text_is_the_answer_if_that_matches_too(book):
    work(book, ("Quokka queue?", "We use NATS for all of the quokka events."))
    assert book.search("quokka").hits[0].text == "We use NATS for all of the quokka events."


def test_a_query_of_mere_assent_has_no_strong_hits_by_meaning(semantic, book):
    work(book, ("Speed up the import", run("uv remove redis"), REASON))
    book.index()
    assert all(hit.weak for hit in book.search("ok go ahead").hits)
