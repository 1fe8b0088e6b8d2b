"""Folders of notes as sources."""

import os

import pytest

from lorebook import InvalidInput, Lorebook, NotFound
from lorebook.replication.sync.scope import Scope, outgoing
from lorebook.search.sources import note_folders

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


def test_a_folder_outside_git_needs_no_git(book, vault, monkeypatch):
    monkeypatch.setenv("PATH", "")
    book.add_source(vault)
    assert found(book, "lime") == ["vault/Yard.md"]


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


@pytest.mark.parametrize("erase", [[], ["--erase", "--yes"]])
def test_a_forgotten_or_erased_note_stays_out_when_it_is_moved(book, cli, home, vault, erase):
    book.add_source(vault)
    cli("forget", "vault/Yard.md", *erase)
    (vault / "Archive").mkdir()
    moved = (vault / "Yard.md").rename(vault / "Archive/Yard.md")
    assert found(book, "lime") == []
    moved.rename(vault / "Garden.md")
    (vault / "Yard.md").with_name("Shed.md").write_text("Oil the hinges.", encoding="utf-8")
    assert (found(book, "lime"), found(book, "hinges")) == ([], ["vault/Shed.md"])
    assert bool(files_holding(home, "bags of lime")) != bool(erase)


def test_a_deleted_note_is_erased_by_its_path(book, cli, home, vault):
    book.add_source(vault)
    (vault / "Yard.md").unlink()
    cli("forget", "vault/Yard.md", "--erase", "--yes")
    assert not files_holding(home, "bags of lime")


@pytest.mark.parametrize("is_edited", [True, False])
def test_erasing_repeats_takes_a_note_only_if_it_still_has_the_text(book, cli, home, vault, is_edited):
    book.add_source(vault)
    if is_edited:
        (vault / "Yard.md").write_text("Order gravel.", encoding="utf-8")
    cli("forget", book.remember("Order six bags of lime.").id, "--erase", "--yes", "--repeats")
    assert found(book, "order") == ["vault/Yard.md"] * is_edited
    assert not files_holding(home, "bags of lime")


def test_erasing_a_subject_of_the_same_name_leaves_the_folder_followed(book, cli, vault):
    book.add_source(vault)
    book.remember("It has a steel door", subject="vault")
    cli("forget", "subject:vault", "--erase", "--yes")
    (vault / "Yard.md").unlink()
    assert found(book, "lime") == []


def test_a_secret_in_a_name_is_not_stored(book, home, vault):
    (vault / f"{(token := 'ghp_' + 'a1B2c3' * 6)}.md").write_text("For the build.", encoding="utf-8")
    status = book.add_source(vault)
    assert status.skipped == {"name with a secret": 1}
    assert token not in str(status)
    assert not files_holding(home, token)


def test_lorebooks_own_files_do_not_carry_one_domain_into_another(vault):
    with Lorebook.open(home=vault / "Lorebook", domain="project:acme", worker=False) as acme:
        acme.remember("Acme pays in doubloons")
        acme.refresh_projections()
    assert files_holding(vault / "Lorebook/projections", "doubloons")
    with Lorebook.open(home=vault / "Lorebook", worker=False) as book:
        assert book.add_source(vault).skipped == {"Lorebook's own": 1}
        with pytest.raises(InvalidInput, match="Lorebook's own"):
            book.add_source(vault / "Lorebook/projections")
        assert found(book, "doubloons") == []


def test_a_subfolder_that_cannot_be_read_keeps_its_notes(book, vault, monkeypatch):
    (vault / "Shed").mkdir()
    (vault / "Yard.md").rename(vault / "Shed/Yard.md")
    book.add_source(vault)
    scandir = os.scandir

    def refusing(path):  # Permissions do not hold for root, or on Windows.
        if str(path).endswith("Shed"):
            raise PermissionError(path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert found(book, "lime") == ["vault/Shed/Yard.md"]
    assert book.sources()[0].skipped == {"unreadable": 1}


def test_a_folder_of_many_attachments_is_not_listed_for_every_search(book, vault, monkeypatch):
    for number in range(500):
        (vault / f"{number}.png").touch()
    monkeypatch.setattr(note_folders, "_RESCAN_MILLISECONDS", 3_600_000)
    book.add_source(vault)
    (vault / "Yard.md").unlink()
    assert found(book, "lime") == ["vault/Yard.md"]
    book.sync_sources()
    assert found(book, "lime") == []


def test_notes_in_a_repository_are_its_projects_and_never_citations(book, cli, vault):
    commit(repository(vault), {"docs/Jam.md": "Boil the plums."})
    (vault / "docs/Jam.md").write_text("Boil the quinces.", encoding="utf-8")
    cli("source", "add", vault / "docs", "--notes")
    assert found(book, "quinces") == []
    result = book.search("quinces", all=True)
    assert ([hit.ref for hit in result.hits], result.repository) == (["docs/Jam.md"], None)
