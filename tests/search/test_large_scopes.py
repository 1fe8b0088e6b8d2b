"""The short cuts that a search takes in a large scope find what the plain way finds."""

import json
from zlib import crc32

import numpy as np
import pytest

from lorebook import Lorebook
from lorebook.base.times import DAY, to_datetime
from lorebook.base.values.search import Filters
from lorebook.search import vectors
from lorebook.search.passages import shelf_of
from lorebook.search.query import Scope
from lorebook.search.sketches import Sketches

from support.mock_services import Service


def bring_in(book, file, texts):
    rows = ({"id": text, "session": text, "role": "user", "text": text, "time": 1_700_000_000} for text in texts)
    file.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    book.import_paths(file)


@pytest.mark.parametrize(("width", "offset"), [(384, 0), (384, 4), (100, 0)])
def test_sketches_put_the_nearest_vectors_first(width, offset):
    """With an `offset`, no value ever changes its sign. The second look is after the rows have outgrown a block."""
    chance = np.random.default_rng(0)
    direction = chance.standard_normal(width, np.float32)
    values = chance.standard_normal((17_000, width), np.float32)
    values[near := [5, 15_999, 16_000, 16_999]] += 2 * direction
    rows = np.clip(10 * (values + offset), -127, 127).astype(np.int8)
    sketches = Sketches(rows[:16_000])
    assert sorted(sketches.distances(rows[:16_000], direction).argsort()[:2]) == near[:2]
    assert sorted(sketches.distances(rows, direction).argsort()[:4]) == near


def test_a_shortlist_has_the_nearest_and_only_passages_that_were_offered(book, tmp_path, monkeypatch):
    def respond(request):
        made = (np.random.default_rng(crc32(text.encode())).standard_normal(64) for text in request.body["input"])
        return {"data": [{"index": index, "embedding": vector.tolist()} for index, vector in enumerate(made)]}

    with Service(respond) as service:
        book.use_embedder("openai:model-64", url=service.url)
        bring_in(book, tmp_path / "a.jsonl", [f"message {number}" for number in range(600)])
        found = book._core().index.vectors(book.config)
        found.step(500)
    ids = np.arange(1, 601, 2)
    monkeypatch.setattr(vectors, "COMPARED_IN_FULL", 0)
    for passage in found.among(range(1, 601))[::25]:
        direction = found.directions(np.array([passage]))[0]
        nearest = found.nearest(direction - found.centre(), [ids[::2], ids[:0], ids[1::2]], 3)
        assert nearest == found.among(nearest)
        assert set(nearest) <= set(ids.tolist())
        assert (passage in nearest) == (passage in ids)


def test_keywords_stay_in_a_scope_that_is_most_of_the_index_or_little_of_it(book, tmp_path):
    def add(domain, count):
        with Lorebook.open(domain=domain) as other:
            bring_in(other, tmp_path / f"{count}.jsonl", [f"walrus {count} {number}" for number in range(count)])
        index.finish_keywords()

    def matches(domain):
        return len(index.keywords.search(["walrus"], Scope((shelf_of("default", domain, "message"),)), 100))

    index = book._core().index
    add("project:large", 30)
    assert matches("project:large") == 30
    add("project:small", 3)
    assert (matches("project:large"), matches("project:small"), matches("project:empty")) == (30, 3, 0)


@pytest.mark.parametrize(
    ("since", "until", "years"), [(None, None, [1, 2, 3]), (2, None, [2, 3]), (None, 3, [1, 2]), (2, 3, [2])]
)
def test_a_scope_has_the_passages_of_its_period(book, since, until, years):
    def time(year):
        return year and year * 365 * DAY

    for year in (1, 2, 3):
        book.add_messages(f"s{year}", [{"role": "user", "text": str(year), "time": to_datetime(time(year))}])
    book.index()
    index = book._core().index
    shelves = tuple(shelf_of("default", book.view.domain, kind) for kind in ("entry", "message"))
    groups = index.scopes.members(Scope(shelves, Filters(since=time(since), until=time(until))), index.passages.last())
    assert [int(passage.text) for passage in index.passages.read(np.concatenate(groups).tolist()).values()] == years
