"""The data of the tools that Lorebook replaces, and what their users are used to."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lorebook import Lorebook

from support.environment import SAMPLES
from support.helpers import claude_turn, converse, files_holding, found, write_lines
from support.mcp_client import Failed, Mcp

CRYSTAL = SAMPLES / "stores/crystal.db"


def of_kind(book, kind):
    return [item for item in book.export(all=True) if item.kind == kind and item.origin == "import"]


def brought(book, path):
    """Import twice, since the second time has to add nothing, and neither may change the input."""

    def contents():
        return {file: file.read_bytes() for file in [path, *path.rglob("*")] if file.is_file()}

    before, report, again = contents(), book.import_paths(path), book.import_paths(path)
    assert (again.job, again.added, again.notes, again.entries, contents()) == (None, 0, 0, 0, before)
    return report


def database(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


@pytest.mark.parametrize("version", ["0.2.1", "0.5.1"])
def test_relic_brings_its_persona_its_archive_and_its_cursor(book, home, version):
    brought(book, source := SAMPLES / f"relic-{version}")
    wren = Lorebook.open(persona="wren", domain="personal")
    assert (home / "personas/wren/SOUL.md").read_text() == (source / "engrams/wren/SOUL.md").read_text()
    assert len(list(home.glob("personas/wren/memory/*.md"))) == 3
    replies = [one for one in of_kind(wren, "message") if one.role == "assistant"]
    assert (len(replies), sum("\n---\n" in one.text for one in replies)) == (4, 1)
    waiting = [one["text"] for one in json.loads(wren.pending().episode)["messages"]]
    assert [one.text in waiting for one in replies] == [False, False, True, True]


def test_relic_never_overwrites_a_persona_that_is_here(book, home):
    write(home / "personas/wren/SOUL.md", "My own words.\n")
    report = brought(book, SAMPLES / "relic-0.5.1")
    assert ((home / "personas/wren/SOUL.md").read_text(), "differs" in str(report.warnings)) == (
        "My own words.\n",
        True,
    )


def test_reclaw_keeps_its_ids_subjects_and_use_and_pairs_what_closed_an_item(book):
    assert brought(book, SAMPLES / "reclaw").entries == 10
    personal = Lorebook.open(domain="personal")
    assert personal.get("TvrnLLy7NsjF").text == "Invoice jobs move to the Postgres queue"
    assert [personal.get(id).status for id in ("tGxZFg-U4buH", "AZXXSh0t9Nqj")] == ["done", "done"]
    assert min(of_kind(book, "entry"), key=lambda entry: entry.time).ref == "imp0rtEntry1"
    assert {one.name: one.type for one in personal.subjects()} == {
        "invoice-queue": "project",
        "dana-ortiz": "person",
        "billing": "topic",
    }
    assert [personal.pin(id).uses for id in ("HoDcEY3b9LHM", "9FQTklvFic_Q")] == [0, 2]


def test_what_crystal_forgot_stays_forgotten_and_its_private_mode_holds(book, home, cli, tmp_path):
    with closing(sqlite3.connect(copy := Path(shutil.copy(CRYSTAL, tmp_path)))) as connection:
        (forgotten,) = connection.execute("SELECT text FROM memories WHERE id = 2").fetchone()
    write(tmp_path / "memory-capture-state.json", '{"enabled": false}')
    report = brought(book, copy)
    assert (report.added, report.entries, files_holding(home, forgotten)) == (2, 2, [])
    cli.hook("claude", "UserPromptSubmit", prompt="Said in private")
    assert found(book, "private", all=True) == []


def test_neither_an_undo_nor_an_older_copy_revives_what_crystal_forgot(book, tmp_path):
    newer = database(Path(shutil.copy(CRYSTAL, tmp_path)), "UPDATE memories SET status = 'deprecated' WHERE id = 1")
    book.undo_import(book.import_paths(newer).job)
    book.import_paths(CRYSTAL)
    assert [one.ref for one in of_kind(book, "entry")] == ["crystal:3"]


def test_a_copy_of_a_home_gives_notes_and_transcripts_and_nothing_hidden(book, repo, tmp_path):
    for name in ("notes/a.md", ".venv/README.md", ".claude/plugins/README.md", "reclaw/memory/billing.md"):
        write(tmp_path / "copy" / name, name)
    shutil.copy(SAMPLES / "reclaw/log.jsonl", tmp_path / "copy/reclaw")
    write(
        tmp_path / "copy/.claude/projects/x/s1.jsonl",
        "\n".join(map(json.dumps, claude_turn("t", "Hi", "Ho", cwd=repo))),
    )
    assert brought(book, tmp_path / "copy").files == {"claude": 1, "markdown": 1, "reclaw": 1}


def test_repository_memorys_rows_are_two_messages_and_a_digest(book):
    brought(book, SAMPLES / "stores/local.sqlite3")
    assert [one.role for one in of_kind(book, "message")] == ["user", "assistant"]
    assert [one.type for one in of_kind(book, "entry")] == ["digest"]


def test_memos_and_memorycore(book, tmp_path):
    database(
        tmp_path / "in/memos.db",
        """CREATE TABLE chunks (id, session_key, turn_id, role, content, dedup_status, created_at);
        INSERT INTO chunks VALUES ('1', 's', 't', 'user', 'I keep bees', 'active', 1740000000000),
            ('2', 's', 't', 'user', 'I keep bees!', 'duplicate', 1740000001000),
            ('3', 's', 't', 'tool', 'ls', 'active', 1740000002000), ('4', 's', 't', 'user', NULL, 'active', 0);
        CREATE TABLE tasks (id, title, summary, status, started_at);
        INSERT INTO tasks VALUES ('1', 'Split the hive', '', 'active', 1740000000000);""",
    )
    database(
        tmp_path / "in/vectors.db",
        """CREATE TABLE l0_conversations (record_id, session_key, role, message_text, recorded_at);
        INSERT INTO l0_conversations VALUES ('1', 's', 'assistant', 'Mind the queen', '2025-03-01T10:00:00Z');
        CREATE TABLE l1_records (record_id, content, type, created_time);
        INSERT INTO l1_records VALUES ('1', 'Was stung in May', 'episodic', '2025-05-01T10:00:00Z');""",
    )
    assert sum(brought(book, tmp_path / "in").skipped.values()) == 3
    assert [one.text for one in of_kind(book, "message")] == ["I keep bees", "Mind the queen"]
    assert [(one.type, one.status) for one in of_kind(book, "entry")] == [("task", "open"), ("event", None)]


def test_an_agents_workspace_gives_its_notes_and_an_edited_one_is_revised(book, tmp_path):
    wanted = [
        "memory/2026-01-02.md",
        *(f"memory/domains/ops/{name}.md" for name in ("decisions", "status", "changelog")),
    ]
    for name in (*wanted, "SOUL.md", "skills/x/SKILL.md", "memory/dreaming/rem.md"):
        write(tmp_path / "workspace" / name, f"About {name}")
    brought(book, tmp_path / "workspace")
    assert sorted(one.text for one in of_kind(book, "note")) == sorted(f"About {name}" for name in wanted)
    write(tmp_path / "workspace/memory/domains/ops/status.md", "All green")
    assert (brought(book, tmp_path / "workspace").notes, len(of_kind(book, "note"))) == (1, 4)
    assert found(book, "green") == ["All green"]


def test_a_hosts_own_memory_goes_to_its_project(book, repo):
    folder = Path.home() / ".claude/projects/-repo"
    write(folder / "memory/MEMORY.md", "The build needs Java 21")
    write(Path.home() / ".claude/plugins/README.md", "Not memory")
    write_lines(folder / "s1.jsonl", claude_turn("t1", "Hello", "Hi", cwd=repo))
    brought(book, Path.home() / ".claude")
    (note,) = of_kind(book, "note")
    assert note.domain == book.timeline(all=True)[0].domain != "personal"


def test_init_offers_their_data_and_doctor_finds_their_hooks(cli):
    shutil.copytree(SAMPLES / "relic-0.5.1", Path.home() / ".relic")
    assert [(one["tool"], one["imported"]) for one in cli.json("init")["others"]] == [("Relic", None)]
    assert cli.json("init", "--yes")["others"][0]["imported"]["added"] == 8
    assert "still installed" not in cli("doctor").stdout
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "node /home/user/.relic/hooks/claude-stop.js"}]}]}
    write(Path.home() / ".claude/settings.json", json.dumps({"hooks": hooks}))
    assert "Relic is still installed" in cli("doctor").stdout


def test_their_commands_work(cli, book, home):
    book.import_paths(SAMPLES / "relic-0.5.1")
    assert (cli.json("list"), cli.json("show", "wren")) == (
        cli.json("persona", "list"),
        cli.json("persona", "show", "wren"),
    )
    assert cli.json("timeline", "--all", "--engram", "wren")["messages"] != cli.json("timeline", "--all")["messages"]
    cli("config", "default-engram", "wren")
    cli("config", "memory-window", "5")
    assert [cli("config", "get", key).stdout for key in ("default-persona", "memory-window")] == ["wren\n", "5\n"]
    assert cli("config", "default-engram").stdout == "wren\n"
    for word in ("snapshot", "summary"):
        cli("remember", f"Likes the {word}", "--domain", "personal")
        cli(word, "refresh")
        assert f"Likes the {word}" in (home / "personas/wren/MEMORY.md").read_text()
    assert cli.json("verify").keys() == cli.json("doctor").keys()


@pytest.mark.parametrize(
    "notes",
    [
        {"content": "Chose ferries.", "date": "2026-03-01"},
        {
            "writes": [{"date": "2026-03-01", "content": "Chose ferries."}],
            "expected_dates": ["2026-03-01", "2026-03-02"],
            "skipped_dates": ["2026-03-02"],
        },
    ],
)
def test_relics_tools(request, home, notes):
    converse(Lorebook.open(domain="personal"), "We take the ferry to Oslo")
    server = Mcp(request, "personal", "--compat", "relic")
    assert "ferry" in server.call("relic_archive_search", id="default", query="Oslo")
    with pytest.raises(Failed, match="of no other"):
        server.call("relic_archive_search", id="wren", query="Oslo")
    assert "ferry" in server.call("relic_archive_pending", id="default")
    with pytest.raises(Failed, match="exactly once"):
        server.call("relic_memory_write", id="default", count=1, expected_dates=["2026-03-09"])
    server.call("relic_memory_write", id="default", count=2, long_term="Prefers boats.", **notes)
    assert "Chose ferries." in (home / "personas/default/memory/2026-03-01.md").read_text()
    assert "Prefers boats." in (home / "personas/default/MEMORY.md").read_text()
    assert "returned: 0" in server.call("relic_archive_pending", id="default")


def test_crystals_tools_and_the_arguments_of_reclaw_and_repository_memory(request, book):
    book.import_paths([CRYSTAL, SAMPLES / "reclaw"])
    server = Mcp(request, "personal", "--compat", "crystal")
    server.call("crystal_remember", text="Dislikes celery", category="opinion")
    assert "Dislikes celery" in server.call("crystal_search", query="celery", time_filter="7d")
    assert "13 memories" in server.call("crystal_status")
    server.call("crystal_forget", id=1)
    assert "12 memories" in server.call("crystal_status")
    assert "Redis" in server("get", path="9FQTklvFic_Q")
    listed = server("search", subject="invoice-queue", type="decision", maxResults=1, minScore=0.2, scope="auto")
    assert len(re.findall(r"(?m)^- ", listed)) == 1
    names = {tool.name for tool in Mcp(request, "personal", "--compat", "crystal", "--read-only").tools()}
    assert {name for name in names if name.startswith("crystal")} == {"crystal_search", "crystal_status"}
