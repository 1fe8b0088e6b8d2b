"""Distilling with a model, which is scripted here."""

import json
import os
import subprocess
import sys

import pytest

from lorebook import Lorebook, Refused
from lorebook.base import limits
from lorebook.distill import background
from lorebook.distill.evaluation import schema
from lorebook.distill.models.services import SERVICES

from support.environment import COMMAND, ROOT, scratch_environment, tools_folder
from support.helpers import eventually, load, said, texts
from support.mock_distiller import chat, evaluate, message, respond
from support.mock_services import Service
from support.systems import write_program


@pytest.fixture
def service(book, monkeypatch):
    monkeypatch.setattr(background, "_PAUSE", 0)
    with Service(respond) as service:
        book.use_distiller("openai:scripted", url=service.url)
        yield service


def facts(book):
    return sorted(texts(book.search(type="fact", all=True, limit=99).hits))


def history(book, count):
    load(
        book,
        *(
            said(f"Fact {number}", "Noted.", session=f"s{number}", day=f"2026-03-0{number + 1}")
            for number in range(count)
        ),
    )


def run(book, **options):
    return book.distill(**{"since": "2026-01-01", "all": True} | options)


def run_due(book):
    book.timeline()
    return background.run_due(book._core().store, book.config)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama"])
def test_each_service_distills_and_a_second_run_costs_nothing(cli, book, service, provider):
    cli("distill", "configure", f"{provider}:scripted", "--url", service.url, "--yes")
    assert len(service.requests) == 1  # The trial.
    cli.turn("We use NATS", "Fine.")
    assert cli.json("distill").items() >= {"applied": 1, "entries": 1, "tokens": 1000}.items()
    assert cli.json("distill").items() >= {"batches": 0, "tokens": 0}.items()
    assert (facts(book), len(service.requests)) == (["We use NATS"], 2)
    (day,) = cli.json("distill", "usage")["usage"]
    assert (day["model"], day["calls"], day["input_tokens"]) == (f"{provider}:scripted", 2, 1800)


def test_nothing_is_spent_without_consent_and_a_dry_run_only_estimates(cli, book):
    history(book, 2)
    assert "distill configure" in cli("distill", status=1).stderr
    assert "--yes" in cli("distill", "configure", "claude", status=1).stderr
    report = run(book, dry_run=True)
    assert (report.batches, report.messages, book.usage()) == (2, 4, [])
    assert 1000 < report.estimated_tokens < 5000


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ((200, chat("Here is what I found: nothing much."), {}), "not JSON"),
        ((200, chat('{"entries": [{"type": "fa'), {}), "cut off"),
        ((200, chat(json.dumps(schema())), {}), "no lists"),
        ((429, {"error": {"message": "Slow down"}}, {"Retry-After": "3600"}), "429"),
        ((200, {"unexpected": True}, {}), "unknown shape"),
    ],
)
def test_a_bad_batch_is_set_aside_visibly_blocks_no_other_and_can_be_retried(cli, book, service, failure, cause):
    cli.turn("Fact 0", "Noted.", session="s0")
    cli.turn("Fact 1", "Noted.", session="s1", turn="t2")
    service.failures = [failure] * background.ATTEMPTS
    report = book.distill()
    assert cause in report.set_aside[0]
    assert (facts(book), book.status().backlog.set_aside, book.distill().batches) == (["Fact 0"], 2, 0)
    assert "Distillation is stalled" in book.brief().text
    assert any(cause in finding.detail for finding in book.doctor())
    assert book.distill(retry=True).applied == 1
    assert (facts(book), book.status().backlog.stalled) == (["Fact 0", "Fact 1"], False)


def test_a_missing_command_stops_the_run_early_and_loses_nothing(book, service):
    history(book, 5)
    book.use_distiller("claude")
    report = run(book)
    assert ("cannot be run" in report.set_aside[0], len(report.set_aside), report.tokens) == (True, 3, 0)
    book.use_distiller("openai:scripted", url=service.url)
    assert run(book, retry=True).applied == 5


