"""The files of a keyword index. Tantivy never reads their checksums, and answers wrongly from a damaged one."""

import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

_PARTS = ["fast", "fieldnorm", "idx", "pos", "store", "term"]
_SMALL = 1 << 20
_BLOCK = 1 << 20


class Segments:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._sound: set[tuple[Path, int]] = set()

    def are_sound(self, *, thorough: bool) -> bool:
        """Each file is read once. Large ones, for which a hook has no time, only if `thorough`."""
        try:
            found = {file: file.stat() for file in self._committed()}
            files = {(file, one.st_mtime_ns) for file, one in found.items() if thorough or one.st_size <= _SMALL}
            if not all(_matches(path) for path, _ in files - self._sound):
                return False
        except (OSError, ValueError, LookupError, TypeError):
            return False
        self._sound = files if thorough else self._sound | files
        return True

    def remove_uncommitted(self) -> None:
        """A writer that was killed leaves lists of deletions, under the very names that the next one would fail on."""
        if deletions := set(self._folder.glob("*.del")):
            for file in deletions.difference(self._committed()):
                file.unlink()

    def _committed(self) -> Iterator[Path]:
        for segment in json.loads((self._folder / "meta.json").read_bytes())["segments"]:
            deletions = [f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else []
            yield from (self._folder / f"{segment['segment_id'].replace('-', '')}.{end}" for end in _PARTS + deletions)


def _matches(path: Path) -> bool:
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
