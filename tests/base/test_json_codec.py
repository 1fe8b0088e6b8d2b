"""Decoding what a worker or a server answers."""

import json
from datetime import UTC, datetime

import pytest

from lorebook.base.json_codec import decode, to_json
from lorebook.base.values.citations import Candidate, Citation, Findings
from lorebook.base.values.search import Hit, SearchResult, Suggestion

LINES = {"id": "a", "source": "atlas", "commit": "c0", "path": "a.py", "line_start": 1, "line_end": 2, "excerpt": "x"}
CITATION = Citation(**LINES, support="direct", dirty=False)
HIT = Hit(
    id="b",
    kind="message",
    text="Tuesdays",
    time=datetime(2026, 3, 1, 14, 30, 0, 250_000, UTC),
    domain="personal",
    origin="hook",
    role="user",
    files=("a.py",),
    score=0.5,
    signals={"words": 0.5},
)
FINDINGS = Findings(False, [CITATION], [CITATION], [Candidate(**LINES, reason="uncommitted")])
RESULT = SearchResult("hybrid", [HIT], ("A warning.",), FINDINGS, (Suggestion("other", "1", "Mondays"),))


def test_a_result_comes_back_as_it_was():
    assert decode(SearchResult, json.loads(to_json(RESULT))) == RESULT


def test_an_answer_from_another_version_may_have_more_fields_or_lack_optional_ones():
    assert decode(SearchResult, {"mode": "keyword", "hits": [], "new": 1}) == SearchResult("keyword", [])


@pytest.mark.parametrize(
    "change", [{"kind": "banana"}, {"time": "soon"}, {"text": None}, {"files": "a"}, {"score": "x"}]
)
def test_a_value_of_the_wrong_type_is_refused(change):
    with pytest.raises(ValueError, match=r"Expected|isoformat"):
        decode(Hit, json.loads(to_json(HIT)) | change)


def test_a_missing_field_is_refused():
    with pytest.raises(ValueError, match="hits"):
        decode(SearchResult, {"mode": "keyword"})
