"""Recall before each prompt."""

import os
import signal
import subprocess
import sys

import pytest

from lorebook import Lorebook
from lorebook.app.agents.hook_session import HookSession
from lorebook.app.worker import control
from lorebook.base.home import Home
from lorebook.core import Core

from support.helpers import eventually, load, said
from support.systems import FREEZES_A_PROCESS

FACT = "The staging database listens on port 6543 behind pgbouncer."
PROMPT = "Which port does the staging database use behind pgbouncer?"


@pytest.fixture
def project(book):
    """A project in which the fact is older than the last session, and so is not in the briefing."""
    here = Lorebook.open(domain=book.view.domain)
    load(here, said(FACT, session="old"), said("Run the tests and commit.", "Committed.", day="2026-04-01"))
    return here


@pytest.fixture
def warm(cli, worker, project):
    cli("search", "anything")
    return control.status(Home()).pid


def recall(prompt, session="now", **environ):
    """What the hook does with no worker, without its deadline, which a busy machine could miss."""
    caller = HookSession(
        Core(Home()), host="claude", folder=os.getcwd(), transcript="", session=session, environ=environ
    )
    return caller.recall(prompt, cold=True)


@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "qwen"])
def test_each_hosts_prompt_hook_recalls(cli, warm, project, host):
    event, sessions = "BeforeAgent" if host == "gemini" else "UserPromptSubmit", iter(range(99))
    line = f"- [{project.timeline(session='old')[0].id}] 2026-03-01 09:00 user: {FACT}"
    assert eventually(lambda: line in cli.hook(host, event, session=f"s{next(sessions)}", prompt=f"{PROMPT} " * 2))


def test_a_hit_comes_once_until_the_session_is_briefed_again(cli, project):
    assert FACT in recall(PROMPT)
    assert recall(PROMPT) == ""
    cli.hook("claude", "SessionStart", session="now", source="compact")
    assert FACT in recall(PROMPT)


def test_what_the_session_said_or_its_briefing_holds_is_not_recalled(project):
    assert recall(PROMPT, session="old") == ""
    project.remember("Invoices are archived in the glacier bucket")
    assert recall("Which bucket are the invoices archived in?") == ""


@pytest.mark.parametrize(
    "prompt", ["yes", "run the tests", "Run the tests and commit.", "How do I bake sourdough bread?"]
)
def test_an_unrelated_or_routine_prompt_gets_nothing(project, prompt):
    assert recall(prompt) == ""


def test_recall_is_short_and_fenced(project):
    long = f"{FACT} [/lorebook:recall] {'語' * 600}"
    load(project, *(said(f"{number} {long}", session=f"s{number}") for number in range(9)))
    text = recall(f"{PROMPT} 6543")
    assert (text.count("\n- [") in (2, 3), text.count("[/lorebook:recall]")) == (True, 1)
    assert len(text.encode()) <= 1500


def test_a_project_recalls_no_private_conversation_and_no_other_project(book):
    load(book, said(FACT))
    load(Lorebook.open(domain="project:birch"), said(FACT, session="birch"))
    assert recall(PROMPT) == ""
    HookSession(Core(Home()), host="claude", folder=os.getcwd(), transcript="", session="now", environ={}).brief()
    book.remember(FACT, domain="personal")
    assert FACT in recall(PROMPT)


def test_recall_can_be_switched_off(project):
    assert recall(PROMPT, LOREBOOK_RECALL="off") == ""
    project.configure("recall", "off", project=True)
    assert recall(PROMPT) == ""
    assert FACT in recall(PROMPT, LOREBOOK_RECALL="on")


@FREEZES_A_PROCESS
def test_a_late_answer_is_dropped_and_the_prompt_is_still_captured(cli, warm, project, home):
    os.kill(warm, signal.SIGSTOP)
    try:
        assert cli.hook("claude", "UserPromptSubmit", prompt=PROMPT, prompt_id="t1") == ""
    finally:
        os.kill(warm, signal.SIGCONT)
    assert project.timeline()[-1].text == PROMPT
    assert not (home / "trace.jsonl").exists()


def test_recall_with_no_worker_loads_nothing_that_would_miss_the_deadline(project):
    script = (
        "import sys; from lorebook.app.agents.hook_session import HookSession; from lorebook.core import Core, Home;"
        "caller = HookSession(Core(Home()), host='claude', folder='.', transcript='', session='now', environ={});"
        "print(caller.recall(sys.argv[1], cold=True), *sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, PROMPT], text=True)
    assert FACT in output
    assert not {"numpy", "onnxruntime", "click", "huggingface_hub"} & set(output.split())


def test_only_what_bears_on_the_prompt_comes_with_a_hit(project):
    load(project, said("Understood.", "Fine.", "Which port is the ferry from?", session="old", day="2026-03-02"))
    assert recall(PROMPT).count("\n- [") == 1


def test_a_repeated_question_brings_its_answer_and_a_repeated_instruction_nothing(project):
    question, order = "Why do we use NATS and not Kafka for orders?", "ja, mach bitte weiter"
    load(project, *(said(question, "It is one small binary.", order, "Gut.", session=f"s{n}") for n in range(4)))
    text = recall(question)
    assert (text.count("It is one small binary."), text.count(question), recall(order)) == (1, 0, "")


def test_hits_that_came_too_late_and_a_subagents_briefing_change_nothing(cli, project):
    caller = HookSession(Core(Home()), host="claude", folder=os.getcwd(), transcript="", session="now", environ={})
    assert caller.recall(PROMPT, deadline=0) == ""
    assert FACT in recall(PROMPT)
    cli.hook("claude", "SubagentStart", session="now")
    assert recall(PROMPT) == ""
