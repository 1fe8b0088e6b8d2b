"""Reading text as people save it, and writing files so that a crash leaves the old or the new one."""

import codecs
import io
import json
import os
import re
from functools import cache

from lorebook.base import system
from lorebook.base.errors import InvalidInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def encoding_of(head: bytes) -> str:
    """Name the Unicode encoding of a file from its first four bytes."""
    encoding = json.detect_encoding(head)
    # With no byte order mark, `json` takes one NUL for UTF-16, which would garble a file that has a stray one.
    return "utf-8" if encoding.endswith(("-le", "-be")) and b"\0\0" not in (head[0:4:2], head[1:4:2]) else encoding


def decode(data: bytes, encoding: str | None = None, *, undefined: str = "") -> tuple[str, str]:
    """Return the text that a person saved, with any byte order mark, and its encoding: Unicode or else Windows-1252.

    This is the only fallback between encodings. Libraries that guess would slow a hook's start, misread short texts,
    and refuse the five bytes that Windows-1252 leaves out. Those become `undefined`, or else control characters.
    """
    encoding = encoding or encoding_of(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if data[0] == 0xFF else "-be"
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError:
        return codecs.charmap_decode(data, "strict", _windows_1252(undefined))[0], "cp1252"


@cache
def _windows_1252(undefined: str = "") -> str:
    return "".join(bytes([byte]).decode("cp1252", "ignore") or undefined or chr(byte) for byte in range(256))


def read_bytes(path: "str | os.PathLike[str]") -> bytes:
    """Read a file that another process may be replacing or deleting at this moment."""
    with system.when_free(lambda: open(path, "rb")) as file:
        return file.read()


def read_text(path: "str | os.PathLike[str]", *, lenient: bool = False) -> str:
    """Read a file in any Unicode encoding, with its line ends as LF. If `lenient`, Windows-1252 is accepted too."""
    data = read_bytes(path)
    try:
        text = decode(data)[0].removeprefix("\ufeff") if lenient else data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"Line {line} of {path} is not UTF-8 text. Save the file as UTF-8.") from None
    return io.StringIO(text, newline=None).read()


def read_text_or_empty(path: "str | os.PathLike[str]") -> str:
    try:
        return read_text(path, lenient=True)
    except FileNotFoundError:
        return ""


def write_atomically(path: "str | os.PathLike[str]", data: bytes) -> None:
    """Replace a file whole. A new file is owner-only; an existing one keeps its mode and any symlink."""
    path = os.path.realpath(path)
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    descriptor = system.open_private(draft, os.O_WRONLY | os.O_EXCL)
    try:
        with open(descriptor, "wb") as file:
            _try_lock(descriptor)
            if os.path.exists(path):
                system.copy_permissions(path, descriptor)
            file.write(data)
            file.flush()
            system.flush(descriptor)
            system.replace(draft, path)
    except BaseException:
        system.remove(draft)
        raise
    system.flush_path(folder)


def write_text(path: "str | os.PathLike[str]", text: str) -> None:
    """Replace a file whole, making its folder if need be."""
    system.create_private_folder(os.path.dirname(path))
    write_atomically(path, text.encode())


def remove_abandoned_drafts(folder: "str | os.PathLike[str]") -> None:
    """Delete the temporary files that killed writers left in and below a folder."""
    for parent, _, names in os.walk(folder):
        for name in filter(re.compile(r"\..+\.[0-9a-f]{8}\.tmp").fullmatch, names):
            try:
                with open(draft := os.path.join(parent, name), "rb") as file:
                    # An empty draft may belong to a writer that has not locked it yet.
                    is_abandoned = file.read(1) and _try_lock(file.fileno())
            except (FileNotFoundError, PermissionError):
                continue  # Its writer is renaming it, or has done so.
            if is_abandoned:
                system.remove(draft)


def _try_lock(descriptor: int) -> bool:
    """Return False if the draft's writer is still alive, or the file system has no locks."""
    try:
        return system.lock(descriptor, wait=False)
    except OSError:
        return False


def rewrite(path: "str | os.PathLike[str]", change: "Callable[[str], str]") -> bool:
    """Change a file's text, and return whether it differs. Its encoding and line ends stay as they are.

    A character that Windows-1252 lacks is written as a numeric reference, which Markdown understands.
    """
    text, encoding = decode(read_bytes(path))
    if (changed := change(text)) == text:
        return False
    if encoding == "cp1252":
        data = codecs.charmap_encode(changed, "xmlcharrefreplace", codecs.charmap_build(_windows_1252()))[0]
    else:
        data = changed.encode(encoding)
    write_atomically(path, data)
    return True
