"""The viewer over a made-up month of work, in a throw-away home."""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from demo import COMMAND, scratch_environment

from lorebook import Lorebook

RELAY = '''\
"""Carries charges from the outbox to the gateway."""

RETRY_SECONDS = 600


def retry_delay(attempt):
    """Wait twice as long after each failed charge."""
    return min(2**attempt, {})
'''
GRAPH = [
    ("tidepool", "depends_on", "billing", 28),
    ("tidepool", "written_in", "Python", 28),
    ("tidepool", "depends_on", "invoices", 28),
    ("billing", "owner", "ana", 28),
    ("billing", "uses", "outbox", 22),
    ("billing", "uses", "relay", 17),
    ("outbox", "stores_data_in", "PostgreSQL", 22),
    ("relay", "runs_on", "Fly.io", 17),
    ("invoices", "owner", "sam", 12),
]


def fill(project: Path) -> None:
    """Give the present home a project, its history in three hosts, and what an agent would distill from that."""
    _commit(project, RELAY.format(60))
    with Lorebook.open(folder=project, worker=False) as book:
        for number, session in enumerate(
            tomllib.loads(Path(__file__).with_name("tidepool.toml").read_text())["session"]
        ):
            transcript = project.parent / ".gemini" / "tmp" / "tidepool" / "chats" / f"{number}.jsonl"
            transcript.parent.mkdir(parents=True, exist_ok=True)
            transcript.parent.with_name(".project_root").write_text(str(project))
            transcript.write_text(
                "".join(f"{json.dumps(row)}\n" for row in _rows(f"tidepool-{number}", project, session))
            )
            book.import_paths([transcript])
            pending = book.pending()
            messages = json.loads(pending.episode)["messages"]
            book.write(pending.batch, [_proposal(book, entry, messages) for entry in session["entries"]])
        for name, type in {
            "tidepool": "project",
            "ana": "person",
            "sam": "person",
            "relay": "system",
            "outbox": "system",
        }.items():
            book.add_subject(name, type=type, display=name.title() if type != "system" else None)
        for subject, predicate, value, days in GRAPH:
            book.save(subject, predicate, value, since=date.today() - timedelta(days))
        book.add_source(project)
        book.remember("The relay waits at most a minute between retries.", subject="relay", cite=["relay.py:6-8"])
        _commit(project, RELAY.format(120))
        book.reflect(subject="billing")
        book.index()


def _commit(project: Path, relay: str) -> None:
    project.mkdir(exist_ok=True)
    (project / "relay.py").write_text(relay)
    git = ["git", "-C", project, "-c", "user.name=Sam", "-c", "user.email=sam@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Change the relay"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)


def _rows(name: str, project: Path, session: dict) -> list[dict]:
    """A session as its host would have recorded it."""
    rows = {
        "claude": [],
        "codex": [{"type": "session_meta", "payload": {"id": name, "cwd": str(project)}}],
        "gemini": [{"sessionId": name, "projectHash": ""}],
    }[session["host"]]
    for number, text in enumerate(text for turn in session["turns"] for text in turn):
        time, turn, is_reply = (
            datetime.now(UTC) - timedelta(session["days"], minutes=60 - number),
            f"{name}-{number // 2}",
            number % 2,
        )
        role, content = ("user", "assistant")[is_reply], [{"type": "text", "text": text}]
        item = {"type": ("UserMessage", "AgentMessage")[is_reply], "content": content}
        row = {
            "claude": {
                "type": role,
                "sessionId": name,
                "cwd": str(project),
                "promptId": turn,
                "message": {"content": content},
            },
            "codex": {"type": "event_msg", "payload": {"type": "item_completed", "turn_id": turn, "item": item}},
            "gemini": {"type": ("user", "gemini")[is_reply], "id": f"{turn}-{role}", "content": text},
        }[session["host"]]
        rows.append(row | {"timestamp": time.isoformat()})
    return rows


def _proposal(book: Lorebook, entry: dict, messages: list[dict]) -> dict:
    quoted = [next(one for one in messages if quote in one["text"]) for quote in entry["quotes"]]
    earlier = book.search(type="entry", subject=entry["subject"]).hits if "replaces" in entry else []
    return entry | {
        "actor": "user" if any(one["role"] == "user" for one in quoted) else "assistant",
        "quotations": [
            {"message": one["id"], "quote": quote} for one, quote in zip(quoted, entry["quotes"], strict=True)
        ],
        "replaces": [one.id for one in earlier if entry["replaces"] in one.text],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="lorebook-tour-") as folder, suppress(KeyboardInterrupt):
        home = Path(folder).resolve()
        environment = scratch_environment(home)
        os.environ.clear()
        os.environ.update(environment)
        fill(home / "tidepool")
        subprocess.run([COMMAND, "gui", *sys.argv[1:]], cwd=home / "tidepool", check=True)
