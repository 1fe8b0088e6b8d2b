"""The files of a keyword index. Tantivy never reads their checksums, and answers wrongly from a damaged one."""

import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from lorebook.base import system
from lorebook.base.files import read_bytes

_PARTS = ["fast", "fieldnorm", "idx", "pos", "store", "term"]
_SMALL = 1 << 20
_BLOCK = 1 << 20


class Segments:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._verified: set[tuple[Path, int]] = set()

    def are_intact(self, *, thorough: bool) -> bool:
        """Verify each file's checksum once. Large files, for which a hook has no time, are read only if `thorough`."""
        try:
            found = {file: file.stat() for file in self._committed()}
            files = {(file, stat.st_mtime_ns) for file, stat in found.items() if thorough or stat.st_size <= _SMALL}
            if not all(_checksum_matches(path) for path, _ in files - self._verified):
                return False
        except (OSError, ValueError, LookupError, TypeError):
            return False
        self._verified = files if thorough else self._verified | files
        return True

    def remove_uncommitted(self) -> None:
        """Delete the deletion lists that a killed writer left, because the next writer would fail on their names."""
        if deletions := set(self._folder.glob("*.del")):
            for file in deletions.difference(self._committed()):
                system.remove(file)

    def _committed(self) -> Iterator[Path]:
        for segment in json.loads(read_bytes(self._folder / "meta.json"))["segments"]:
            deletions = [f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else []
            yield from (self._folder / f"{segment['segment_id'].replace('-', '')}.{end}" for end in _PARTS + deletions)


def _checksum_matches(path: Path) -> bool:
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
