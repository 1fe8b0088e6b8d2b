"""Sam's work on Tidepool, a made-up shop: a repository, and four sessions as Claude Code and Codex record them."""

import subprocess
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from support.helpers import write_lines

NOW = datetime(2026, 4, 15, 10, tzinfo=UTC)

CHARGE = """\
def charge_order(order):
    with database.transaction():
        order.mark_pending()
    gateway.charge(order.card, order.total, idempotency_key=order.id)
"""
OUTBOX = """\
def enqueue(order):
    database.insert("outbox", order_id=order.id)
"""
RELAY = '''\
"""Carries charges from the outbox to the gateway."""

MOST_ATTEMPTS = 5


def retry_delay(attempt):
    """Wait twice as long after each failed charge."""
    return min(2**attempt, 60)
'''
JITTER = RELAY.replace("60)", "60) * random.uniform(0.5, 1.5)").replace("MOST_", "import random\n\nMOST_")


class Run(NamedTuple):
    command: str
    output: str = ""
    exit: int = 0


class Write(NamedTuple):
    path: str
    text: str


class Commit(NamedTuple):
    subject: str


class Session(NamedTuple):
    """Each turn is a prompt, and then what the agent said and did."""

    host: str
    id: str
    start: str
    title: str
    turns: list


SESSIONS = [
    Session("claude", "3f6b2a90-41c7-4e1b-9a52-7c0d8e5f1b34", "2026-03-30T09:10Z", "Fix the double charges", [
        (
            "Customers were charged twice last night. Find the cause and fix it.",
            Write("charge.py", CHARGE),
            Run("uv run pytest -q", "12 passed in 1.84s"),
            Commit("Charge after the commit"),
            "The gateway was called inside a transaction, so a retry charged the card again. "
            "It is now called after the commit, with an idempotency key.",
        ),
        ("From now on, always run mypy before you commit.", "Understood."),
    ]),
    Session("codex", "019d5c41-7e20-7b63-8f14-2a9c6d03e7b8", "2026-04-02T14:30Z", "Move charges to an outbox", [
        (
            "Should charges go through Redis or Postgres?",
            Write("outbox.py", OUTBOX),
            Run("uv remove redis"),
            Commit("Queue charges in an outbox"),
            "Postgres. I dropped Redis because a crash could lose a charge between the order and the queue.",
        ),
    ]),
    Session("claude", "b84e17d5-0a3c-4f69-b7d2-95e1c4a6f083", "2026-04-08T11:00Z", "Write the relay", [
        (
            "Write the relay that sends charges from the outbox to the gateway.",
            Write("relay.py", RELAY),
            Run("uv run pytest -q", 'psycopg.errors.UndefinedTable: relation "outbox" does not exist', 1),
            Run("uv run alembic upgrade head"),
            Run("uv run pytest -q", "17 passed in 2.10s"),
            Commit("Add the relay"),
            "The relay tries each charge five times. "
            "The tests failed until I migrated the test database with `alembic upgrade head`.",
        ),
    ]),
    Session("claude", "7d1c09e2-5b1f-4c0a-9d55-0a8f3c21e6b4", "2026-04-14T16:20Z", "Spread out the relay's retries", [
        (
            "After the outage all retries hit the gateway at once. Spread them out.",
            Write("relay.py", JITTER),
            Run("uv run pytest -q", "18 passed in 2.31s"),
            Commit("Add jitter to retries"),
            "Each delay now has random jitter, so that charges which failed together do not retry together. "
            "The next step is to page someone when the fifth attempt fails.",
        ),
    ]),
]  # fmt: skip


def create(user, environment):
    """Put the repository and the hosts' transcripts into a user's folder, and return the repository."""
    (project := user / "tidepool").mkdir()
    git = partial(_git, project, environment)
    git(NOW, "init", "--initial-branch", "main")
    git(NOW, "remote", "add", "origin", "https://example.com/sam/tidepool.git")
    for session in SESSIONS:
        kind = _ClaudeTranscript if session.host == "claude" else _CodexTranscript
        transcript = kind(session, project, git)
        for turn in session.turns:
            transcript.add_turn(*turn)
        transcript.save(user)
    return project


