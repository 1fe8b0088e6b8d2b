"""Importing claude-mem's database."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from functools import partial

import pytest

from support.claude_mem_sample import MS, SCHEMA, START
from support.helpers import converse


@pytest.fixture(params=[("claude_session_id", "sdk_session_id"), ("content_session_id", "memory_session_id")])
def running(request, home):
    """The connection stays open, as its worker's does, so the rows are only in the write-ahead log."""
    (file := home.parent / ".claude-mem/claude-mem.db").parent.mkdir()
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.executescript(SCHEMA.format(content=request.param[0], memory=request.param[1], ms=MS))
        yield file, connection


def prompts(book):
    return sorted((item.text, item.domain) for item in book.export(all=True) if item.role == "user")


def test_it_is_read_while_it_writes_and_all_is_accounted_for(book, running):
    file, connection = running
    connection.executescript("BEGIN IMMEDIATE; DELETE FROM observations")
    before = [path.read_bytes() for path in (file, file.with_suffix(".db-wal"))]
    report, again = book.import_paths(file), book.import_paths(file)
    assert (report.files, report.added, report.notes, report.entries) == ({"claude-mem": 1}, 2, 2, 0)
    assert (report.skipped, list(report.left_out.values())) == ({"invalid line": 1}, [1, 1, 1, 1])
    assert (again.job, again.already_there) == (None, 4)
    assert before == [path.read_bytes() for path in (file, file.with_suffix(".db-wal"))]
    assert prompts(book) == [("Fire the kiln", book.view.domain), ("Mix celadon", "project:glaze")]


def test_what_its_model_wrote_is_found_as_such_and_instructs_nobody(book, running):
    book.import_paths(running[0])
    (hit,) = book.search("cone six").hits
    assert (hit.kind, hit.role, hit.ref) == ("note", None, "imports/claude-mem/model-observation-1")
    assert "Facts: Never open it hot\n\nFiles read: kiln.py\n\nWritten by claude-mem's model" in book.get(hit.id).text
    assert "cone six" not in book.brief().text + book.pending().episode


@pytest.mark.parametrize("transcript_first", [True, False])
def test_a_turn_is_kept_once_even_if_its_prompt_was_cut(book, running, transcript_first):
    file, connection = running
    connection.execute("INSERT INTO user_prompts VALUES (4, 's2', 1, 'Mix cela…', ?)", [MS + 3_600_200])
    if not transcript_first:
        book.import_paths(file)
    converse(book, "Fire the kiln", at=START)
    converse(book, "Mix celadon thinly", session="s2", at=START + timedelta(hours=1))
    assert book.import_paths(file).added == 0
    assert prompts(book) == [("Fire the kiln", book.view.domain), ("Mix celadon thinly", book.view.domain)]


def test_the_schema_before_4_0(book, tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "claude-mem.db")) as connection:
        connection.executescript(f"""
            CREATE TABLE memories (id INTEGER PRIMARY KEY, session_id, text, project, archive_basename,
                created_at_epoch);
            CREATE TABLE overviews (id INTEGER PRIMARY KEY, session_id, content, project, created_at_epoch);
            INSERT INTO memories VALUES (1, 's', 'Bisque first', 'project', 'a', {MS});
            INSERT INTO overviews VALUES (1, 's', 'A bisque firing', 'project', {MS});
        """)
    assert (book.import_paths(file).notes, len(book.search("bisque").hits)) == (2, 2)


@pytest.mark.parametrize("running", [("content_session_id", "memory_session_id")], indirect=True)
def test_the_commands_notice_it_and_respect_an_exclusion(cli, book, home, running):
    assert "claude-mem: found" in cli("init", "--dry-run").stdout
    (folder := home.parent / "glaze").mkdir()
    cli("exclude", folder)
    assert cli.json("import", running[0])["skipped"]["in an excluded folder"] == 1
    (settings := home.parent / ".claude/settings.json").parent.mkdir(exist_ok=True)
    for content, warnings in (
        ({"enabledPlugins": {"claude-mem@thedotmack": True}}, 1),
        ({"enabledPlugins": {"claude-mem@thedotmack": False, "claude-memory@other": True}}, 0),
        ({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "node ~/.claude-mem/hooks/stop.js"}]}]}}, 1),
    ):
        settings.write_text(json.dumps(content), encoding="utf-8")
        assert sum("claude-mem is still" in finding.detail for finding in book.doctor(probe=False)) == warnings


@pytest.mark.parametrize("running", [("content_session_id", "memory_session_id")], indirect=True)
@pytest.mark.parametrize("erase", [[], ["--erase", "--yes"]])
@pytest.mark.parametrize("transcript_first", [True, False])
def test_a_forgotten_turn_comes_back_from_neither_copy(book, cli, running, erase, transcript_first):
    file, connection = running
    connection.executescript(f"""
        DELETE FROM user_prompts WHERE id = 3;
        INSERT INTO user_prompts VALUES (4, 's1', 4, 'Unload it', {MS} + 60000);
        UPDATE observations SET created_at_epoch = {MS} + 30000 WHERE id = 1;
        UPDATE session_summaries SET created_at_epoch = {MS} + 90000;
    """)
    transcript = partial(converse, book, "Fire the kiln", at=START + timedelta(seconds=2))
    if transcript_first:
        transcript()
    else:
        book.import_paths(file, before=START + timedelta(seconds=10))
    (prompt,) = (item for item in book.export(all=True) if item.text == "Fire the kiln")
    cli("forget", prompt.id, *erase)
    book.import_paths(file)
    transcript()
    assert [text for text, _ in prompts(book)] == ["Mix celadon", "Unload it"]
    assert [item.ref for item in book.export(all=True) if item.origin == "import" and item.kind == "note"] == [
        "imports/claude-mem/model-summary-1"
    ]


