"""What the readers of other tools' SQLite files share. Their schemas drift, so each row is read as a dictionary."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from lorebook.base import limits
from lorebook.base.errors import InvalidInput
from lorebook.base.ids import derived_id
from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.redaction import clean
from lorebook.base.times import parse_time
from lorebook.base.values.items import ROLES
from lorebook.base.values.turns import Observation
from lorebook.capture.importers.job import SQLITE, FileSample, Job
from lorebook.store.database import foreign_columns, foreign_database, foreign_value
from lorebook.store.kinds.entries import EntryBody
from lorebook.store.memory.entries import entry_body


class DatabaseImporter(ABC):
    """Only the `tables` can be read. A file is recognised by the `signature_columns` of the first."""

    name: str
    tables: ClassVar[tuple[str, ...]]
    signature_columns: ClassVar[frozenset[str]]

    def recognises(self, file: FileSample) -> bool:
        with suppress(InvalidInput, UnicodeDecodeError):
            columns = foreign_columns(file.path, self.tables) if file.head.startswith(SQLITE) else {}
            return self.signature_columns <= columns.get(self.tables[0], set())
        return False

    def read(self, path: Path, job: Job) -> Iterator[int]:
        try:
            self.take(DatabaseReader(self, path, job))
        except WRONG_SHAPE as error:
            job.tally.skip("invalid line", f"{path} is damaged ({clean(str(error))[:80]}), and was read only in part.")
        yield 0

    @abstractmethod
    def take(self, reading: "DatabaseReader") -> None: ...


class DatabaseReader:
    def __init__(self, tool: DatabaseImporter, path: Path, job: Job) -> None:
        self._tool, self.path, self.job = tool, path, job
        self._entries: list[tuple[str, EntryBody]] = []

    def rows(self, table: str) -> Iterator[Row]:
        """A table's rows, in the order in which they were written. A missing table has none."""
        names = foreign_columns(self.path, [table]).get(table, ())
        if columns := sorted(name for name in names if "embedding" not in name and '"' not in name):
            with foreign_database(self.path, self._tool.tables) as database:
                listed = ", ".join(map(foreign_value, columns))
                for row in database.execute(f"SELECT {listed} FROM {table} ORDER BY rowid"):
                    yield dict(zip(columns, row, strict=False))

    def each(self, rows: Iterable[Row], take: Callable[[Row], object]) -> None:
        for row in rows:
            try:
                take(row)
            except (InvalidInput, *WRONG_SHAPE) as error:
                self.job.tally.skip("invalid line", f"A row of {self.path} cannot be read ({clean(repr(error))[:80]}).")
        entries, self._entries = self._entries, []
        self.job.add_entries(entries)

    def message(self, ref: object, session: str, role: str, text: str, time: object) -> None:
        if role not in ROLES:
            return self.job.tally.skip("system or tool text")
        id, text = derived_id(self._tool.name, session, str(ref)), text.replace("\r\n", "\n")
        time, session, ref = parse_time(time), clean(session), clean(str(ref))
        observation = Observation(id=id, origin="import", role=role, text=text, time=time, session=session, ref=ref)
        return self.job.add(observation, self.job.place())

    def entry(self, ref: str, type: str, text: str, time: object, status: Any = None) -> None:
        """Add an entry, or a note if the text is too long for an entry."""
        if len(text) > limits.ENTRY_CHARACTERS:
            return self.note(ref, text, time)
        place = self.job.place()
        body = entry_body(place.persona, place.domain, text, type, None, "import", parse_time(time))
        body |= {"ref": clean(ref), "status": status or body["status"]}
        return self._entries.append((self.entry_id(ref, time), body))

    def entry_id(self, ref: str, time: object) -> str:
        """The id includes the time, since two databases may both number their rows from 1."""
        return derived_id(self._tool.name, ref, str(time))

    def note(self, name: str, text: str, time: object) -> None:
        tool = self._tool.name
        self.job.add_note(f"{tool} {name}", f"{tool}/{name}", text, parse_time(time), self.job.place())
