from datetime import UTC, date, datetime, timedelta

import pytest

from lorebook.base.times import to_datetime
from lorebook.search.dates import periods

from support.helpers import found, load, said

NOW = datetime(2026, 4, 15, 10)  # A Wednesday.


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("what broke yesterday?", "2026-04-14", "2026-04-14"),
        ("this morning", "2026-04-15", "2026-04-15"),
        ("last week", "2026-04-06", "2026-04-12"),
        ("the past week", "2026-04-08", "2026-04-15"),
        ("last Wednesday", "2026-04-08", "2026-04-08"),
        ("on monday", "2026-04-13", "2026-04-13"),
        ("three days ago", "2026-04-12", "2026-04-12"),
        ("a month ago", "2026-03-01", "2026-03-31"),
        ("last year", "2025-01-01", "2025-12-31"),
        ("in March", "2026-03-01", "2026-03-31"),
        ("in december", "2025-12-01", "2025-12-31"),
        ("on 8th of May, 2023", "2023-05-08", "2023-05-08"),
        ("Feb 3", "2026-02-03", "2026-02-03"),
        ("on 2026-03-02", "2026-03-02", "2026-03-02"),
        ("back in 2024", "2024-01-01", "2024-12-31"),
    ],
)
def test_a_query_names_a_time(home, text, first, last):
    since, until = periods(text, NOW)[0]
    assert (f"{to_datetime(since):%F}", f"{to_datetime(until - 1):%F}") == (first, last)


@pytest.mark.parametrize(
    "text", ["May I march on?", "ask Jan", "2026.4.10", "DEC-2024", "February 31", "999 years ago"]
)
def test_what_only_looks_like_a_time_is_none(home, text):
    assert periods(text, NOW) == []


def test_a_named_time_picks_among_equals_and_recency_otherwise(book):
    load(
        book,
        *(said(f"The deploy failed {month}", session=month, day=f"2025-{month}-10") for month in ("02", "03", "09")),
    )
    assert found(book, "which deploy failed in March?")[0].endswith("03")
    assert [text[-2:] for text in found(book, "which deploy failed?")] == ["09", "03", "02"]


def test_a_time_alone_finds_what_was_said_then(book):
    yesterday = date.today() - timedelta(1)
    load(book, said("Moved the queue", day=yesterday), said("Renamed a table", session="old"))
    assert found(book, "what did we do yesterday?") == ["Moved the queue"]


def test_an_old_exact_match_is_not_buried_by_many_recent_near_ones(book):
    recent = [f"I think my retry limit for the user id loader is {number}" for number in range(400)]
    load(book, said("ok", "It lives in load_user_id.", day="2019-01-01"))
    load(book, said(*recent, session="new", day=f"{datetime.now(UTC):%F}"))
    for query in ("load_user_id", "what is the retry limit of load_user_id?"):
        assert found(book, query)[0] == "It lives in load_user_id."


def test_an_answer_is_found_by_the_words_of_its_question_but_a_look_up_wants_its_own(book):
    load(book, said("Which queue should we use?", "NATS, since it is small.", "Fine.", "Bye.", "Bye now."))
    assert "NATS, since it is small." in found(book, "which queue did we choose?")
    assert found(book, "queue") == ["Which queue should we use?"]


def test_a_late_arrival_takes_its_place_among_its_neighbours(book):
    rows = [row | {"time": 1_700_000_000 + row["id"]} for row in said("Which queue?", "NATS.", "x", "b", "c", "d")]
    load(book, rows[:1], rows[2:])
    load(book, rows[1:2])
    assert sorted(found(book, "which queue?")) == ["NATS.", "Which queue?", "x"]


def test_a_name_says_who_spoke(book):
    load(book, *(said("I adopted a greyhound", session=name, speaker=name) for name in ("Ada Byron", "Sam", "Kim")))
    assert [book.search(f"what did {name} adopt?").hits[0].speaker for name in ("Ada", "Sam")] == ["Ada Byron", "Sam"]


def test_one_huge_message_does_not_crowd_out_the_rest(book):
    load(book, said("heron heron heron. " * 20_000), said("Once, long ago and far away, a heron", session="other"))
    assert len(found(book, "heron")) == 2


def test_explain_shows_the_signals_that_make_up_the_score(cli, book):
    load(book, said("Which queue should we use?", "NATS."))
    hit = cli.json("search", "which queue?", "--explain")["hits"][0]
    assert hit["score"] == pytest.approx(sum(hit["signals"].values()), abs=0.01)
    assert min(hit["signals"][name] for name in ("words", "context", "session")) > 0
    assert "words +" in cli("search", "which queue?", "--explain").stdout


def test_a_product_name_or_a_year_alone_does_not_decide(book):
    answer = "Push notifications fail because the certificate expired."
    load(book, said("I cracked my iPhone screen.", session="lunch"), said(answer))
    assert found(book, "why do push notifications fail on iPhone?")[0] == answer
    assert found(book, "unicorn taxidermy 2026") == found(book, "APRİL 5") == []
