"""One embedder's vectors, as a file of rows: a passage's id in four bytes, and then its vector in int8.

Rows are only ever appended, so they may come in any order, and a crash can tear none but the last.
Row 0 belongs to no passage. It has the width of a row in place of an id, and a vector of zeros.
"""

import json
import os
from collections.abc import Iterable, Sequence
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
from lorebook.search.embedding_queue import EmbeddingQueue
from lorebook.search.passages import Passages
from lorebook.search.sketches import Sketches

Ids = NDArray[np.int64]
Floats = NDArray[np.float32]

BATCH = 256
_SAMPLE = 2048
COMPARED_IN_FULL = 50_000
"""Among more passages than this, the sketches first choose which to compare."""
_SHORTLISTED = 50
"""How many they choose, for each that is wanted."""
_ID = np.dtype("<u4")
_NO_IDS = np.zeros(0, np.int64)
_NO_ROWS = np.zeros((1, 0), np.int8)


class Vectors:
    def __init__(self, home: Home, folder: str, passages: Corpus, embedder: Embedder) -> None:
        self._home, self.embedder = home, embedder
        self._path = os.path.join(folder, f"{embedder.space}.vectors")
        self._passages = passages
        self._lock = Lock(home, f"{passages.name}-vectors")
        self._file = self._size = 0
        self._clear()

    def _clear(self) -> None:
        self.rows: NDArray[np.int8] = _NO_ROWS
        """The vectors without their ids, in the order in which they were made."""
        self._row_numbers: Ids = np.zeros(2, np.int64)
        """By passage id, with 0 for no vector. The last stands for all later passages."""
        self._passage_ids: NDArray[np.uint32] = np.zeros(0, _ID)
        """Whose each row is, from row 1 on."""
        self._unit_scales: Floats = np.zeros(0, np.float32)
        self._centre: tuple[int, Floats] = -1, np.zeros(0, np.float32)
        self._sketches: Sketches | None = None
        self._queue = EmbeddingQueue(self._passages)

    @property
    def through(self) -> int:
        """The last passage that had a vector when `refresh` last looked. Earlier ones may still wait for theirs."""
        return len(self._row_numbers) - 2

    def row_numbers(self, ids: Ids) -> Ids:
        """Where some passages' vectors are in `rows`. Those that have none get the row of zeros."""
        return self._row_numbers.take(ids, mode="clip")

    def has(self, ids: Ids) -> NDArray[np.bool_]:
        return self.row_numbers(ids) > 0

    def among(self, ids: Iterable[int]) -> list[int]:
        """Those of some passages that have a vector."""
        given = np.fromiter(ids, np.int64)
        return list(given[self.has(given)].tolist())

    def refresh(self) -> None:
        """A damaged file counts as empty, and the next writer replaces it."""
        try:
            status = os.stat(self._path)
            file, size = status.st_ino, status.st_size
        except FileNotFoundError:
            file = size = 0
        if self.rows.size and (file != self._file or size < self._size):
            self._clear()
        if size != self._size or not self.rows.size:
            rows = _mapped(self._path, size, "r")
            if rows is not None and not _is_damaged(rows, len(self.rows), self._passages.last()):
                self._take_in(np.asarray(rows))
            elif self.rows.size:
                self._clear()
            self._file, self._size = file, size

    def _take_in(self, rows: NDArray[np.int8]) -> None:
        ids = _ids(rows[len(self.rows) :]).astype(np.int64)
        self._row_numbers = np.pad(self._row_numbers, (0, ids.max(initial=self.through) - self.through))
        self._row_numbers[ids] = np.arange(len(self.rows), len(rows))
        self._row_numbers[0] = 0  # An erased row has this id.
        self.rows, self._passage_ids = rows[:, _ID.itemsize :], _ids(rows[1:])

    def pending(self) -> int:
        """How many passages wait for a vector."""
        self.refresh()
        self._queue.update(self.has)
        return len(self._queue)

    def step(self, most: int = BATCH, *, patient: bool = True, wait: bool = False) -> bool:
        """Embed the newest passages that wait, and say whether any did. Without `wait`, yield to another writer."""
        if not self.pending() or not self._lock.acquire(wait=wait):
            return False
        try:
            passages = self._passages.read(self._queue.first(most)) if self.pending() else {}
            if passages:
                self._append({id: passages[id].spoken for id in sorted(passages)}, patient)
            return bool(passages)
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

    def nearest(self, direction: Floats, groups: Sequence[Ids], count: int) -> list[int]:
        """Those of some passages whose vectors are nearest to a direction, in no order. Each group is sorted."""
        # The sketches of all rows are scanned, which does not pay for a small share of them.
        # Their medians are found once, so they also wait until enough of a backlog is embedded.
        if min(sum(map(len, groups)), len(self.rows)) > max(COMPARED_IN_FULL, len(self.rows) // 16):
            groups = self._shortlist(direction, groups, _SHORTLISTED * count)
        ids = np.concatenate([_NO_IDS, *groups])
        if len(ids) > count:
            ids = ids[np.argpartition(self.similarity(direction, ids), -count)[-count:]]
        return list(ids[self.has(ids)].tolist())

    def _shortlist(self, direction: Floats, groups: Sequence[Ids], count: int) -> list[Ids]:
        """About `count` of some passages, among which are nearly all of the nearest."""
        self._sketches = self._sketches or Sketches(self.rows)
        distances = self._sketches.distances(self.rows, direction)
        distances[0] = len(direction)
        # A sample's cut-off costs far less than partitioning all. A prime step follows no pattern of turns.
        sample = self.row_numbers(np.concatenate([ids[::17] for ids in groups]))
        cut_off = np.bincount(distances.take(sample)).cumsum().searchsorted(count / 17)
        # Going from the few near rows to their passages is quicker than looking up the row of every passage.
        near = np.sort(self._passage_ids[np.flatnonzero(distances[1:] <= int(cut_off))]).astype(np.int64)
        return [near[ids.take(ids.searchsorted(near), mode="clip") == near] for ids in groups if len(ids)]

    def similarity(self, query: Floats, ids: Ids) -> Floats:
        """The cosine between a vector and each of one or more passages. It is 0 for those that have none."""
        direction, numbers = _quantised(query[None]), self.row_numbers(ids)
        # Copying a row costs more than comparing it, so beyond a share of the rows it is faster to scan all.
        if len(ids) * 4 <= len(self.rows):
            rows = self.rows[numbers]
            return (_dots(rows, direction) * _unit_scales(rows) * _unit_scales(direction)).astype(np.float32)
        # The library's own cosine finds every row's length again each time, and takes up to seven times as long.
        if len(self._unit_scales) < len(self.rows):
            self._unit_scales = np.concatenate([self._unit_scales, _unit_scales(self.rows[len(self._unit_scales) :])])
        cosines: Floats = np.multiply(_dots(self.rows, direction), self._unit_scales, dtype=np.float32)[numbers]
        return cosines * _unit_scales(direction)

    def directions(self, ids: Ids) -> Floats:
        """Some passages' vectors at unit length."""
        return unit(self.rows[self.row_numbers(ids)].astype(np.float32))

    def centre(self) -> Floats:
        """Estimate the mean vector of all passages from a sample. It is shrunk towards zero while there are few."""
        if self._centre[0] != len(self.rows):
            sample = self.directions(np.flatnonzero(self._row_numbers)[:: 1 + len(self.rows) // _SAMPLE])
            self._centre = len(self.rows), sample.sum(axis=0) / (len(sample) + 10)
        return self._centre[1]

    def _append(self, texts: dict[int, str], patient: bool) -> None:
        digests = {passage: derived_number(self.embedder.space, text) for passage, text in texts.items()}
        # A text that was embedded before, in this space, is copied and not embedded again.
        duplicates = self._passages.passages_by_digest(list(digests.values()))
        numbers = self.row_numbers(np.fromiter(duplicates.values(), np.int64))
        known = {digest: self.rows[number] for digest, number in zip(duplicates, numbers, strict=True) if number}
        if fresh := {digests[passage]: text for passage, text in texts.items() if digests[passage] not in known}:
            known |= zip(fresh, _quantised(self.embedder.embed(list(fresh.values()), patient=patient)), strict=True)

        vectors = np.array([known[digest] for digest in digests.values()])
        self._check_width(vectors.shape[1])
        block, first = _with_ids(list(digests), vectors), len(self.rows)
        if not self.rows.size:
            block, first = np.vstack([_with_ids([block.shape[1]], np.zeros_like(vectors[:1])), block]), 0
            # Not truncated: that would kill any process that has it mapped.
            removal.remove(self._home, self._path)
        with open(system.open_private(self._path, os.O_WRONLY), "wb") as file:
            file.seek(first * block.shape[1])
            file.write(block.tobytes())
            file.flush()
            system.flush(file.fileno())
        self._passages.record_digests({digest: passage for passage, digest in digests.items()})
        self.refresh()

    def _check_width(self, width: int) -> None:
        if self.rows.size and width != self.rows.shape[1]:
            problem = f"The embedder now returns {width} dimensions, but the stored vectors have {self.rows.shape[1]}."
            raise Unavailable(f"{problem} Run `lorebook index --rebuild`.")


def zero_dropped(home: Home, folder: str, passages: Passages) -> None:
    """Zero the rows of dropped passages, for every embedder: much of a text can be worked out from its vector."""
    with Lock(home, f"{passages.name}-vectors"):
        dropped = np.array(passages.purge(), np.int64)
        for file in Path(folder).glob("*.vectors"):
            if not _zero_rows(file, dropped, passages.last()):
                removal.remove(home, file)


def _zero_rows(file: Path, passages: Ids, last: int) -> bool:
    """Returns False for a damaged file, in which nobody can tell whose a row is."""
    if (rows := _mapped(str(file), file.stat().st_size, "r+")) is None or _is_damaged(rows, 1, last):
        return False
    # A row may lie on two pages, of which a power cut saved only the one with the id.
    rows[1:][np.isin(_ids(rows[1:]), np.append(passages, 0))] = 0
    rows.flush()
    # A crash or a full disk may have left part of a row, which nobody needs.
    with file.open("r+b") as torn:
        torn.seek(rows.size)
        torn.write(bytes(file.stat().st_size - rows.size))
    return True


def _mapped(path: str, size: int, mode: Literal["r", "r+"]) -> np.memmap[Any, np.dtype[np.int8]] | None:
    width = int(np.fromfile(path, _ID, 1)[0]) if size >= _ID.itemsize else 0
    # A crash may have left part of a row, which the next writer overwrites.
    return np.memmap(path, np.int8, mode, shape=(size // width, width)) if _ID.itemsize < width <= size else None


def _ids(rows: NDArray[np.int8]) -> NDArray[np.uint32]:
    return rows[:, : _ID.itemsize].view(_ID)[:, 0]


def _with_ids(ids: list[int], vectors: NDArray[np.int8]) -> NDArray[np.int8]:
    return np.hstack([np.array(ids, _ID)[:, None].view(np.int8), vectors])


def _is_damaged(rows: NDArray[np.int8], first: int, last_passage: int) -> bool:
    """Check the ids from a row on, and a sample of their vectors.

    No real vector holds -128, and nearly every row of random bytes does.
    """
    vectors = rows[:, _ID.itemsize :]
    is_noise = vectors[0].any() or (vectors[first :: 1 + len(rows) // 64] == -128).any()
    return bool(is_noise or (_ids(rows[first:]) > last_passage).any())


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
