"""`bench` on tiny files in each published format, and the floor that recall must hold."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from lorebook import InvalidInput
from lorebook.doors.bench.datasets import load
from lorebook.doors.bench.run import run

from support.environment import SAMPLES

KEYWORDS = {"embedder": "off"}


def test_locomo(cli, tmp_path):
    conversation = {
        "speaker_a": "Ada",
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [{"speaker": "Ada", "dia_id": "D1:1", "text": "Look!", "blip_caption": "a heron"}],
        "session_2_date_time": "9:05 am on 1 June, 2023",
        "session_2": [{"speaker": "Sam", "dia_id": "D2:1", "text": "Trains are slow."}],
    }
    qa = [
        {"question": "heron", "evidence": ["D1:1; D2:1", "D9:9"], "category": 1},
        {"question": "trains", "evidence": ["D2:1"], "category": 2},
        {"question": "unanswerable", "evidence": [], "category": 5},
    ]
    path = tmp_path / "data.json.gz"
    path.write_bytes(gzip.compress(json.dumps([{"conversation": conversation, "qa": qa}]).encode()))
    report = cli.json("bench", path)
    expected = {"questions": 2, "recall_at_10": 0.75, "session_recall_at_5": 0.75, "mrr": 1.0}
    assert report["lorebook"].items() >= expected.items()
    assert report["fts5"].items() >= expected.items()
    assert {name: scores["recall_at_5"] for name, scores in report["categories"].items()} == {"1": 0.5, "2": 1.0}
    assert "FTS5 baseline" in cli("bench", path).stdout


@pytest.mark.parametrize("packed", [False, True])
def test_beam(home, tmp_path, packed):
    chat = tmp_path / "chats" / "100K" / "1"
    (chat / "probing_questions").mkdir(parents=True)
    turn = [
        {"role": "user", "id": 0, "time_anchor": "March-15-2024", "content": "A heron ->-> 1,1"},
        {"role": "assistant", "id": 1, "content": "An otter"},
    ]
    (chat / "chat.json").write_text(json.dumps([{"batch_number": 1, "turns": [turn]}]))
    probes = {"abstention": [{"question": "?"}], "update": [{"question": "otter", "source_chat_ids": {"a": [[1]]}}]}
    (chat / "probing_questions" / "probing_questions.json").write_text(json.dumps(probes))
    path = Path(shutil.make_archive(tmp_path / "beam", "gztar", tmp_path, "chats")) if packed else tmp_path / "chats"
    assert load(path)[1][0].messages[0]["text"] == "A heron"
    scores = run(path, KEYWORDS).lorebook
    assert (scores.questions, scores.recall_at_10) == (1, 1.0)


def test_longmemeval(home, tmp_path):
    sample = {
        "question_id": "q1",
        "question_type": "single-session-user",
        "question": "heron",
        "haystack_session_ids": ["a", "b"],
        "haystack_dates": ["2023/05/20 (Sat) 02:21", "2023/05/21 (Sun) 10:00"],
        "haystack_sessions": [
            [{"role": "user", "content": "A heron", "has_answer": True}],
            [{"role": "user", "content": "No"}],
        ],
    }
    (tmp_path / "data.json").write_text(json.dumps([sample, sample | {"question_id": "q2_abs"}]))
    report = run(tmp_path / "data.json", KEYWORDS)
    assert (report.dataset, report.chats, report.lorebook.mrr) == ("LongMemEval", 1, 1.0)


@pytest.mark.parametrize("content", ["", "{}", "[]", '[{"name": 1}]', "text"])
def test_an_unknown_format_is_an_error(tmp_path, content):
    (tmp_path / "data.json").write_text(content)
    with pytest.raises(InvalidInput, match="LoCoMo"):
        load(tmp_path / "data.json")


@pytest.mark.parametrize(("mode", "floor"), [("keyword", 0.80), ("hybrid", 0.83)])
def test_recall_holds_its_floor_on_developers_chats(request, book, mode, floor):
    if mode == "hybrid":
        request.getfixturevalue("semantic")
    report = run(SAMPLES / "recall", {"embedder": book.config["embedder"]})
    assert report.mode == mode
    assert report.lorebook.recall_at_10 >= max(floor, report.fts5.recall_at_10 + 0.1)
