"""What an importer writes through: it places, batches and counts."""

from collections.abc import Callable

from lorebook.capture.placing import Place, Placer
from lorebook.capture.recording import record
from lorebook.memory.state import BATCH
from lorebook.memory.store import Store
from lorebook.model.turns import Observation, Tally


class Job:
    """A `persona` or `domain` that the caller chose overrules what the files and their folders suggest."""

    def __init__(
        self, store: Store, persona: str | None, domain: str | None, after_batch: Callable[[], object]
    ) -> None:
        self.store = store
        self.tally = Tally()
        self.placer = Placer(store)
        self.domain = domain
        self._persona = persona
        self._after_batch = after_batch
        self._places: dict[tuple[str, str | None], Place] = {}
        self._batch: list[tuple[Observation, Place]] = []

    def place(self, folder: str = "", domain: str | None = None) -> Place:
        if (folder, domain) not in self._places:
            place = self.placer.place(folder, self._persona)
            self._places[folder, domain] = place._replace(domain=self.domain or domain or place.domain)
        return self._places[folder, domain]

    def add(self, observation: Observation, place: Place) -> None:
        self._batch.append((observation, place))
        if len(self._batch) >= BATCH:
            self.flush()

    def flush(self) -> None:
        if self._batch:
            record(self.store, self._batch, self.tally)
            self._batch = []
            self._after_batch()
