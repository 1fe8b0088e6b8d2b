"""An erasure reaches the copies that are easy to miss, or names them."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lorebook import Lorebook, Unavailable
from lorebook.base import system
from lorebook.base.home import Home
from lorebook.base.locks import Lock
from lorebook.replication.erasure import text_copies

from support.helpers import files_holding, found
from support.machines import file_of, on_remote, sync
from support.systems import DELETES_OPEN_FILES

LINE = "The zebrafish tank at the Leeds clinic needs cleaning every week"


def erase(book):
    return book.erase(book.remember(LINE).id, repeats=True)


def test_a_repeat_that_is_wrapped_over_lines_is_cut(book):
    file_of(book).write_text("- Likes tea\n- The zebrafish tank at\n  the Leeds clinic\n  needs cleaning every week\n")
    erase(book)
    assert (file_of(book).read_text(), files_holding(book.home, "zebrafish")) == ("- Likes tea\n", [])


def test_the_trash_is_cleaned_on_every_machine(pair):
    a, b = pair
    file_of(a).write_text(f"- Likes tea\n- {LINE}\n")
    file_of(a, "USER.md").write_text(f"- {LINE}\n")
    sync(a, b)
    file_of(a, "USER.md").unlink()
    sync(a, b)
    assert files_holding(b.home / "trash", "zebrafish")
    (a.home / "trash").mkdir(exist_ok=True)
    (copy := a.home / "trash/notes.md").write_text(f"- Keeps bees\n- {LINE}\n")
    erase(a)
    sync(a, b)
    assert files_holding(a.home, "zebrafish") + files_holding(b.home, "zebrafish") == []
    assert copy.read_text() == "- Keeps bees\n"


@pytest.mark.parametrize("keeps_original", [True, False])
def test_a_conflicted_copy_of_a_batch_is_cleaned(pair, tmp_path, keeps_original):
    a, b = pair
    entry = a.remember(LINE)
    a.remember("Likes tea")
    sync(a)
    for batch in list(tmp_path.glob("remote/batches/*")):
        (shutil.copy if keeps_original else shutil.move)(batch, f"{batch} (Ann's conflicted copy)")
    a.erase(entry.id)
    sync(a, b)
    assert "zebrafish" not in on_remote(tmp_path / "remote")
    assert "Likes tea" in [item.text for item in b.export()]


def test_a_damaged_copy_of_a_batch_is_named(pair, tmp_path):
    a, _ = pair
    a.remember(LINE)
    sync(a)
    batch = next(tmp_path.glob("remote/batches/*"))
    batch.with_name(f"{batch.name} (copy)").write_bytes(batch.read_bytes()[:-9])
    (warning,) = a.sync()[0].warnings
    assert f"{batch.name} (copy) is not one of Lorebook's batches" in warning


@pytest.fixture
def workspace(book, home):
    (folder := home.parent / ".openclaw/workspace").mkdir(parents=True)
    folder.with_name("openclaw.json").write_text("{}")
    book.configure("claw-agents", "main=default")
    return folder


def test_a_workspaces_edited_code_block_brings_no_erased_line_back(book, workspace):
    file_of(book).write_text(f"- Likes tea\n```\nfirst step\n{LINE}\n```\n")
    book.sync_workspaces()
    (theirs := workspace / "MEMORY.md").write_text(theirs.read_text().replace("first step", "step one"))
    erase(book)
    book.sync_workspaces()
    assert files_holding(book.home, "zebrafish") + files_holding(workspace, "zebrafish") == []
    assert "step one" in file_of(book).read_text()


def test_a_workspaces_copy_of_an_erased_note_does_not_go_to_the_trash(book, workspace):
    file_of(book, "memory").mkdir(exist_ok=True)
    file_of(book, "memory/tank.md").write_text(f"{LINE}\n")
    book.sync_workspaces()
    book.erase("memory/tank.md")
    book.sync_workspaces()
    assert files_holding(book.home, "zebrafish") + files_holding(workspace, "zebrafish") == []


def test_an_erased_note_takes_no_heading_from_another_file_in_the_trash(pair):
    a, b = pair
    file_of(a, "memory").mkdir(exist_ok=True)
    file_of(a, "memory/keep.md").write_text("## Steps\n- Only here\n")
    file_of(a, "memory/tank.md").write_text(f"## Steps\n{LINE}\n")
    sync(a, b)
    file_of(a, "memory/keep.md").unlink()
    sync(a, b)
    a.erase("memory/tank.md")
    sync(a, b)
    assert [file.read_text() for file in (b.home / "trash").iterdir()] == ["## Steps\n- Only here\n"]


def test_an_erasure_is_not_called_done_while_a_generated_block_cannot_be_rewritten(book, monkeypatch):
    def replace(source, target):
        if Path(target).name == "MEMORY.md":
            raise PermissionError(13, "Access is denied", str(target))
        real(source, target)

    entry, real = book.remember(LINE, domain="personal"), system.replace
    book.refresh_projections(memory_blocks=True)
    with monkeypatch.context() as while_held:
        while_held.setattr(system, "replace", replace)
        with pytest.raises(Unavailable, match=r"not yet from every file.*MEMORY\.md"):
            book.erase(entry.id)
    assert [Path(file).name for file in files_holding(book.home, "zebrafish")] == ["MEMORY.md"]
    book.maintain()
    assert files_holding(book.home, "zebrafish") == []


@DELETES_OPEN_FILES
def test_an_erasure_reaches_an_index_that_was_rebuilt_while_it_was_planned(book, monkeypatch):
    def rebuild(cuts):
        with Lorebook.open(book.home) as other:
            other.index(rebuild=True)

    book.remember("The heron stands still")
    monkeypatch.setattr(text_copies, "cut", rebuild)
    erase(book)
    assert (files_holding(book.home, "zebrafish"), found(book, "heron")) == ([], ["The heron stands still"])


def test_an_erasure_does_not_wait_for_a_rebuild_that_waits_for_it(book):
    """On Windows a rebuild holds this lock until everybody has closed the state."""
    entry = book.remember(LINE)
    with ThreadPoolExecutor() as threads, Lock(Home(book.home), "state"):
        assert threads.submit(book.erase, entry.id).result(timeout=30).done
