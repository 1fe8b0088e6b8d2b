"""Passages are the units of search. They live in the state's database, and any process may bring them up to date.

A passage never changes. When its item does, the passage is dropped and a new one is added.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

from lorebook.base import times
from lorebook.base.ids import derived_number
from lorebook.base.progress import Progress, silent
from lorebook.base.values.items import KINDS, PERSONA_FILES, ROLES
from lorebook.search.analysis import STOP_TERMS, analyse, code, encode
from lorebook.search.corpus import SCHEMA, Corpus, Passage, with_subject
from lorebook.search.fields import Field, is_in_turn, searched_text, spans, subject_of
from lorebook.search.query import Scope
from lorebook.store.state.rows import ItemRow, Link
from lorebook.store.state.tables import BATCH, State
from lorebook.store.table import ItemTable, Table

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS passages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        -- The session, and the turn's ordinal there. Only the ordinal changes, when an earlier turn arrives.
        thread INTEGER, place INTEGER,
        turn INTEGER NOT NULL,
        item TEXT NOT NULL, shelf INTEGER NOT NULL, time INTEGER NOT NULL, sequence INTEGER NOT NULL,
        kind TEXT NOT NULL, session TEXT, host TEXT, role TEXT, type TEXT, subject TEXT, status TEXT,
        until INTEGER, closed INTEGER,
        -- Of the whole item: its speaker's code, its number of terms, and whether it ends by asking something.
        speaker INTEGER NOT NULL, size INTEGER NOT NULL, asks INTEGER NOT NULL,
        parts INTEGER NOT NULL, part INTEGER NOT NULL, field INTEGER NOT NULL,
        start INTEGER NOT NULL, end INTEGER NOT NULL,
        codes BLOB NOT NULL
    ) STRICT;
    CREATE INDEX IF NOT EXISTS passages_by_item ON passages (item);
    CREATE INDEX IF NOT EXISTS passages_by_turn ON passages (turn);
    CREATE INDEX IF NOT EXISTS passages_by_shelf ON passages (shelf, time);
    CREATE INDEX IF NOT EXISTS passages_by_thread ON passages (thread, place) WHERE thread IS NOT NULL;
    -- The term codes of items whose passages, read in a row, do not give them. A hidden item's are not known.
    CREATE TABLE IF NOT EXISTS item_codes (item TEXT PRIMARY KEY, codes BLOB) STRICT, WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS speakers (shelf INTEGER, code INTEGER, PRIMARY KEY (shelf, code)) STRICT;
"""

_COPIED_COLUMNS = attrgetter(*"time sequence kind session host role type subject status until closed".split())
_PASSAGE_LABELS = attrgetter(*"time kind session host role type status exit reply_offset".split())
_MOST_OF_A_TURN = 600
_CODES_PAGE = 2_000
PAST = "past"
"""The pseudo-kind whose shelf holds outdated entries. Only a search of the past includes it."""


@lru_cache(maxsize=4096)
def shelf_of(persona: str, domain: str, kind: str) -> int:
    """The id of a shelf, which is all items of one kind in one domain. A search is limited to certain shelves."""
    return derived_number(persona, domain, kind)


def shelves_of(persona: str, domains: Iterable[str]) -> list[int]:
    return [shelf_of(persona, domain, kind) for domain in domains for kind in (*KINDS, PAST)]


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
        return False  # An edit is only a path, and the turn's reply lists those once.
    is_history = item.kind == "entry" and item.type != "session_summary"
    return bool(item.text) and not is_persona and (is_history or not _is_past(item))


def _turn_of(item: ItemRow) -> int:
    """What the items of one turn share. Any other item is a turn by itself."""
    return derived_number(item.ref if is_in_turn(item) and item.ref else item.id)


