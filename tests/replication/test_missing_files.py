"""A file that is absent is not thereby deleted, and a removal that a sync applies can be recovered."""

import shutil

import pytest

from lorebook import InvalidInput

from support.helpers import files_holding, found
from support.machines import file_of, sync

FILES = {"MEMORY.md": "- Likes tea\n", "memory/trip.md": "Herons on the Spey\n", "memory/work.md": "Ships on Monday\n"}


@pytest.fixture
def both(pair):
    for name, text in FILES.items():
        file_of(pair[0], name).parent.mkdir(exist_ok=True)
        file_of(pair[0], name).write_text(text)
    sync(*pair)
    return pair


def held(book):
    return {name: file_of(book, name).read_text() for name in FILES if file_of(book, name).exists()}


def move_the_notes_away(book):
    file_of(book, "memory").rename(book.home.parent / "away")


def leave_an_empty_mount_point(book):
    move_the_notes_away(book)
    file_of(book, "memory").mkdir()


def leave_a_broken_link(book):
    move_the_notes_away(book)
    file_of(book, "memory").symlink_to(book.home.parent / "not-mounted")


def make_the_persona_anew(book):
    shutil.rmtree(book.personas.path("default"))
    book.brief()


def use_another_folder(book):
    (folder := book.home.parent / "elsewhere").mkdir()
    book.configure("personas-folder", str(folder))
    book.brief()


@pytest.mark.parametrize(
    "vanish",
    [move_the_notes_away, leave_an_empty_mount_point, leave_a_broken_link, make_the_persona_anew, use_another_folder],
)
def test_a_folder_that_vanishes_takes_nothing_from_other_machines(both, vanish):
    a, b = both
    vanish(a)
    (warning,) = a.sync()[0].warnings
    sync(b)
    assert "--missing restore" in warning
    assert (held(b), found(a, "Herons")) == (FILES, [])


def test_a_folder_that_comes_back_sends_nothing(both):
    a, _ = both
    move_the_notes_away(a)
    sync(a)
    (a.home.parent / "away").rename(file_of(a, "memory"))
    (report,) = a.sync()
    assert (report.sent, report.warnings, found(a, "Herons")) == (0, [], ["Herons on the Spey"])


def test_missing_files_can_be_written_again(both):
    a, _ = both
    make_the_persona_anew(a)
    (report,) = a.sync(missing="restore")
    assert (report.warnings, held(a)) == ([], FILES)


def test_with_consent_missing_files_are_removed_elsewhere_to_the_trash(both):
    a, b = both
    move_the_notes_away(a)
    assert a.sync(missing="remove")[0].warnings == []
    sync(b)
    assert list(held(b)) == ["MEMORY.md"]
    assert [file.read_text() for file in files_holding(b.home / "trash", "Herons")] == ["Herons on the Spey\n"]
    with pytest.raises(InvalidInput, match="restore, remove"):
        a.sync(missing="delete")


def test_one_deleted_file_is_removed_elsewhere_to_the_trash(both):
    a, b = both
    file_of(a, "memory/trip.md").unlink()
    sync(a, b)
    assert (list(held(b)), len(files_holding(b.home / "trash", "Herons"))) == (["MEMORY.md", "memory/work.md"], 1)