def _git(project, environment, time, *arguments):
    identity = ["-c", "user.name=Sam", "-c", "user.email=sam@example.com"]
    environment = environment | dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), time.isoformat())
    return subprocess.check_output(["git", *identity, *arguments], cwd=project, env=environment, text=True)


class _Transcript:
    """Does a session's work in the repository. A subclass records each step in its host's form."""

    def __init__(self, session, project, git):
        self.session, self.project, self.git, self.rows = session, project, git, []
        self.time = datetime.fromisoformat(session.start)

    def add_turn(self, prompt, *steps):
        self.turn = f"{self.session.id}-{len(self.rows)}"
        self.say("user", prompt)
        for step in steps:
            self.time += timedelta(seconds=40)
            match step:
                case Write(path, text):
                    (self.project / path).write_text(text)
                    self.write(str(self.project / path), text)
                case Commit(subject):
                    self.git(self.time, "add", ".")
                    output = self.git(self.time, "commit", "-m", subject)
                    self.run(Run(f'git commit -am "{subject}"', output))
                case Run():
                    self.run(step)
                case _:
                    self.say("assistant", step)
        self.time += timedelta(minutes=3)

    def add(self, **row):
        self.rows.append(row | {"timestamp": self.time.isoformat()})

    @property
    def next_id(self):
        return f"{self.turn}-{len(self.rows)}"


class _ClaudeTranscript(_Transcript):
    def say(self, role, text):
        self._add_block(role, type="text", text=text)

    def write(self, path, text):
        self._add_call("Write", {"file_path": path, "content": text}, "Done.", 0)

    def run(self, step):
        self._add_call("Bash", {"command": step.command}, step.output, step.exit)

    def save(self, user):
        title = {"type": "ai-title", "aiTitle": self.session.title, "sessionId": self.session.id}
        write_lines(user / f".claude/projects/tidepool/{self.session.id}.jsonl", [title, *self.rows])

    def _add_call(self, tool, arguments, output, exit):
        id, content = self.next_id, f"Exit code {exit}\n{output}" if exit else output
        self._add_block("assistant", type="tool_use", id=id, name=tool, input=arguments)
        self._add_block("user", type="tool_result", tool_use_id=id, content=content, is_error=bool(exit))

    def _add_block(self, role, **block):
        place = {"sessionId": self.session.id, "cwd": str(self.project), "gitBranch": "main"}
        self.add(type=role, uuid=self.next_id, promptId=self.turn, message={"content": [block]}, **place)


class _CodexTranscript(_Transcript):
    def __init__(self, session, project, git):
        super().__init__(session, project, git)
        self.add(type="session_meta", payload={"id": session.id, "cwd": str(project), "git": {"branch": "main"}})
        self.add(type="event_msg", payload={"type": "thread_name_updated", "thread_name": session.title})

    def say(self, role, text):
        self._add_item("UserMessage" if role == "user" else "AgentMessage", content=[{"type": "text", "text": text}])

    def write(self, path, text):
        self._add_item("FileChange", changes={path: {"type": "add", "content": text}}, status="completed")

    def run(self, step):
        result = {"status": "failed" if step.exit else "completed", "exit_code": step.exit}
        self._add_item("CommandExecution", command=["sh", "-c", step.command], aggregated_output=step.output, **result)

    def save(self, user):
        write_lines(user / f".codex/sessions/{self.time:%Y/%m/%d}/rollout-{self.session.id}.jsonl", self.rows)

    def _add_item(self, type, **fields):
        item = {"type": type, "id": self.next_id} | fields
        self.add(type="event_msg", payload={"type": "item_completed", "turn_id": self.turn, "item": item})
