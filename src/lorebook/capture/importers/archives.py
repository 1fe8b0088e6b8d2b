"""The JSON files of an export, which are read where they are and never unpacked."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from lorebook.base import limits
from lorebook.base.errors import InvalidInput

# These hold addresses, sign-ins and billing, or the same chats again, or media.
_EXCLUDED = re.compile(
    r"(^|/)(__MACOSX/|(users?|user_settings|login_history|message_feedback|shared_conversations|model_comparisons)\.json$"
    r"|(auth[\w-]*|oauth_creds|[^/]*credentials)\.json$"
    r"|prod-mc-|(light_metadata|feedback|frames|files|images|dall-e)[^/]*\.zip$)",
    re.IGNORECASE,
)
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError, ValueError)
# Python unpacks a block of any other method whole, whatever size the zip claims for it.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class Member(NamedTuple):
    name: str
    open: Callable[[], IO[bytes]]


def is_excluded(name: str) -> bool:
    return _EXCLUDED.search(name) is not None


def members(path: Path, on_damage: Callable[[str], object]) -> Iterator[Member]:
    """A JSON file itself, or those in a zip and in its zips. Each has to be read before the next is asked for.

    An inner zip that is damaged is only reported, since it may be something that the user once uploaded.
    """
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            yield Member(path.name, lambda: path.open("rb"))
            return
        try:
            yield from _zipped(file, str(path), 1, on_damage)
        except (OSError, *DAMAGE) as error:
            raise InvalidInput(f"{path} is damaged or encrypted ({error}). Download it again.") from None


def _zipped(file: IO[bytes], name: str, depth: int, on_damage: Callable[[str], object]) -> Iterator[Member]:
    if depth > limits.ZIP_DEPTH:
        raise InvalidInput(
            f"{name} is a zip more than {limits.ZIP_DEPTH} deep. Unpack the outer ones, and import what they hold."
        )
    with zipfile.ZipFile(file) as archive:
        wanted = [info for info in archive.infolist() if info.filename.lower().endswith((".json", ".zip"))]
        wanted = [info for info in wanted if not is_excluded(info.filename)]
        if any(info.compress_type not in _BOUNDED_METHODS for info in wanted):
            raise InvalidInput(f"{name} is packed by an unusual method. Unpack it, and import the folder.")
        # Members can overlap, so their own packed sizes prove nothing.
        size, packed = sum(info.file_size for info in wanted), archive.start_dir
        expansion = limits.EXPANSION if depth == 1 else limits.INNER_EXPANSION
        if size > limits.UNPACKED_BYTES or size > max(limits.FREELY_UNPACKED_BYTES, packed * expansion):
            raise InvalidInput(
                f"{name} would unpack to {size / 1e9:.1f} GB, which is over {limits.UNPACKED_BYTES // 10**9} GB "
                "or too many times its size. If it really is an export, unpack it and import the folder."
            )
        for info in sorted(wanted, key=lambda info: info.filename):
            if info.filename.lower().endswith(".json"):
                yield Member(info.filename, partial(archive.open, info))
            else:
                try:
                    with archive.open(info) as inner:
                        yield from _zipped(inner, f"{name}/{info.filename}", depth + 1, on_damage)
                except (OSError, *DAMAGE):
                    on_damage(f"{info.filename} in {name} is damaged or encrypted. The rest was read.")
