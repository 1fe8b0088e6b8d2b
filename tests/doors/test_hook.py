import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from lorebook import Lorebook
from lorebook.store.database import Database

from support.environment import COMMAND, SAMPLES
from support.helpers import claude_turn, files_holding, found, git, repository, texts, write_lines
from support.systems import resource_limits

HOSTS = ["claude", "codex", "gemini"]

BRIEFED_AT = {"claude": ["SessionStart", "SubagentStart"], "codex": ["SessionStart"], "gemini": ["BeforeAgent"]}


def failures(cli):
    return [finding["detail"] for finding in cli.json("doctor")["findings"] if finding["check"] == "failures"]


def test_a_turn_is_stored_whole_with_its_circumstances(cli, book):
    git(repository(Path.cwd()), "checkout", "-b", "retry-limits")
    prompt = "A long prompt. " * 5000 + "The end."
    cli.turn(prompt, "Done.")
    asked, answered = book.timeline()
    assert (asked.text, asked.role, answered.text, answered.role) == (prompt, "user", "Done.", "assistant")
    assert (asked.host, asked.session, asked.ref, asked.branch) == ("claude", "s1", "t1", "retry-limits")
    assert asked.domain == book.view.domain
    assert abs(asked.time - datetime.now(UTC)) < timedelta(minutes=5)


def test_the_next_host_is_told_where_the_work_stopped(cli):
    cli.turn("Which queue do we use?", "We settled on NATS.")
    briefing = cli.hook("codex", "SessionStart", session="s2", source="startup")
    assert "We settled on NATS." in briefing
    assert "We settled on NATS." not in cli.hook("codex", "SessionStart", session="s3", cwd="/elsewhere/api")


def test_a_reply_that_has_not_reached_the_transcript_comes_from_the_payload(cli, book, tmp_path):
    rows = claude_turn("t1", "Indentation?", "Let me check.", "Tabs.", cwd=Path.cwd())
    transcript = write_lines(tmp_path / "s1.jsonl", rows[:-1])
    cli.turn("Indentation?", "Tabs.", transcript_path=str(transcript))
    assert texts(book.timeline()) == ["Indentation?", "Let me check.\n\nTabs."]
    report = book.import_paths([write_lines(transcript, rows)])
    assert (report.added, report.updated) == (0, 0)


def test_an_interrupted_turn_comes_from_the_transcript(cli, book, tmp_path):
    rows = claude_turn("t1", "Start.", "Started.", cwd=Path.cwd())
    transcript = write_lines(tmp_path / "s1.jsonl", rows)
    cli.turn("Start.", "Started.", transcript_path=str(transcript))
    book.timeline()
    write_lines(transcript, rows + claude_turn("t2", "Write an essay.", "It begins", cwd=Path.cwd()))
    cli.hook("claude", "SessionEnd", transcript_path=str(transcript))
    assert texts(book.timeline()) == ["Start.", "Started.", "Write an essay.", "It begins"]


def test_a_backfill_never_reassigns_a_captured_turn(cli, book, tmp_path):
    cli("persona", "create", "wren")
    cli.turn("Hello", "Hi", env={"LOREBOOK_PERSONA": "wren"})
    book.import_paths([write_lines(tmp_path / "s1.jsonl", claude_turn("t1", "Hello", "Well.", "Hi", cwd=tmp_path))])
    assert book.timeline(all=True) == []
    assert texts(Lorebook.open(persona="wren").timeline()) == ["Hello", "Well.\n\nHi"]


def test_a_forgotten_provisional_turn_stays_forgotten_when_its_transcript_comes(cli, book):
    session = "7dc3ba9f-f8ec-49d9-b9fc-31f9a789fdd5"
    cli.hook("gemini", "AfterAgent", session=session, prompt="New topic.", prompt_response="Fresh start.")
    book.forget(book.timeline()[0].id)
    book.import_paths([SAMPLES / "gemini" / "cleared"])
    assert texts(book.timeline(all=True)) == ["Fresh start."]


def test_injected_text_and_file_contents_never_reach_the_disk(cli, book, home):
    book.remember("the heron stands still")
    briefing = book.brief().text
    prompt = f"<hook_context>{briefing}</hook_context>\n\nRead @a.txt\n--- Content from referenced files ---\nMilk"
    cli.hook("gemini", "AfterAgent", prompt=prompt, prompt_response=f"I was told: {briefing}")
    assert not files_holding(home, "Milk")
    assert texts(book.timeline()) == ["Read @a.txt", "I was told:"]


