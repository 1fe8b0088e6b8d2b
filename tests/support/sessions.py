"""Claude Code sessions in which work was done, written as the host writes them and imported."""

import os
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import NamedTuple

from support.helpers import write_lines


class Call(NamedTuple):
    tool: str
    arguments: dict
    output: str = "Done."
    exit: int = 0


def run(command, output="", exit=0):
    return Call("Bash", {"command": command}, output, exit)


def edit(path, added="changed"):
    return Call("Edit", {"file_path": os.path.abspath(path), "old_string": "", "new_string": added})


def work(book, *turns, session="s1", day="2026-03-01", title=None, branch="main"):
    """Each turn is a prompt, and then what the agent said and did. The rows are a second apart, from 09:00."""
    rows = [{"type": "ai-title", "aiTitle": title, "sessionId": session}] if title else []
    start, seconds = datetime.fromisoformat(f"{day}T09:00").replace(tzinfo=UTC), count()

    def add(role, block):
        place = {"sessionId": session, "cwd": os.getcwd(), "gitBranch": branch, "uuid": f"{session}-{len(rows)}"}
        time = (start + timedelta(seconds=next(seconds))).isoformat()
        rows.append(place | {"type": role, "timestamp": time, "message": {"role": role, "content": [block]}})

    for prompt, *steps in turns:
        add("user", {"type": "text", "text": prompt})
        for step in steps:
            if isinstance(step, str):
                add("assistant", {"type": "text", "text": step})
                continue
            id, output = f"call-{session}-{len(rows)}", f"Exit code {step.exit}\n" * bool(step.exit) + step.output
            add("assistant", {"type": "tool_use", "id": id, "name": step.tool, "input": step.arguments})
            add("user", {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": bool(step.exit)})
    file = write_lines(book.home.parent / ".claude" / "projects" / "project" / f"{session}.jsonl", rows)
    book.import_paths(file)
    return file


def tasks(**statuses):
    todos = [{"content": text.replace("_", " "), "status": status} for text, status in statuses.items()]
    return Call("TodoWrite", {"todos": todos})


def commit_as(hash, subject):
    return run(f"git commit -m '{subject}'", f"[main {hash}] {subject}")
