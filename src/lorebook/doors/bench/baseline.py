"""The baseline: SQLite's FTS5 with Porter stemming, and every word of the query joined by OR."""

import re
from collections.abc import Iterable

import apsw


class Fts5:
    def __init__(self, messages: Iterable[tuple[str, str]], path: str = ":memory:") -> None:
        """Index pairs of an id and a text."""
        self._connection = apsw.Connection(path)
        table = "messages USING fts5(id UNINDEXED, text, tokenize = 'porter')"
        with self._connection:
            self._connection.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS {table}")
            self._connection.executemany("INSERT INTO messages VALUES (?, ?)", messages)

    def search(self, query: str, limit: int) -> list[str]:
        words = " OR ".join(f'"{word}"' for word in dict.fromkeys(re.findall(r"\w+", query.lower())))
        sql = "SELECT id FROM messages WHERE messages MATCH ? ORDER BY rank LIMIT ?"
        return [str(row[0]) for row in self._connection.execute(sql, (words, limit))] if words else []
