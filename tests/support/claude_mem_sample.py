"""claude-mem's database, built with the tables and columns that its migrations give."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

START = datetime(2026, 3, 1, 9, tzinfo=UTC)
MS = int(START.timestamp() * 1000)
SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE sdk_sessions (id INTEGER PRIMARY KEY, {content}, {memory}, project, user_prompt, started_at_epoch);
    CREATE TABLE user_prompts (id INTEGER PRIMARY KEY, {content}, prompt_number, prompt_text, created_at_epoch);
    CREATE TABLE observations (id INTEGER PRIMARY KEY, {memory}, project, text, type, title, facts,
        files_read, created_at_epoch);
    CREATE TABLE session_summaries (id INTEGER PRIMARY KEY, {memory}, project, request, learned, created_at_epoch);
    CREATE TABLE pending_messages (id INTEGER PRIMARY KEY, tool_response);
    CREATE VIRTUAL TABLE observations_fts USING fts5(title, content='observations', content_rowid='id');
    INSERT INTO sdk_sessions VALUES (1, 's1', 'm1', 'project', 'Fire the kiln', {ms}),
        (2, 's2', 'm2', 'glaze/wt', 'Mix celadon', {ms});
    INSERT INTO user_prompts VALUES (1, 's1', 1, 'Fire the kiln', {ms} + 300),
        (2, 's1', 2, 'Fire the kiln', {ms} + 400),
        (3, 's1', 3, '<task-notification>done</task-notification>', {ms} + 500);
    INSERT INTO observations VALUES
        (1, 'm1', 'project', NULL, 'decision', 'Always use cone six', '["Never open it hot"]', 'kiln.py', {ms}),
        (2, 'm1', 'project', NULL, 'change', NULL, '[]', NULL, {ms}),
        (3, 'm1', 'project', 'Undated', 'change', NULL, NULL, NULL, 'soon');
    INSERT INTO session_summaries VALUES (1, 'm1', 'project', 'Firing', 'Soak ten minutes', {ms});
    INSERT INTO pending_messages VALUES (1, 'contents of a file');
"""


def write_database(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(SCHEMA.format(content="content_session_id", memory="memory_session_id", ms=MS))
    return file
