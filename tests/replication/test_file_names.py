"""A persona's file from another system, whose name this one may forbid or confuse with another."""

import pytest

from lorebook import Lorebook
from lorebook.base import times
from lorebook.base.values.items import note_id
from lorebook.personas.notes import revisions_of
from lorebook.store.kinds.notes import NOTE_REMOVED, NoteBody

from support.environment import IS_WINDOWS
from support.machines import file_of, sync

NAMES = ["memory/why?.md", "memory/nul.md", "memory/C:x.md", r"memory/x\..\..\..\out.md", "memory/PLAN.md"]


def log_a_file(book, path, text):
    """As a machine that can have the file would."""
    body = NoteBody(persona="default", domain="personal", origin="file", ref=path, time=times.now(), text=text)
    with (store := book._core().store).write() as drafts:
        drafts.append(revisions_of(store, note_id("default", path)).revised(body))


@pytest.fixture
def writer(pair, path):
    a, b = pair
    file_of(a, "memory/plan.md").write_text("Ours\n")
    sync(a, b)
    if IS_WINDOWS:
        log_a_file(a, path, "Theirs")
    else:
        file_of(a, path).write_text("Theirs\n")
    return a


def notes_of(book):
    return sorted(file.read_text() for file in book.personas.folder.rglob("*.md") if file.parent.name != "default")


def has_removed_a_file(book):
    return any(event.kind == NOTE_REMOVED for page in book._core().store.log.pages() for event in page)


@pytest.mark.parametrize("path", NAMES)
def test_a_sync_writes_the_file_or_says_why_not_and_deletes_nothing(pair, writer, path):
    b = pair[1]
    sync(writer)
    b.sync()
    (report,) = b.sync()
    assert notes_of(b) == (["Ours\n"] if IS_WINDOWS else ["Ours\n", "Theirs\n"])
    assert any(path in failure and "Rename it" in failure for failure in report.failures) == IS_WINDOWS
    assert not list(b.home.rglob("out.md"))
    assert not has_removed_a_file(b)
    entry = b.remember("All else still travels")
    b.sync()
    sync(writer)
    assert writer.get(entry.id).text == entry.text


@pytest.mark.parametrize("path", NAMES)
def test_a_restore_does_likewise(writer, path, tmp_path):
    backup = writer.backup(tmp_path / "backup.db")
    with Lorebook.open() as book:
        impossible = book.restore(backup.path).impossible
    with Lorebook.open() as book:
        book.search("theirs")
        assert (len(impossible), len(notes_of(book))) == ((1, 1) if IS_WINDOWS else (0, 2))
        assert not list(book.home.rglob("out.md"))
        assert not has_removed_a_file(book)
