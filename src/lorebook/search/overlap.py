"""How much of a query a text has, on a scale that means the same for every query."""

import math
from collections.abc import Iterable, Sequence

from lorebook.search.index import Index

_SMALLEST_SAMPLE = 500
"""In fewer passages than this, a word can be in many of them without being common."""


class Overlap:
    """`rarity` is 1 for a term that is seen once or never, and goes towards 0 for one that is everywhere."""

    def __init__(self, index: Index, terms: Sequence[str]) -> None:
        self._keywords, self._total = index.keywords, max(index.passages.count(), _SMALLEST_SAMPLE)
        self.rarity = {term: self.rarity_of(term) for term in terms}
        self.whole = sum(self.rarity.values())

    def rarity_of(self, term: str) -> float:
        count = min(self._total, max(1, self._keywords.frequency(term)))
        return math.log((self._total + 1) / (count + 0.5)) / math.log((self._total + 1) / 1.5)

    def shared(self, terms: Iterable[str]) -> float:
        """The summed rarity of the query's terms that are among these."""
        return sum(map(self.rarity.__getitem__, self.rarity.keys() & terms))

    def share(self, terms: Iterable[str]) -> float:
        """From 0 to 1."""
        return self.shared(terms) / (self.whole or 1)
