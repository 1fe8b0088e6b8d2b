"""A file that is absent is not thereby deleted, and a removal that a sync applies can be recovered."""

import shutil

import pytest

from lorebook import InvalidInput

from support.helpers import files_holding, found
from support.machines import file_of, sync
from support.systems import MAKES_SYMLINKS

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
    [
        move_the_notes_away,
        leave_an_empty_mount_point,
        pytest.param(leave_a_broken_link, marks=MAKES_SYMLINKS),
        make_the_persona_anew,
        use_another_folder,
    ],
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


SECRET = "The zebrafish vault opens behind the purple painting"


@pytest.fixture
def entry(both):
    file_of(both[0], "memory/trip.md").write_text(f"Herons on the Spey\nOtters too\n{SECRET}\n")
    entry = both[0].remember(SECRET)
    sync(*both)
    return entry


@pytest.mark.parametrize("eraser", [0, 1])
@pytest.mark.parametrize("ending", ["comes back", "restore", "remove"])
def test_an_erasure_reaches_a_missing_file_and_every_machine(both, entry, eraser, ending):
    a, b = both
    move_the_notes_away(a)
    sync(a)
    erasure = both[eraser].erase(entry.id, repeats=True)
    assert ("is missing" in str(erasure.copies)) == (eraser == 0)
    sync(a, b, a, b)
    assert files_holding(a.home, "zebrafish") + files_holding(b.home, "zebrafish") + found(a, "Herons") == []
    if ending == "comes back":
        (a.home.parent / "away").rename(file_of(a, "memory"))
    assert a.sync(missing=None if ending == "comes back" else ending)[0].warnings == []
    sync(b, a)
    assert files_holding(a.home, "zebrafish") + files_holding(b.home, "zebrafish") == []
    wanted = None if ending == "remove" else "Herons on the Spey\nOtters too\n"
    assert [held(book).get("memory/trip.md") for book in both] == [wanted] * 2


def test_an_erasure_without_its_repeats_is_not_held_up_by_a_missing_file(both, entry):
    a, b = both
    move_the_notes_away(a)
    assert [item.ref for item in a.erase(entry.id).repeats] == ["memory/trip.md"]
    sync(a, b)
    assert entry.id not in [item.id for item in b.export()]


def test_a_file_that_comes_back_edited_is_merged_with_what_arrived_meanwhile(both, entry):
    a, b = both
    move_the_notes_away(a)
    file_of(b, "memory/trip.md").write_text(f"Herons on the Spey\n{SECRET}\nFrom b\n")
    sync(a, b, a)
    (file := a.home.parent / "away/trip.md").write_text(f"From a <private>lupus</private>\n{file.read_text()}")
    file.parent.rename(file_of(a, "memory"))
    sync(a, b)
    assert held(a)["memory/trip.md"] == f"From a <private>lupus</private>\nHerons on the Spey\n{SECRET}\nFrom b\n"
    assert a.persona_files() == b.persona_files()


def test_writing_to_a_missing_file_only_adds_to_it(both):
    a, b = both
    use_another_folder(a)
    line = a.promote(a.remember("Tabs over spaces").id).line
    sync(a, b)
    assert [set(held(book)["MEMORY.md"].splitlines()) >= {"- Likes tea", line} for book in both] == [True, True]


def test_a_renamed_folder_is_renamed_everywhere(both):
    a, b = both
    file_of(a, "memory/old").mkdir()
    file_of(a, "memory/old/walrus.md").write_text("Walruses\n")
    sync(a, b)
    file_of(a, "memory/old").rename(file_of(a, "memory/new"))
    assert a.sync()[0].warnings == []
    sync(b)
    assert [file.parent.name for file in file_of(b, "memory").rglob("walrus.md")] == ["new"]


@pytest.mark.parametrize("eraser", [0, 1])
def test_a_file_that_was_erased_while_it_was_missing_goes_when_it_comes_back(both, eraser):
    a, b = both
    file_of(a, "memory/trip.md").write_text(f"{SECRET}\n")
    sync(a, b)
    move_the_notes_away(a)
    sync(a)
    both[eraser].erase(both[eraser].remember(SECRET).id, repeats=True)
    sync(a, b, a)
    (a.home.parent / "away").rename(file_of(a, "memory"))
    sync(a, b)
    assert files_holding(a.home, "zebrafish") + files_holding(b.home, "zebrafish") == []


def test_a_template_in_place_of_a_missing_file_removes_nothing(both):
    a, b = both
    file_of(a, "memory/work.md").write_text(whole := "# Log\n## Done\n## To do\n- Call Dana\n")
    sync(a, b)
    move_the_notes_away(a)
    sync(a)
    file_of(a, "memory").mkdir()
    file_of(a, "memory/work.md").write_text("# Log\n## Done\n## To do\n")
    sync(a, b)
    assert [held(book)["memory/work.md"] for book in both] == [whole] * 2
