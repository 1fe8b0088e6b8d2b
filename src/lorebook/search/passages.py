"""Passages are the units of search. They live in the state's database, and any process may bring them up to date.

A passage never changes. When its item does, the passage is dropped and a new one is added.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter

from lorebook.base.ids import derived_number
from lorebook.base.progress import Progress, silent
from lorebook.base.values.formatting import full_text
from lorebook.base.values.items import PERSONA_FILES, ROLES, Item
from lorebook.search.analysis import STOP_TERMS, analyse, code, encode
from lorebook.search.corpus import SCHEMA, Corpus, Passage, with_subject
from lorebook.search.passage_splitting import cut
from lorebook.store.reader import Reader
from lorebook.store.state.rows import ItemRow
from lorebook.store.state.tables import BATCH, State
from lorebook.store.table import ItemTable

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS passages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        -- A message's session, and its ordinal there. Only the ordinal changes, when an earlier one arrives.
        thread INTEGER, place INTEGER,
        item TEXT NOT NULL, shelf INTEGER NOT NULL, time INTEGER NOT NULL, sequence INTEGER NOT NULL,
        kind TEXT NOT NULL, session TEXT, host TEXT, role TEXT, type TEXT, subject TEXT, status TEXT,
        until INTEGER, closed INTEGER,
        -- Of the whole item: its speaker's code, its number of terms, and whether it ends by asking something.
        speaker INTEGER NOT NULL, size INTEGER NOT NULL, asks INTEGER NOT NULL,
        parts INTEGER NOT NULL, part INTEGER NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL,
        codes BLOB NOT NULL
    ) STRICT;
    CREATE INDEX IF NOT EXISTS passages_by_item ON passages (item);
    CREATE INDEX IF NOT EXISTS passages_by_shelf ON passages (shelf, time);
    CREATE INDEX IF NOT EXISTS passages_by_thread ON passages (thread, place) WHERE thread IS NOT NULL;
    CREATE TABLE IF NOT EXISTS speakers (shelf INTEGER, code INTEGER, PRIMARY KEY (shelf, code)) STRICT;
"""

_COPIED_COLUMNS = attrgetter(*"time sequence kind session host role type subject status until closed".split())
_PASSAGE_LABELS = attrgetter(*Passage._fields[6:])
PAST = "past"
"""The pseudo-kind whose shelf holds outdated entries. Only a search of the past includes it."""


@lru_cache(maxsize=4096)
def shelf_of(persona: str, domain: str, kind: str) -> int:
    """The id of a shelf, which is all items of one kind in one domain. A search is limited to certain shelves."""
    return derived_number(persona, domain, kind)


@lru_cache(maxsize=4096)
def speaker_code(speaker: str | None) -> int:
    """The term code of the name by which a query would refer to a speaker, or 0 if there is none."""
    names = [term for term in analyse(speaker or "") if term not in STOP_TERMS]
    return code(names[0]) if names and speaker and speaker.lower() not in ROLES else 0


def _is_past(item: ItemRow) -> bool:
    return item.state not in ("active", "candidate")


def _is_searchable(item: ItemRow) -> bool:
    is_persona = item.kind == "note" and item.ref in PERSONA_FILES
    if item.kind == "session_detail" or item.type == "edit":
        return False  # An edit is only a path, which one session repeats many times.
    is_history = item.kind == "entry" and item.type != "session_summary"
    return bool(item.text) and not is_persona and (is_history or not _is_past(item))


def _searched_text(item: ItemRow) -> str:
    return full_text(item.text, item.description, item.error)


