import json
import os
import signal
import subprocess
import time

import pytest

from lorebook import Lorebook
from lorebook.app.worker import client, control, jobs, search_client
from lorebook.app.worker.server import Worker
from lorebook.base import removal, system
from lorebook.base.home import Home
from lorebook.base.values.search import Filters, Request

from support.environment import COMMAND
from support.helpers import delete, eventually, found, load, said
from support.systems import DELETES_OPEN_FILES, FREEZES_A_PROCESS, KILL, is_gone

pytestmark = pytest.mark.usefixtures("worker")


def running(home):
    return control.status(Home(home)).pid


def send(home, data):
    connection = system.connect(client.address(Home(home)), 10)
    connection.sendall(data)
    connection.close()


def test_a_hook_starts_the_worker_which_records_the_turn(cli, home):
    cli.turn("Hello", "Hi")
    eventually(lambda: not list((home / "inbox").iterdir()))
    eventually(lambda: cli.json("status")["index"]["indexed"] == 2)
    assert system.is_private(client.address(Home(home)))
    pid = running(home)
    assert cli.json("worker", "stop") == {"stopped": True}
    eventually(lambda: is_gone(pid))
    assert not cli.json("worker", "status")["running"]


def test_of_many_that_start_at_once_one_stays(home):
    workers = [subprocess.Popen([COMMAND, "worker", "run"]) for _ in range(6)]
    eventually(lambda: sum(worker.poll() is None for worker in workers) == 1)
    assert running(home)
    control.stop(Home(home))
    eventually(lambda: all(worker.poll() == 0 for worker in workers))


def test_the_worker_answers_as_the_caller_itself_would(cli, semantic, book):
    load(book, said("We ship on Tuesdays", "Then freeze on Monday", "The cat sleeps"))
    book.index()
    through_worker = cli.json("search", "release day", "--explain")
    assert running(book.home)
    assert through_worker["hits"]
    assert through_worker == cli.json("search", "release day", "--explain", LOREBOOK_WORKER="off")


def test_the_workers_answer_is_decoded_and_needs_no_fallback(book):
    load(book, said("We ship on Tuesdays", "Then ship the notes"))
    request = Request("ship", Filters(role="user"), explain=True)
    hits = search_client.search(Home(book.home), book.view, request).hits
    assert [(hit.text, hit.time.tzinfo is not None) for hit in hits] == [("We ship on Tuesdays", True)]


def test_the_indexes_follow_a_burst_of_searches(cli, book):
    def search():
        return search_client.search(Home(book.home), book.view, Request("ship")).hits

    assert not search()
    eventually(lambda: not control.status(Home(book.home)).indexing)
    with Lorebook.open(worker=False) as quiet:
        quiet.remember("We ship on Tuesdays")
    assert search()
    eventually(lambda: cli.json("status")["index"]["indexed"] == 1)


def test_the_worker_takes_nothing_from_its_first_caller(cli, home):
    cli("persona", "create", "wren")
    cli.turn("as wren", "ok", env={"LOREBOOK_PERSONA": "wren"})
    eventually(lambda: running(home))
    cli.turn("as default", "ok", turn="t2", session="s2")
    briefing = cli.hook("codex", "SessionStart", session="s3")
    assert "as default" in briefing
    assert "Wren" not in briefing
    assert "as wren" in cli.hook("codex", "SessionStart", session="s3", env={"LOREBOOK_PERSONA": "wren"})


@pytest.mark.parametrize("reason", ["idle", pytest.param("home deleted", marks=DELETES_OPEN_FILES), "upgraded"])
def test_the_worker_leaves_by_itself(cli, home, reason):
    cli("search", "anything")
    pid = eventually(lambda: running(home))
    if reason == "idle":
        cli("config", "set", "worker-idle", "1")
    elif reason == "home deleted":
        eventually(lambda: not control.status(Home(home)).indexing)
        delete(home)
    else:
        send(home, json.dumps({"do": "wake", "build": "newer"}).encode() + b"\n")
    eventually(lambda: is_gone(pid))
    assert home.exists() == (reason != "home deleted")


def test_a_killed_worker_is_replaced_and_nothing_is_lost(cli, home):
    cli.turn("first", "ok")
    pid = eventually(lambda: running(home))
    os.kill(pid, KILL)
    eventually(lambda: is_gone(pid))
    cli.turn("second", "ok", turn="t2")
    assert [item.text for item in Lorebook.open().timeline()] == ["first", "ok", "second", "ok"]
    assert eventually(lambda: running(home)) != pid


@FREEZES_A_PROCESS
def test_a_frozen_worker_does_not_cost_the_briefing(cli, home):
    cli.turn("Which queue?", "NATS.")
    pid = eventually(lambda: running(home))
    eventually(lambda: cli.json("status")["index"]["indexed"] == 2)
    os.kill(pid, signal.SIGSTOP)
    try:
        assert "NATS." in cli.hook("codex", "SessionStart", session="s2")
    finally:
        os.kill(pid, signal.SIGCONT)


def test_the_worker_carries_on_after_garbage_and_a_deleted_cache(cli, home):
    cli("remember", "the heron stands still")
    pid = eventually(lambda: running(home))
    for garbage in (b"\xff\n", b"{}\n", b"[]\n", b""):
        send(home, garbage)
    eventually(lambda: not control.status(Home(home)).indexing)
    removal.remove(Home(home), home / "cache")
    assert cli.json("search", "heron")["hits"]
    assert running(home) == pid


def test_what_was_just_remembered_is_found_by_meaning_while_the_worker_embeds_it(semantic, book):
    book.remember("My dog has a broken leg")
    assert found(book, "injured pet") == ["My dog has a broken leg"]


def test_a_resident_worker_stays_however_idle(cli, worker, home):
    cli("semantic", "service-install")
    cli("config", "set", "worker-idle", "0")
    cli("search", "anything")
    pid = eventually(lambda: running(home))
    time.sleep(3)
    assert running(home) == pid
    cli("config", "set", "worker-resident", "false")
    eventually(lambda: is_gone(pid))


@pytest.mark.parametrize("is_resident", [False, True])
def test_an_idle_worker_unloads_its_model_and_the_next_search_loads_it(semantic, home, is_resident):
    with Lorebook.open(worker=False) as book:
        book.configure("worker-resident", is_resident)
        book.remember("My dog has a broken leg")
        assert found(book, "injured pet")
        model, idle = book._core().index.vectors(book.config).embedder._model, Worker(Home(home), None)
        idle._rest()
        assert model._loaded
        idle._idle._began -= 301
        idle._rest()
        assert (bool(model._loaded), idle._is_leaving) == (is_resident, False)
        assert found(book, "injured pet") == ["My dog has a broken leg"]
        idle._kept.close()


def test_a_look_for_new_commits_does_not_load_a_slow_model_again(semantic, home):
    with Lorebook.open(worker=False) as book:
        book.remember("My dog has a broken leg")
        assert found(book, "injured pet")
        job = jobs.IndexJob(Home(home))
        job.wake()
        while job.is_behind:
            job._work()
        model = job._kept.current().index.vectors(book.config).embedder._model
        model.unload()
        model._loads_quickly = False
        job._work()
        assert not model._loaded
        job.wake()
        job._work()
        assert model._loaded
        job._kept.close()
