"""The interface of importers, and the job that routes, filters, batches and counts what they read."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Protocol

from lorebook.base import limits, times
from lorebook.base.files import encoding_of
from lorebook.base.ids import derived_id
from lorebook.base.jsonl import JsonLines, Row
from lorebook.base.redaction import clean, clean_note
from lorebook.base.values.turns import Observation, Tally
from lorebook.capture.action_recording import HostTurn, count_new_actions, record_actions
from lorebook.capture.recording import record
from lorebook.capture.routing import Place, Router
from lorebook.store.kinds.capture import IMPORT_STARTED, ImportStart
from lorebook.store.kinds.entries import EntryBody
from lorebook.store.kinds.notes import NOTE_REVISED, NoteBody
from lorebook.store.log.events import Draft
from lorebook.store.memory.entries import written
from lorebook.store.state.rows import UNDONE, Import, ItemRow
from lorebook.store.state.tables import BATCH
from lorebook.store.store import Store

HEAD = 1 << 18
_BATCH_CHARACTERS = 4_000_000
SQLITE, ZSTANDARD, ZIP = b"SQLite format 3\0", b"\x28\xb5\x2f\xfd", b"PK"


class FileSample:
    """As much of a file as it takes to tell its format. A folder has no head and no rows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.head = b""
        if not path.is_dir():
            with path.open("rb") as file:
                self.head = file.read(HEAD)

    @property
    def is_one_long_line(self) -> bool:
        """Whether it seems to be one line that is too long, as the export of a chat service often is."""
        return b"\n" not in self.head and self.path.stat().st_size > limits.LINE_BYTES

    @cached_property
    def rows(self) -> list[Row]:
        """The first objects, if it is JSON."""
        is_binary = self.head.startswith((SQLITE, ZSTANDARD, ZIP))
        return [] if is_binary or self.is_one_long_line or not self.head else list(islice(JsonLines(self.path), 20))


class Importer(Protocol):
    name: str

    def recognises(self, file: FileSample) -> bool: ...

    def read(self, path: Path, job: "Job") -> Iterator[int]:
        """Pass a file's contents to the job, yielding now and then how many bytes are done."""


@dataclass(frozen=True)
class Request:
    """A `persona` or `domain` that the caller chose overrules what the files and their folders suggest."""

    paths: list[str]
    persona: str | None = None
    domain: str | None = None
    after: int | None = None
    before: int | None = None
    min_messages: int = 0
    include_temporary: bool = False


