"""Listing sessions, and the questions that they answer."""

import json
import os
import shlex
from datetime import date, timedelta

import pytest

from lorebook import InvalidInput, NotFound
from lorebook.app.agents.hook_session import HookSession

from support.environment import IS_WINDOWS
from support.helpers import load, said, texts
from support.mcp_client import Mcp
from support.sessions import commit_as, edit, run, tasks, work

GOAL = "Make the webhook sender retry with backoff"
PULL = "https://github.com/acme/hooks/pull/7"
LAST_WEEK = str(date.today() - timedelta(7))


@pytest.fixture
def worked(book):
    steps = edit("src/retry.py"), tasks(Add_jitter="pending", Add_backoff="completed"), commit_as("ab12cd3", "Retry")
    turns = [
        ("/simplify", "Nothing to do."),
        (GOAL, *steps, "It retries."),
        ("yes, push", run("gh pr create", PULL), "Opened."),
    ]
    work(book, *turns, session="retry-session", day=LAST_WEEK, branch="retries")
    work(book, ("Redraw the heron logo", edit("logo.svg"), "Redrawn."), session="logo-session", title="A new logo")
    return book


def ids(sessions):
    return [session.id for session in sessions]


def test_a_session_is_listed_with_what_it_did_and_how_to_resume_it(cli, worked):
    first, second = cli.json("sessions")["sessions"]
    wanted = {"id": "retry-session", "host": "claude", "title": GOAL, "branch": "retries", "turns": 3}
    wanted |= {"recap": "Opened.", "open_tasks": ["Add jitter"], "links": [PULL], "commits": ["ab12cd3 Retry"]}
    assert {name: first[name] for name in wanted} == wanted
    in_powershell = f"cd -LiteralPath '{os.getcwd()}'; if ($?) {{ claude --resume retry-session }}"
    assert first["resume"] == (in_powershell if IS_WINDOWS else f"cd {os.getcwd()} && claude --resume retry-session")
    assert (second["title"], second["started"]) == ("A new logo", "2026-03-01T09:00:00Z")
    assert all(text in cli("sessions").stdout for text in (GOAL, "Add jitter", PULL, first["resume"]))


@pytest.mark.parametrize(
    ("choice", "wanted"),
    [
        ({"query": "heron"}, ["logo-session"]),
        ({"query": "what did I do last week?"}, ["retry-session"]),
        ({"file": "retry.py"}, ["retry-session"]),
        ({"file": "src/retry.py"}, ["retry-session"]),
        ({"file": "other/retry.py"}, []),
        ({"file": "try.py"}, []),
        ({"branch": "main"}, ["logo-session"]),
        ({"until": "2026-03-01"}, ["logo-session"]),
        ({"host": "codex"}, []),
    ],
)
def test_sessions_are_chosen_by_a_query_and_by_filters(worked, choice, wanted):
    assert ids(worked.sessions(**choice)) == wanted


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_search_is_narrowed_to_the_turns_of_a_file_or_a_branch(worked, is_indexed):
    work(worked, ("Document the webhook sender", edit("README.md"), "Done."), session="docs", day="2026-02-01")
    if is_indexed:
        worked.index()
    assert {hit.session for hit in worked.search("webhook").hits} == {"docs", "retry-session"}
    assert [hit.session for hit in worked.search("webhook", file=os.path.abspath("README.md")).hits] == ["docs"]
    assert [hit.session for hit in worked.search("webhook", branch="retries").hits] == ["retry-session"]
    assert texts(worked.search("Retry", file="retry.py", type="action").hits) != []
    assert texts(worked.search(file="retry.py").hits) == ["It retries.", GOAL]


def test_a_timeline_is_narrowed_to_a_time(cli, worked):
    messages = cli.json("timeline", "--from", "2026-03-01", "--to", "2026-03-01")["messages"]
    assert [message["text"] for message in messages] == ["Redraw the heron logo", "Redrawn."]


