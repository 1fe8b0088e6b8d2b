"""The small corpus that comes with Lorebook, written out as Claude Code's transcripts so that it is read like any."""

import json
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from importlib import resources
from pathlib import Path

from lorebook.base.jsonl import Row
from lorebook.doors.bench.sessions import Corpus, LabelledTurn, Question

_FOLDER = "/home/dev/quayside"
_BETWEEN_ROWS, _BETWEEN_TURNS = timedelta(seconds=10), timedelta(minutes=4)


@contextmanager
def corpus() -> Iterator[Corpus]:
    with tempfile.TemporaryDirectory(prefix="lorebook-bench-") as folder:
        turns: dict[str, LabelledTurn] = {}
        for number, session in enumerate(_read("sessions.toml")["session"], 1):
            transcript = _Transcript(f"00000000-0000-4000-8000-{number:012}", session)
            Path(folder, transcript.file).write_text("".join(f"{json.dumps(row)}\n" for row in transcript.rows))
            turns |= transcript.named_turns
        questions = [
            _question(f"{kind}-{number}", kind, row, turns)
            for kind, rows in _read("questions.toml").items()
            for number, row in enumerate(rows, 1)
        ]
        yield Corpus("bundled", Path(folder), questions)


def _read(name: str) -> Row:
    return tomllib.loads((resources.files(__package__) / "data" / name).read_text("utf-8"))


def _question(id: str, kind: str, row: Row, turns: Mapping[str, LabelledTurn]) -> Question:
    evidence, also, outdated = (
        tuple(turns[name] for name in row.get(key, ())) for key in ("evidence", "also", "outdated")
    )
    answers = tuple(row.get("answers", ()))
    return Question(id, kind, row["question"], evidence, row.get("answer"), answers, also, outdated)


class _Transcript:
    def __init__(self, id: str, session: Row) -> None:
        self.file = f"{id}.jsonl"
        self.rows: list[Row] = [{"type": "ai-title", "sessionId": id, "aiTitle": session["title"]}]
        self.named_turns: dict[str, LabelledTurn] = {}
        self._id, self._branch, self._time = id, session["branch"], session["start"]
        for turn in session["turn"]:
            self._add_turn(turn)

    def _add_turn(self, turn: Row) -> None:
        self._time = start = self._time + _BETWEEN_TURNS
        self._add("user", {"type": "text", "text": turn["prompt"]})
        for step in (*turn.get("steps", ()), {"say": turn["reply"]}):
            self._add_step(step)
        if "name" in turn:
            self.named_turns[turn["name"]] = LabelledTurn(self.file, start, self._time)

    def _add_step(self, step: Row) -> None:
        if "say" in step:
            self._add("assistant", {"type": "text", "text": step["say"]})
        elif "edit" in step:
            self._add_call("Edit", {"file_path": f"{_FOLDER}/{step['edit']}"}, "The file has been updated.", 0)
        else:
            arguments = {"command": step["run"], "description": step.get("why", "")}
            self._add_call("Bash", arguments, step.get("output", ""), step.get("exit", 0))

    def _add_call(self, tool: str, arguments: Row, output: str, exit: int) -> None:
        id = f"call-{self._id}-{len(self.rows)}"
        content = f"Exit code {exit}\n{output}" if exit else output
        self._add("assistant", {"type": "tool_use", "id": id, "name": tool, "input": arguments})
        self._add("user", {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": bool(exit)})

    def _add(self, role: str, block: Row) -> None:
        place = {"sessionId": self._id, "cwd": _FOLDER, "gitBranch": self._branch}
        identity = {"type": role, "uuid": f"{self._id}-{len(self.rows)}", "timestamp": self._time.isoformat()}
        self.rows.append(identity | place | {"message": {"role": role, "content": [block]}})
        self._time += _BETWEEN_ROWS
