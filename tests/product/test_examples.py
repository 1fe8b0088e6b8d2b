"""The manual's commands, run in their order as a reader would, with real values for the placeholders."""

import re
import shutil

import pytest

from support.environment import ROOT, SAMPLES
from support.helpers import command_lines, converse, repository
from support.systems import write_program

# What needs a host, a service, a server, a scheduler or a mishap is only parsed, in test_docs.py.
PAGES = [
    *(f"guides/{name}" for name in ("importing", "maintenance", "memory", "privacy", "search", "sessions", "syncing")),
    *(f"reference/{name}" for name in ("distilling", "personas", "settings", "sources")),
]
NEEDS_MORE = re.compile(
    "distill(?! usage| configure off)|semantic configure (?!off)|maintain --schedule|import resume|conflicts --keep"
)
# What a page's examples with output, which test_docs.py runs, have set up for its other commands.
EARLIER = {
    "guides/maintenance": ["backup"],
    "guides/syncing": ["remote add home ~/Dropbox", "team configure platform ~/code/handbook --as sam"],
    "reference/sources": ["source add ."],
}
EXPORT = SAMPLES / "exports/chatgpt-03-sharded-slim-zip/export.zip"


@pytest.fixture
def reader(book, repo, home, monkeypatch):
    """Somebody who has what the examples speak of."""
    user = home.parent
    monkeypatch.setenv("LOREBOOK_PASSPHRASE", "correct horse battery")
    book.personas.add_samples()
    converse(book, "We dropped Redis")
    for subject in ("billing", "db", "database", "health"):
        book.remember(f"Something about {subject}", subject=subject)
    for domain in ("api", "api-k3v9q2", "api-m7x4ab"):
        book.open(domain=f"project:{domain}").remember(f"Something in {domain}")
    for folder in ("bin", "Downloads", "Dropbox", "notes", "usb", ".codex/sessions", ".gemini/tmp/project/chats"):
        (user / folder).mkdir(parents=True)
    (user / "notes/herons.md").write_text("Herons nest here")
    for vault in ("Vault", "Acme"):
        shutil.copytree(user / "notes", user / vault)
    write_program(user.parent / "bin/python", "import subprocess, sys\nsubprocess.run([sys.executable, *sys.argv[1:]])")
    (user / "bin/check_record.py").write_text("""print('{"decision": "hold", "reason": "Not sure"}')""")
    for file in (user / "Downloads/export.zip", repo / "export.zip"):
        shutil.copy(EXPORT, file)
    shutil.copytree(SAMPLES / "relic-0.5.1", user / ".relic")
    shutil.copy(next(SAMPLES.glob("codex/interactive/rollout*")), user / ".codex/sessions")
    shutil.copy(next(SAMPLES.glob("gemini/interactive/session*")), user / ".gemini/tmp/project/chats")
    repository(user / "code/handbook")
    return book


def filled(book, line, word, number):
    """A placeholder becomes something new, of which the line's command makes sense."""
    text = f"Statement {number}"
    match word, line:
        case "k3v9q2m7x4ab", ["graph", *_]:
            return book.save("payments", "uses", text, since="2026-01-01").id
        case "k3v9q2m7x4ab", ["review", *_]:
            return book.remember(text, type="rule", origin="agent").id
        case "k3v9q2m7x4ab", [command, *_]:
            return book.remember(text, type={"done": "task", "rules": "rule"}.get(command, "fact")).id
        case "ID", ["team", *_]:
            return book.remember(text, type="decision").id
        case "ID" | "session:ID", _:
            converse(book, text, session=f"s-{number}")
            return word.replace("ID", f"s-{number}")
        case "RECORD", [_, "activate" | "reject", *_]:
            return book.publish(text).id
        case "RECORD", _:
            return book.activate(book.publish(text).id).id
        case "JOB", _:
            return book.imports()[0].id
        case _ if word.startswith("api@"):
            return f"project@{book.sources()[0].commit}:{word.partition(':')[2]}"
    return re.sub("^(~|/mnt)", str(book.home.parent), word)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_a_pages_commands_run(page, reader, cli):
    lines = [line for line in command_lines(ROOT / f"docs/{page}.md") if not NEEDS_MORE.match(" ".join(line))]
    assert lines
    for number, line in enumerate([*map(str.split, EARLIER.get(page, ())), *lines]):
        words = [filled(reader, line, word, number) for word in line]
        done = cli(*words, status=None)
        if done.returncode and "--yes" in done.stderr:
            done = cli(*words, "--yes", status=None)
        assert (done.returncode, bool(done.stdout)) == (0, True), (line, done.stderr)
