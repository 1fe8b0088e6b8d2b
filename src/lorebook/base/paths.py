"""What a path means. One from a transcript or the log is read by its own shape, since another system may have made it.

Paths inside a project or a persona are stored with forward slashes. This module is on a hook's path.
"""

import os
import posixpath
import sys

_ON_WINDOWS = os.sep == "\\"
_DEVICES = {"con", "prn", "aux", "nul", "conin$", "conout$"} | {
    port + digit for port in ("com", "lpt") for digit in "0123456789¹²³"
}
_NOT_IN_WINDOWS_NAMES = {*'<>:"/\\|?*', *map(chr, range(32))}

LONGEST_NAME = 60 if _ON_WINDOWS else 120
"""Bytes of a generated name. Windows limits a whole path to 260 characters, unless it is set up otherwise."""


def is_windows(path: str) -> bool:
    """Whether a path begins with a drive or a share."""
    has_drive = path[1:3] in (":\\", ":/") and path[0].isascii() and path[0].isalpha()
    return has_drive or path.startswith("\\\\") or (_ON_WINDOWS and path.startswith("//"))


def is_absolute(path: str) -> bool:
    """On any system."""
    return path.startswith("/") or is_windows(path)


def is_foreign(path: str) -> bool:
    """Whether a path is another system's. This one would look for it under the current folder or drive."""
    return is_absolute(path) and is_windows(path) != _ON_WINDOWS


def is_folder(path: str) -> bool:
    """Whether a recorded folder is on this machine."""
    return not is_foreign(path) and os.path.isdir(path)


def decode(data: bytes) -> str:
    """Names as Git or a host wrote them. On Windows, `os.fsdecode` would raise for a byte that is not UTF-8."""
    return data.decode(sys.getfilesystemencoding(), "surrogateescape")


def of_url(url: str) -> str:
    """The path in a `file:` URL, or in the `/c:/work` that editors make of one. Any other text is left as it is."""
    path = url.replace("file://localhost/", "file:///", 1).removeprefix("file://")
    if is_windows(with_drive := path.removeprefix("/")):
        return normal(with_drive)
    return f"//{path}" if path != url and path[:1].isalnum() else path


def normal(path: str) -> str:
    """Without `.`, `..` and doubled slashes. A Windows path gets backslashes and a capital for its drive."""
    if not is_windows(path):
        return posixpath.normpath(path)
    import ntpath

    path = ntpath.normpath(path).replace("\\\\?\\UNC\\", "\\\\", 1).removeprefix("\\\\?\\")
    return path[0].upper() + path[1:]


def join(folder: str, path: str) -> str:
    """Where a path leads from a folder, by the rules of the folder's system."""
    if not is_windows(folder):
        return normal(path if is_absolute(path) or not folder else f"{folder.rstrip('/')}/{path}")
    import ntpath

    return normal(ntpath.join(folder, _with_drive(path)))


def ancestors(path: str) -> list[str]:
    """A path and the folders above it, up to its root."""
    found = [normal(path)] if path else []
    while found and is_absolute(path) and (parent := join(found[-1], "..")) != found[-1]:
        found.append(parent)
    return found


def name(path: str) -> str:
    """The last part."""
    return with_slashes(path).rpartition("/")[2]


def with_slashes(path: str) -> str:
    """Elsewhere than on Windows, a backslash is a part of a name."""
    is_backslash_a_separator = is_windows(path) or (_ON_WINDOWS and not is_absolute(path))
    return path.replace("\\", "/") if is_backslash_a_separator else path


def inside(path: str, folder: str) -> str | None:
    """A path from a folder, with forward slashes. It is empty for the folder itself, and None for a path outside."""
    names, top = with_slashes(path).split("/"), with_slashes(folder).rstrip("/").split("/")
    one, other = "/".join([*names[: len(top)], ""]), "/".join([*top, ""])
    is_inside = one.lower() == other.lower() if is_windows(folder) else one == other or _are_two_spellings(one, other)
    return "/".join(names[len(top) :]) if folder and is_inside else None


def is_within(path: str, folder: str) -> bool:
    return inside(path, folder) is not None


def is_same(path: str, other: str) -> bool:
    return inside(path, other) == ""