def test_the_cap_holds(book, service):
    history(book, 9)
    book.configure("distill-daily-tokens", 9000)
    report = run(book)
    assert "daily cap" in report.stopped
    assert 0 < report.tokens == 1000 * len(service.requests) <= 9000
    assert run(book).tokens == 0


def test_by_itself_it_waits_for_a_session_to_end_compact_or_go_idle(cli, book, service, monkeypatch):
    history(book, 1)
    for session in ("ended", "compacted", "idle"):
        cli.turn(f"Said in {session}", "Fine.", session=session, turn=session)
    assert run_due(book) is None
    cli.hook("claude", "SessionEnd", session="ended")
    cli.hook("claude", "SessionStart", session="compacted", source="compact")
    assert run_due(book).applied == 2
    monkeypatch.setattr(background.batches, "IDLE", 0)
    monkeypatch.setattr(limits, "CALLS_AN_HOUR", 2)
    assert "in the last hour" in run_due(book).stopped
    monkeypatch.setattr(limits, "CALLS_AN_HOUR", 3)
    run_due(book)
    assert facts(book) == ["Said in compacted", "Said in ended", "Said in idle"]


def test_the_worker_distills_when_a_session_ends(cli, worker, book, service):
    cli.turn("We use NATS", "Fine.")
    cli.hook("claude", "SessionEnd")
    eventually(lambda: facts(book) == ["We use NATS"])


def test_only_the_machine_that_captured_a_turn_distills_it(cli, book, service, tmp_path):
    cli.turn("We use NATS", "Fine.")
    book.timeline()
    log = book._core().store.log
    with Lorebook.open(tmp_path / "other") as other:
        other.use_distiller("openai:scripted", url=service.url)
        theirs = other._core().store.log
        with theirs.transaction():
            theirs.receive(log.between(0, log.head()))
            theirs.database.run("UPDATE events SET body = json_set(body, '$.time', 0) WHERE kind = 'owner.changed'")
        other.index(rebuild=True)
        assert (len(other.timeline(all=True)), other.distill(all=True).batches) == (2, 0)
    assert book.distill().batches == 1


def test_each_turn_has_one_owner_and_switching_back_loses_nothing(cli, book):
    def offered():
        return [one["text"] for one in json.loads(book.pending().episode or '{"messages": []}')["messages"]]

    cli.turn("Before", "1")
    with Service(respond) as service:
        book.use_distiller("openai:scripted", url=service.url)
        cli.turn("During", "2", turn="t2")
        assert offered() == ["Before", "1"]
        book.distill()
        cli.turn("Left over", "3", turn="t3")
        assert book.owner("foreground").owner == "foreground"
        assert book.distill().batches == 0
    assert (facts(book), offered()) == (["During"], ["Before", "1", "Left over", "3"])
    book.use_distiller("off")
    with pytest.raises(Refused):
        book.owner("background")


CRASHING = """
import os, sys
from lorebook import Lorebook
from lorebook.store.database import Database
run, commits = Database.run, iter(range(int(sys.argv[1]), -1, -1))
def dying(self, sql, *values):
    if sql == "COMMIT" and next(commits) == 0:
        os._exit(9)
    run(self, sql, *values)
Database.run = dying
Lorebook.open().distill(since="2026-01-01", all=True)
"""


def test_a_crash_at_any_commit_gives_the_same_entries(book, service, tmp_path):
    outcomes = []
    for commit in range(99):
        with Lorebook.open(tmp_path / f"home{commit}") as fresh:
            fresh.config.set({"distiller": "openai:scripted", "distiller-url": service.url, "embedder": "off"})
            history(fresh, 1)
            fresh.owner()
            crash = subprocess.run(
                [sys.executable, "-c", CRASHING, str(commit)], env=os.environ | {"LOREBOOK_HOME": str(fresh.home)}
            )
            run(fresh)
            outcomes.append([hit.text for hit in fresh.search(type="entry", all=True).hits])
        if crash.returncode == 0:
            break
    assert len(outcomes) > 6
    assert outcomes == [["Fact 0"]] * len(outcomes)


