"""The search for repeats reads few events, and finds what reading all of them finds."""

import numpy as np
import pytest

from lorebook.base.ids import new_id
from lorebook.replication.erasure import repeat_search
from lorebook.replication.erasure.repeats import RepeatMatcher
from lorebook.search import term_runs
from lorebook.search.passage_splitting import LENGTH
from lorebook.store.kinds.actions import ACTION_OBSERVED
from lorebook.store.kinds.items import ITEM_FORGOTTEN
from lorebook.store.kinds.kind import text_of
from lorebook.store.kinds.messages import MESSAGE_OBSERVED
from lorebook.store.log.events import Draft
from lorebook.store.memory.entries import entry_body, written

SECRET = "Doctor Quuxley diagnosed zanzibaritis yesterday"
CITED = new_id()
PLACE = {"persona": "default", "domain": "personal", "origin": "transcript", "session": "s", "time": 1}


def message(id, text, **fields):
    return MESSAGE_OBSERVED.draft([id], PLACE | {"role": "assistant", "text": text} | fields)


def action(id, text, sources=(), **fields):
    body = {"host": "claude", "ref": "t", "type": "command", "status": "ok", "text": text}
    return ACTION_OBSERVED.draft([id], PLACE | body | fields, sources)


def across_passages(text):
    return "of " * (LENGTH // 3 - 6) + text


def of_a_forgotten_turn(id):
    turn = new_id()
    return [message(turn, "Hello"), action(id, SECRET, [turn]), ITEM_FORGOTTEN.draft([turn], {})]


REPEATS = {
    "reworded": lambda id: [message(id, "The doctor, Quuxley, will diagnose a zanzibaritis by yesterday.")],
    "cited": lambda id: [message(id, f"See[{CITED}].")],
    "in Chinese": lambda id: [message(id, "他说我的诊断结果很严重了")],
    "across passages": lambda id: [message(id, across_passages(SECRET))],
    "across three passages": lambda id: [message(id, SECRET.replace(" ", " of" * 200 + " "))],
    "across passages with a subject": lambda id: [
        written(id, entry_body("default", "personal", across_passages(SECRET), "fact", "doctor", "user", 1))
    ],
    "cut within a word": lambda id: [message(id, "," * (LENGTH - 10) + SECRET.replace(" ", ","))],
    "in a title": lambda id: [message(id, "Hello", title=SECRET)],
    "in an earlier wording": lambda id: [message(id, SECRET, origin="hook"), message(id, "Hello")],
    "in a part of a word": lambda id: [message(id, SECRET, origin="hook"), message(id, f"witch{SECRET.lower()}")],
    "forgotten": lambda id: [message(id, SECRET), ITEM_FORGOTTEN.draft([id], {})],
    "across fields": lambda id: [action(id, "doctor quuxley", description="diagnosed", error="zanzibaritis yesterday")],
    "in an edit": lambda id: [action(id, SECRET.replace(" ", ","), type="edit")],
    "in a forgotten turn": of_a_forgotten_turn,
    "in an unknown kind": lambda id: [Draft("future.thing", (id,), {"text": SECRET})],
}


@pytest.fixture
def matcher():
    return RepeatMatcher([SECRET, "我的诊断结果很严重"], [], [CITED])


@pytest.mark.parametrize("reached", ["log", "state", "passages"])
def test_every_repeat_is_found_however_far_the_derived_stores_have_got(book, matcher, reached):
    core, cases = book._core(), {new_id(): name for name in REPEATS}
    store = core.store
    with store.log.transaction():
        store.log.append([draft for id, name in cases.items() for draft in REPEATS[name](id)])
    if reached != "log":
        store.state.catch_up()
    if reached == "passages":
        core.index.passages.catch_up()
    found = list(repeat_search.repeating_events(store, matcher, ()))
    assert {cases[event.refs[0]] for event in found} == set(REPEATS)
    assert found == [event for page in store.log.pages() for event in page if matcher.matches(text_of(event))]


def test_terms_whose_codes_are_close_are_told_apart():
    members = np.array([2, 4, 6, 2**32 - 2], np.uint32)
    codes = np.array([6, 8, 2, 2**32 - 4, 4, 2**32 - 2], np.uint32)
    assert term_runs._CodeSet(members).places_in(codes).tolist() == [0, 2, 4, 5]


def test_events_that_cannot_repeat_the_text_are_not_read(book, matcher, monkeypatch):
    core, words, twice = book._core(), SECRET.split(), new_id()
    with core.store.write() as drafts:
        drafts += [message(new_id(), word) for word in words]
        drafts += [message(new_id(), across_passages(" ".join(words[::-1]))), action(new_id(), "a.py", type="edit")]
        drafts += [message(twice, "Done.", origin="hook"), message(twice, "Looking.\n\nDone.")]
        drafts.append(message(new_id(), SECRET))
    core.index.passages.catch_up()
    read = []
    monkeypatch.setattr(matcher, "matches", read.append)
    list(repeat_search.repeating_events(core.store, matcher, ()))
    assert list(filter(None, read)) == [SECRET]


@pytest.mark.parametrize(
    ("name", "sessions", "is_repeat"),
    [
        ("internal/syncer/planner.go", 3, False),
        ("GitHub", 3, False),
        ("clients/acme/divorce-settlement.txt", 2, True),
        ("qrst-1234-uvwx-5678", 3, True),
        ("sam.private@clinic.example.org", 3, True),
        ("Quuxley diagnosed zanzibaritis", 3, True),
        ("Sam is HIV-positive", 3, True),
        ("McDonald is bankrupt", 3, True),
        ("vet planner.go", 3, False),
    ],
)
def test_a_name_that_many_sessions_use_is_no_repeat_of_a_session(book, name, sessions, is_repeat):
    book.add_messages("erased", [{"role": "user", "text": f"Look at this.\n{name}"}, {"role": "user", "text": "Bye"}])
    for number in range(sessions):
        book.add_messages(f"other-{number}", [{"role": "user", "text": f"Try {number} with {name} now"}])
    assert len(book.erase("session:erased", dry_run=True).repeats) == sessions * is_repeat
    # An item that is erased by itself is wanted gone wherever it stands.
    alone = book.remember(name)
    assert len(book.erase(alone.id, dry_run=True).repeats) == sessions + 1


def test_only_sessions_that_can_be_seen_make_a_name_common(book):
    name = "clients/acme/divorce-settlement.txt"
    for session in ("erased", "first", "second", "forgotten"):
        book.add_messages(session, [{"role": "user", "text": name}, {"role": "user", "text": "Bye"}])
    book.forget("session:forgotten")
    book.remember(f"The draft is in {name}")
    erasure = book.erase("session:erased", dry_run=True)
    assert sorted(item.kind for item in erasure.repeats) == ["entry", "message", "message"]
    assert "forgotten" in {item.session for item in erasure.items}