@pytest.mark.parametrize("question", ["what did I do last week", "where did I stop?", "What was I working on?"])
def test_a_question_about_a_time_or_unfinished_work_gets_sessions_in_every_door(request, cli, worked, question):
    answers = [
        cli("search", question).stdout,
        Mcp(request, worked.view.domain)("search", question),
        worked.context(question).text,
        HookSession(worked._core(), host="claude", folder=os.getcwd(), transcript="", session="new", environ={}).recall(
            question
        ),
    ]
    assert [(GOAL in text, "Add jitter" in text, "/simplify" in text) for text in answers] == [(True, True, False)] * 4


def test_a_question_with_a_topic_gets_turns(worked):
    assert worked.search("what did we do about the webhook last week?").sessions == ()
    assert ids(worked.search("where did I leave off with the heron?").sessions) == ["logo-session"]


def test_a_forgotten_turn_leaves_the_list(worked):
    for message in worked.search(file="retry.py").hits:
        worked.forget(message.id)
    listed = json.dumps([vars(session) for session in worked.sessions()], default=str)
    assert [text for text in (GOAL, "jitter", "retry.py", "ab12cd3") if text in listed] == []
    assert worked.sessions(file="retry.py") == []


@pytest.mark.not_on_windows("The command is for PowerShell there, and has a test of its own.")
def test_a_resume_command_is_quoted_whatever_the_folder_holds(book, monkeypatch, tmp_path):
    (folder := tmp_path / "it's $(here); ok").mkdir()
    monkeypatch.chdir(folder)
    work(book, (GOAL, "Done."))
    work(book, (GOAL, "Done."), session="--dangerous")
    resumes = {session.id: session.resume for session in book.sessions(all=True)}
    assert shlex.split(resumes["s1"]) == ["cd", str(folder), "&&", "claude", "--resume", "s1"]
    assert resumes["--dangerous"] is None


def test_the_start_of_an_id_will_do(cli, worked):
    entry = worked.remember("Herons nest in March", type="task")
    start = entry.id[:6]
    assert (worked.get(start).id, worked.why(start).entry.id) == (entry.id, entry.id)
    assert worked.undo(worked.done(start).id[:6]) == [entry.id]
    assert worked.get("session:ret").id == worked.get("retry-s").id == "session:retry-session"
    assert {item.session for item in (*worked.timeline(session="logo"), *worked.actions(session="logo"))} == {
        "logo-session"
    }
    assert worked.search("heron", session="logo").hits
    assert worked.forget(start) == [entry.id]
    assert cli.json("forget", start, "--erase", "--yes")["done"]
    assert worked.erase("session:logo").done
    assert worked.undo_import(worked.imports()[0].id[:6])
    assert worked.sessions() == []


def test_an_ambiguous_start_lists_the_choices(book):
    load(book, said("One", session="alpha-one"), said("Two", session="alpha-two"))
    with pytest.raises(InvalidInput, match="alpha-one, alpha-two"):
        book.forget("session:alpha")


def test_the_name_of_another_or_a_forgotten_session_is_no_abbreviation(book):
    load(book, *(said(name, session=name) for name in ("chat-12", "plan", "plan-b")))
    book.forget("session:plan")
    for name in ("chat-1", "plan"):
        with pytest.raises(NotFound):
            book.forget(f"session:{name}")


def test_an_empty_time_says_so_and_open_tasks_lead_where_they_are_asked_for(worked):
    result = worked.search("what did I do yesterday?")
    assert (ids(result.sessions)[0], "no session in that time" in result.warnings[0]) == ("retry-session", True)
    work(
        worked,
        ("Redraw the footer", edit("footer.svg"), "Redrawn."),
        session="latest",
        day=str(date.today() - timedelta(2)),
    )
    assert ids(worked.search("continue where we left off").sessions)[0] == "latest"
    assert ids(worked.search("what is unfinished?").sessions)[0] == "retry-session"
    assert worked.search("leave it").sessions == ()
