"""Vectors are made newest first, and search works while the older ones wait."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from lorebook import Lorebook
from lorebook.app.worker import control
from lorebook.base.home import Home
from lorebook.base.locks import Lock
from lorebook.search import searcher
from lorebook.search.embedding_queue import EmbeddingQueue
from lorebook.search.vectors import BATCH

from support.helpers import eventually, found
from support.mock_embedder import respond
from support.mock_services import Service

FILLERS = 200


@pytest.fixture
def service(book):
    with Service(respond) as service:
        book.use_embedder("openai:model-8", url=service.url)
        service.requests.clear()
        yield service


def bring_in(book, file, years):
    """Import each text as said in its year."""
    rows = (
        {"id": text, "session": text, "role": "user", "text": text, "time": f"{year}-01-01T00:00:00Z"}
        for text, year in years.items()
    )
    file.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    book.import_paths(file)


def step(book, most):
    return book._core().index.vectors(book.config).step(most)


def niceness_of_threads(pid):
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(ProcessLookupError):
            yield os.getpriority(os.PRIO_PROCESS, int(thread.name))


def sent(service):
    return [text.removeprefix("user: ") for request in service.requests for text in request.body["input"]]


def test_the_newest_come_first_whatever_the_order_of_their_arrival(book, service, tmp_path):
    bring_in(book, tmp_path / "a.jsonl", {"third": 2020, "first": 2024, "fifth": 2010})
    step(book, 1)
    bring_in(book, tmp_path / "b.jsonl", {"second": 2022, "fourth": 2015})
    with Lorebook.open() as other:
        step(other, 1)
    assert book.status().index.embedded == 2
    while step(book, 1):
        pass
    assert sent(service) == ["first", "second", "third", "fourth", "fifth"]


def test_a_search_does_not_wait_for_ever_for_a_process_that_froze_while_embedding(semantic, book, home, monkeypatch):
    monkeypatch.setattr(searcher, "_LONGEST_WAIT", 0.1)
    book.remember("The heron is grey")
    with ThreadPoolExecutor() as threads, Lock(Home(home), "memory-vectors"):
        result = threads.submit(book.search, "heron").result(20)
    assert [hit.text for hit in result.hits] == ["The heron is grey"]
    assert "another process is still embedding" in result.warnings[0]
    assert not book.search("heron").warnings


def test_a_wrong_clock_does_not_hold_up_what_is_said_next(book, service, tmp_path):
    bring_in(book, tmp_path / "a.jsonl", {f"filler {number}": 2090 for number in range(3)})
    step(book, 1)
    book.remember("my dog")
    assert book.status().index.embedded == 1
    step(book, 1)
    assert sent(service)[-1] == "my dog"


def test_search_uses_the_vectors_that_there_are_and_keywords_for_the_rest(book, service, tmp_path):
    fillers = {f"filler {number}": 2010 for number in range(FILLERS)}
    bring_in(book, tmp_path / "a.jsonl", {"the heron": 2005, **fillers, "my dog": 2024})
    step(book, 1)
    assert found(book, "puppy") == ["my dog"]
    assert found(book, "heron")[0] == "the heron"
    assert f"about {FILLERS + 1} passages" in book.search("heron").warnings[0]


def test_an_erasure_finds_its_row_and_what_is_erased_while_it_waits_is_never_sent(book, service, home, tmp_path):
    bring_in(book, tmp_path / "a.jsonl", {"waits": 2010, "kept": 2020, "embedded": 2024})
    step(book, 1)
    book.erase("session:waits")
    book.index()
    book.erase("session:embedded")
    rows = np.fromfile(next(home.rglob("*.vectors")), np.int8).reshape(3, -1)
    assert rows[1:].any(axis=1).tolist() == [False, True]
    with Lorebook.open() as other:
        assert (other.index().embedded, sent(service)) == (1, ["embedded", "kept"])


def test_a_row_that_names_no_passage_counts_as_damage(book, service, home):
    book.remember("my dog")
    book.index()
    file = next(home.rglob("*.vectors"))
    whole = file.read_bytes()
    with file.open("ab") as appended:
        appended.write(b"\x7f" * (len(whole) // 2))
    assert (found(book, "puppy"), file.read_bytes()) == (["my dog"], whole)


def test_the_worker_puts_a_new_turn_ahead_of_a_backlog_which_has_low_priority(cli, book, home, tmp_path, request):
    may_answer = threading.Event()
    with Service(lambda asked: may_answer.wait(30) and respond(asked)) as service:
        may_answer.set()
        book.use_embedder("openai:model-8", url=service.url)
        may_answer.clear()
        service.requests.clear()
        bring_in(book, tmp_path / "a.jsonl", {f"filler {number}": 2010 for number in range(3 * BATCH)})
        request.getfixturevalue("worker")
        cli("remember", "the worker starts")
        eventually(lambda: service.requests)
        cli.turn("my dog", "It barks")
        eventually(lambda: book.status().messages == 3 * BATCH + 2)
        if sys.platform == "linux":
            pid = control.status(Home(home)).pid
            assert max(niceness_of_threads(pid)) > os.getpriority(os.PRIO_PROCESS, pid)
        may_answer.set()
        eventually(lambda: book.status().index.embedded == 3 * BATCH + 3)
        assert sent(service).index("my dog") < 2 * BATCH


def test_a_passage_that_comes_and_goes_during_an_update_does_not_wait_for_ever(book, service, monkeypatch):
    book.remember("my dog")
    index = book._core().index
    index.passages.catch_up()
    queue, last = EmbeddingQueue(index.passages), index.passages.last

    def overtaken():
        known = last()
        with Lorebook.open() as other:
            id = other.remember("the heron").id
            other._core().index.passages.catch_up()
            other.forget(id)
            other._core().index.passages.catch_up()
        return known

    with monkeypatch.context() as patch:
        patch.setattr(index.passages, "last", overtaken)
        queue.update(lambda ids: ids < 0)
    queue.update(lambda ids: ids < 0)
    assert (last(), queue.first(10)) == (2, [1])


def test_an_erasure_blanks_a_row_that_was_cut_short(book, service, home, tmp_path):
    bring_in(book, tmp_path / "a.jsonl", {"kept": 2020, "torn": 2024})
    book.index()
    book.close()
    file = next(home.rglob("*.vectors"))
    whole = file.read_bytes()
    file.write_bytes(whole[:-1])
    with Lorebook.open() as other:
        other.erase("session:torn")
    width = len(whole) // 3
    assert file.read_bytes() == whole[: 2 * width] + bytes(width - 1)


def test_an_erasure_blanks_a_row_of_which_a_crash_blanked_only_the_id(book, service, home, tmp_path):
    bring_in(book, tmp_path / "a.jsonl", {"erased": 2024})
    book.index()
    book.close()
    file = next(home.rglob("*.vectors"))
    rows = np.fromfile(file, np.int8).reshape(2, -1)
    rows[1, :4] = 0
    rows.tofile(file)
    with Lorebook.open() as other:
        other.erase("session:erased")
    assert file.read_bytes() == rows[0].tobytes() + bytes(rows.shape[1])
