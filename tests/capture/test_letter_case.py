"""Two spellings are one folder exactly where the file system says so."""

import os
import unicodedata

import pytest

from lorebook import Lorebook
from lorebook.base.home import Home
from lorebook.capture.pause_check import is_capturing

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "Café") for form in ("NFC", "NFD"))
SPELLINGS = pytest.mark.parametrize(("real", "typed"), [("Documents", "documents"), (COMPOSED, DECOMPOSED)])


@pytest.fixture(
    params=["this disk", pytest.param("as on macOS", marks=pytest.mark.not_on_windows("It has its own rules."))]
)
def disk(request, home, monkeypatch):
    """A folder for projects. Linux cannot mount a disk like macOS's, so its way of looking up names is imitated."""
    (top := home.parent / "Disk").mkdir()
    if request.param == "this disk":
        return top
    listdir = os.listdir

    def folded(name):
        return unicodedata.normalize("NFD", name).lower()

    def found(path):
        if not str(path).startswith(f"{top.parent}/"):
            return path
        folder, name = os.path.split(path)
        return os.path.join(folder := found(folder), {folded(it): it for it in listdir(folder)}.get(folded(name), name))

    for call in (os.stat, os.lstat, os.listdir):
        monkeypatch.setattr(os, call.__name__, lambda path, call=call, **options: call(found(path), **options))
    return top


@SPELLINGS
@pytest.mark.parametrize("exists_already", [True, False])
def test_an_exclusion_covers_another_spelling(book, disk, real, typed, exists_already):
    if exists_already:
        (disk / real / "acme").mkdir(parents=True)
    book.pause(disk / typed / "acme")
    (disk / real / "acme" / "src").mkdir(parents=True)
    is_one_folder = os.path.exists(disk / typed)
    assert is_capturing(Home(), str(disk / real / "acme" / "src")) != is_one_folder
    assert is_capturing(Home(), str(disk / real))
    assert book.resume(disk / real / "acme") == is_one_folder
    assert is_capturing(Home(), str(disk / real / "acme"))


def test_an_exclusion_covers_another_spelling_of_a_folder_that_is_gone(book, disk):
    book.pause(disk / "documents" / "acme")
    assert is_capturing(Home(), str(disk / "Documents" / "Acme")) != os.path.exists(disk.with_name("DISK"))


@SPELLINGS
def test_another_spelling_is_the_same_project(disk, real, typed):
    (disk / real).mkdir()
    if not (is_one_folder := os.path.exists(disk / typed)):
        (disk / typed).mkdir()
    with Lorebook.open(folder=disk / real) as one, Lorebook.open(folder=disk / typed) as other:
        assert (one.view.domain == other.view.domain) == is_one_folder
