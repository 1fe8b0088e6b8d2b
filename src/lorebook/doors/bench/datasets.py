"""Benchmark data as its authors publish it, turned into plain messages and questions."""

import gzip
import json
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.jsonl import JsonLines, Row

_ACCEPTED = (
    "bench reads LoCoMo (locomo10.json), BEAM (a folder or archive of chats), LongMemEval (longmemeval_s.json), "
    "a folder with corpus.jsonl, queries.jsonl and qrels.jsonl, transcripts in NAME or NAME.tar.xz with "
    "NAME.questions.jsonl beside it, and with --source questions about a repository."
)


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    category: str


@dataclass(frozen=True)
class Chat:
    """The messages for one empty home, in the plain import format, and the questions to ask about them."""

    messages: list[Row]
    questions: list[Question]


def load(path: Path) -> tuple[str, list[Chat]]:
    """A data set's name and chats, keeping only the questions whose evidence exists."""
    if not path.exists():
        raise NotFound(f"There is no file or folder {path}. {_ACCEPTED}")
    try:
        name, chats = _recognise(path)
        checked = [_with_known_evidence(chat) for chat in chats]
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, OSError, tarfile.TarError) as error:
        raise InvalidInput(f"{path} is in no known format ({type(error).__name__}: {error}). {_ACCEPTED}") from None
    if not any(chat.questions for chat in checked):
        raise InvalidInput(f"{path} has no question whose evidence is among its messages. {_ACCEPTED}")
    return name, [chat for chat in checked if chat.questions]


def _recognise(path: Path) -> tuple[str, Iterator[Chat]]:
    if (path / "queries.jsonl").exists():
        return "qrels", _qrels(path)
    if path.is_dir():
        return "BEAM", _beam({file.as_posix(): file.read_bytes() for file in path.rglob("*.json")})
    if tarfile.is_tarfile(path):
        with tarfile.open(path) as archive:
            members = ((member.name, archive.extractfile(member)) for member in archive if member.isfile())
            return "BEAM", _beam({name: file.read() for name, file in members if file and name.endswith(".json")})
    data = path.read_bytes()
    samples = json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    if "conversation" in samples[0]:
        return "LoCoMo", map(_locomo, samples)
    if "haystack_sessions" in samples[0]:
        return "LongMemEval", map(_longmemeval, samples)
    raise ValueError("its first sample has no conversation")


def _locomo(sample: Row) -> Chat:
    conversation = sample["conversation"]
    messages = []
    for session in filter(re.compile(r"session_\d+").fullmatch, conversation):
        for turn in conversation[session]:
            role = "user" if turn["speaker"] == conversation["speaker_a"] else "assistant"
            text = turn["text"] + (f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else "")
            time = _time(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
            messages.append(_message(turn["dia_id"], session, role, text, time) | {"speaker": turn["speaker"]})
    questions = []
    for qa in sample["qa"]:
        evidence = re.findall(r"D\d+:\d+", " ".join(qa["evidence"]).replace(":0", ":"))
        questions.append(Question(qa["question"], frozenset(evidence), str(qa["category"])))
    return Chat(messages, questions)


def _beam(files: Mapping[str, bytes]) -> Iterator[Chat]:
    for name in sorted(name for name in files if name.rpartition("/")[2] == "chat.json"):
        messages = []
        time = ""
        for batch in json.loads(files[name]):
            turns = [message for turn in batch["turns"] for message in turn]
            anchors = (part.get("time_anchor") for part in (batch, *turns))
            time = _time(anchor, "%B-%d-%Y") if (anchor := next(filter(None, anchors), None)) else time
            for turn in turns:
                text = re.sub(r"\s*->->\s*[\w/, ]*$", "", turn["content"])
                messages.append(_message(turn["id"], f"batch-{batch['batch_number']}", turn["role"], text, time))
        probes = json.loads(files[name.removesuffix("chat.json") + "probing_questions/probing_questions.json"])
        questions = [
            Question(probe["question"], frozenset(_numbers(probe.get("source_chat_ids"))), category)
            for category, group in probes.items()
            for probe in group
        ]
        yield Chat(messages, questions)


def _longmemeval(sample: Row) -> Chat:
    messages, evidence = [], set()
    sessions = zip(sample["haystack_session_ids"], sample["haystack_dates"], sample["haystack_sessions"], strict=True)
    for number, (session, date, turns) in enumerate(sessions):
        time = _time(re.sub(r" \(\w+\)", "", date), "%Y/%m/%d %H:%M")
        for place, turn in enumerate(turns):
            messages.append(_message(f"{number}:{place}", session, turn["role"], turn["content"], time))
            if turn.get("has_answer"):
                evidence.add(f"{number}:{place}")
    is_answerable = not str(sample["question_id"]).endswith("_abs")
    question = Question(sample["question"], frozenset(evidence), sample["question_type"])
    return Chat(messages, [question] if is_answerable else [])


def _qrels(folder: Path) -> Iterator[Chat]:
    """Rows may name a `chat`, and each chat then gets a home of its own."""
    corpus, queries, qrels = (_rows(folder / f"{name}.jsonl") for name in ("corpus", "queries", "qrels"))
    evidence = defaultdict[str, set[str]](set)
    for row in qrels:
        if row.get("relevance", 1) > 0:
            evidence[str(row["query_id"])].add(str(row["doc_id"]))
    for chat in dict.fromkeys(row.get("chat") for row in corpus):
        said, asked = ([row for row in rows if row.get("chat") == chat] for rows in (corpus, queries))
        messages = [{"session": row["id"], "role": "user", "time": 0} | row | {"id": str(row["id"])} for row in said]
        cases = ((row["text"], frozenset(evidence[str(row["id"])]), row.get("category", "all")) for row in asked)
        yield Chat(messages, [Question(*case) for case in cases])


def _rows(path: Path) -> list[Row]:
    lines = JsonLines(path)
    rows = list(lines)
    for number, reason, _ in lines.broken:
        raise InvalidInput(f"Line {number} of {path} {reason}. Correct it.")
    return rows


def _with_known_evidence(chat: Chat) -> Chat:
    ids = {message["id"] for message in chat.messages}
    known = (Question(question.text, question.evidence & ids, question.category) for question in chat.questions)
    return Chat(chat.messages, [question for question in known if question.evidence])


def _message(id: object, session: str, role: str, text: str, time: str) -> Row:
    return {"id": str(id), "session": session, "role": role, "text": text, "time": time}


def _time(text: str, form: str) -> str:
    return datetime.strptime(text, form).replace(tzinfo=UTC).isoformat()


def _numbers(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _numbers(inner)
    elif value is not None:
        yield from re.findall(r"\d+", str(value))
