"""Whether hits are worth a model's attention when nobody asked for them.

A ranking says only which is best. This judges on an absolute scale, because most prompts have no good hit.
"""

from collections.abc import Sequence

import numpy as np

from lorebook.search.analysis import analyse
from lorebook.search.english import ROUTINE_WORDS
from lorebook.search.query import Query
from lorebook.search.ranking import Ranked
from lorebook.search.signals import Signals, idf

_ROUTINE = frozenset(analyse(ROUTINE_WORDS))
_SMALLEST_SAMPLE = 500
"""In fewer passages than this, a word can be in many of them without being common."""
_CONVINCING = 1.22
_CONVINCING_BY_WORDS = 0.34


def has_a_topic(query: Query) -> bool:
    """Not so for "yes" or "run the tests and commit", which match much and are about nothing."""
    particular = sum(term not in _ROUTINE for term in query.content) + bool(query.speaker)
    signs = len(query.content) + bool(query.speaker) + ("?" in query.text)
    return bool(query.identifiers) or (particular >= 1 and particular + signs >= 5)


def is_convincing(signals: Signals, hits: Sequence[Ranked]) -> bool:
    """Whether any hit has enough of the query's rare words, and is close enough in meaning."""
    rows = [hit.row for hit in hits]
    passages = signals.passages[rows]
    # 1 for a term that is seen once or never. The 1 added below asks more of a short query.
    total = max(signals.total, _SMALLEST_SAMPLE)
    rarity = (idf(signals.frequency, total) / idf(1, total)).clip(max=1)
    evidence = rarity @ (signals.counts[:, passages] > 0) / (rarity.sum() + 1)
    evidence += 0.25 * bool(signals.query.speaker) * signals.speaker()[rows]
    with_meaning = evidence + 2 * signals.cosines[passages] >= _CONVINCING
    return bool(np.where(signals.is_embedded[passages], with_meaning, evidence >= _CONVINCING_BY_WORDS).any())
