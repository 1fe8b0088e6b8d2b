"""Reading text as people save it, and writing files so that a crash leaves the old or the new one."""

import codecs
import io
import os
import re

from lorebook.base import system
from lorebook.base.errors import InvalidInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(head: bytes) -> str:
    """Name the Unicode encoding of a file from its first four bytes."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    if head[1:4:2] == b"\0\0":
        return "utf-16-le"
    if head[0:4:2] == b"\0\0":
        return "utf-16-be"
    return "utf-8-sig"


def read_text(path: "str | os.PathLike[str]", *, lenient: bool = False) -> str:
    """Read a file in any Unicode encoding, with its line ends as LF.

    A lenient reading takes any other file for Windows-1252, in which older editors save.
    """
    with open(path, "rb") as file:
        data = file.read()
    try:
        text = data.decode(encoding_of(data[:4]))
    except UnicodeDecodeError as error:
        if not lenient:
            line = data.count(b"\n", 0, error.start) + 1
            raise InvalidInput(f"Line {line} of {path} is not UTF-8 text. Save the file as UTF-8.") from None
        text = codecs.charmap_decode(data, "strict", _windows_1252())[0]
    return io.StringIO(text, newline=None).read()


def _windows_1252() -> str:
    """The character of each byte. Python's own codec refuses five, and could not write such a file back as it was."""
    return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


def text_if_any(path: "str | os.PathLike[str]") -> str:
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
            _claim(descriptor)
            if os.path.exists(path):
                system.copy_permissions(path, descriptor)
            file.write(data)
            file.flush()
            system.flush(descriptor)
            os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
    system.flush_path(folder)


def write_text(path: "str | os.PathLike[str]", text: str) -> None:
    """Replace a file whole, making its folder if need be."""
    system.create_private_folder(os.path.dirname(path))
    write_atomically(path, text.encode())


def remove_abandoned_drafts(folder: "str | os.PathLike[str]") -> None:
    """Delete what writers that were killed left in and below a folder."""
    for parent, _, names in os.walk(folder):
        for name in filter(re.compile(r"\..+\.[0-9a-f]{8}\.tmp").fullmatch, names):
            try:
                with open(os.path.join(parent, name), "rb") as file:
                    # An empty one may be about to be claimed.
                    if file.read(1) and _claim(file.fileno()):
                        os.unlink(file.name)
            except FileNotFoundError:
                continue


def _claim(descriptor: int) -> bool:
    """False if its writer is alive, or the file system has no locks."""
    try:
        return system.lock(descriptor, wait=False)
    except OSError:
        return False


def rewrite(path: "str | os.PathLike[str]", change: "Callable[[str], str]") -> bool:
    """Change a file's text, and say whether that changed anything. Its encoding and line ends stay as they are.

    A character that an old encoding lacks is written as Markdown's reference to it.
    """
    with open(path, "rb") as file:
        data = file.read()
    encoding = {"utf-8-sig": "utf-8"}.get(found := encoding_of(data[:4]), found)
    if encoding in ("utf-16", "utf-32"):
        # Named with its byte order, an encoding keeps the mark as a character.
        encoding += "-le" if data[0] == 0xFF else "-be"
    try:
        text, table = data.decode(encoding), None
    except UnicodeDecodeError:
        text, table = codecs.charmap_decode(data, "strict", _windows_1252())[0], codecs.charmap_build(_windows_1252())
    if (changed := change(text)) != text:
        data = codecs.charmap_encode(changed, "xmlcharrefreplace", table)[0] if table else changed.encode(encoding)
        write_atomically(path, data)
    return changed != text
