"""The passages of a repository's commits. A file is cut once for each blob, whichever commits share that."""

import json
import os
import re
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorebook.base import limits, times
from lorebook.base.progress import Progress, silent
from lorebook.search.corpus import SCHEMA, Corpus, Passage
from lorebook.search.sources import files
from lorebook.search.sources.chunking import cut
from lorebook.search.sources.git import File, Repository
from lorebook.store.database import Database

_KEPT_COMMITS = 8
"""Commits whose files stay indexed, so that going back to a branch costs nothing."""
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, blob TEXT NOT NULL, skipped TEXT,
        redacted INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE IF NOT EXISTS passages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL,
        title TEXT NOT NULL, is_opening INTEGER NOT NULL, text TEXT NOT NULL
    ) STRICT;
    CREATE INDEX IF NOT EXISTS passages_by_file ON passages (file);
    CREATE TABLE IF NOT EXISTS commits (
        id TEXT PRIMARY KEY, files BLOB NOT NULL, passages BLOB NOT NULL, time INTEGER NOT NULL
    ) STRICT;
"""
_SECONDARY = re.compile(
    r"(^|/)(tests?|__tests__|specs?|testdata|fixtures|benchmarks?|releases?|changes|changelogs?|news)/"
    r"|(^|/)(test_|conftest|changes\b|changelog|history\.(md|rst|txt)|news\.(md|rst|txt))|[._](test|spec)\.\w+$",
    re.IGNORECASE,
)


class Chunk(NamedTuple):
    """A passage with its place. An uncommitted one has no id."""

    id: int
    path: str
    start: int
    end: int
    title: str
    is_opening: bool
    text: str

    @property
    def heading(self) -> str:
        return f"{self.path} {self.title}"


def is_secondary(path: str) -> bool:
    """Return whether a file is a test or a changelog. Those mention everything, and explain little."""
    return _SECONDARY.search(path) is not None


def chunks_of(path: str, lines: Sequence[str]) -> list[Chunk]:
    return [Chunk(0, path, *span, "\n".join(lines[span.start - 1 : span.end])) for span in cut(path, lines)]


def _passage(chunk: Chunk) -> Passage:
    return Passage(chunk.id, chunk.path, " ".join(chunk.text.split()), chunk.heading, chunk.heading)


class SourceCorpus(Corpus):
    def __init__(self, folder: str, name: str) -> None:
        self.name = name
        self.database = Database(os.path.join(folder, "contents.db"), durable=False)
        if not self.database.value("SELECT 1 FROM sqlite_schema WHERE name = 'embedded'"):
            with self.database.transaction():
                self.database.run(_SCHEMA + SCHEMA)

    def has(self, commit: str) -> bool:
        return bool(self.database.value("SELECT 1 FROM commits WHERE id = ?", commit))

    def latest(self) -> str | None:
        commit: str | None = self.database.value("SELECT id FROM commits ORDER BY time DESC")
        return commit

    def passages_at(self, commit: str) -> bytes:
        """Return the ids of a commit's passages in order, packed as 64-bit integers."""
        return self.database.value("SELECT passages FROM commits WHERE id = ?", commit) or b""

    def files_at(self, commit: str, condition: str = "1") -> list[tuple[str, str | None, int]]:
        """Each file's path, why it was skipped if it was, and how many of its lines are redacted."""
        ids = array("q", self.database.value("SELECT files FROM commits WHERE id = ?", commit) or b"")
        sql = f"SELECT path, skipped, redacted FROM files WHERE {condition} AND id IN (SELECT value FROM json_each(?))"
        return self.database.rows(sql, json.dumps(ids.tolist()))

    def chunks(self, ids: Sequence[int]) -> list[Chunk]:
        return self._chunks("passages.id IN (SELECT value FROM json_each(?))", json.dumps(ids))

    def read_after(self, passage: int, most: int) -> list[Passage]:
        return list(map(_passage, self._chunks("passages.id > ? ORDER BY passages.id LIMIT ?", passage, most)))

    def read(self, ids: Sequence[int]) -> dict[int, Passage]:
        return {chunk.id: _passage(chunk) for chunk in self.chunks(ids)}

    def embedding_priorities(self, ids: Sequence[int]) -> list[int]:
        """In the order in which they were added."""
        return [-id for id in ids]

    def add(self, repository: Repository, commit: str, most: int | None, progress: Progress = silent) -> int | None:
        """Add a commit and return how many files were new. With more than `most`, add nothing and return None."""
        tree = {_key(file): file for file in repository.files(commit)}
        known = {(path, blob): id for id, path, blob in self.database.rows("SELECT id, path, blob FROM files")}
        # Vectors are made in this order, and what explains a project should not wait for its tests.
        new = sorted((file for key, file in tree.items() if key not in known), key=lambda file: is_secondary(file.path))
        if most is not None and len(new) > most:
            return None
        with self.database.transaction():
            for number, (file, skipped, text) in enumerate(_read(repository, new)):
                if number % 100 == 0:
                    progress("Reading files", number, len(new))
                sql = "INSERT INTO files VALUES (NULL, ?, ?, ?, ?) RETURNING id"
                known[_key(file)] = id = self.database.value(sql, *_key(file), skipped, len(text.redacted))
                rows = [(id, *chunk[2:]) for chunk in chunks_of(file.path, text.lines)]
                self.database.run_many("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
            ids = [known[key] for key in tree]
            sql = "SELECT id FROM passages WHERE file IN (SELECT value FROM json_each(?))"
            passages = sorted(self.database.column(sql, json.dumps(ids)))
            packed = (array("q", numbers).tobytes() for numbers in (ids, passages))
            self.database.run("REPLACE INTO commits VALUES (?, ?, ?, ?)", commit, *packed, times.now())
            self._prune(set(known.values()))
        return len(new)

    def _prune(self, known: set[int]) -> None:
        latest = "SELECT id FROM commits ORDER BY time DESC LIMIT ?"
        self.database.run(f"DELETE FROM commits WHERE id NOT IN ({latest})", _KEPT_COMMITS)
        used = (array("q", ids) for ids in self.database.column("SELECT files FROM commits"))
        unused = json.dumps(list(known.difference(*used)))
        of_unused = "FROM passages WHERE file IN (SELECT value FROM json_each(?))"
        self.database.run(f"INSERT INTO dropped (passage) SELECT id {of_unused}; DELETE {of_unused}", unused, unused)
        self.database.run("DELETE FROM files WHERE id IN (SELECT value FROM json_each(?))", unused)

    def _chunks(self, condition: str, *values: object) -> list[Chunk]:
        columns = "passages.id, path, start, end, title, is_opening, text"
        sql = f"SELECT {columns} FROM passages JOIN files ON files.id = file WHERE {condition}"
        return list(map(Chunk._make, self.database.rows(sql, *values)))


def _key(file: File) -> tuple[str, str]:
    # A path need not be valid Unicode, and the database must be. A link can have the blob of a plain file.
    return file.path if file.path.isprintable() else ascii(file.path), file.blob + file.mode[:2]


def _read(repository: Repository, new: list[File]) -> Iterator[tuple[File, str | None, files.Text]]:
    reasons = {file: files.skipped_by_name(file.path, file.mode) for file in new}
    wanted = [file for file in new if not reasons[file]]
    for file, size in zip(wanted, repository.sizes([file.blob for file in wanted]), strict=True):
        if size is None:
            reasons[file] = "not fetched by this partial clone"
        elif size > limits.INDEXED_FILE_BYTES:
            reasons[file] = "oversized"
    blobs = repository.blobs([file.blob for file in new if not reasons[file]])
    for file, reason in reasons.items():
        data = b"" if reason else next(blobs) or b""
        reason = reason or files.skipped_by_content(file.path, data)
        yield file, reason, files.text_of(b"" if reason else data)
