import json
import subprocess
import time
from datetime import UTC, datetime


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def said(*texts, session="chat", day="2026-03-01", **fields):
    """Rows of the plain format, from the user and the assistant in turn."""
    return [
        {"id": number, "session": session, "role": ("user", "assistant")[number % 2], "text": text}
        | {"time": f"{day}T09:00:00Z"}
        | fields
        for number, text in enumerate(texts)
    ]


def load(book, *rows):
    return book.import_paths([write_lines(book.home.parent / "import.jsonl", [row for part in rows for row in part])])


def claude_turn(turn, prompt, *replies, cwd, session="s1", at=None):
    """The rows that Claude Code writes for one turn."""
    stamp = (at or datetime.now(UTC)).isoformat()
    common = {"sessionId": session, "cwd": str(cwd), "timestamp": stamp, "gitBranch": "main"}
    blocks = [{"type": "text", "text": reply} if isinstance(reply, str) else reply for reply in replies]
    return [
        common | {"type": "user", "promptId": turn, "uuid": f"u-{turn}", "message": {"content": prompt}},
        *(common | {"type": "assistant", "message": {"content": [block]}} for block in blocks),
    ]


def texts(items):
    return [item.text for item in items]


def found(book, query, **options):
    return texts(book.search(query, **options).hits)


def files_holding(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def git(folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
    done = subprocess.run(["git", *identity, *map(str, arguments)], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode()


def repository(folder, remote=None):
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def delete(folder):
    """As a user would: again, if the worker wrote into it meanwhile."""
    eventually(lambda: subprocess.run(["/bin/rm", "-rf", folder], capture_output=True).returncode == 0)
