"""One visit to a remote: take what is new, send what it lacks, and clean what was erased."""

from contextlib import closing
from dataclasses import dataclass, field

from lorebook.core import Core
from lorebook.erasure.erasing import withdraw_promotions
from lorebook.erasure.scrubbing import scrub
from lorebook.locks import Lock
from lorebook.log.events import ERASURES, Event
from lorebook.memory.state import BATCH
from lorebook.model.errors import InvalidInput, Refused, Unavailable
from lorebook.model.progress import Progress, silent
from lorebook.sync import batches, keys, notes, remotes, scope
from lorebook.sync.ledger import Ledger
from lorebook.sync.storage import Storage


@dataclass
class Synced:
    """The counts are of events, but `cleaned` is of the batches that were replaced after an erasure."""

    remote: str
    received: int = 0
    sent: int = 0
    waiting: int = 0
    cleaned: int = 0
    failures: list[str] = field(default_factory=list)


def exchange(core: Core, name: str, *, pull: bool, push: bool, progress: Progress = silent) -> Synced:
    """A remote that cannot be reached is among the failures, so that it holds up no other."""
    report = Synced(name)
    with Lock(core.home, "sync"), closing(Ledger(remotes.folder_of(core.home, name), core.store.log)) as ledger:
        core.refresh()
        core.settle_everything()
        try:
            visit = _Visit(core, ledger, report, progress)
            # A push, too, has to learn of erasures first, or it could send what was erased elsewhere.
            if pull or visit.finds_erasure():
                visit.pull()
            if push:
                visit.push()
                visit.clean()
        except (Unavailable, Refused) as error:
            report.failures.append(str(error))
    scrub(core)
    return report


class _Visit:
    def __init__(self, core: Core, ledger: Ledger, report: Synced, progress: Progress) -> None:
        self._core, self._log, self._ledger = core, core.store.log, ledger
        self._report, self._progress = report, progress
        self._moved: set[str] = set()
        remote, secrets = remotes.load(core.home, report.remote)
        self._scope, self._key, self._storage = remote.scope, secrets.key, Storage(remote.url, secrets.options)
        if (marker := self._storage.read(keys.MARKER)) != secrets.marker.encode():
            raise Refused(
                f"{remote.url} {'is empty' if marker is None else 'was set up anew'}. If it is a drive, mount it. "
                f"To start afresh there, run `lorebook remote remove {remote.name}`, and add it again."
            )
        self._names = list(filter(batches.NAME.fullmatch, self._storage.names(batches.FOLDER)))

    def finds_erasure(self) -> bool:
        found = False
        for name in self._unapplied():
            if events := self._read(name):
                self._ledger.record(name, events, is_applied=False)
                found |= any(event.kind in ERASURES for event in self._log.unknown(events))
        return found

    def pull(self) -> None:
        self._take(self._unapplied())
        # An item that was moved inside the limits began in a batch from which it was not taken.
        sql = "SELECT 1 FROM items WHERE id = ?"
        if self._scope.domains and not all(self._core.store.database.value(sql, id) for id in self._moved):
            self._take(self._names)
        self._core.settle_everything()
        if self._report.received:
            withdraw_promotions(self._core)

    def push(self) -> None:
        head = self._log.head()
        self._core.store.state.catch_up()
        for after in range(self._ledger.pushed, head, BATCH):
            self._progress("Pushing", after, head)
            through = min(head, after + BATCH)
            events = scope.outgoing(self._core.store, self._scope, self._log.between(after, through), head)
            for batch in batches.cut(self._ledger.lacking(events)):
                self._write(self._log.replica() or batch[0].replica, batch, is_applied=True)
                self._report.sent += len(batch)
            self._ledger.mark_pushed(through)

    def clean(self) -> None:
        """Replace each batch that has erased text by a copy without it, writing before deleting."""
        stripped, known = self._log.stripped(), self._ledger.batches()
        for name in self._ledger.holding(stripped):
            if (data := self._storage.read(path := f"{batches.FOLDER}/{name}")) is not None:
                if not (events := self._decode(name, data)):
                    continue
                events = [event._replace(body=None) if event.id in stripped else event for event in events]
                self._write(name.partition("-")[0], events, is_applied=known[name])
                self._storage.delete(path)
                self._report.cleaned += 1
            self._ledger.mark_gone(name)

    def _unapplied(self) -> list[str]:
        known = self._ledger.batches()
        return [name for name in self._names if not known.get(name)]

    def _take(self, new: list[str]) -> None:
        store = self._core.store
        later: dict[str, list[Event]] = {}
        personas: set[str] = set()
        for done, name in enumerate(new):
            self._progress("Pulling", done, len(new))
            if events := self._read(name):
                self._moved |= scope.moved_inside(self._scope, events)
                wanted = self._log.unknown(scope.incoming(self._scope, events, self._moved))
                if held := list(filter(notes.concerns_files, wanted)):
                    later[name] = held
                with self._log.transaction():
                    self._log.receive(rest := [event for event in wanted if not notes.concerns_files(event)])
                store.state.catch_up()
                self._ledger.record(name, events, is_applied=not held)
                self._report.received += len(rest)
                personas.update(event.body["persona"] for event in rest if event.body and "persona" in event.body)
        if held := list({event.id: event for events in later.values() for event in events}.values()):
            waiting = notes.take(self._core, held, self._report.failures, is_limited=self._scope.is_limited)
            for name, events in later.items():
                self._ledger.record(name, [], is_applied=waiting.isdisjoint(event.id for event in events))
            self._report.received += len(held) - len(waiting)
            self._report.waiting = len(waiting)
        for persona in personas:
            # One that has notes, and no folder, was deleted here. An empty folder would delete its files everywhere.
            if not store.database.value("SELECT 1 FROM items WHERE persona = ? AND origin = 'file'", persona):
                self._core.personas.ensure(persona)

    def _read(self, name: str) -> list[Event] | None:
        data = self._storage.read(f"{batches.FOLDER}/{name}")
        return None if data is None else self._decode(name, data)

    def _decode(self, name: str, data: bytes) -> list[Event] | None:
        try:
            return batches.decode(name, data, self._key)
        except InvalidInput as error:
            if str(error) not in self._report.failures:
                self._report.failures.append(str(error))
            return None

    def _write(self, replica: str, events: list[Event], *, is_applied: bool) -> None:
        name = batches.name_of(replica, events)
        self._storage.write(f"{batches.FOLDER}/{name}", batches.encode(events, self._key))
        self._ledger.record(name, events, is_applied=is_applied)