def from_top(path: str, top: str) -> str:
    """A file as it is stored: from its project's top if it lies inside, and with forward slashes."""
    if is_windows(top) and not is_absolute(path):
        return path.replace("\\", "/").removeprefix("./")
    return inside(path, top) or with_slashes(path)


def real(path: str) -> str:
    """One spelling for a place: without links, and with its names as the disk has them. No path stays no path."""
    path = _with_drive(path) if _ON_WINDOWS else path
    if not path or is_foreign(path):
        return path and normal(path)
    path = os.path.realpath(path)
    # Windows' own `realpath` corrects the spelling.
    return normal(path) if _ON_WINDOWS else "/" + spelled_on_disk("/", path[1:])


def real_file(path: str) -> str:
    """Like `real`, but a file that is itself a link is known by its own name."""
    if is_foreign(path):
        return normal(path)
    folder, file = os.path.split(path)
    return os.path.join(folder := real(folder or "."), spelled_on_disk(folder, file))


def spelled_on_disk(folder: str, path: str) -> str:
    """A path from a folder, with each name that exists in the letter case and the Unicode form that it has there."""
    names = []
    for given in path.split("/"):
        # Most file systems tell the cases apart, which is quicker to find out than to list the folder.
        swapped = given.swapcase()
        may_differ = not given.isascii() or (swapped != given and os.path.lexists(os.path.join(folder, swapped)))
        listed = _names_in(folder) if may_differ and os.path.lexists(os.path.join(folder, given)) else [given]
        names.append(given if given in listed else next((it for it in listed if _folded(it) == _folded(given)), given))
        folder = os.path.join(folder, given)
    return "/".join(names)


def ignores_case(folder: str) -> bool:
    """Whether the file system does, where a folder is or would be."""
    for above in ancestors(folder):
        names = _names_in(above)
        if swapped := next((it.swapcase() for it in names if it.isascii() and it != it.swapcase()), None):
            return swapped not in names and os.path.lexists(os.path.join(above, swapped))
    return False


def is_valid_on_windows(name: str) -> bool:
    """Windows takes `nul.md` for a device and `a:b` for a drive or a stream, and drops a final dot or space."""
    return not (_is_device(name) or name.endswith((".", " "))) and _NOT_IN_WINDOWS_NAMES.isdisjoint(name)


def escape_device(name: str) -> str:
    """A generated name with a device's first letter written as in a URL: `con.md` becomes `%63on.md`."""
    return f"%{ord(name[0]):02X}{name[1:]}" if _is_device(name) else name


def is_valid_here(path: str) -> bool:
    """Whether a stored relative path stays inside its folder, and has only names that this system allows."""
    names = path.split("/")
    is_inside = {"", ".", ".."}.isdisjoint(names) and "\0" not in path
    return is_inside and (not _ON_WINDOWS or all(map(is_valid_on_windows, names)))


def obstacle(folder: "str | os.PathLike[str]", path: str) -> str | None:
    """Why a stored relative path cannot be a file of its own in a folder, though it was one on another machine."""
    if not is_valid_here(path):
        return f"this system allows no file called {path}"
    other = spelled_on_disk(os.fspath(folder), path)
    return None if other == path else f"this disk cannot tell {path} from {other}"


def _are_two_spellings(one: str, other: str) -> bool:
    """Whether two POSIX folders that differ in letter case or Unicode form are the same one. They need not exist."""
    if _ON_WINDOWS or not is_absolute(one) or _folded(one) != _folded(other):
        return False
    # Inodes would not do, since a file system in user space may give each spelling its own.
    one, other = (spelled_on_disk("/", path) for path in (one, other))
    return one == other or ignores_case(posixpath.commonpath([one, other]))


def _with_drive(path: str) -> str:
    """On Windows, Git Bash writes `/c/work`, and some editors `/c:/work`."""
    drive, _, rest = path[1:].partition("/")
    return spelled if path.startswith("/") and is_windows(spelled := f"{drive.removesuffix(':')}:/{rest}") else path


def _is_device(name: str) -> bool:
    return name.partition(".")[0].rstrip(" ").lower() in _DEVICES


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    import unicodedata

    return unicodedata.normalize("NFD", text).casefold()


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
