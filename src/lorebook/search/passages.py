"""Passages: what is searched. They follow the state, in its database, and any process may catch them up.

A passage never changes. When its item does, it is dropped and a new one is added under a higher id, so the
keyword index and the vectors need only remember how far they have got.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from lorebook.memory.state import BATCH, State
from lorebook.model.ids import derived_number
from lorebook.model.items import PERSONA_FILES
from lorebook.model.progress import Progress, silent
from lorebook.search.analysis import analyse
from lorebook.search.cutting import cut

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS passages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, item TEXT NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL,
        shelf INTEGER NOT NULL,
        -- A message's session, and its ordinal there. Only the ordinal changes, when an earlier one arrives.
        thread INTEGER, place INTEGER,
        time INTEGER NOT NULL, sequence INTEGER NOT NULL,
        kind TEXT NOT NULL, session TEXT, host TEXT, role TEXT, speaker TEXT, type TEXT,
        terms TEXT NOT NULL
    ) STRICT;
    CREATE INDEX IF NOT EXISTS passages_by_item ON passages (item);
    CREATE INDEX IF NOT EXISTS passages_by_shelf ON passages (shelf);
    CREATE INDEX IF NOT EXISTS passages_by_thread ON passages (thread, place) WHERE thread IS NOT NULL;
    CREATE TABLE IF NOT EXISTS dropped (number INTEGER PRIMARY KEY, passage INTEGER NOT NULL) STRICT;
    CREATE TABLE IF NOT EXISTS embedded (digest INTEGER PRIMARY KEY, passage INTEGER NOT NULL) STRICT;
"""


@lru_cache(maxsize=4096)
def shelf_of(persona: str, domain: str, kind: str) -> int:
    """Items of one kind in one domain. A search is given the shelves that it may look at."""
    return derived_number(persona, domain, kind)


class _Changed(NamedTuple):
    number: int
    id: str
    state: str
    persona: str
    domain: str
    ref: str | None
    subject: str | None
    text: str
    time: int
    sequence: int
    kind: str
    session: str | None
    host: str | None
    role: str | None
    speaker: str | None
    type: str | None

    @property
    def is_searchable(self) -> bool:
        is_persona = self.kind == "note" and self.ref in PERSONA_FILES
        return self.state in ("active", "candidate") and bool(self.text) and not is_persona

    def terms(self, start: int, end: int) -> str:
        """With a space at each end, so that ` term ` matches whole terms only."""
        terms = analyse(self.text[start:end]) + (analyse(self.subject) if self.subject else [])
        return f" {' '.join(terms)} "


class Passages:
    def __init__(self, state: State) -> None:
        self._state = state
        self.database = state.database
        if not self.database.value("SELECT 1 FROM sqlite_schema WHERE name = 'embedded'"):
            with self.database.transaction():
                self.database.run(_SCHEMA)

    def last(self) -> int:
        """The highest id that was ever given out."""
        return self.database.value("SELECT seq FROM sqlite_sequence WHERE name = 'passages'") or 0

    def count_after(self, passage: int) -> int:
        count: int = self.database.value("SELECT count(*) FROM passages WHERE id > ?", passage)
        return count

    def dropped_after(self, number: int) -> list[tuple[int, int]]:
        return self.database.rows("SELECT number, passage FROM dropped WHERE number > ? ORDER BY number", number)

    def texts_after(self, passage: int, most: int) -> dict[int, str]:
        return dict(
            self.database.rows(
                "SELECT passages.id, substr(text, start + 1, end - start) FROM passages "
                "JOIN items ON items.id = item WHERE passages.id > ? ORDER BY passages.id LIMIT ?",
                *(passage, most),
            )
        )

    def embedded_as(self, digests: list[int]) -> dict[int, int]:
        """For each digest of an embedder and a text, a passage that has that vector."""
        sql = "SELECT digest, passage FROM embedded WHERE digest IN (SELECT value FROM json_each(?))"
        return dict(self.database.rows(sql, json.dumps(digests)))

    def note_embedded(self, passages: dict[int, int]) -> None:
        with self.database.transaction():
            self.database.run_many("REPLACE INTO embedded VALUES (?, ?)", list(passages.items()))

    def catch_up(self, progress: Progress = silent) -> None:
        last = self.database.value("SELECT max(number) FROM items") or 0
        first = self._state.mark("passages")
        while (done := self._state.mark("passages")) < last:
            progress("Analysing", done - first, last - first)
            with self.database.transaction():
                self._step()

    def _step(self) -> None:
        sql = f"SELECT {', '.join(_Changed._fields)} FROM items WHERE number > ? ORDER BY number LIMIT ?"
        changed = list(map(_Changed._make, self.database.rows(sql, self._state.mark("passages"), BATCH)))
        if not changed:
            return
        of_changed = "FROM passages WHERE item IN (SELECT value FROM json_each(?))"
        ids = json.dumps([item.id for item in changed])
        self.database.run(f"INSERT INTO dropped (passage) SELECT id {of_changed}; DELETE {of_changed}", ids, ids)

        items = [item for item in changed if item.is_searchable]
        places = self._place(item for item in items if item.kind == "message")
        self.database.run_many(
            f"INSERT INTO passages VALUES (NULL{', ?' * 15})",
            [
                (
                    *(item.id, start, end, shelf_of(item.persona, item.domain, item.kind)),
                    *places.get(item.id, (None, None)),
                    *item[-8:],
                    item.terms(start, end),
                )
                for item in items
                for start, end in cut(item.text)
            ],
        )
        self._state.set_mark("passages", changed[-1].number)

    def _place(self, messages: Iterable[_Changed]) -> dict[str, tuple[int, int]]:
        """Give each new message its ordinal in its session, moving any later ones that are stored."""
        sessions = defaultdict(list)
        for message in messages:
            sessions[message.persona, message.domain, message.session or ""].append(
                (message.time, message.sequence, message.id)
            )
        places = {}
        for session, arrivals in sessions.items():
            thread = derived_number(*session)
            earlier = self.database.value(
                "SELECT place FROM passages WHERE thread = ? AND (time, sequence) < (?, ?) ORDER BY place DESC LIMIT 1",
                *(thread, *min(arrivals)[:2]),
            )
            later = self.database.rows(
                "SELECT DISTINCT time, sequence, item FROM passages WHERE thread = ? AND place > ?",
                thread,
                earlier or 0,
            )
            for place, (*_, item) in enumerate(sorted(arrivals + later), (earlier or 0) + 1):
                places[item] = thread, place
            if later:
                moves = [(places[item][1], item) for *_, item in later]
                self.database.run_many("UPDATE passages SET place = ? WHERE item = ?", moves)
        return places
