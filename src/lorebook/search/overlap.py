"""How much of a query a text has, on a scale that means the same for every query."""

import math
from collections.abc import Iterable, Sequence

from lorebook.search.index import Index

_SMALLEST_SAMPLE = 500
"""In fewer passages than this, a word can be in many of them without being common."""


class Overlap:
    """`rarity` is 1 for a term that is seen once or never, and goes towards 0 for one that is everywhere."""

    def __init__(self, index: Index, terms: Sequence[str]) -> None:
        total = max(index.passages.count(), _SMALLEST_SAMPLE)
        frequencies = {term: min(total, max(1, index.keywords.frequency(term))) for term in terms}
        highest = math.log((total + 1) / 1.5)
        self.rarity = {term: math.log((total + 1) / (count + 0.5)) / highest for term, count in frequencies.items()}
        self.whole = sum(self.rarity.values())

    def shared(self, terms: Iterable[str]) -> float:
        """The summed rarity of the query's terms that are among these."""
        return sum(map(self.rarity.__getitem__, self.rarity.keys() & terms))

    def share(self, terms: Iterable[str]) -> float:
        """From 0 to 1."""
        return self.shared(terms) / (self.whole or 1)
