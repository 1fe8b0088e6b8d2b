"""The passages that wait for a vector. Nothing of this is stored: it follows from the passages and the vectors."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lorebook.search.corpus import Corpus

Ids = NDArray[np.int64]

_PAGE = 20_000


class EmbeddingQueue:
    def __init__(self, passages: Corpus) -> None:
        self._passages = passages
        self._last = self._dropped = 0
        self._ids: Ids = np.zeros(0, np.int64)
        self._priorities: Ids = np.zeros(0, np.int64)
        """Those of the first so many ids. Only a writer needs them, so they are looked up late."""

    def __len__(self) -> int:
        return len(self._ids)

    def update(self, has_vector: Callable[[Ids], NDArray[np.bool_]]) -> None:
        """Take in new passages, and let go of those that were dropped or embedded, by whichever process."""
        # In this order, every passage that is known to be dropped has been taken in, and cannot be taken in later.
        dropped = self._passages.dropped_after(self._dropped)
        if (last := self._passages.last()) > self._last:
            self._ids, self._last = np.concatenate([self._ids, np.arange(self._last + 1, last + 1)]), last
        waits = ~has_vector(self._ids)
        if dropped:
            self._dropped = dropped[-1][0]
            waits &= ~np.isin(self._ids, [passage for _, passage in dropped])
        self._ids, self._priorities = self._ids[waits], self._priorities[waits[: len(self._priorities)]]

    def first(self, most: int) -> list[int]:
        """The passages with the highest priority."""
        if len(self._ids) <= most:
            return list(self._ids.tolist())
        for start in range(len(self._priorities), len(self._ids), _PAGE):
            page = self._passages.embedding_priorities(self._ids[start : start + _PAGE].tolist())
            self._priorities = np.concatenate([self._priorities, page])
        return list(self._ids[np.argpartition(self._priorities, -most)[-most:]].tolist())
