"""The viewer over a made-up month of work, in a throw-away home."""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import count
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
    """A session as its host would have recorded it. A turn is a prompt, any calls of tools, and a reply."""
    host, clock = session["host"], (timedelta(session["days"], minutes=60 - minute) for minute in count())
    rows = {
        "claude": [{"type": "ai-title", "aiTitle": session.get("title"), "sessionId": name}],
        "codex": [{"type": "session_meta", "payload": {"id": name, "cwd": str(project)}}],
        "gemini": [{"sessionId": name, "projectHash": ""}],
    }[host]
    for number, (prompt, *calls, reply) in enumerate(session["turns"]):
        turn = f"{name}-{number}"
        blocks = [("user", {"type": "text", "text": prompt})]
        blocks += (block for place, call in enumerate(calls) for block in _blocks(f"{turn}-{place}", project, call))
        for role, block in (*blocks, ("assistant", {"type": "text", "text": reply})):
            is_reply = role == "assistant"
            item = {"type": ("UserMessage", "AgentMessage")[is_reply], "content": [block]}
            place = {"sessionId": name, "cwd": str(project), "gitBranch": "main", "promptId": turn}
            row = {
                "claude": place | {"type": role, "message": {"content": [block]}},
                "codex": {"type": "event_msg", "payload": {"type": "item_completed", "turn_id": turn, "item": item}},
                "gemini": {"type": ("user", "gemini")[is_reply], "id": f"{turn}-{role}", "content": block.get("text")},
            }[host]
            rows.append(row | {"timestamp": (datetime.now(UTC) - next(clock)).isoformat()})
    return rows


def _blocks(id: str, project: Path, call: dict) -> list[tuple[str, dict]]:
    """A command or an edit as Claude Code records it: what it said first, the call, and the result."""
    if "run" in call:
        tool = {"name": "Bash", "input": {"command": call["run"]}}
    else:
        change = {"file_path": str(project / call["edit"]), "old_string": "", "new_string": call["adds"]}
        tool = {"name": "Edit", "input": change}
    failed = "error" in call
    output = f"Exit code 1\n{call['error']}" if failed else call.get("output", "Done.")
    return [
        *([("assistant", {"type": "text", "text": call["says"]})] if "says" in call else []),
        ("assistant", {"type": "tool_use", "id": id, **tool}),
        ("user", {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}),
    ]


def _proposal(book: Lorebook, entry: dict, messages: list[dict]) -> dict:
    quoted = [next(one for one in messages if quote in one["text"]) for quote in entry["quotes"]]
    earlier = book.search(type="entry", subject=entry["subject"]).hits
    return entry | {
        "actor": "user" if any(one["role"] == "user" for one in quoted) else "assistant",
        "quotations": [
            {"message": one["id"], "quote": quote} for one, quote in zip(quoted, entry["quotes"], strict=True)
        ],
        **{
            verb: [one.id for one in earlier if verb in entry and entry[verb] in one.text]
            for verb in ("replaces", "closes")
        },
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="lorebook-tour-") as folder, suppress(KeyboardInterrupt):
        home = Path(folder).resolve()
        environment = scratch_environment(home)
        os.environ.clear()
        os.environ.update(environment)
        fill(home / "tidepool")
        subprocess.run([COMMAND, "gui", *sys.argv[1:]], cwd=home / "tidepool", check=True)
