"""The checksums of a keyword index. Tantivy only writes them, and answers wrongly from a damaged file."""

import json
import os
import zlib
from pathlib import Path

_SMALL = 1 << 20
_BLOCK = 1 << 20


class Segments:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._sound: set[tuple[str, int]] = set()

    def are_sound(self, *, thorough: bool) -> bool:
        """Each file is read once. Large ones, for which a hook has no time, only if `thorough`."""
        try:
            listed = json.loads((self._folder / "meta.json").read_bytes())["segments"]
            segments = tuple(one["segment_id"].replace("-", "") for one in listed)
            files = {
                (file.path, file.stat().st_mtime_ns)
                for file in os.scandir(self._folder)
                if file.name.startswith(segments) and (thorough or file.stat().st_size <= _SMALL)
            }
            if not all(_matches(path) for path, _ in files - self._sound):
                return False
        except (OSError, ValueError, LookupError, TypeError):
            return False
        self._sound = files if thorough else self._sound | files
        return True


def _matches(path: str) -> bool:
    """A file ends with a footer in JSON, the footer's length, and a magic number."""
    with open(path, "rb") as file:
        end = file.seek(-8, os.SEEK_END)
        length = int.from_bytes(file.read(4), "little")
        size = file.seek(end - length)
        expected, found = json.loads(file.read(length))["crc"], 0
        file.seek(0)
        for start in range(0, size, _BLOCK):
            found = zlib.crc32(file.read(min(_BLOCK, size - start)), found)
    return bool(found == expected)
