"""One sync with a remote: pull new events, push those that it lacks, and clean erased text from its batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from lorebook.base import limits, paths, system, times
from lorebook.base.errors import InvalidInput, LorebookError, Refused
from lorebook.base.lazy import lazy_imports
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.base.values.formatting import counted
from lorebook.core import Core
from lorebook.distill import duplicates
from lorebook.personas import missing_files
from lorebook.replication.erasure.erasing import withdraw_promotions
from lorebook.replication.erasure.scrubbing import scrub
from lorebook.replication.sync import persona_files, persona_names, remotes, scope
from lorebook.replication.sync.connection import Connection, is_server
from lorebook.replication.sync.ledger import FILE as LEDGER
from lorebook.replication.sync.ledger import Ledger
from lorebook.replication.sync.remotes import Remote, Secrets
from lorebook.replication.sync.server_channel import ServerChannel
from lorebook.store.database import Damaged
from lorebook.store.kinds.items import ERASURES, REMOVALS, is_removal
from lorebook.store.log.events import Event
from lorebook.store.state.tables import BATCH

with lazy_imports():
    from lorebook.replication.sync import channels

_BATCH_CHARACTERS = 8_000_000
_MOST_SMALL_BATCHES = 64
_ABANDONED_AFTER = times.DAY // 24


@dataclass
class Synced:
    """The counts are of events, but `cleaned` is of the batches that were replaced after an erasure.

    `left` are writes to a mirror that go beyond what it is for.
    """

    remote: str
    received: int = 0
    sent: int = 0
    waiting: int = 0
    cleaned: int = 0
    left: int = 0
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def exchange(core: Core, name: str, *, pull: bool, push: bool, progress: Progress = silent) -> Synced:
    """An unreachable remote is reported in `failures` instead of raising, so that other remotes still sync."""
    report = Synced(name)
    with Lock(core.home, "sync"):
        folder = remotes.folder_of(core.home, name)
        core.refresh()
        core.ingest_all_pending()
        try:
            _run_session(core, folder, report, pull, push, progress)
        except Damaged as error:
            if error.path != str(folder / LEDGER):
                raise
            for file in folder.glob(f"{LEDGER}*"):
                system.remove(file)
            _run_session(core, folder, report, pull, push, progress)
    scrub(core)
    for persona in core.personas.ids():
        if missing := missing_files.listed(core.store, persona):
            report.warnings.append(
                f"{counted(len(missing), 'file')}, such as {missing[0].ref}, vanished with a folder of "
                f"{core.personas.folder / persona}. The other machines keep them. Bring the folder back, or run "
                "`lorebook sync --missing restore` to write them again, or `--missing remove` to remove them there."
            )
    return report


def _run_session(core: Core, folder: Path, report: Synced, pull: bool, push: bool, progress: Progress) -> None:
    remote, secrets = remotes.load(core.home, report.remote)
    try:
        with closing(Ledger(folder, core.store.log)) as ledger, closing(_channel(remote, secrets, ledger)) as channel:
            session = _SyncSession(core, remote, channel, ledger, report, progress)
            # A push, too, has to learn of erasures first, or it could send what was erased elsewhere.
            if pull or session.finds_erasure():
                session.pull()
            report.warnings += persona_names.reconcile(core)
            if push:
                session.push()
                session.clean()
                session.compact()
    except LorebookError as error:
        report.failures.append(str(error))


def _channel(remote: Remote, secrets: Secrets, ledger: Ledger) -> channels.Channel:
    if not remote.syncs:
        advice = "To sync with it, remove it and use `lorebook remote add`."
        raise Refused(f"{remote.name} is only asked, with --remote. {advice}")
    if is_server(remote.url):
        return ServerChannel(Connection(remote.name, remote.url, secrets.token), ledger)
    return channels.StorageChannel(remote, secrets, ledger)


class _SyncSession:
    def __init__(
        self, core: Core, remote: Remote, channel: channels.Channel, ledger: Ledger, report: Synced, progress: Progress
    ) -> None:
        self._core, self._log, self._ledger = core, core.store.log, ledger
        self._remote, self._scope, self._channel = remote, remote.scope, channel
        self._report, self._progress = report, progress
        self._pulled_scope = self._scope
        self._moved: set[str] = set()
        self._names = channel.names()
        report.warnings += channel.warnings

    def finds_erasure(self) -> bool:
        found = False
        for name in self._unapplied():
            if events := self._read(name):
                self._ledger.record(name, events, is_applied=False)
                found |= any(event.kind in ERASURES for event in self._log.unknown(events))
        return found

    def pull(self) -> None:
        self._pull_batches(self._unapplied())
        # A new machine learns from the remote which project a name in its scope refers to.
        if (resolved := self._scope.resolved(self._core.store)) != self._scope:
            self._scope = resolved
            self._pull_batches(self._names)
            _, secrets = remotes.load(self._core.home, self._remote.name)
            remotes.save(self._core.home, replace(self._remote, scope=resolved), secrets)
        # An item that was moved or merged into the scope began in a batch where it was skipped.
        is_missing = self._scope.domains and self._core.store.items.count(id=self._moved) < len(self._moved)
        has_grown = not self._remote.is_mirror and self._scope.with_merged(self._core.store) != self._pulled_scope
        if is_missing or has_grown:
            self._pull_batches(self._names)
        self._core.ingest_all_pending()
        if self._report.received:
            withdraw_promotions(self._core)
            duplicates.retract(self._core.store)
        self._report.left = self._ledger.count_refused()

    def push(self) -> None:
        head = self._log.head()
        self._core.store.state.catch_up()
        try:
            self._push_in_order(head)
        except Refused:
            # A server that is full still forgets and erases, which must not wait behind a batch that does not fit.
            removals = [event for kind in REMOVALS for event in self._log.of_kind(kind)]
            if not self._send(list(filter(is_removal, scope.outgoing(self._core.store, self._scope, removals, head)))):
                raise
            # The erasures may have made room.
            self._push_in_order(head)

    def clean(self) -> None:
        if paths.is_absolute(self._remote.url):
            self._remove_drafts()
        for name in self._ledger.batches_holding(stripped := self._log.stripped()):
            with self._reporting_damage():
                self._report.cleaned += self._channel.clean(name, stripped)

    def compact(self) -> None:
        """Each push adds a batch, and each sync lists them all. So a machine joins its own small ones."""
        own, channel = self._ledger.own_batches(self._log.replica() or ""), self._channel
        if not self._report.sent or len(own) < _MOST_SMALL_BATCHES or not isinstance(channel, channels.StorageChannel):
            return
        if len(small := set(own) - self._ledger.large_batches(limits.EVENTS_IN_A_BATCH // 4)) < _MOST_SMALL_BATCHES:
            return
        read, stripped = {name: batch for name in small if (batch := self._read(name))}, self._log.stripped()
        held = (event for batch in read.values() for event in batch)
        events = {event.id: event._replace(body=None) if event.id in stripped else event for event in held}
        # The new batches are written before any old one is deleted.
        written = [self._write(batch) for batch in _batches(sorted(events.values()))]
        for name in read.keys() - written:
            channel.delete(name)

    def _remove_drafts(self) -> None:
        """A killed push to a folder leaves a file NAME#1. Listings omit it, so no erasure would ever clean it."""
        for draft in Path(self._remote.url).glob("batches/*#*"):
            with suppress(FileNotFoundError):
                is_ours = draft.name.startswith(f"{self._log.replica()}-")
                if is_ours or times.now() - times.modified(draft) > _ABANDONED_AFTER:
                    system.remove(draft)

    def _push_in_order(self, head: int) -> None:
        for after in range(self._ledger.pushed, head, BATCH):
            self._progress("Pushing", after, head)
            through = min(head, after + BATCH)
            # Right after a pull most of the log is known to be there, and need not be read.
            if self._scope.is_limited or self._ledger.missing(self._log.ids_between(after, through)):
                self._send(scope.outgoing(self._core.store, self._scope, self._log.between(after, through), head))
            self._ledger.mark_pushed(through)

    def _send(self, events: list[Event]) -> bool:
        """Send those that the remote lacks, and say whether there were any."""
        missing = self._ledger.missing([event.id for event in events])
        for batch in _batches(event for event in events if event.id in missing):
            self._write(batch)
            self._report.sent += len(batch)
        return bool(missing)

    def _write(self, batch: list[Event]) -> str:
        name = self._channel.write(self._log.replica() or batch[0].replica, batch)
        self._ledger.record(name, batch, is_applied=True)
        return name

    def _unapplied(self) -> list[str]:
        known = self._ledger.batches()
        return [name for name in self._names if not known.get(name)]

    def _pull_batches(self, names: list[str]) -> None:
        self._pulled_scope = self._scope.with_merged(self._core.store)
        deferred: dict[str, list[Event]] = {}
        personas: set[str] = set()
        for done, name in enumerate(names):
            self._progress("Pulling", done, len(names))
            if (events := self._read(name)) is not None:
                wanted = self._wanted(events)
                if held := list(filter(persona_files.concerns_files, wanted)):
                    deferred[name] = held
                rest = [event for event in wanted if not persona_files.concerns_files(event)]
                persona_files.receive(self._core, rest)
                self._ledger.record(name, events, is_applied=not held)
                self._report.received += len(rest)
                personas |= persona_files.personas_of(rest)
        if held := list({event.id: event for events in deferred.values() for event in events}.values()):
            waiting = persona_files.apply(self._core, held, self._report.failures, is_limited=self._scope.is_limited)
            for name, events in deferred.items():
                self._ledger.record(name, [], is_applied=waiting.isdisjoint(event.id for event in events))
            self._report.received += len(held) - len(waiting)
            self._report.waiting = len(waiting)
        persona_files.ensure_folders(self._core, personas)

    def _wanted(self, events: list[Event]) -> list[Event]:
        if not self._remote.is_mirror:
            self._moved |= scope.moved_inside(self._pulled_scope, events)
            return self._log.unknown(scope.incoming(self._pulled_scope, events, self._moved))
        wanted, refused = scope.from_agents(self._core.store, self._scope, self._log.unknown(events))
        self._ledger.mark_refused(refused)
        return wanted

    def _read(self, name: str) -> list[Event] | None:
        with self._reporting_damage():
            return self._channel.read(name)
        return None

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        """Report a damaged batch as a failure, and carry on with the others."""
        try:
            yield
        except InvalidInput as error:
            if str(error) not in self._report.failures:
                self._report.failures.append(str(error))


def _batches(events: Iterable[Event]) -> Iterator[list[Event]]:
    batch: list[Event] = []
    size = 0
    for event in events:
        batch.append(event)
        size += len((event.body or {}).get("text", ""))
        if size > _BATCH_CHARACTERS or len(batch) == limits.EVENTS_IN_A_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