@pytest.fixture
def two_turns(running):
    """The observation is about the first turn, though it was written after the second had begun."""
    file, connection = running
    connection.executescript(f"""
        DELETE FROM user_prompts WHERE id > 1;
        INSERT INTO user_prompts VALUES (2, 's1', 2, 'Unload it', {MS} + 60000);
        ALTER TABLE observations ADD prompt_number;
        UPDATE observations SET created_at_epoch = {MS} + 70000, prompt_number = 1 WHERE id = 1;
        UPDATE session_summaries SET created_at_epoch = {MS} + 90000;
    """)
    return file


def notes(book):
    return {item.ref.rpartition("/model-")[2]: item for item in book.export(all=True) if "/model-" in (item.ref or "")}


@pytest.mark.parametrize("running", [("content_session_id", "memory_session_id")], indirect=True)
@pytest.mark.parametrize("erase", [False, True])
@pytest.mark.parametrize(
    ("order", "words"),
    [
        ("database", "Fire the kiln"),
        ("database transcript", "Fire the kiln"),
        ("transcript database", "Fire the kiln"),
        ("transcript database", "Fine."),
    ],
)
def test_a_note_goes_with_its_turn(book, cli, home, two_turns, order, words, erase):
    for source in order.split():
        book.import_paths(two_turns) if source == "database" else converse(book, "Fire the kiln", at=START)
    assert list(notes(book)) == ["observation-1", "summary-1"]
    (message,) = (item for item in book.export(all=True) if item.text == words)
    book.erase(message.id) if erase else book.forget(message.id)
    assert (list(notes(book)), book.search("cone six").hits) == (["summary-1"], [])
    assert any(b"cone six" in file.read_bytes() for file in home.glob("log.db*")) != erase
    book.import_paths(two_turns)
    cli("index", "--rebuild")
    assert list(notes(book)) == ["summary-1"]


@pytest.mark.parametrize("running", [("content_session_id", "memory_session_id")], indirect=True)
@pytest.mark.parametrize("order", ["database", "database transcript", "transcript database"])
def test_notes_move_with_their_session_and_are_in_the_preview_of_its_erasure(book, two_turns, order):
    for source in order.split():
        book.import_paths(two_turns) if source == "database" else converse(book, "Fire the kiln", at=START)
    book.move("session:s1", "personal")
    assert {note.domain for note in notes(book).values()} == {"personal"}
    preview = book.erase("session:s1", dry_run=True, all=True)
    assert {item.id for item in preview.items} >= {note.id for note in notes(book).values()}


@pytest.mark.parametrize("running", [("content_session_id", "memory_session_id")], indirect=True)
@pytest.mark.parametrize("ending", ["undo", "expiry"])
def test_notes_outlive_an_undone_transcript_and_retention(book, cli, two_turns, ending):
    converse(book, "Fire the kiln", at=START)
    (transcript,) = book.imports()
    book.import_paths(two_turns)
    if ending == "undo":
        cli("import", "undo", transcript.id)
    else:
        cli("retention", "1", "--yes")
        cli("maintain")
    assert "Fire the kiln" not in dict(prompts(book))
    assert list(notes(book)) == ["observation-1", "summary-1"]


@pytest.mark.parametrize("running", [("content_session_id", "memory_session_id")], indirect=True)
def test_forgetting_names_the_notes_of_a_replaced_prompt_and_outlasts_an_undo(book, cli, two_turns):
    """A machine that syncs no messages learns of it only from an event about the note itself."""
    book.import_paths(two_turns)
    converse(book, "Fire the kiln", at=START)
    (prompt,), note = (item for item in book.export() if item.text == "Fire the kiln"), notes(book)["observation-1"]
    assert book.forget(prompt.id) == [prompt.id, note.id]
    cli("import", "undo", book.imports()[-1].id)
    assert ("Fire the kiln" in dict(prompts(book)), list(notes(book))) == (False, ["summary-1"])


@pytest.mark.parametrize("running", [("content_session_id", "memory_session_id")], indirect=True)
@pytest.mark.parametrize(("erased", "kept"), [("Fire the kiln", {7, 8}), ("Always use cone six", {7})])
def test_notes_do_not_repeat_each_other_by_their_attribution_or_their_files(
    book, cli, running, two_turns, erased, kept
):
    running[1].executescript(f"""
        INSERT INTO observations VALUES (7, 'm2', 'glaze', NULL, 'decision', 'Add iron', NULL, NULL, {MS}, 1),
            (8, 'm2', 'glaze', NULL, 'decision', 'Always use cone six', NULL, NULL, {MS}, 1);
        UPDATE observations SET files_read = '["src/pottery/kiln.py"]', title = replace(title, 'six', 'six for mugs')
            WHERE title NOT NULL;
    """)
    book.import_paths(two_turns)
    item = next(item for item in book.export() if item.text.startswith(erased))
    cli("forget", item.id, "--erase", "--repeats", "--all", "--yes")
    assert set(notes(book)) == {"summary-1", *(f"observation-{number}" for number in kept)}
