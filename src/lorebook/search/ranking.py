"""Ranking: candidates from keywords and from vectors, fused by score."""

import json
import math
from dataclasses import dataclass

import numpy as np

from lorebook.search.index import Index
from lorebook.search.query import Query, Scope
from lorebook.search.vectors import Vectors


@dataclass(frozen=True)
class Ranked:
    item: str
    start: int
    end: int
    score: float
    signals: dict[str, float]


def rank(index: Index, vectors: Vectors | None, query: Query, scope: Scope, limit: int) -> list[Ranked]:
    database = index.passages.database
    condition, values = scope.condition
    depth = max(200, 4 * limit)
    ids = set(index.keywords.search(query.terms, query.phrases, scope, depth))
    cosines: dict[int, float] = {}
    if vectors:
        members = index.shelves.members(scope, vectors.through)
        scores = vectors.similarity(vectors.embedder.embed([query.text], query=True)[0], members)
        cosines = dict(zip(members.tolist(), scores.tolist(), strict=True))
        ids |= set(members[np.argsort(-scores)[:depth]].tolist())
    rows = database.rows(
        "SELECT id, item, start, end, terms FROM passages "
        f"WHERE (id IN (SELECT value FROM json_each(?)) OR id > ?) AND {condition}",
        *(json.dumps(list(ids)), index.keywords.through, *values),
    )
    total = index.passages.last()
    weights = {f" {term} ": math.log(1 + total / (index.keywords.frequency(term) + 0.5)) for term in query.terms}
    best: dict[str, Ranked] = {}
    for passage, item, start, end, terms in rows:
        norm = 1.2 * (0.25 + 0.75 * len(terms) / 200)
        counts = {term: terms.count(term) for term in weights}
        keywords = sum(weights[term] * count / (count + norm) for term, count in counts.items())
        signals = {
            "keywords": keywords / (sum(weights.values()) or 1),
            "meaning": 0.5 * cosines.get(passage, 0),
        }
        score = sum(signals.values())
        if (keywords or signals["meaning"] > 0.1) and (item not in best or score > best[item].score):
            best[item] = Ranked(item, start, end, score, signals)
    return sorted(best.values(), key=lambda ranked: -ranked.score)[:limit]