@pytest.mark.parametrize(
    "payload",
    sorted(path for host in HOSTS for path in SAMPLES.glob(f"{host}/hooks/*.json")),
    ids=lambda path: "-".join(path.parts[-3::2]),
)
def test_every_recorded_payload_is_understood(cli, home, payload):
    output = cli("hook", payload.parts[-3], input=payload.read_text()).stdout
    event = json.loads(payload.read_text())["hook_event_name"]
    assert not (home / "trace.jsonl").exists()
    if event in BRIEFED_AT[payload.parts[-3]]:
        answer = json.loads(output)["hookSpecificOutput"]
        assert answer["hookEventName"] == event
        assert answer["additionalContext"].startswith("[lorebook:briefing]")
    else:
        assert output == ""


@pytest.mark.parametrize("garbage", [b"", b"not json", b"[1, 2]", b"{}", b"\xff\x00\xfe", b"[" * 100_000], ids=range(6))
def test_garbage_exits_zero_and_leaves_a_trace(cli, garbage):
    done = subprocess.run([COMMAND, "hook", "claude"], input=garbage, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")
    assert "claude hook" in failures(cli)[0]


@pytest.mark.parametrize("arguments", [[], ["nonesuch"], ["claude", "--nonesuch"]])
def test_wrong_arguments_never_block_a_prompt(cli, arguments):
    assert cli("hook", *arguments, input="{}").stdout == ""
    assert failures(cli)


def test_a_hook_whose_input_never_ends_gives_up(cli):
    with subprocess.Popen([COMMAND, "hook", "claude"], stdin=subprocess.PIPE) as hook:
        assert hook.wait(60) == 0
    assert "gave up" in failures(cli)[0]


def test_a_full_disk_exits_zero_and_leaves_a_trace(cli, home):
    resource = resource_limits()

    def forbid_writing():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    payload = (SAMPLES / "claude" / "hooks" / "Stop.json").read_bytes()
    done = subprocess.run([COMMAND, "hook", "claude"], input=payload, capture_output=True, preexec_fn=forbid_writing)
    assert (done.returncode, done.stdout) == (0, b"")
    assert list((home / "inbox").iterdir()) == []
    assert "disk was probably full" in failures(cli)[0]


def test_a_locked_log_delays_a_turn_and_still_briefs(cli, book, home):
    book.remember("the heron stands still")
    book.brief()
    with Database(str(home / "log.db"), durable=True).transaction():
        cli.turn("Hello", "Hi")
        assert "heron" in cli.hook("codex", "SessionStart", session="s2")
        assert "# Soul" in cli.hook("codex", "SessionStart", session="s3", cwd="/never/seen")
        assert "still waiting" in cli("search", "heron").stderr
    assert texts(book.timeline()) == ["Hello", "Hi"]
    assert "locked" in failures(cli)[0]


def test_an_unreadable_record_is_set_aside_and_holds_up_nothing(cli, book, home):
    cli.turn("Hello", "Hi")
    (home / "inbox" / "0.json").write_text('{"torn')
    assert texts(book.timeline()) == ["Hello", "Hi"]
    assert [path.name for path in (home / "inbox").iterdir()] == ["0.json.rejected"]


@pytest.mark.parametrize("host", HOSTS)
def test_capture_loads_nothing_slow(home, host):
    payload = next((SAMPLES / host / "hooks").glob("AfterAgent.json" if host == "gemini" else "Stop.json"))
    command = [sys.executable, "-X", "importtime", COMMAND, "hook", host]
    report = subprocess.run(command, input=payload.read_bytes(), capture_output=True).stderr.decode()
    loaded = {line.rpartition("|")[2].strip() for line in report.partition("| site")[2].splitlines()}
    assert "lorebook.capture.inbox" in loaded
    assert not loaded & {"typing", "dataclasses", "pathlib", "socket", "click", "apsw", "tomllib", "subprocess"}


def test_paused_turns_stay_out_even_of_a_later_backfill(cli, book, home, tmp_path):
    rows = claude_turn("t1", "before", "ok", cwd=Path.cwd())
    cli("pause")
    rows += claude_turn("t2", "off the record", "noted", cwd=Path.cwd())
    cli.turn("off the record", "noted", turn="t2")
    rows += claude_turn("t3", "asked off the record", "answered after resuming", cwd=Path.cwd())
    assert cli.json("status")["paused"]
    cli("resume")
    transcript = write_lines(tmp_path / "s1.jsonl", rows + claude_turn("t4", "after", "fine", cwd=Path.cwd()))
    late = {"prompt_id": "t3", "last_assistant_message": "answered after resuming"}
    cli.hook("claude", "Stop", transcript_path=str(transcript), **late)
    assert book.import_paths([transcript]).skipped == {"said while capture was paused": 4}
    assert texts(book.timeline()) == ["before", "ok", "after", "fine"]
    assert not files_holding(home, "off the record")


def test_the_log_decides_when_the_hooks_copy_of_a_pause_is_lost(cli, book, home):
    cli("pause")
    (home / "run" / "paused.json").unlink()
    cli.turn("off the record", "noted")
    assert book.timeline() == []


def test_an_excluded_folder_stays_out_with_its_past_and_its_subfolders(cli, book, home, tmp_path):
    secret, neighbour = home.parent / "client", home.parent / "client-site"
    (secret / "src").mkdir(parents=True)
    rows = claude_turn("t0", "old", cwd=secret)
    cli("exclude", secret)
    book.import_paths(write_lines(tmp_path / "s2.jsonl", claude_turn("t1", "nearby", cwd=neighbour, session="s2")))
    cli.turn("confidential", "yes", turn="t2", cwd=str(secret / "src"))
    transcript = write_lines(tmp_path / "s1.jsonl", rows + claude_turn("t2", "confidential", cwd=neighbour))
    assert book.import_paths([transcript]).skipped == {"in an excluded folder": 2}
    assert cli.json("status")["excluded"] == [str(secret)]
    cli("exclude", secret, "--remove")
    book.import_paths([transcript])
    assert sorted(texts(book.timeline(all=True))) == ["nearby", "old"]
    assert not files_holding(home, "confidential")


def test_a_repository_can_turn_capture_off(cli, book, home, tmp_path):
    Path(".lorebook.toml").write_text("capture = false\n")
    cli.turn("confidential", "yes")
    book.import_paths([write_lines(tmp_path / "s1.jsonl", claude_turn("t1", "confidential", cwd=Path.cwd() / "src"))])
    assert not files_holding(home, "confidential")


def test_an_awkward_home_and_locale_work(cli, worker, home, monkeypatch):
    awkward = home.parent / "Zoë's files" / ("long name " * 15).strip()
    monkeypatch.setenv("LOREBOOK_HOME", str(awkward))
    latin = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "HF_HUB_CACHE": os.devnull}
    try:
        cli.turn("日本語も大丈夫?", "はい 🙂", env=latin)
        assert "はい 🙂" in cli.hook("codex", "SessionStart", session="s2", env=latin)
        assert cli.json("timeline", **latin)["messages"][1]["text"] == "はい 🙂"
        assert found(Lorebook.open(), "大丈夫") == ["日本語も大丈夫?"]
        assert cli.json("worker", "status")["running"]
    finally:
        cli("worker", "stop")


