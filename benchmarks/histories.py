"""Made-up sessions of a coding agent, with the actions and the long replies that real ones have."""

import json
import os
import random
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

TURNS = 10
_COMMANDS = (
    "uv run pytest -q tests/test_{0}.py -k {1}",
    "python scripts/{0}.py --{1} {2}",
    "go test ./internal/{0}/... -run {1}",
    "npm run {0} -- --{1}",
    "uv run ruff check .",
)


class Turn(NamedTuple):
    prompt: str
    edited: list[str]
    commands: list[tuple[str, str | None]]
    """Each with its error, if it failed."""
    narration: str
    conclusion: str

    def texts(self) -> list[str]:
        """One for each message and each command."""
        reply = "\n".join((self.narration, self.conclusion, *self.edited))
        return [self.prompt, reply, *(f"{command}\n{error or ''}" for command, error in self.commands)]


def turns(sentences: list[str], messages: int, seed: str) -> Iterator[Turn]:
    """A turn has about six actions, and a reply of about ten sentences. A few have ten times as many."""
    chance = random.Random(seed)
    names = sorted({name for sentence in sentences for name in re.findall(r"\b[a-z]{5,12}\b", sentence)})

    def prose(count: float) -> str:
        return " ".join(sentence[:400] for sentence in chance.choices(sentences, k=round(count)))

    def command() -> tuple[str, str | None]:
        error = f"ValueError: {prose(1)}" if chance.random() < 0.1 else None
        return chance.choice(_COMMANDS).format(*chance.choices(names, k=3)), error

    for _ in range(messages // 2):
        effort = min(12, chance.lognormvariate(-0.5, 1))
        edited = [f"src/{chance.choice(names[::10])}.py" for _ in range(round(3 * effort))]
        commands = [command() for _ in range(round(4 * effort))]
        yield Turn(prose(chance.randint(1, 3)), edited, commands, prose(4 * effort), prose(2 + 4 * effort))


def write_transcripts(folder: Path, history: Iterator[Turn]) -> None:
    """In Claude Code's format, with `TURNS` turns in each session."""
    folder.mkdir()
    for number, turn in enumerate(history):
        session = f"{folder.name}-{number // TURNS:08}"
        began = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=2 * number)
        with (folder / f"{session}.jsonl").open("a", encoding="utf-8") as file:
            for step, (role, block) in enumerate(_blocks(turn, f"{folder.name}-{number}")):
                row = {"type": role, "uuid": f"{session}-{number}-{step}", "sessionId": session, "cwd": os.getcwd()}
                row["timestamp"] = str(began + timedelta(milliseconds=500 * step))
                print(json.dumps(row | {"message": {"role": role, "content": [block]}}), file=file)


def _blocks(turn: Turn, name: str) -> Iterator[tuple[str, dict[str, object]]]:
    yield "user", {"type": "text", "text": turn.prompt}
    if turn.narration:
        yield "assistant", {"type": "text", "text": turn.narration}
    edits = ({"file_path": os.path.abspath(path), "old_string": "", "new_string": name} for path in turn.edited)
    calls = [("Edit", edit, None) for edit in edits]
    calls += [("Bash", {"command": command}, error) for command, error in turn.commands]
    for number, (tool, arguments, error) in enumerate(calls):
        result = {"content": f"Exit code 1\n{error}", "is_error": True} if error else {"content": "ok"}
        yield "assistant", {"type": "tool_use", "id": f"{name}-{number}", "name": tool, "input": arguments}
        yield "user", {"type": "tool_result", "tool_use_id": f"{name}-{number}", **result}
    yield "assistant", {"type": "text", "text": turn.conclusion}
