"""The clock jumps by years, under running processes, and is put right again."""

from pathlib import Path

import pytest
from scene import Model, processes

from lorebook.distill.background import run_due

from support.helpers import eventually, found, texts

YEARS = pytest.mark.parametrize("days", [3650, -3650], ids=["forwards", "backwards"])


@pytest.fixture
def set_clock(home, tmp_path, monkeypatch):
    """For the processes that a test starts, also those that are running."""

    def set_clock(days):
        (draft := tmp_path / "days.new").write_text(str(days))
        draft.replace(tmp_path / "days")

    set_clock(0)
    monkeypatch.setenv("SOAK_CLOCK", str(tmp_path / "days"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("clock")))
    return set_clock


@YEARS
def test_a_jump_loses_nothing_the_later_word_wins_and_the_worker_leaves(cli, worker, set_clock, tmp_path, days):
    entry = cli.json("remember", "heron 0")["id"]
    eventually(lambda: cli.json("worker", "status")["running"])
    for step, offset in enumerate((days, 0), 1):
        set_clock(offset)
        cli.turn(f"Question {step}", f"Answer {step}", turn=f"t{step}")
        entry = cli.json("correct", entry, f"heron {step}")["id"]
        cli("exclude", *["--remove"] * (step - 1), tmp_path / "bin")
        assert bool(cli.json("status")["excluded"]) == (step == 1)
        assert [hit["text"] for hit in cli.json("search", "heron")["hits"]] == [f"heron {step}"]
    messages = cli.json("timeline")["messages"]
    assert sorted(one["text"] for one in messages) == ["Answer 1", "Answer 2", "Question 1", "Question 2"]
    assert int(messages[-1]["time"][:4]) - int(messages[0]["time"][:4]) >= 9
    cli("config", "set", "worker-idle", 1)
    set_clock(-abs(days))
    eventually(lambda: not processes(tmp_path))


@YEARS
def test_the_latest_backup_is_the_one_made_last(book, home, clock, days):
    made = []
    for day, jump in enumerate((0, days, *[1] * 7, -days, 1, 1)):
        clock(jump)
        book.remember(f"Day {day}")
        made.append(book.maintain().backup)
    assert set(home.glob("backups/*-daily.db")) == set(made[-7:])
    assert book.restore().backup == made[-1]


def test_a_session_from_the_future_is_distilled(cli, book, set_clock):
    with Model() as model:
        book.use_distiller("openai:mock", url=model.url)
        set_clock(3650)
        cli.turn("We use NATS", "Fine.")
        book.timeline()
        run_due(book._core().store, book.config)
    assert found(book, "nats", type="fact") == ["We use NATS"]


def test_calls_in_the_future_do_not_use_up_every_day_until_then(cli, book, set_clock):
    with Model() as model:
        book.use_distiller("openai:mock", url=model.url)
        cli.turn("We use NATS", "Fine.")
        set_clock(3650)
        assert cli.json("distill")["tokens"] == 1000
    assert book.status().tokens_today == 0


def test_a_pause_that_ended_in_the_future_is_over(cli, book, set_clock):
    cli("pause")
    set_clock(3650)
    cli("resume")
    set_clock(0)
    cli.turn("Hello", "Hi")
    assert texts(book.timeline()) == ["Hello", "Hi"]
