"""`bench` on coding sessions, and the floors that the bundled ones must hold."""

import json
import shutil
import tarfile
from dataclasses import replace

import pytest

from lorebook import InvalidInput
from lorebook.base.json_codec import to_json
from lorebook.base.values.formatting import full_text
from lorebook.doors.bench import bundled, session_scores, sessions

KEYWORDS = {"embedder": "off"}
FLOORS = {
    "keyword": {"found": 0.81, "shown": 0.87, "prompt": 0.51, "failure": 0.8},
    "hybrid": {"found": 0.87, "shown": 0.87, "prompt": 0.45, "failure": 0.8},
}
MOST_OUTDATED = 0.25
CEILINGS_FOR_ABSENT = {"prompt_speaks": 0.25, "failure_speaks": 0.125}


@pytest.fixture
def corpus(home):
    with bundled.corpus() as corpus:
        yield corpus


def save(corpus, folder, questions):
    """A corpus as a user would have it."""
    (folder / "mine.questions.jsonl").write_text("".join(f"{to_json(question)}\n" for question in questions))
    return shutil.copytree(corpus.transcripts, folder / "mine")


@pytest.mark.parametrize("mode", FLOORS)
def test_the_bundled_sessions_hold_their_floors(request, cli, home, mode):
    if mode == "hybrid":
        request.getfixturevalue("semantic")
    report = cli.json("bench")
    answerable, absent = report["answerable"], report["kinds"]["absent"]
    assert report["mode"] == mode
    assert {name: answerable[name] for name, floor in FLOORS[mode].items() if answerable[name] < floor} == {}
    assert answerable["outdated"] <= MOST_OUTDATED
    assert {name: absent[name] for name, ceiling in CEILINGS_FOR_ABSENT.items() if absent[name] > ceiling} == {}


def test_each_bundled_answer_is_kept_in_its_evidence(corpus):
    with sessions.home_of(corpus, KEYWORDS) as book:
        items = book.export()
    for question in filter(lambda question: question.evidence, corpus.questions):
        evidence = (item for item in items if sessions.lies_in(item, question.evidence))
        texts = (full_text(item.text, item.description, item.error) for item in evidence)
        assert any(map(question.is_answered_by, texts)), question.id


@pytest.mark.parametrize("packed", [False, True])
def test_each_measure_follows_the_labels(cli, corpus, tmp_path, packed):
    known = {question.id: question for question in corpus.questions}
    right = replace(known["decision-1"], answer="TRUNCATE holds\n an  exclusive lock")
    elsewhere = known["decision-4"].evidence
    questions = [
        replace(right, id="right", outdated=elsewhere),
        replace(right, id="wrong", evidence=known["command-3"].evidence, outdated=right.evidence, answer="herons"),
        replace(right, id="also", evidence=elsewhere, also=right.evidence, answer="herons", answers=(right.answer,)),
        sessions.Question("absent", "absent", "How do I bake sourdough bread?", ()),
    ]
    path = save(corpus, tmp_path, questions)
    if packed:
        shutil.make_archive(path, "xztar", tmp_path, "mine")
        shutil.rmtree(path)
        path = tmp_path / "mine.tar.xz"
    report = cli.json("bench", path)
    marks = report["marks"]
    assert marks["right"] == {"found": True, "shown": True, "outdated": False, "prompt": True, "prompt_speaks": True}
    assert marks["wrong"] == {"found": False, "shown": False, "outdated": True, "prompt": False, "prompt_speaks": True}
    assert marks["also"] == {"found": True, "shown": True, "prompt": True, "prompt_speaks": True}
    assert marks["absent"] == {"prompt_speaks": False, "failure_speaks": False}
    assert (report["corpus"], report["sessions"], report["answerable"]["questions"]) == ("mine", 10, 3)
    last_row = cli("bench", path).stdout.splitlines()[-1]
    assert last_row.split() == "all answerable 3 0.67 0.67 0.67 1.00 - - 0.50".split()


TURN = {"file": "a.jsonl", "start": "2026-03-01T09:00:00Z", "end": "2026-03-01T09:01:00Z"}
QUESTION = {"id": "q", "kind": "decision", "question": "Why?", "answer": "Because", "evidence": [TURN]}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "has no questions"),
        ([QUESTION, "torn"], "Line 2 .* not a whole JSON object"),
        ([QUESTION, QUESTION], "same id"),
        ([{"question": "Why?"}], "Line 1 .* is not a question"),
        ([QUESTION | {"answer": " "}], "no answer"),
        ([QUESTION | {"evidence": [TURN | {"end": "2026-03-01T09:01:00"}]}], "names no zone"),
        ([QUESTION], "holds no transcripts"),
    ],
)
def test_a_faulty_corpus_is_refused(home, tmp_path, lines, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.md").write_text("Herons nest here")
    (tmp_path / "mine.questions.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    with pytest.raises(InvalidInput, match=message):
        session_scores.score(sessions.load(tmp_path / "mine"), KEYWORDS)


def test_an_archive_writes_nothing_outside_and_a_torn_one_is_refused(corpus, tmp_path):
    folder, path = save(corpus, tmp_path, corpus.questions[:1]), tmp_path / "mine.tar.xz"
    with tarfile.open(path, "w:xz") as archive:
        archive.add(folder, "mine")
        archive.add(next(folder.iterdir()), f"{'../' * 12}{tmp_path}/escaped.jsonl")
    assert session_scores.score(sessions.load(path), KEYWORDS).sessions == 10
    assert not (tmp_path / "escaped.jsonl").exists()
    path.write_bytes(path.read_bytes()[:2_000])
    with pytest.raises(InvalidInput, match="is damaged"):
        session_scores.score(sessions.load(path), KEYWORDS)
