"""What an importer writes through: it places, batches and counts."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Protocol

from lorebook.capture.placing import Place, Placer
from lorebook.capture.recording import record
from lorebook.jsonl import JsonLines, Row
from lorebook.memory.state import BATCH
from lorebook.memory.store import Store
from lorebook.model.turns import Observation, Tally

SQLITE, ZSTANDARD = b"SQLite format 3\0", b"\x28\xb5\x2f\xfd"


class Sniffed:
    """As much of a file as it takes to tell its format."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.head = file.read(1 << 16)

    @cached_property
    def rows(self) -> list[Row]:
        """The first objects, if it is JSON."""
        is_binary = self.head.startswith((SQLITE, ZSTANDARD))
        return [] if is_binary else list(islice(JsonLines(self.path), 20))


class Importer(Protocol):
    name: str

    def recognises(self, file: Sniffed) -> bool: ...

    def read(self, path: Path, job: "Job") -> Iterator[int]:
        """Pass a file's contents to the job, yielding now and then how many bytes are done."""


class Job:
    """A `persona` or `domain` that the caller chose overrules what the files and their folders suggest."""

    def __init__(
        self, store: Store, persona: str | None, domain: str | None, after_batch: Callable[[], object]
    ) -> None:
        self.store = store
        self.tally = Tally()
        self.placer = Placer(store)
        self.domain = domain
        self.personas: set[str] = set()
        """Those that were given anything."""
        self.persona = persona
        self._after_batch = after_batch
        self._places: dict[tuple[str, str | None], Place] = {}
        self._batch: list[tuple[Observation, Place]] = []

    def place(self, folder: str = "", domain: str | None = None) -> Place:
        if (folder, domain) not in self._places:
            place = self.placer.place(folder, self.persona)
            self._places[folder, domain] = place._replace(domain=self.domain or domain or place.domain)
        return self._places[folder, domain]

    def add(self, observation: Observation, place: Place) -> None:
        self.personas.add(place.persona)
        self._batch.append((observation, place))
        if len(self._batch) >= BATCH:
            self.flush()

    def flush(self) -> None:
        if self._batch:
            record(self.store, self._batch, self.tally)
            self._batch = []
            self._after_batch()
