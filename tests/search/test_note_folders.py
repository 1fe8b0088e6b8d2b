"""Folders of notes as sources."""

import pytest

from lorebook import InvalidInput, Lorebook, NotFound
from lorebook.replication.sync.scope import Scope, outgoing

from support.helpers import commit, eventually, files_holding, repository


@pytest.fixture
def vault(tmp_path):
    (folder := tmp_path / "Vault").mkdir()
    (folder / "Yard.md").write_text("Order six bags of lime.\n", encoding="utf-8")
    (folder / "Café.TXT").write_text("The espresso grinder is broken.\r\n", encoding="utf-16")
    return folder


def found(book, query):
    return [hit.ref for hit in book.search(query).hits]


def test_notes_follow_edits_renames_and_deletions(book, vault):
    book.add_source(vault)
    result = book.search("espresso grinder")
    assert [hit.ref for hit in result.hits] == ["vault/Café.TXT"]
    assert result.repository is None
    assert "grinder is broken" in str(book.get(result.hits[0].id))
    assert "bags of lime" in str(book.get("vault/Yard.md"))
    (vault / "Yard.md").write_text("Order gravel.\n", encoding="utf-8")
    assert (found(book, "lime"), found(book, "gravel")) == ([], ["vault/Yard.md"])
    (vault / "Yard.md").rename(vault / "Garden.md")
    assert found(book, "gravel") == ["vault/Garden.md"]
    (vault / "Garden.md").unlink()
    assert found(book, "gravel") == []
    book.remove_source("vault")
    assert found(book, "espresso") == []
    book.add_source(vault)
    assert found(book, "espresso") == ["vault/Café.TXT"]


def test_the_worker_follows_a_folder_unasked(worker, vault):
    with Lorebook.open() as book:
        book.add_source(vault)
        (vault / "Yard.md").write_text("Order gravel.", encoding="utf-8")
        store = book._core().store
        eventually(lambda: store.items.first(text="Order gravel."))


def test_a_folder_called_memory_does_not_supply_the_personas_daily_notes(book, vault):
    (vault / "2026-03-01.md").write_text("Planted quinces.", encoding="utf-8")
    book.add_source(vault.rename(vault.with_name("Memory")))
    assert found(book, "quinces") == ["memory/2026-03-01.md"]
    assert book._reader().daily_notes(2) == []


def test_an_unmounted_folder_keeps_its_notes(book, vault):
    book.add_source(vault)
    vault.rename(vault.with_name("away"))
    vault.mkdir()
    assert found(book, "lime") == ["vault/Yard.md"]
    assert "is missing" in book.search("lime").warnings[0]


def test_what_is_left_out_is_counted_and_private_text_is_not_stored(book, vault, home):
    (vault / ".trash").mkdir()
    (vault / "huge.md").write_bytes(b"word " * 300_000)
    (vault / "photo.png").write_bytes(b"\0")
    (vault / "Diary.md").write_text("Open <private>zanzibar</private>\n", encoding="utf-8")
    status = book.add_source(vault)
    assert (status.files, status.skipped) == (3, {"hidden": 1, "oversized": 1, "not a note": 1})
    assert not files_holding(home, "zanzibar")


@pytest.mark.parametrize("command", [["forget"], ["forget", "--erase", "--yes"]])
def test_a_forgotten_or_erased_note_stays_out_and_its_file_stays(book, cli, vault, command):
    book.add_source(vault)
    cli(*command, book.search("lime").hits[0].id)
    with (vault / "Yard.md").open("a", encoding="utf-8") as file:
        file.write("And sand.\n")
    assert found(book, "lime") == []
    assert book.sources()[0].skipped == {"forgotten or erased": 1}
    assert "lime" in (vault / "Yard.md").read_text(encoding="utf-8")


def test_notes_stay_in_their_domain_and_on_their_machine(book, vault):
    with Lorebook.open(domain="project:acme") as acme:
        acme.add_source(vault)
        assert found(acme, "lime") == ["vault/Yard.md"]
    assert found(book, "lime") == []
    with pytest.raises(NotFound):
        book.get("vault/Yard.md")
    with pytest.raises(InvalidInput, match="already a source"):
        book.add_source(vault)
    store = book._core().store
    sent = str([outgoing(store, Scope(), page, 0) for page in store.log.pages()])
    assert "lime" not in sent
    assert "Vault" not in sent


def test_a_vault_in_git_is_read_as_saved(book, vault):
    commit(repository(vault), {".obsidian/app.json": "{}"})
    (vault / "New.md").write_text("Uncommitted quinces.\n", encoding="utf-8")
    assert book.add_source(vault).is_notes
    assert [hit.ref for hit in book.search("quinces").hits] == ["vault/New.md"]
