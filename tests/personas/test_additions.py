"""An addition to a large file is logged alone, so that the file's history grows with the file."""

import shutil

import pytest

from lorebook import Lorebook

from support.helpers import files_holding, found


@pytest.fixture
def file(book):
    (file := book.personas.path("default") / "MEMORY.md").write_text("".join(map(line, range(100))))
    book.brief()
    return file


def line(number):
    return f"- Fact{number}x is that herons{number} nest{number} by the river{number} in spring{number}\n"


def add(book, file, numbers):
    for number in numbers:
        file.write_text(file.read_text() + line(number))
        book.brief()


def logged(book):
    return sum(len(str(event.body)) for page in book._core().store.log.pages() for event in page)


def test_sixty_additions_cost_less_than_three_copies_of_the_file(book, file):
    before = logged(book)
    add(book, file, range(100, 160))
    assert logged(book) - before < 3 * file.stat().st_size
    assert book.persona_files()["MEMORY.md"] == file.read_text().strip()
    assert found(book, "Fact159x")


def test_an_addition_is_erased_and_the_later_ones_stay(book, file):
    add(book, file, range(100, 110))
    book.erase(book.remember(line(104)).id, repeats=True)
    assert files_holding(book.home, "herons104") == []
    assert book.persona_files()["MEMORY.md"] == "".join(map(line, [*range(104), *range(105, 110)])).strip()


def test_additions_reach_another_machine_and_a_backup(book, file, tmp_path):
    add(book, file, range(100, 105))
    backup = book.backup(tmp_path / "backup.db").path
    with Lorebook.open(tmp_path / "other") as other, Lorebook.open(tmp_path / "restored") as restored:
        for machine in (book, other):
            machine.add_remote("drive", tmp_path / "drive", passphrase=None)
            machine.sync()
        restored.restore(backup, replace_files=True)
        assert {machine.persona_files()["MEMORY.md"] for machine in (other, restored)} == {file.read_text().strip()}


@pytest.mark.parametrize("fate", ["forgotten", "missing"])
def test_an_addition_to_a_hidden_note_is_erased(book, file, fate):
    (note := file.parent / "memory/birds/herons.md").parent.mkdir(parents=True)
    note.write_text(file.read_text())
    book.brief()
    add(book, note, [104])
    book.forget("memory/birds/herons.md") if fate == "forgotten" else shutil.rmtree(note.parent)
    book.erase(book.remember(line(104)).id, repeats=True)
    assert files_holding(book.home, "herons104") == []
