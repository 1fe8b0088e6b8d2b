"""Which entries and sentences are said after a file is read."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from lorebook import Lorebook
from lorebook.base.home import Home
from lorebook.core import Core
from lorebook.search import file_recall

from support.helpers import claude_turn, commit, load, said, write_lines

WARNING = "The routes in src/api/router.ts must stay in this order, or the catch-all would swallow the rest."


@pytest.fixture
def talk(book):
    """Adds a turn, by default in a session of its own. It `edits` some files."""
    turns = []

    def talk(prompt, *replies, edits=(), session=None):
        turns.append(name := f"turn-{len(turns)}")
        at, folder = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=len(turns)), os.getcwd()
        calls = [
            {"type": "tool_use", "id": f"{name}{path}", "name": "Write", "input": {"file_path": f"{folder}/{path}"}}
            for path in edits
        ]
        rows = claude_turn(name, prompt, *calls, *replies, cwd=folder, session=session or name, at=at)
        results = [{"type": "tool_result", "tool_use_id": call["id"], "content": "Written"} for call in calls]
        rows.insert(1 + len(calls), rows[0] | {"uuid": f"r-{name}", "message": {"content": results}})
        book.import_paths(write_lines(book.home.parent / f"{name}.jsonl", rows))

    return talk


@pytest.fixture
def told(book):
    def told(path, session="now"):
        return [remark.item.text for remark in file_recall.recall(Core(Home()).index, book.view, path, session)]

    return told


@pytest.mark.parametrize(
    ("reply", "edits", "statement"),
    [
        (f"Done. {WARNING} The tests pass.", [], WARNING),
        (
            "1. **[router.ts](/work/src/api/router.ts:9)** skips `**/*.map` on purpose.",
            [],
            "router.ts skips `**/*.map` on purpose.",
        ),
        ("`router.ts` registers the import route first, so that no id shadows it.", ["src/api/router.ts"], ...),
        ("`router.ts` trims the path. This prevents a redirect loop.", ["src/api/router.ts"], ...),
        ("`router.ts` registers the import route first, so that no id shadows it.", [], None),
        ("- Updated `src/api/router.ts` and added the import route.", ["src/api/router.ts"], None),
        ("We could split src/api/router.ts, because it is long.", [], None),
        ("Must src/api/router.ts keep this order?", [], None),
        ("src/api/router.ts still fails because of the typo.", [], None),
        ("src/api/router.ts never closes the socket.", [], None),
        ('src/api/router.ts logs "id must be a number".', [], None),
        (f"1. High: the order is wrong.\n\n{WARNING}", [], None),
        (f"```\n{WARNING}\n```", [], None),
    ],
)
def test_only_a_lasting_sentence_of_a_conclusion_is_said(talk, told, reply, edits, statement):
    talk("Go on.", reply, edits=edits)
    assert told("src/api/router.ts") == {None: [], ...: [reply]}.get(statement, [statement])


def test_narration_and_the_sessions_own_words_are_not_said(talk, told):
    talk("Go on.", WARNING, "Done.")
    assert told("src/api/router.ts") == []
    talk("Go on.", WARNING, session="mine")
    assert (told("src/api/router.ts", "mine"), told("src/api/router.ts")) == ([], [WARNING])


def test_a_users_order_is_said_but_not_a_task_or_what_was_pasted(talk, told):
    talk("Fix billing.py because the build is red.", "Done.")
    talk("billing.py must be split.\n" + "Another agent wrote this. " * 80, "Done.")
    assert told("billing.py") == []
    talk("Thanks. Never round in billing.py, the ledger does that.", "Noted.")
    assert told("billing.py") == ["Never round in billing.py, the ledger does that."]


def test_namesakes_in_other_folders_are_told_apart(talk, told):
    talk("Go on.", shop := "web/shop/index.ts must export the cart first.")
    talk("Go on.", "index.ts must stay empty.")
    talk("Go on.", edited := "index.ts must load the polyfill.", edits=["web/admin/index.ts"])
    talk("Go on.", "tax.py must use decimals.")

    assert (told("web/shop/index.ts"), told("web/admin/index.ts")) == ([shop], [edited])
    assert told("index.ts") == told("api/shop/index.ts") == told("src/syntax.py") == []
    assert told("eu/tax.py") == ["tax.py must use decimals."]
    talk("Go on.", "us/tax.py must know the state.")
    assert told("eu/tax.py") == []


def test_many_later_edits_outdate_the_agents_words_but_not_the_users(talk, told):
    talk(order := "Never sort the routes in src/api/router.ts.", "Noted.")
    talk("Go on.", WARNING)
    for _ in range(4):
        talk("Go on.", "Done.", edits=["src/api/router.ts"])
    assert told("src/api/router.ts") == [WARNING, order]
    talk("Go on.", "Done.", edits=["src/api/router.ts"])
    assert told("src/api/router.ts") == [order]


def test_active_entries_replace_sentences_and_come_by_urgency(repo, book, talk, told):
    talk("Go on.", "src/retry.py must not sleep.")
    book.remember(failure := "Jitter in retry.py broke the replay tests", type="failure")
    book.remember(anchored := "Webhooks wait a minute at most", type="decision", cite=["src/retry.py:6-9"])
    book.remember("Split src/retry.py", type="task")
    book.forget(book.remember("src/retry.py belongs to Sam").id)
    book.remember("lib/retry_test.py is slow")
    assert told("src/retry.py") == [failure, anchored]


def test_an_anchored_entry_follows_its_file(repo, book, told):
    entry = book.remember("Webhooks wait a minute at most", cite=["src/retry.py:6-9"])
    commit(repo, {"src/again.py": (repo / "src/retry.py").read_text(), "src/retry.py": None})
    book.brief()
    assert told("src/again.py") == [entry.text]


def test_private_talk_and_other_projects_stay_out(book, told):
    load(Lorebook.open(domain="personal"), said("Never share billing.py with Sam."))
    Lorebook.open(domain="project:other").remember("billing.py is frozen")
    assert told("billing.py") == []
    Lorebook.open(domain="personal").remember("billing.py is reviewed by Kim")
    assert told("billing.py") == ["billing.py is reviewed by Kim"]
