import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from lorebook import InvalidInput

from support.environment import COMMAND
from support.systems import require_git, terminals

RETRY = '''\
"""Sending webhooks again."""

MOST_ATTEMPTS = 5


def backoff_delay(attempt):
    """Wait twice as long after each failure."""
    delay = 0.5 * 2**attempt
    return min(delay, 60)


class Sender:
    def deliver(self, payload):
        return post(payload, signature=sign(payload))
'''
GUIDE = "# Guide\n\nRead this first.\n\n## Releasing\n\nTag the commit, and the pipeline publishes the wheel.\n"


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
    return files_matching(re.escape(text), folder)


def files_matching(pattern, *folders):
    """In another process: closing any file of a database would drop the locks that this one holds on it."""
    script = Path(__file__).with_name("find_text.py")
    done = subprocess.run([sys.executable, "-IS", script, *folders], input=pattern.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr
    return [Path(name) for name in json.loads(done.stdout)]


def git(folder, *arguments):
    require_git()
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
    eventually(lambda: shutil.rmtree(folder, ignore_errors=True) or not os.path.exists(folder))


def distill(book, *proposals, **extras):
    """Hand in the next batch. Each proposal's `quote` is looked up in the episode, or given to its first message."""
    pending = book.pending()
    messages = json.loads(pending.episode)["messages"]
    entries = []
    for proposal in proposals:
        quotes = proposal["quote"] if isinstance(proposal["quote"], list) else [proposal["quote"]]
        sources = [next((one for one in messages if quote in one["text"]), messages[0]) for quote in quotes]
        quotations = [{"message": one["id"], "quote": quote} for one, quote in zip(sources, quotes, strict=True)]
        usual = {"type": "decision", "subject": "queue", "text": " ".join(quotes), "actor": sources[0]["role"]}
        entries.append(usual | {"quotations": quotations} | proposal)
    try:
        return book.write(pending.batch, entries, **extras)
    except InvalidInput:
        # The agent drops what was rejected, and the receipt keeps the reasons.
        return book.write(pending.batch, [], **extras)


def converse(book, *prompts, session="s1", at=None):
    """Back-fill a Claude Code session of the working folder, with one turn for each prompt."""
    turns = [
        claude_turn(f"{session}-{number}", prompt, "Fine.", cwd=os.getcwd(), session=session, at=at)
        for number, prompt in enumerate(prompts)
    ]
    file = book.home.parent / ".claude" / "projects" / "project" / f"{session}.jsonl"
    book.import_paths(write_lines(file, [row for turn in turns for row in turn]))
    return file


def pages(home):
    folder = home / "projections"
    return {file.relative_to(folder).as_posix(): file.read_text() for file in folder.rglob("*.md")}


def commit(folder, files, message="Change"):
    """Write some files, or with None delete them, and return the new commit."""
    for path, content in files.items():
        (file := folder / path).parent.mkdir(parents=True, exist_ok=True)
        file.unlink() if content is None else file.write_bytes(
            content.encode() if isinstance(content, str) else content
        )
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD").strip()


def on_a_terminal(*arguments, typed="", **environment):
    """Run the installed command, and return what it put on the screen."""
    command, (ours, theirs), screen = [COMMAND, *arguments], terminals().openpty(), b""
    environment = os.environ | {"TERM": "xterm"} | environment
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment), suppress(OSError):
        os.close(theirs)
        os.write(ours, f"{typed}\x04".encode())  # An unexpected question then aborts, and does not hang.
        while chunk := os.read(ours, 4096):
            screen += chunk
    return screen.decode()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def command_lines(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("lorebook "))
    return [shlex.split(re.split(r" [|<>] ", line)[0], comments=True)[1:] for line in lines]
