"""Reading HEAD from Git's reftable format (https://git-scm.com/docs/reftable), without running Git."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

PLACEHOLDER = ".invalid"
"""The branch that the file HEAD names in such a repository."""
_SYMBOLIC = 3


def head(git_directory: str) -> bytes:
    """The ref that HEAD points to. Empty if it is detached, or the tables cannot be read."""
    folder = Path(git_directory, "reftable")
    try:
        for table in reversed((folder / "tables.list").read_text("utf-8").split()):
            for name, target in _first_refs(folder / table):
                if name == b"HEAD":
                    return target
    except (OSError, ValueError, IndexError):
        pass
    return b""


def _first_refs(table: Path) -> Iterator[tuple[bytes, bytes]]:
    """The refs of a table's first block, with the targets of the symbolic ones. HEAD sorts before all of `refs/`."""
    with table.open("rb") as file:
        header = file.read(32)
        start = 24 if header[4] == 1 else 28
        if header[start : start + 1] != b"r":
            return
        file.seek(0)
        block = file.read(int.from_bytes(header[start + 1 : start + 4]))
    hash_size = 32 if header[24:start] == b"s256" else 20
    # The block ends with offsets of three bytes each, and their count.
    records = block[start + 4 : -2 - 3 * int.from_bytes(block[-2:])]
    stream, name = BytesIO(records), b""
    while stream.tell() < len(records):
        shared = _varint(stream)
        length, kind = divmod(_varint(stream), 8)
        name = name[:shared] + stream.read(length)
        _varint(stream)  # The number of the update.
        # The other kinds are a deletion, one hash and two hashes.
        value = stream.read(_varint(stream) if kind == _SYMBOLIC else kind * hash_size)
        yield name, value if kind == _SYMBOLIC else b""


def _varint(stream: BytesIO) -> int:
    value = (byte := stream.read(1)[0]) & 0x7F
    while byte & 0x80:
        value = (value + 1) << 7 | (byte := stream.read(1)[0]) & 0x7F
    return value
