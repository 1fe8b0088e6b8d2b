"""One embedder's vectors, as a file of int8 rows. Row n belongs to passage n, so the length is the bookmark.

Row 0 belongs to no passage, and begins with the width of a row.
"""

import json
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numkong
import numpy as np
from numpy.typing import NDArray

from lorebook.base import removal, system
from lorebook.base.errors import Unavailable
from lorebook.base.files import write_atomically
from lorebook.base.home import Home
from lorebook.base.ids import derived_number
from lorebook.base.locks import Lock
from lorebook.search.calibration import Calibration, measure
from lorebook.search.corpus import Corpus
from lorebook.search.embedders import Embedder
from lorebook.search.passages import Passages

Ids = NDArray[np.int64]
Floats = NDArray[np.float32]

BATCH = 256
_SAMPLE = 2048
_NO_ROWS = np.zeros((1, 0), np.int8)


class Vectors:
    def __init__(self, home: Home, folder: str, passages: Corpus, embedder: Embedder) -> None:
        self._home, self.embedder = home, embedder
        self._path = os.path.join(folder, f"{embedder.space}.vectors")
        self._passages = passages
        self._lock = Lock(home, f"{passages.name}-vectors")
        self._file = self._size = 0
        self._unit_scales: Floats = np.zeros(0, np.float32)
        self._centre: tuple[int, Floats] = -1, np.zeros(0, np.float32)
        self.rows: NDArray[np.int8] = _NO_ROWS

    @property
    def through(self) -> int:
        """The last passage that had a vector when `refresh` last looked."""
        return len(self.rows) - 1

    def refresh(self) -> None:
        """A damaged file counts as empty, and the next writer replaces it."""
        try:
            status = os.stat(self._path)
            file, size = status.st_ino, status.st_size
        except FileNotFoundError:
            file = size = 0
        if is_new := file != self._file or size < self._size or not self.through:
            self._unit_scales = self._unit_scales[:0]
        if is_new or size != self._size:
            rows = _mapped(self._path, size, "r")
            self.rows = _NO_ROWS if rows is None or (is_new and _is_damaged(rows)) else np.asarray(rows)
            self._file, self._size = file, size

    def pending(self) -> int:
        self.refresh()
        return self._passages.count_after(self.through)

    def step(self, most: int = BATCH, *, patient: bool = True, wait: bool = False) -> bool:
        """Embed the next passages, and return whether there were any. Without `wait`, yield to another writer."""
        self.refresh()
        if self.through >= self._passages.last() or not self._lock.acquire(wait=wait):
            return False
        try:
            self.refresh()
            texts = {passage.id: passage.spoken for passage in self._passages.read_after(self.through, most)}
            if texts:
                self._append(texts, patient)
            return bool(texts)
        finally:
            self._lock.release()

    @cached_property
    def calibration(self) -> Calibration:
        """It is measured once for each model, and kept beside the vectors."""
        file = Path(self._path).with_suffix(".calibration")
        with suppress(OSError, ValueError, TypeError):
            return Calibration(*json.loads(file.read_bytes()))
        write_atomically(file, json.dumps(measured := measure(self.embedder)).encode())
        return measured

    def embed_query(self, text: str) -> Floats:
        vector: Floats = self.embedder.embed([text], query=True)[0]
        self._check_width(len(vector))
        return unit(vector)

    def similarity(self, query: Floats, ids: Ids) -> Floats:
        """The cosine between a vector and each of one or more passages, all of which must have one."""
        direction = _quantised(query[None])
        # Copying a row costs more than comparing it, so beyond a share of the rows it is faster to scan all.
        if len(ids) * 4 <= len(self.rows):
            rows = self.rows[ids]
            return (_dots(rows, direction) * _unit_scales(rows) * _unit_scales(direction)).astype(np.float32)
        # The library's own cosine finds every row's length again each time, and takes up to seven times as long.
        if len(self._unit_scales) < len(self.rows):
            self._unit_scales = np.concatenate([self._unit_scales, _unit_scales(self.rows[len(self._unit_scales) :])])
        cosines: Floats = np.multiply(_dots(self.rows, direction), self._unit_scales, dtype=np.float32)[ids]
        return cosines * _unit_scales(direction)

    def directions(self, ids: Ids) -> Floats:
        """Some passages' vectors at unit length."""
        return unit(self.rows[ids].astype(np.float32))

    def centre(self) -> Floats:
        """Estimate the mean vector of all passages from a sample. It is shrunk towards zero while there are few."""
        if self._centre[0] != self.through:
            sample = self.directions(np.arange(1, len(self.rows), 1 + len(self.rows) // _SAMPLE))
            self._centre = self.through, sample.sum(axis=0) / (len(sample) + 10)
        return self._centre[1]

    def _append(self, texts: dict[int, str], patient: bool) -> None:
        digests = {passage: derived_number(self.embedder.space, text) for passage, text in texts.items()}
        # A text that was embedded before, in this space, is copied and not embedded again.
        duplicates = self._passages.passages_by_digest(list(digests.values()))
        known = {digest: self.rows[duplicate] for digest, duplicate in duplicates.items() if duplicate <= self.through}
        if fresh := {digests[passage]: text for passage, text in texts.items() if digests[passage] not in known}:
            known |= zip(fresh, _quantised(self.embedder.embed(list(fresh.values()), patient=patient)), strict=True)

        width = len(next(iter(known.values())))
        self._check_width(width)
        first = self.through + 1 if self.through else 0
        block = np.zeros((max(texts) + 1 - first, width), np.int8)
        for passage, digest in digests.items():
            block[passage - first] = known[digest]
        if first == 0:
            block[0, :4] = np.array([width], "<u4").view(np.int8)
            # Not truncated: that would kill any process that has it mapped.
            removal.remove(self._home, self._path)
        with open(system.open_private(self._path, os.O_WRONLY), "wb") as file:
            file.seek(first * width)
            file.write(block.tobytes())
            file.flush()
            system.flush(file.fileno())
        self._passages.record_digests({digest: passage for passage, digest in digests.items()})
        self.refresh()

    def _check_width(self, width: int) -> None:
        if self.through and width != self.rows.shape[1]:
            problem = f"The embedder now returns {width} dimensions, but the stored vectors have {self.rows.shape[1]}."
            raise Unavailable(f"{problem} Run `lorebook index --rebuild`.")


def zero_dropped(home: Home, folder: str, passages: Passages) -> None:
    """Zero the rows of dropped passages, for every embedder: much of a text can be worked out from its vector."""
    with Lock(home, f"{passages.name}-vectors"):
        dropped = np.array(passages.purge(), np.int64)
        for file in Path(folder).glob("*.vectors"):
            if (rows := _mapped(str(file), file.stat().st_size, "r+")) is not None:
                rows[dropped[dropped < len(rows)]] = 0
                rows.flush()
            else:
                removal.remove(home, file)


def _mapped(path: str, size: int, mode: Literal["r", "r+"]) -> np.memmap[Any, np.dtype[np.int8]] | None:
    width = int(np.fromfile(path, "<u4", 1)[0]) if size >= 4 else 0
    # A crash may have left part of a row, which the next writer overwrites.
    return np.memmap(path, np.int8, mode, shape=(size // width, width)) if 0 < width <= size else None


def _is_damaged(rows: NDArray[np.int8]) -> bool:
    """Check a sample of rows. No real vector holds -128, and nearly every row of random bytes does."""
    return bool(rows[0, 4:].any() or (rows[1 :: 1 + len(rows) // 64] == -128).any())


def unit(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, 1e-9)[..., None], np.float32)


def _dots(rows: NDArray[np.int8], others: NDArray[np.int8]) -> NDArray[np.int32]:
    """Return the dot product of each row with its counterpart, or of every row with a single one."""
    return np.asarray(numkong.dot(rows, others)).reshape(-1)


def _unit_scales(rows: NDArray[np.int8]) -> Floats:
    """Return the factor that scales each row to unit length."""
    return np.power(np.maximum(_dots(rows, rows), 1), -0.5, dtype=np.float32)


def _quantised(vectors: Floats) -> NDArray[np.int8]:
    """Scale each row to the whole range of int8. Cosines do not depend on the scale, so it is not kept."""
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    return np.asarray(np.rint(vectors * (127 / np.maximum(largest, 1e-12))), np.int8)
