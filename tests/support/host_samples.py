"""The samples of OpenCode, Copilot CLI, Qwen Code, Pi, Cursor and Antigravity, put where each host keeps them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from lorebook import hosts

from support.environment import SAMPLES

NAMES = ("opencode", "copilot", "qwen", "pi", "cursor", "antigravity")
EXPECTED = [file for name in NAMES[:-1] for file in sorted(SAMPLES.glob(f"{name}/**/expected.json"))]
PLACES = {
    "opencode": ".local/share/opencode/opencode.db",
    "copilot": ".copilot/session-state/{session}/events.jsonl",
    "qwen": ".qwen/projects/-home-sam-project/chats/{transcript}",
    "pi": ".pi/agent/sessions/--home-sam-project--/{transcript}",
    "cursor": ".cursor/projects/home-sam-project/agent-transcripts/{session}/{transcript}",
}


def here(text):
    return text.replace("/home/sam/project", Path.cwd().as_posix()).replace("/home/sam", Path.home().as_posix())


def place(sample):
    """Put a sample where its host keeps it, and return what is expected of it."""
    name, expected = sample.partition("/")[0], json.loads((SAMPLES / sample / "expected.json").read_text())
    file, text = (
        Path.home() / PLACES[name].format(**expected),
        here((SAMPLES / sample / expected["transcript"]).read_text()),
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    hosts.get(name).wiring.folder().mkdir(parents=True, exist_ok=True)
    if name == "opencode":
        with closing(sqlite3.connect(file)) as database:
            database.executescript(
                text.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS").replace("INSERT", "INSERT OR IGNORE")
            )
    else:
        file.write_text(text)
    return expected


def place_antigravity():
    folder = shutil.copytree(SAMPLES / "antigravity", Path.home() / ".gemini/antigravity-cli")
    for file in folder.rglob("*.json*"):
        file.write_text(here(file.read_text()))
    return folder


def sequence(sample):
    rows = map(json.loads, (SAMPLES / sample / "hook-sequence.jsonl").read_text().splitlines())
    return [row.get("payload", row) for row in rows]
