"""What an importer writes through: it places, batches and counts."""

from lorebook.capture.pauses import Policy
from lorebook.capture.recording import Place, record
from lorebook.config import Config
from lorebook.memory.projects import domains_of_folder
from lorebook.memory.store import Store
from lorebook.model.turns import Observation, Tally
from lorebook.model.views import PERSONAL

_BATCH = 4000


class Job:
    """A `persona` or `domain` that the caller chose overrules what the files and their folders suggest."""

    def __init__(self, store: Store, persona: str | None, domain: str | None) -> None:
        self.store = store
        self.tally = Tally()
        self.policy = Policy(store)
        self._persona = persona
        self._domain = domain
        self._places: dict[tuple[str, str], Place] = {}
        self._batch: list[tuple[Observation, Place]] = []

    def place(self, folder: str = "", domain: str = PERSONAL) -> Place:
        if (folder, domain) not in self._places:
            config = Config(self.store.home, folder)
            chosen = self._domain or (domains_of_folder(self.store, folder, config["project"])[0] if folder else domain)
            self._places[folder, domain] = Place(self._persona or config["default-persona"], chosen)
        return self._places[folder, domain]

    def add(self, observation: Observation, place: Place) -> None:
        self._batch.append((observation, place))
        if len(self._batch) >= _BATCH:
            self.flush()

    def flush(self) -> None:
        if self._batch:
            record(self.store, self._batch, self.tally)
            self._batch = []
