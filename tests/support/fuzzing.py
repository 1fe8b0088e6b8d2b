"""What the fuzz tests share: how long they run, damaged files, and a home that has to work afterwards."""

import io
import json
import os
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing, contextmanager, suppress

from hypothesis import Phase, settings
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.base.json_codec import to_json

from support.environment import SAMPLES
from support.helpers import found
from support.mutating import dumps, mutated, torn

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 15))
# Shrinking these would take minutes.
with_a_home = settings(max_examples=EXAMPLES, phases=[Phase.generate])
in_memory = settings(max_examples=10 * EXAMPLES)


def samples(*patterns):
    files = (file for pattern in patterns for file in SAMPLES.glob(pattern))
    return sorted(file for file in files if file.name not in ("expected.json", "hook-sequence.jsonl"))


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=25).map("".join)


@contextmanager
def new_book(home):
    """One for each example, since what an earlier one stored would be passed over. It has to work afterwards."""
    with tempfile.TemporaryDirectory(dir=home.parent) as folder:
        shutil.copy(home / "config.toml", folder)
        with Lorebook.open(folder) as book:
            yield book
            book.remember("The heron still flies")
            assert "The heron still flies" in found(book, "heron", all=True)
            results = book.search("the queue, what you said", all=True), book.export(all=True), book.brief()
            results += book.actions(all=True), book.graph(all=True), book.rules(all=True)
            assert to_json([*results, book.sessions(all=True), book.subjects(all=True), book.status()]).encode()


def damaged(data, name):
    """A strategy for a file of JSON, of JSON Lines, or a zip of those."""
    if name.endswith(".zip"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = {
            member: damaged(archive.read(member), member) for member in archive.namelist() if member.endswith(".json")
        }
        whole = st.fixed_dictionaries(members).map(zipped)
    elif name.endswith(".json"):
        whole = mutated(json.loads(data)).map(lambda value: dumps(value).encode())
    elif name.endswith(".jsonl"):
        rows = mutated(list(map(json.loads, data.splitlines())), most=8)
        whole = rows.map(lambda rows: "\n".join(map(dumps, rows)).encode())
    else:
        return torn(data)
    return st.sampled_from([whole, whole, whole, torn(data)]).flatmap(lambda strategy: strategy)


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def damage_rows(file, draw):
    """Change some values in a database, also inside its JSON. Torn bytes would seldom get past SQLite itself."""
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.row_factory = sqlite3.Row
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE '%fts%'")
        tables = {name: database.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in names.fetchall()}
        whole = [_parsed(row) | {"": name} for name, rows in tables.items() for row in rows]
        for name in tables:
            database.execute(f'DELETE FROM "{name}"')
        for row in draw(mutated(whole, most=6)):
            # The schema refuses some of the damage, and that row is then missing.
            with suppress(sqlite3.Error, TypeError, ValueError, AttributeError, KeyError, OverflowError):
                name, columns = row.pop(""), ", ".join(f'"{column}"' for column in row)
                values = [dumps(value) if isinstance(value, dict | list) else value for value in row.values()]
                database.execute(f'INSERT INTO "{name}" ({columns}) VALUES ({", ".join("?" * len(row))})', values)


def _parsed(row):
    return {key: json.loads(value) if str(value)[:1] in ("{", "[") else value for key, value in dict(row).items()}