class Job:
    """One run of an import. Its id is in every event that it writes, so that they can be undone together."""

    def __init__(
        self, store: Store, id: str, request: Request, after_batch: Callable[[], object], *, dry_run: bool
    ) -> None:
        self.store, self.id, self.request, self.dry_run = store, id, request, dry_run
        self.persona, self.domain = request.persona, request.domain
        self.tally = Tally()
        self.router = Router(store)
        self.personas: set[str] = set()
        """The personas that received anything."""
        self.newest = 0
        """The time of the last message in the export that is being read."""
        self.has_begun = bool(store.table(Import).first(target=id))
        self._after_batch = after_batch
        self._places: dict[tuple[str, str | None, str], Place] = {}
        self._batch: list[tuple[Observation, Place]] = []
        self._turns: list[HostTurn] = []
        self._notes: dict[str, tuple[NoteBody, Sequence[str]]] = {}
        self._items = self._characters = 0

    def place(self, folder: str = "", domain: str | None = None, remote: str = "") -> Place:
        if (key := (folder, domain, remote)) not in self._places:
            place = self.router.place(folder, self.persona, remote)
            self._places[key] = place._replace(domain=self.domain or domain or place.domain)
        return self._places[key]

    @contextmanager
    def write(self) -> Iterator[list[Draft]]:
        with self.store.write() as logged:
            drafts: list[Draft] = []
            yield drafts
            if drafts and not self.dry_run:
                if not self.has_begun:
                    start = ImportStart(time=times.now(), request=asdict(self.request))
                    logged.append(IMPORT_STARTED.draft([self.id], start))
                logged += (draft._replace(body={**draft.body, "job": self.id}) for draft in drafts)
                self.has_begun = True

    def add(self, observation: Observation, place: Place) -> None:
        if self._is_wanted(observation.time):
            self.personas.add(place.persona)
            self._batch.append((observation, place))
            self._flush_if_full(observation.text)

    def add_actions(self, turn: HostTurn) -> None:
        """After the turn's messages have been added."""
        self._turns.append(turn)
        self._flush_if_full("", len(turn.turn.actions))

    def is_long_enough(self, count: int) -> bool:
        """Whether a conversation of so many messages is wanted."""
        if 0 < count < self.request.min_messages:
            self.tally.skip("in a conversation that is too short", count=count)
        return count >= self.request.min_messages

    def add_note(
        self,
        key: str,
        name: str,
        text: str,
        time: int,
        place: Place,
        id: str | None = None,
        sources: Sequence[str] = (),
    ) -> None:
        """Add a document as a note. A later one with the same `key` is its next revision.

        It is forgotten and erased with any of its `sources`, the messages that it was written about.
        """
        if (text := clean_note(text.replace("\r\n", "\n"))) and self._is_wanted(time):
            ref = clean(f"imports/{name}")
            body = NoteBody(persona=place.persona, domain=place.domain, origin="import", ref=ref, time=time, text=text)
            self._notes[id or _note_id(key, place)] = body, sources
            self._flush_if_full(text)

    def stored_note(self, key: str, place: Place) -> ItemRow | None:
        return self.stored(_note_id(key, place))

    def add_entries(self, entries: Sequence[tuple[str, EntryBody]]) -> list[str]:
        """Add entries that come with their own ids. Returns the ids of those that are new."""
        with self.write() as drafts:
            for id, body in dict(entries).items():
                if self.stored(id):
                    self.tally.already_there += 1
                elif self._is_wanted(body["time"]):
                    drafts.append(written(id, body))
        self.tally.entries += len(drafts)
        return [draft.refs[0] for draft in drafts]

    def stored(self, id: str) -> ItemRow | None:
        """None if the item is unknown or its import was undone. A forgotten or erased item has no text."""
        return row if (row := self.store.items.first(id=id)) and row.origin != UNDONE else None

    def flush(self) -> None:
        if self._batch:
            record(self.store, self._batch, self.tally, self.write)
        turns, self._turns = self._turns, []
        if self.dry_run:
            self.tally.actions += count_new_actions(self.store, turns)
        else:
            record_actions(self.store, turns, self.tally, self.write)
        if self._notes:
            self._record_notes()
        if self._items:
            self._batch, self._notes, self._items, self._characters = [], {}, 0, 0
            self._after_batch()

    def _record_notes(self) -> None:
        with self.write() as drafts:
            for id, (body, sources) in self._notes.items():
                if (old := self.stored(id)) and not old.text:
                    self.tally.skip("forgotten")
                elif old and old.text == body["text"]:
                    self.tally.already_there += 1
                elif old and old.time > body["time"]:
                    self.tally.skip("older than the note that is here")
                else:
                    drafts.append(NOTE_REVISED.draft([id], body, sources))
        self.tally.notes += len(drafts)

    def _is_wanted(self, time: int) -> bool:
        after, before = self.request.after, self.request.before
        if is_outside := (after is not None and time < after) or (before is not None and time >= before):
            self.tally.skip("outside the dates")
        return not is_outside

    def _flush_if_full(self, text: str, items: int = 1) -> None:
        """A batch is written under one lock, which a hook may be waiting for."""
        self._items += items
        self._characters += len(text)
        if self._items >= BATCH or self._characters > _BATCH_CHARACTERS:
            self.flush()


def _note_id(key: str, place: Place) -> str:
    return derived_id("document", place.persona, key)


def text_of_head(head: bytes) -> str:
    return codecs.decode(head, encoding_of(head[:4]), "replace").lstrip()
