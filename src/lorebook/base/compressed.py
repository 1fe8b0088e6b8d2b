"""Reading a Zstandard file as a stream, up to a limit: a few kilobytes can unpack to more than any disk holds."""

import io
from typing import Any, BinaryIO

import zstandard

from lorebook.base import limits
from lorebook.base.errors import InvalidInput


def unpacked(file: BinaryIO, start: int = 0) -> BinaryIO:
    """The contents from an offset in them on. Reading raises `InvalidInput` at the limit, and `EOFError` at damage."""
    return io.BufferedReader(_Unpacker(file, start))


class _Unpacker(io.RawIOBase):
    def __init__(self, file: BinaryIO, start: int) -> None:
        self._name, self._start = file.name, start
        self._reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            if self._reader.tell() < self._start:
                self._reader.seek(self._start)
            count = self._reader.readinto(buffer)
        except zstandard.ZstdError as error:
            raise EOFError(error) from None
        if not self._reader.tell():
            # The library reports nothing for a file that is cut off within its first block.
            raise EOFError("nothing could be unpacked")
        if self._reader.tell() > limits.JSON_FILE_BYTES:
            most = limits.JSON_FILE_BYTES // limits.MIB
            raise InvalidInput(f"{self._name} unpacks to over {most} MiB. Unpack it, and import that.")
        return count