def test_a_session_keeps_its_persona_when_the_default_changes(cli, book):
    cli("persona", "create", "wren")
    cli.hook("claude", "SessionStart", source="startup")
    cli("config", "set", "default-persona", "wren")
    cli.turn("Hello", "Hi")
    assert texts(Lorebook.open(persona="default").timeline()) == ["Hello", "Hi"]


def test_a_forgotten_session_stays_out_of_a_backfill_but_can_go_on(cli, book, tmp_path):
    rows = claude_turn("t1", "Write an essay.", "It begins", cwd=Path.cwd())
    cli.hook("claude", "UserPromptSubmit", prompt="Write an essay.", prompt_id="t1")
    book.forget("session:s1")
    book.import_paths(write_lines(tmp_path / "s1.jsonl", rows + claude_turn("t2", "Something else.", cwd=Path.cwd())))
    assert texts(book.timeline()) == ["Something else."]


def test_a_long_transcript_does_not_hold_up_a_briefing(cli, book, home, tmp_path):
    rows = claude_turn("t0", "From before.", cwd=Path.cwd(), at=datetime(2026, 1, 1, tzinfo=UTC))
    transcript = write_lines(tmp_path / "s1.jsonl", [*rows, {"type": "system", "text": "x" * 3_000_000}])
    cli.turn("Which queue?", "NATS.", transcript_path=str(transcript))
    briefing = cli.hook("codex", "SessionStart", session="s2")
    assert ("NATS." in briefing, "From before." in briefing) == (True, False)
    assert texts(book.timeline()) == ["From before.", "Which queue?", "NATS."]


def test_words_typed_during_a_pause_keep_their_turn_out(book, tmp_path):
    rows = claude_turn("t1", "Start.", cwd=Path.cwd())
    book.pause()
    queued = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "off the record"}}
    rows.append(queued | {"timestamp": datetime.now(UTC).isoformat()})
    book.resume()
    assert book.import_paths(write_lines(tmp_path / "s1.jsonl", rows)).added == 0
