"""A recorded path reads the same on every system."""

import pytest

from lorebook.base import paths
from lorebook.base.values.references import Reference, references_in

from support.environment import IS_WINDOWS


@pytest.mark.parametrize(
    ("folder", "path", "joined"),
    [
        ("/work/api", "../lib/a.py", "/work/lib/a.py"),
        ("/", "a.py", "/a.py"),
        ("/work", r"odd\name", r"/work/odd\name"),
        ("/work", "/c/a.py", "/c/a.py"),
        ("c:/work/api", r"..\lib/a.py", r"C:\work\lib\a.py"),
        (r"C:\work", r"D:\a.py", r"D:\a.py"),
        (r"C:\work", "/d/lib/a.py", r"D:\lib\a.py"),
        (r"\\?\C:\work", "a.py", r"C:\work\a.py"),
        (r"\\?\UNC\nas\team\api", "a.py", r"\\nas\team\api\a.py"),
        ("", "./a.py", "a.py"),
    ],
)
def test_a_path_is_joined_by_the_rules_of_its_folder(folder, path, joined):
    assert paths.join(folder, path) == joined


@pytest.mark.parametrize(
    ("path", "top", "stored"),
    [
        ("/work/api/src/a.py", "/work/api", "src/a.py"),
        ("/work/api2/a.py", "/work/api", "/work/api2/a.py"),
        (r"/work/odd\name", "/work", r"odd\name"),
        (r"c:\WORK\api\src\A.py", "C:/work/api/", "src/A.py"),
        (r"C:\a.py", "C:\\", "a.py"),
        (r".\src\a.py", r"C:\work", "src/a.py"),
        (r"D:\work\a.py", r"C:\work", "D:/work/a.py"),
        (r"\\NAS\team\api\a.py", r"\\nas\team", "api/a.py"),
        ("/work/a.py", "", "/work/a.py"),
    ],
)
def test_a_file_is_stored_from_the_top_with_forward_slashes(path, top, stored):
    assert paths.from_top(path, top) == stored


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("file:///work/api", "/work/api"),
        ("file://localhost/work", "/work"),
        ("file:///C:/work", r"C:\work"),
        ("/c:/work", r"C:\work"),
        ("file://nas/team", "//nas/team"),
        ("s3://bucket/folder", "s3://bucket/folder"),
    ],
)
def test_a_file_url_gives_its_path(url, path):
    assert paths.of_url(url) == path


def test_ancestors_end_at_the_root_the_drive_or_the_share():
    assert paths.ancestors("/work/api") == ["/work/api", "/work", "/"]
    assert paths.ancestors(r"C:\work") == [r"C:\work", "C:\\"]
    assert paths.ancestors(r"\\nas\team\api") == [r"\\nas\team\api", "\\\\nas\\team\\"]


def test_another_systems_path_is_not_looked_for_here(home):
    foreign = "/home/sam/api" if IS_WINDOWS else r"C:\work\api"
    assert paths.real(foreign) == foreign


@pytest.mark.parametrize("name", ["con", "NUL.md", "com1.a.b", "aux .md", "a:b", "why?", "end.", "end ", r"..\x"])
def test_names_that_windows_forbids(name):
    assert not paths.is_valid_on_windows(name)
    assert paths.is_valid_here(f"memory/{name}") == (not IS_WINDOWS)


@pytest.mark.parametrize("path", ["", "../x", "a/../../x", "/x", "a\0"])
def test_a_stored_path_cannot_leave_its_folder(path):
    assert not paths.is_valid_here(path)


def test_a_reference_may_have_a_drive_and_backslashes():
    assert Reference.parse(r"C:\api\a.py:3-5") == Reference(None, None, "C:/api/a.py", 3, 5)
    found = references_in(r"See src\a.py:3 and C:\api\b.py:4.")
    assert list(map(str, found)) == ["src/a.py:3-3", "C:/api/b.py:4-4"]
