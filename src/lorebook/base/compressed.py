"""Zstandard. All that is unpacked has a limit, since a few kilobytes can unpack to more than any disk holds."""

import io
import sys
from typing import Any, BinaryIO

from lorebook.base import limits
from lorebook.base.errors import InvalidInput

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def pack(data: bytes) -> bytes:
    """One frame, which states its size and has a checksum."""
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})


def unpack(data: bytes, limit: int) -> bytes | None:
    """The contents, or None if they are longer than the limit. Raises `EOFError` at damage."""
    try:
        # Seeking measures the contents without keeping them.
        return zstd.decompress(data) if zstd.ZstdFile(io.BytesIO(data)).seek(limit + 1) <= limit else None
    except zstd.ZstdError as error:
        raise EOFError(error) from None


def unpacked(file: BinaryIO, start: int = 0) -> BinaryIO:
    """The contents from an offset in them on. Reading raises `InvalidInput` at the limit, and `EOFError` at damage."""
    return io.BufferedReader(_Unpacker(file, start))


class _Unpacker(io.RawIOBase):
    def __init__(self, file: BinaryIO, start: int) -> None:
        self._name, self._start = file.name, start
        self._reader = zstd.ZstdFile(file)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            if self._reader.tell() < self._start:
                self._reader.seek(self._start)
            # One read at most, so that all that comes before any damage is delivered.
            count = self._reader.readinto1(buffer)
        except zstd.ZstdError as error:
            raise EOFError(error) from None
        if self._reader.tell() > limits.JSON_FILE_BYTES:
            most = limits.JSON_FILE_BYTES // limits.MIB
            raise InvalidInput(f"{self._name} unpacks to over {most} MiB. Unpack it, and import that.")
        return count
