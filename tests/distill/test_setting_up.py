"""Choosing a model: it is tried first, servers' differences are found out, and history follows within the cap."""

import json
import os

import pytest

from lorebook.distill import background
from lorebook.distill.evaluation import schema

from support.helpers import load, on_a_terminal, said
from support.mock_distiller import chat, evaluate, respond
from support.mock_services import Service
from support.sessions import work
from support.systems import write_program


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(background, "_PAUSE", 0)


def evaluation(request):
    return json.dumps(evaluate(request.body["messages"][-1]["content"]))


def deepseek(request):
    assert "JSON" in request.body["messages"][0]["content"]
    return chat(evaluation(request))


def gpt_oss(request):
    return {"message": {"content": evaluation(request) if request.body["think"] == "low" else ""}}


@pytest.mark.parametrize(
    ("model", "server"), [("openai:deepseek-chat", deepseek), ("ollama:gpt-oss:20b", gpt_oss), ("ollama:mine", gpt_oss)]
)
def test_a_server_that_takes_requests_another_way_works(cli, book, model, server):
    with Service(server) as service:
        service.declines = lambda request: "json_schema" in request.body.get("response_format", ())
        service.refusal = 400, {"error": {"message": "This response_format type is unavailable now"}}, {}
        cli("distill", "configure", model, "--url", service.url, "--yes")
        cli.turn("We use NATS", "Fine.")
        assert book.distill().entries == 1


def test_no_choice_in_the_schema_is_empty_which_gemini_refuses():
    assert '""' not in json.dumps([schema(), schema(["k3v9q2m7x4ab"])])


def test_a_model_that_does_not_work_is_not_saved(cli, book):
    with Service(lambda _: chat("I would rather not.")) as service:
        arguments = "distill", "configure", "openai:chatty", "--url", service.url, "--yes"
        assert "nothing was changed" in cli(*arguments, status=1).stderr
        assert book.config.distiller == "off"
        cli(*arguments, "--no-check")
        assert (book.config.distiller, len(service.requests)) == ("openai:chatty", 1)


@pytest.fixture
def history(book):
    for day in (1, 3, 2):
        work(book, (f"Fact of day {day}", "Noted."), session=f"s{day}", day=f"2026-03-0{day}")


def distilled(book):
    """Let the background do all that it will."""
    book.timeline()
    while background.run_due(book._core().store, book.config):
        pass
    return sorted(item.text for item in book.export() if item.type == "fact")


def test_history_goes_newest_first_and_leaves_room_for_the_days_own_sessions(cli, book, history):
    with Service(respond) as service:
        book.use_distiller("openai:scripted", url=service.url)
        assert distilled(book) == []
        book.configure("distill-daily-tokens", 30_000)
        service.respond = lambda request: respond(request) | {"usage": {"prompt_tokens": 10_000}}
        book.use_distiller("openai:scripted", url=service.url, history=True)
        assert (distilled(book), book.status().backlog.stalled) == (["Fact of day 2", "Fact of day 3"], False)
        cli.turn("Fact of today", "Noted.", session="today")
        cli.hook("claude", "SessionEnd", session="today")
        assert distilled(book) == ["Fact of day 2", "Fact of day 3", "Fact of today"]


def test_history_waits_after_a_failure(book, history):
    with Service(lambda _: chat("Please sign in.")) as service:
        book.use_distiller("openai:scripted", url=service.url, history=True)
        assert (distilled(book), book.status().backlog.set_aside) == ([], 2)


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A `claude` that answers as the model would, and leaves a mark."""
    answer = {"structured_output": {"entries": [], "dispositions": []}, "usage": {"output_tokens": 1}}
    (program := tmp_path / "host/claude").parent.mkdir()
    write_program(program, f"open({str(tmp_path / 'asked')!r}, 'w')\nprint({json.dumps(answer)!r})\n")
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return tmp_path / "asked"


@pytest.mark.parametrize(("typed", "distiller"), [("y", "claude:haiku"), ("", "off")])
def test_init_asks_with_the_estimate_the_cap_and_the_way_to_stop(book, history, host, typed, distiller):
    screen = on_a_terminal("init", "--persona", "default", typed=f"n\nn\n{typed}\n")
    estimate = book.estimate_history().estimated_tokens
    assert all(part in screen for part in (f"about {estimate:,} tokens", "300,000 tokens a day", "configure off"))
    assert (book.config.distiller, book.owner().history, host.exists()) == (distiller, bool(typed), bool(typed))


def test_yes_alone_spends_nothing_and_says_what_waits(cli, book, history, host):
    assert "6 messages wait" in cli("init", "--yes").stdout
    assert (book.config.distiller, host.exists()) == ("off", False)
    assert "distill configure" in cli("status").stdout
    assert any("6 messages" in finding.detail for finding in book.doctor() if finding.check == "distill")


def test_history_takes_no_import_and_outlasts_the_failed_trial_of_another_model(cli, book, history):
    load(book, said("Imported", "Noted"))
    with Service(respond) as service, Service(lambda _: chat("No.")) as other:
        book.use_distiller("openai:scripted", url=service.url, history=True)
        assert book.distill(all=True, dry_run=True).messages == book.estimate_history().messages == 6
        cli("distill", "configure", "openai:typo", "--url", other.url, "--yes", status=1)
        assert len(distilled(book)) == 3
