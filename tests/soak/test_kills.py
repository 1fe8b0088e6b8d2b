"""Nothing acknowledged is lost or doubled, and no process is left behind, whatever is killed and when."""

import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest
import zstandard
from launcher import Launcher
from scene import KILLS, SEED, Model, processes
from storm import Storm, Writer

from lorebook import Lorebook
from lorebook.base.failure_log import recent
from lorebook.base.home import Home
from lorebook.store.log.sqlite import Log

from support.helpers import eventually, files_holding, found, pages

WRITERS = ("on", "off") * 4
"""Whether each uses the worker. One that does not is also killed while it drains and indexes."""


@pytest.fixture
def books(home, tmp_path, monkeypatch):
    """Two machines with a folder between them. These books use no worker."""
    with (
        Model() as model,
        Lorebook.open(tmp_path / "a", domain="personal") as one,
        Lorebook.open(tmp_path / "b", domain="personal") as other,
    ):
        for book in (one, other):
            book.configure("worker-idle", 60)
            book.use_embedder("openai:mock", url=model.url)
            book.add_remote("origin", tmp_path / "remote", passphrase=None)
            book.sync()
        one.use_distiller("openai:mock", url=model.url)
        one.configure("distill-daily-tokens", 10**8)
        monkeypatch.chdir(home.parent)
        yield one, other
    for pid in processes(tmp_path):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_kills_at_random_moments_lose_and_double_nothing(books, tmp_path, capsys):
    storm = Storm([book.home for book in books], KILLS)
    with ExitStack() as stack:
        launchers = [stack.enter_context(Launcher(f"{tmp_path}/", LOREBOOK_WORKER=use)) for use in WRITERS]
        pool = stack.enter_context(ThreadPoolExecutor(len(WRITERS)))
        stack.callback(storm.is_over.set)
        for writer in [pool.submit(Writer(storm, *one).run) for one in enumerate(launchers)]:
            writer.result(timeout=120 + KILLS * 2)
    with capsys.disabled():
        print(f"\nSeed {SEED}: {storm.kills.total()} kills, {dict(storm.kills)}; finished, {dict(storm.finished)}")
        print(f"{len(storm.messages)} messages, {len(storm.entries)} entries, {len(storm.erased)} erasures")
    assert storm.kills.total() >= KILLS

    for book in books:
        book.configure("worker-idle", 1)
    eventually(lambda: not processes(tmp_path), seconds=90)

    for book in (*books, *books):
        assert book.sync()[0].failures == []
    report = books[0].distill(all=True, since="2026-01-01")
    assert (report.stopped, report.set_aside) == (None, [])
    for book in books:
        assert book.sync()[0].failures == []

    # Before any rebuild, which would clean up what was missed.
    check_erased(tmp_path, storm)
    for book in books:
        check_items(book, storm)
        check_log(book)
        check_derived(book, storm)
        assert [finding for finding in book.doctor() if finding.level == "fault"] == []
        assert recent(Home(book.home), since=0) == []
    assert everything(books[0]) == everything(books[1])


def everything(book):
    return sorted((item.id, item.state, item.text) for item in book.export(all=True))


def repeated(things):
    return [thing for thing, times in Counter(things).items() if times > 1]


def check_items(book, storm):
    items = book.export(all=True)
    messages, entries = ([item.text for item in items if item.kind == kind] for kind in ("message", "entry"))
    distilled = {item.text for item in items if item.role == "user"}
    assert distilled
    assert storm.messages - set(messages) == set()
    assert (storm.entries | distilled) - set(entries) == set()
    assert {*messages, *entries} - storm.unacknowledged == set()
    assert repeated(messages) + repeated(entries) == []
    assert book.status().waiting == 0


def check_log(book):
    """The fold would hide an event that was written twice."""
    with closing(Log(str(book.home / "log.db"))) as log:
        assert log.database.column("PRAGMA integrity_check") == ["ok"]
        events = [event for page in log.pages() for event in page]
    once = ("message.observed", "entry.written", "batch.applied")
    assert repeated((event.kind, event.refs[0]) for event in events if event.kind in once) == []


def check_derived(book, storm):
    """What was kept up through the kills is what a rebuild gives."""
    index = book.index()
    assert index.passages == index.indexed == index.embedded
    before = everything(book), pages(book.home), index
    book.configure("embedder", "off")
    texts = Counter(text for *_, text in before[0])
    for word in storm.messages | storm.entries:
        assert found(book, word, all=True).count(word) == texts[word]
    rebuilt = book.index(rebuild=True)
    assert (everything(book), pages(book.home), rebuilt.passages) == (*before[:2], index.passages)


def check_erased(folder, storm):
    assert storm.erased
    remote = b"".join(
        zstandard.ZstdDecompressor().decompressobj().decompress(file.read_bytes())
        for file in folder.glob("remote/batches/*")
    )
    assert [word for word in storm.erased if word.encode() in remote] == []
    assert files_holding(folder, "\n".join(storm.erased)) == []
