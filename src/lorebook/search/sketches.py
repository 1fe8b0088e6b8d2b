"""One bit for each dimension of each vector. A scan of these finds the few vectors that are worth comparing in full."""

import numpy as np
from numpy.typing import NDArray

_BLOCK = 16_384
"""Vectors that are compared at once. Their bits fit in the processor's cache."""
_SAMPLE = 2_048
_IGNORED = 0.4
"""The share of a query's dimensions that are too near zero for their sign to say much."""


class Sketches:
    """A bit says whether a value is above its dimension's median. Some models' values hardly ever change their sign."""

    def __init__(self, rows: NDArray[np.int8]) -> None:
        self._medians = np.median(rows[:: 1 + len(rows) // _SAMPLE], axis=0).astype(np.int8)
        self._blocks: list[NDArray[np.uint64]] = []
        self._count = 0

    def distances(self, rows: NDArray[np.int8], direction: NDArray[np.float32]) -> NDArray[np.uint16]:
        """For each row, in how many of a direction's main dimensions it points the other way. Rows may only grow."""
        self._extend(rows)
        strengths = np.abs(direction)
        signs, counted = (_words(bits[None]) for bits in (direction > 0, strengths >= np.quantile(strengths, _IGNORED)))
        distances = np.empty(len(rows), np.uint16)
        for start, block in zip(range(0, len(rows), _BLOCK), self._blocks, strict=True):
            differing = block ^ signs
            differing &= counted
            np.bitwise_count(differing).sum(axis=0, dtype=np.uint16, out=distances[start : start + _BLOCK])
        return distances

    def _extend(self, rows: NDArray[np.int8]) -> None:
        if len(rows) > self._count:
            full = self._count // _BLOCK
            starts = range(full * _BLOCK, len(rows), _BLOCK)
            self._blocks[full:] = [_words(rows[start : start + _BLOCK] > self._medians) for start in starts]
            self._count = len(rows)


def _words(bits: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Each row of bits as a column of words, since numpy is quick only along the last axis."""
    packed = np.packbits(bits, axis=1)
    return np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64).T)