def _passage_rows(item: ItemRow) -> Iterator[tuple[object, ...]]:
    spans = cut(text := _searched_text(item))
    codes = [encode(with_subject(text[start:end], item.subject)) for start, end in spans]
    shared = (
        *(item.id, shelf_of(item.persona, item.domain, PAST if _is_past(item) else item.kind), *_COPIED_COLUMNS(item)),
        *(speaker_code(item.speaker), sum(map(len, codes)) // 4, "?" in item.text[-200:], len(spans)),
    )
    for part, span in enumerate(spans):
        yield (*shared, part, *span, codes[part])


class Passages(Corpus):
    name = "memory"

    def __init__(self, state: State) -> None:
        self._state = state
        self.database = state.database
        self._items = ItemTable(state.database)
        if not self.database.value("SELECT 1 FROM sqlite_schema WHERE name = 'embedded'"):
            with self.database.transaction():
                self.database.run(_SCHEMA + SCHEMA)

    def speakers(self, shelves: Sequence[int]) -> set[int]:
        sql = "SELECT code FROM speakers WHERE shelf IN (SELECT value FROM json_each(?))"
        return set(self.database.column(sql, json.dumps(shelves)))

    def read_after(self, passage: int, most: int) -> list[Passage]:
        return self._read("id > ? ORDER BY id LIMIT ?", passage, most)

    def read(self, ids: Sequence[int]) -> dict[int, Passage]:
        found = self._read("id IN (SELECT value FROM json_each(?))", json.dumps(ids))
        return {passage.id: passage for passage in found}

    def reply_to(self, passage: Passage) -> list[Passage]:
        """The start of the next message in its session, if that is from the other side."""
        after = "(thread, place) = (SELECT thread, place + 1 FROM passages WHERE id = ?) AND part = 0"
        return self._read(f"{after} AND role != ?", passage.id, passage.role)

    @staticmethod
    def excerpts(passages: Sequence[Passage], reader: Reader) -> dict[int, Item]:
        """For each passage whose item the reader may see, that item with the passage as its text."""
        items = reader.by_id([passage.item for passage in passages])
        visible = (passage for passage in passages if passage.item in items)
        return {passage.id: replace(items[passage.item], text=passage.text.strip()) for passage in visible}

    def in_context(self, ids: Sequence[int]) -> dict[int, str]:
        """Each passage's text, preceded by the end of the previous message, since a short reply means little alone."""
        previous = self.database.rows(
            "SELECT own.id, other.item FROM passages AS own JOIN passages AS other "
            "ON other.thread = own.thread AND other.place = own.place - 1 AND other.part = 0 "
            "WHERE own.id IN (SELECT value FROM json_each(?)) AND own.parts = 1",
            json.dumps(ids),
        )
        items = self._items.by_id([item for _, item in previous])
        before = {id: items[item].text[-200:] for id, item in previous}
        return {id: f"{before.get(id, '')}\n{passage.spoken}".strip() for id, passage in self.read(ids).items()}

    def _read(self, condition: str, *values: object) -> list[Passage]:
        spans = self.database.rows(f"SELECT id, item, start, end, shelf FROM passages WHERE {condition}", *values)
        # Each item is read once. In a join, every passage of a long text would cost a reading of all of it.
        items = self._items.by_id([span[1] for span in spans])
        rows = ((id, items[item], start, end, shelf) for id, item, start, end, shelf in spans)
        return [
            Passage(
                id, item.id, _searched_text(item)[start:end], item.speaker, item.subject, shelf, *_PASSAGE_LABELS(item)
            )
            for id, item, start, end, shelf in rows
        ]

    def purge(self) -> list[int]:
        """Forget the hashes that dropped passages left behind, and return those passages."""
        with self.database.transaction():
            self.database.run(
                "DELETE FROM embedded WHERE passage NOT IN (SELECT id FROM passages);"
                "DELETE FROM speakers WHERE (shelf, code) NOT IN (SELECT DISTINCT shelf, speaker FROM passages)"
            )
            return self.database.column("SELECT passage FROM dropped")

    def catch_up(self, progress: Progress = silent) -> None:
        last = self._items.last_change()
        first = self._state.mark("passages")
        while (done := self._state.mark("passages")) < last:
            progress("Analysing", done - first, last - first)
            self._step(done)

    def _step(self, after: int) -> None:
        changed, through = self._items.changed_after(after, BATCH)
        # Analysis takes most of the time, and others may write meanwhile.
        rows = {item.id: list(_passage_rows(item)) for item in changed if _is_searchable(item)}
        with self.database.transaction():
            if self._state.mark("passages") == after:
                self._store(changed, rows)
                self._state.set_mark("passages", through)

    def _store(self, changed: list[ItemRow], rows: dict[str, list[tuple[object, ...]]]) -> None:
        of_changed = "FROM passages WHERE item IN (SELECT value FROM json_each(?))"
        ids = json.dumps([item.id for item in changed])
        self.database.run(f"INSERT INTO dropped (passage) SELECT id {of_changed}; DELETE {of_changed}", ids, ids)

        items = [item for item in changed if _is_searchable(item)]
        places = self._assign_places(item for item in items if item.kind == "message")
        placed = [places.get(item, (None, None)) + row for item, passages in rows.items() for row in passages]
        self.database.run_many(f"INSERT INTO passages VALUES (NULL{', ?' * 23})", placed)
        speakers = {(item.persona, item.domain, item.kind, item.speaker) for item in items if item.speaker}
        codes = [(shelf_of(persona, domain, kind), speaker_code(name)) for persona, domain, kind, name in speakers]
        self.database.run_many("INSERT OR IGNORE INTO speakers VALUES (?, ?)", codes)

    def _assign_places(self, messages: Iterable[ItemRow]) -> dict[str, tuple[int, int]]:
        """Give each new message its ordinal in its session, moving any later ones that are stored."""
        sessions = defaultdict(list)
        for message in messages:
            session = message.persona, message.domain, message.session or ""
            sessions[session].append((message.time, message.sequence, message.id))
        places = {}
        for session, arrivals in sessions.items():
            thread = derived_number(*session)
            sql = "SELECT place FROM passages WHERE thread = ? AND (time, sequence) < (?, ?) ORDER BY place DESC"
            earlier = self.database.value(f"{sql} LIMIT 1", thread, *min(arrivals)[:2]) or 0
            sql = "SELECT DISTINCT time, sequence, item FROM passages WHERE thread = ? AND place > ?"
            later = self.database.rows(sql, thread, earlier)
            for place, (*_, item) in enumerate(sorted(arrivals + later), earlier + 1):
                places[item] = thread, place
            if later:
                moves = [(places[item][1], item) for *_, item in later]
                self.database.run_many("UPDATE passages SET place = ? WHERE item = ?", moves)
        return places
