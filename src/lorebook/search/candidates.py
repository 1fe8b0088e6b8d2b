"""Choosing the few hundred passages that are worth scoring, however many there are."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from lorebook.base.times import DAY
from lorebook.search.candidate_pool import COLUMNS, Pool
from lorebook.search.index import Index
from lorebook.search.query import Query, Scope
from lorebook.search.vectors import Floats, Vectors, unit

SEEDS = 150
"""How many candidates the keyword search contributes, and how many the vector search does."""
_SPECIAL_SEEDS = 40
_COMPLETED = 40
_MOST_OF_A_TURN = 150
_MOST_OF_TURNS = 1_000
_EXPANDED = 30
_MOST_NEIGHBOURS = 300
_NEARBY = (1, -1, 2, -2)


def gather(index: Index, query: Query, scope: Scope, meaning: tuple[Vectors, Floats] | None, depth: int) -> Pool:
    """Collect the best passages by keyword and by meaning, those with a phrase, name or date, and their turns."""
    keywords = index.keywords
    found = keywords.search(query.terms, scope, depth)
    best = max(found.values(), default=1.0)
    rough_scores = {passage: score / best for passage, score in found.items()}
    seeds = [*found, *keywords.search_tail(query.terms, scope, depth)]
    seeds += keywords.search(query.identifiers, scope, _SPECIAL_SEEDS)
    if query.phrases:
        seeds += keywords.search(query.terms, scope, depth, query.phrases)
    dated = None
    if query.periods:
        since, until = query.periods[0]
        dated = scope.during(since, until + DAY)
        seeds += [*keywords.search(query.terms, dated, _SPECIAL_SEEDS), *_latest(index, dated)]
    if meaning:
        vectors, vector = meaning
        direction = unit(vector - vectors.centre())
        seeds += vectors.nearest(direction, index.scopes.members(scope, vectors.through), depth)
        if dated:
            seeds += vectors.nearest(direction, index.scopes.members(dated, vectors.through), _SPECIAL_SEEDS)
        if embedded := vectors.among(set(seeds)):
            cosines = vectors.similarity(direction, np.array(embedded))
            for passage, cosine in zip(embedded, cosines.tolist(), strict=True):
                rough_scores[passage] = rough_scores.get(passage, 0) + 2 * cosine

    rows = _fetch(index, scope, seeds)
    # Passages that are not indexed yet have no score, so they are assumed to be good.
    rows.sort(key=lambda row: -rough_scores.get(row[0], row[0] > keywords.through))
    return Pool(rows + _surroundings(index, scope, rows))


def _latest(index: Index, scope: Scope) -> list[int]:
    """Return the newest passages, for a query like "what did we do yesterday?" that shares no word with its answer."""
    condition, values = scope.condition
    sql = f"SELECT id FROM passages WHERE {condition.removeprefix('+')} AND part = 0 ORDER BY time DESC LIMIT ?"
    return index.passages.database.column(sql, *values, _SPECIAL_SEEDS)


def _surroundings(index: Index, scope: Scope, seeds: Sequence[Any]) -> list[Any]:
    """The rest of the most promising seeds' turns, and the turns around them, nearest to the best first."""
    turns = list(dict.fromkeys((thread, place) for _, thread, place, *_ in seeds if place))
    known = {row[0] for row in seeds}
    rest = [passage for passage in _passages_of(index, turns[:_COMPLETED]) if passage not in known][:_MOST_OF_TURNS]
    known.update(rest)
    nearby = dict.fromkeys((thread, place + step) for thread, place in turns[:_EXPANDED] for step in _NEARBY)
    neighbours = [passage for passage in _passages_of(index, list(nearby)) if passage not in known]
    return _fetch(index, scope, rest + neighbours[:_MOST_NEIGHBOURS])


def _passages_of(index: Index, turns: list[tuple[int, int]]) -> list[int]:
    """The first passages of each turn, so that one huge turn does not take every place."""
    # This reads only the index, and one string for each turn crosses into Python faster than a row for each passage.
    in_turn = "SELECT id FROM passages WHERE thread = value ->> 0 AND place = value ->> 1 ORDER BY id LIMIT ?"
    sql = f"SELECT (SELECT group_concat(id) FROM ({in_turn})) FROM json_each(?)"
    listed = index.passages.database.column(sql, _MOST_OF_A_TURN, json.dumps(turns))
    ids: list[int] = json.loads(f"[{','.join(filter(None, listed))}]")
    return ids


def _fetch(index: Index, scope: Scope, ids: list[int]) -> list[Any]:
    condition, values = scope.condition
    sql = f"SELECT {COLUMNS} FROM passages WHERE id IN (SELECT value FROM json_each(?)) AND {condition}"
    return index.passages.database.rows(sql, json.dumps(ids), *values)
