"""The passages that a keyword index and vectors are built from: conversation, or the text of a repository."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from lorebook.search.analysis import spaced_terms
from lorebook.search.fields import Field
from lorebook.store.database import Database

SCHEMA = """
    CREATE TABLE IF NOT EXISTS dropped (number INTEGER PRIMARY KEY, passage INTEGER NOT NULL) STRICT;
    CREATE TABLE IF NOT EXISTS embedded (digest INTEGER PRIMARY KEY, passage INTEGER NOT NULL) STRICT;
"""


class Passage(NamedTuple):
    id: int
    item: str
    text: str
    speaker: str | None
    subject: str | None
    shelf: int = 0
    time: int = 0
    kind: str | None = None
    session: str | None = None
    host: str | None = None
    role: str | None = None
    type: str | None = None
    status: str | None = None
    exit: int | None = None
    reply_offset: int | None = None
    field: Field = Field.TEXT
    start: int = 0
    """Where it begins in its item."""

    @property
    def terms(self) -> str:
        return spaced_terms(with_subject(self.text, self.subject))

    @property
    def spoken(self) -> str:
        """The text as a model should read it: "I" means little without a name."""
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


def with_subject(text: str, subject: str | None) -> str:
    return f"{text} {subject}" if subject else text


class Corpus(ABC):
    """A table `passages` whose rows never change, and are added under ever higher ids.

    So the keyword index need only remember how far it has got, and a vector never goes out of date.
    """

    database: Database
    name: str
    """Sets the locks of its indexes apart from those of other corpora."""

    @abstractmethod
    def read_after(self, passage: int, most: int) -> list[Passage]: ...

    @abstractmethod
    def read(self, ids: Sequence[int]) -> dict[int, Passage]: ...

    @abstractmethod
    def embedding_priorities(self, ids: Sequence[int]) -> list[int]:
        """A number for each of these passages. The highest gets its vector first."""

    def last(self) -> int:
        """The highest id that was ever given out."""
        return self.database.value("SELECT seq FROM sqlite_sequence WHERE name = 'passages'") or 0

    def count_after(self, passage: int) -> int:
        return int(self.database.value("SELECT count(*) FROM passages WHERE id > ?", passage))

    def dropped_after(self, number: int) -> list[tuple[int, int]]:
        return self.database.rows("SELECT number, passage FROM dropped WHERE number > ? ORDER BY number", number)

    def count(self) -> int:
        return self.last() - (self.database.value("SELECT max(number) FROM dropped") or 0)

    def passages_by_digest(self, digests: list[int]) -> dict[int, int]:
        """For each digest of an embedder and a text, a passage that has that vector."""
        sql = "SELECT digest, passage FROM embedded WHERE digest IN (SELECT value FROM json_each(?))"
        return dict(self.database.rows(sql, json.dumps(digests)))

    def record_digests(self, passages: dict[int, int]) -> None:
        with self.database.transaction():
            self.database.run_many("REPLACE INTO embedded VALUES (?, ?)", list(passages.items()))