def stand_in(script, host="claude"):
    write_program(tools_folder() / host, script)


def test_a_command_that_clears_its_environment_and_calls_back_starts_nothing(book, home, service):
    stand_in(f"""
import json, os, subprocess
bare = {scratch_environment(home.parent) | {"LOREBOOK_WORKER": "off"}!r}
payload = {{"hook_event_name": "Stop", "session_id": "child", "cwd": os.getcwd()}}
payload |= {{"prompt_id": "c", "last_assistant_message": "Hi"}}
subprocess.run([{COMMAND!r}, "hook", "claude"], input=json.dumps(payload), text=True, env=bare)
distill = [{COMMAND!r}, "distill", "--all", "--since", "2026-01-01"]
again = subprocess.run(distill, env=bare, capture_output=True, text=True)
print(json.dumps({{"entries": [], "dispositions": [], "summary": again.stderr}}))
""")
    history(book, 1)
    book.use_distiller("claude")
    assert run(book).applied == 1
    assert "running already" in book.search(type="session_summary").hits[0].text
    assert (book.usage()[0].calls, book.status().messages) == (1, 2)


def test_a_command_that_hangs_is_ended_and_its_tokens_count(book, service):
    stand_in("import time; time.sleep(600)")
    book.configure("distill-timeout", 1)
    history(book, 1)
    book.use_distiller("claude")
    report = run(book)
    assert "took more than" in report.set_aside[0]
    assert report.tokens > 0


@pytest.mark.parametrize(
    ("host", "output"),
    [
        ("claude", {"usage": "0 " * 200, "is_error": True, "result": "No credit", "uuid": "0" * 200}),
        ("codex", {"type": "turn.failed", "error": {"message": "No credit"}}),
        ("gemini", {"session_id": "s", "error": {"type": "Error", "message": "No credit", "code": 400}}),
    ],
)
def test_a_command_that_fails_gives_its_cause_and_leaves_no_file(book, service, tmp_path, monkeypatch, host, output):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = f"""
import os, sys
open(os.environ["TMPDIR"] + "/report.json", "w").write(sys.stdin.read())
print({json.dumps(output)!r})
sys.exit("A warning. " * 50)
"""
    stand_in(script, host)
    history(book, 1)
    book.use_distiller(host)
    assert f"`{host}` failed: No credit. " in run(book).set_aside[0]
    assert not list(tmp_path.rglob("report.json"))


def test_codex_may_answer_with_any_character(book, service):
    text = json.dumps({"entries": [], "dispositions": [], "summary": "One\u2028two"}, ensure_ascii=False)
    events = [{"item": {"type": "agent_message", "text": text}}, {"usage": {"input_tokens": 7, "output_tokens": 2}}]
    lines = "\n".join(json.dumps(event, ensure_ascii=False) for event in events)
    stand_in(f"import sys; sys.stdout.buffer.write({lines.encode()!r})", "codex")
    history(book, 1)
    book.use_distiller("codex")
    report = run(book)
    assert (report.applied, report.tokens) == (1, 9)


def test_bench_scores_a_models_extraction(cli, service):
    report = cli.json("bench", ROOT / "benchmarks" / "extraction.jsonl")
    assert report.items() >= {"conversations": 16, "failed": 0, "expected": 18, "tokens": 16_000}.items()
    # Keeping every prompt as a fact finds a few of the memories, among much junk.
    assert 0 < report["precision"] < report["recall"] < 1


def test_a_service_that_reports_no_tokens_is_booked_by_estimate(book, service):
    history(book, 1)
    parts = [{"type": "text", "text": '<think>{"hm"} {x}</think> {"entries": [], "dispositions": []}'}]
    service.failures = [(200, chat(parts) | {"usage": {"prompt_tokens": 0}}, {})]
    report = run(book)
    assert (report.applied, report.tokens > 500) == (1, True)