def _passage_rows(item: ItemRow) -> Iterator[tuple[object, ...]]:
    text, subject, pieces = searched_text(item), subject_of(item), list(spans(item))
    codes = [encode(with_subject(text[start:end], subject)) for _, start, end in pieces]
    shelf = shelf_of(item.persona, item.domain, PAST if _is_past(item) else item.kind)
    shared = (
        *(_turn_of(item), item.id, shelf, *_COPIED_COLUMNS(item)),
        *(speaker_code(item.speaker), sum(map(len, codes)) // 4, "?" in item.text[-200:], len(pieces)),
    )
    for part, piece in enumerate(pieces):
        yield (*shared, part, *piece, codes[part])


def _is_complete(item: ItemRow, passages: Sequence[tuple[Any, ...]]) -> bool:
    """Whether an item has passages, and neither a subject nor a cut within a word comes between them."""
    if len(passages) < 2:
        return bool(passages)
    text, cuts = searched_text(item), (start for *_, start, _, _ in passages[1:])
    return not subject_of(item) and all(text[cut - 1].isspace() or text[cut].isspace() for cut in cuts)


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

    def count_on(self, shelves: Sequence[int], after: int = 0) -> int:
        # The few latest passages are found sooner by their ids than by their shelves.
        where = "id > ?2 AND +shelf" if after else "+id > ?2 AND shelf"
        sql = f"SELECT count(*) FROM passages WHERE {where} IN (SELECT value FROM json_each(?1))"
        return int(self.database.value(sql, json.dumps(shelves), after))

    def ids_on(self, shelves: Sequence[int]) -> list[int]:
        # One string crosses into Python many times faster than a row for each passage.
        sql = "SELECT json_group_array(id) FROM passages WHERE shelf IN (SELECT value FROM json_each(?))"
        return list(json.loads(self.database.value(sql, json.dumps(shelves))))

    def read_after(self, passage: int, most: int) -> list[Passage]:
        return self._read("id > ? ORDER BY id LIMIT ?", passage, most)

    def read(self, ids: Sequence[int]) -> dict[int, Passage]:
        found = self._read("id IN (SELECT value FROM json_each(?))", json.dumps(ids))
        return {passage.id: passage for passage in found}

    def embedding_priorities(self, ids: Sequence[int]) -> list[int]:
        """The newest come first. Those that a wrong clock put in the future do not hold up what is said next."""
        sql = "SELECT min(ifnull(time, 0), ?) FROM json_each(?) LEFT JOIN passages ON passages.id = value ORDER BY key"
        return self.database.column(sql, times.now(), json.dumps(ids))

    def quoting(self, items: Sequence[str]) -> list[Passage]:
        """The first passage of each entry that quotes one of these items."""
        entries = [link.target for link in Table(self.database, Link).find(other=items, relation="quotes")]
        return self._read("item IN (SELECT value FROM json_each(?)) AND part = 0", json.dumps(entries))

    def sessions_of(self, ids: Sequence[int]) -> dict[int, str | None]:
        sql = "SELECT id, session FROM passages WHERE id IN (SELECT value FROM json_each(?))"
        return dict(self.database.rows(sql, json.dumps(ids)))

    def term_codes(self) -> Iterator[list[tuple[str, bytes]]]:
        """Pages of items with their term codes. A long item has several rows, which follow one another."""
        sql = "SELECT item, codes FROM passages WHERE id > ? AND id <= ? ORDER BY id"
        yield from (self.database.rows(sql, after, after + _CODES_PAGE) for after in range(0, self.last(), _CODES_PAGE))
        yield self.database.rows("SELECT item, codes FROM item_codes WHERE codes IS NOT NULL")

    def items_without_codes(self) -> list[str]:
        """The items that `term_codes` does not know: those that are hidden, or have changed since the last step."""
        changed = self._items.ids_changed_after(self._state.mark("passages"))
        return changed + self.database.column("SELECT item FROM item_codes WHERE codes IS NULL")

    def of_turn(self, passage: int, scope: Scope, step: int = 0) -> list[Passage]:
        """The passages of the turn that a passage is in, or of the one that is `step` turns later, within a scope."""
        beside = "(thread, place) = (SELECT thread, place + ? FROM passages WHERE id = ?)"
        condition, values = scope.condition
        found = self._read(f"{beside} AND {condition} ORDER BY id LIMIT ?", step, passage, *values, _MOST_OF_A_TURN)
        return found if step or passage in (other.id for other in found) else [*found, *self.read([passage]).values()]

    def in_context(self, ids: Sequence[int]) -> dict[int, str]:
        """Each passage's text, preceded by the end of the previous message, since a short reply means little alone."""
        previous = self.database.rows(
            "SELECT own.id, other.item FROM passages AS own JOIN passages AS other "
            "ON other.thread = own.thread AND other.place = own.place - (own.field IN (?, ?)) AND other.part = 0 "
            "WHERE own.id IN (SELECT value FROM json_each(?)) AND own.parts = 1 "
            "AND other.kind = 'message' AND (other.time, other.sequence) < (own.time, own.sequence)",
            *(Field.TEXT, Field.PROMPT, json.dumps(ids)),
        )
        items = self._items.by_id([item for _, item in previous])
        before = {id: items[item].text[-200:] for id, item in previous}
        return {id: f"{before.get(id, '')}\n{passage.spoken}".strip() for id, passage in self.read(ids).items()}

    def _read(self, condition: str, *values: object) -> list[Passage]:
        sql = f"SELECT id, item, shelf, field, start, end FROM passages WHERE {condition}"
        rows = self.database.rows(sql, *values)
        # Each item is read once. In a join, every passage of a long text would cost a reading of all of it.
        items = {
            id: (searched_text(item), (item.speaker, subject_of(item)), _PASSAGE_LABELS(item))
            for id, item in self._items.by_id({row[1] for row in rows}).items()
        }
        found = []
        for id, item, shelf, field, start, end in rows:
            text, names, labels = items[item]
            found.append(Passage._make((id, item, text[start:end], *names, shelf, *labels, Field(field), start)))
        return found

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
        # An item with no persona has no text left in the log.
        incomplete = (item for item in changed if item.persona and not _is_complete(item, rows.get(item.id, ())))
        item_codes = [(item.id, encode(searched_text(item)) if item.text else None) for item in incomplete]
        with self.database.transaction():
            if self._state.mark("passages") == after:
                self._store(changed, rows)
                self.database.run_many("DELETE FROM item_codes WHERE item = ?", [(item.id,) for item in changed])
                self.database.run_many("INSERT INTO item_codes VALUES (?, ?)", item_codes)
                self._state.set_mark("passages", through)

    def _store(self, changed: list[ItemRow], rows: dict[str, list[tuple[object, ...]]]) -> None:
        of_changed = "FROM passages WHERE item IN (SELECT value FROM json_each(?))"
        ids = json.dumps([item.id for item in changed])
        self.database.run(f"INSERT INTO dropped (passage) SELECT id {of_changed}; DELETE {of_changed}", ids, ids)

        items = [item for item in changed if _is_searchable(item)]
        places = self._assign_places(item for item in items if item.kind in ("message", "action"))
        placed = [places.get(item, (None, None)) + row for item, passages in rows.items() for row in passages]
        self.database.run_many(f"INSERT INTO passages VALUES (NULL{', ?' * 25})", placed)
        speakers = {(item.persona, item.domain, item.kind, item.speaker) for item in items if item.speaker}
        codes = [(shelf_of(persona, domain, kind), speaker_code(name)) for persona, domain, kind, name in speakers]
        self.database.run_many("INSERT OR IGNORE INTO speakers VALUES (?, ?)", codes)

    def _assign_places(self, items: Iterable[ItemRow]) -> dict[str, tuple[int, int]]:
        """Give each new item its session and its turn's ordinal there, moving any later turns that are stored."""
        sessions = defaultdict(list)
        for item in items:
            sessions[item.persona, item.domain, item.session or ""].append(item)
        places: dict[str, tuple[int, int]] = {}
        for session, arrivals in sessions.items():
            thread = derived_number(*session)
            ordinals = self._number_turns(thread, [(item.time, item.sequence, _turn_of(item)) for item in arrivals])
            places |= {item.id: (thread, ordinals[_turn_of(item)]) for item in arrivals}
        return places

    def _number_turns(self, thread: int, arrivals: list[tuple[int, int, int]]) -> dict[int, int]:
        # The last turn that began before the arrivals is numbered with them, since they may belong to it.
        sql = "SELECT place FROM passages WHERE thread = ? AND (time, sequence) < (?, ?) ORDER BY place DESC LIMIT 1"
        first = self.database.value(sql, thread, *min(arrivals)[:2]) or 1
        first = min(first, self._earliest_place(thread, [turn for *_, turn in arrivals]) or first)
        sql = "SELECT min(time), min(sequence), turn FROM passages WHERE thread = ? AND place >= ? GROUP BY turn"
        stored = self.database.rows(sql, thread, first)
        turns = dict.fromkeys(turn for *_, turn in sorted(arrivals + stored))
        ordinals = {turn: place for place, turn in enumerate(turns, first)}
        moves = [(ordinals[turn], turn, thread) for *_, turn in stored]
        self.database.run_many("UPDATE passages SET place = ?1 WHERE turn = ?2 AND +thread = ?3 AND place != ?1", moves)
        return ordinals

    def _earliest_place(self, thread: int, turns: list[int]) -> int | None:
        """A command that ran in the background ends after later turns have begun."""
        sql = "SELECT min(place) FROM passages WHERE turn IN (SELECT value FROM json_each(?)) AND +thread = ?"
        place: int | None = self.database.value(sql, json.dumps(turns), thread)
        return place