def test_turning_the_model_off_stops_a_run(book, service):
    def respond_and_turn_off(request):
        Lorebook.open().use_distiller("off")
        return respond(request)

    history(book, 3)
    service.respond = respond_and_turn_off
    assert ("turned off" in run(book).stopped, len(service.requests)) == (True, 1)


def test_the_schema_is_bounded_until_a_server_refuses_that(book, service):
    service.failures = [(400, {"error": {"message": "Invalid schema: maxLength is not permitted"}}, {})]
    load(book, said("We use NATS", "Noted"))
    assert book.distill(since="2026-01-01", all=True).entries == 1
    first, second = (json.dumps(request.body["response_format"]) for request in service.requests)
    assert all(word in first for word in ("maxLength", "maxItems", book.timeline()[0].id))
    assert "max" not in second


@pytest.mark.parametrize(
    ("provider", "answer", "cause"),
    [
        ("anthropic", message("max_tokens"), "cut off"),
        ("anthropic", message("refusal"), "refusal"),
        ("anthropic", message("schema_enforcement_failed", {"type": "text", "text": "{}"}), "schema_enforcement"),
        ("openai", {"choices": [{"message": {"content": None}, "finish_reason": "length"}]}, "cut off"),
        ("openai", {"choices": [{"message": {"content": None, "refusal": "I cannot."}}]}, "refusal"),
        ("ollama", {"message": {"content": "", "thinking": "Hm"}, "done_reason": "length"}, "cut off"),
    ],
)
def test_why_a_model_stopped_is_named(book, service, provider, answer, cause):
    history(book, 1)
    book.use_distiller(f"{provider}:scripted", url=service.url)
    service.respond = lambda request: answer
    assert cause in run(book).set_aside[0]


def output_limits(service):
    return [{key: value for key, value in one.body.items() if key.startswith("max")} for one in service.requests]


def test_the_output_limit_has_the_name_that_a_server_knows(book, service):
    history(book, 2)
    service.failures = [(400, {"error": {"message": "Use 'max_completion_tokens' instead."}}, {})]
    assert (run(book).applied, book.usage()[0].failed) == (2, 0)
    assert output_limits(service) == [{"max_tokens": 4000}, *[{"max_completion_tokens": 4000}] * 2]


@pytest.mark.parametrize(("provider", "name"), [("openai", "max_completion_tokens"), ("anthropic", "max_tokens")])
def test_a_vendors_model_has_room_to_think(book, service, monkeypatch, provider, name):
    monkeypatch.setattr(SERVICES[provider], "default_url", service.url)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "made-up-key")
    history(book, 1)
    book.use_distiller(f"{provider}:scripted", url=service.url)
    assert (run(book).applied, output_limits(service)) == (1, [{name: 16_000}])


def test_ollamas_context_holds_a_batch_in_any_script(book, service):
    load(
        book,
        said("We use NATS", "Noted", session="short", day="2026-03-02"),
        said(*["記憶" * 1900] * 28, session="long"),
    )
    for number in range(20):
        book.remember(f"{number} {'記憶' * 200}", domain="personal")
    book.use_distiller("ollama:scripted", url=service.url)
    run(book)
    assert {request.body["options"]["num_ctx"] for request in service.requests} == {16_384, 32_768}


def test_the_case_of_a_fixed_value_does_not_matter(book, service):
    def capitalised(request):
        text = json.dumps(evaluate(request.body["messages"][-1]["content"]))
        return chat(text.replace('"fact"', '"Fact"').replace('"user"', '"User"'))

    history(book, 1)
    service.respond = capitalised
    assert (run(book).entries, facts(book)) == (1, ["Fact 0"])


def test_an_unknown_model_in_the_settings_file_is_named_with_the_choices(cli, home):
    (home / "config.toml").write_text('embedder = "off"\ndistiller = "banana"\n')
    expected = "distiller must be off, claude, codex or gemini, or PROVIDER:MODEL"
    assert expected in cli("doctor", status=1).stdout
    assert expected in cli("config", "get", "distiller", status=1).stderr
    assert expected in cli("config", "set", "distiller", "offbeat", status=1).stderr
