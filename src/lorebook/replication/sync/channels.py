"""A channel presents a remote as named batches of events. `StorageChannel` does so for a folder or a bucket."""

from collections.abc import Collection, Sequence
from typing import Protocol

from lorebook.base.errors import InvalidInput, Refused
from lorebook.replication.sync import batches, keys
from lorebook.replication.sync.ledger import Ledger
from lorebook.replication.sync.remotes import Remote, Secrets
from lorebook.replication.sync.storage import Storage
from lorebook.store.log.events import Event


class Channel(Protocol):
    warnings: Sequence[str]

    def names(self) -> list[str]: ...

    def read(self, name: str) -> list[Event] | None:
        """Returns None if the batch no longer exists, and raises `InvalidInput` if it is damaged."""

    def write(self, replica: str, events: list[Event]) -> str:
        """Returns the batch's name."""

    def clean(self, name: str, stripped: Collection[str]) -> bool:
        """Strip the bodies of some events from a batch. Returns whether this machine rewrote it."""

    def close(self) -> None: ...


class StorageChannel:
    def __init__(self, remote: Remote, secrets: Secrets, ledger: Ledger) -> None:
        self._storage, self._key, self._ledger = Storage(remote.url, secrets.options), secrets.key, ledger
        if (marker := self._storage.read(keys.MARKER)) != secrets.marker.encode():
            state = "is empty" if marker is None else "was set up anew"
            advice = f"To start afresh there, run `lorebook remote remove {remote.name}`, and add it again."
            raise Refused(f"{remote.url} {state}. If it is a drive, mount it. {advice}")
        self.warnings: Sequence[str] = ()

    def names(self) -> list[str]:
        listed = self._storage.names(batches.FOLDER)
        names = list(filter(batches.NAME.fullmatch, listed))
        for copy in (file for file in listed if batches.NAME.match(file) and file not in names and "#" not in file):
            names += self._adopt(copy, names)
        if gone := self._ledger.batches().keys() - names:
            self._ledger.mark_gone(gone)
        return names

    def read(self, name: str) -> list[Event] | None:
        data = self._storage.read(f"{batches.FOLDER}/{name}")
        return None if data is None else batches.decode(name, data, self._key)

    def write(self, replica: str, events: list[Event]) -> str:
        name = batches.name_of(replica, events)
        self._storage.write(f"{batches.FOLDER}/{name}", batches.encode(events, self._key))
        return name

    def clean(self, name: str, stripped: Collection[str]) -> bool:
        """The stripped copy is written before the original is deleted."""
        if events := self.read(name):
            events = [event._replace(body=None) if event.id in stripped else event for event in events]
            copy = self.write(name.partition("-")[0], events)
            self._ledger.record(copy, events, is_applied=self._ledger.batches()[name])
        self.delete(name)
        return bool(events)

    def delete(self, name: str) -> None:
        self._storage.delete(f"{batches.FOLDER}/{name}")
        self._ledger.mark_gone([name])

    def _adopt(self, copy: str, names: Collection[str]) -> list[str]:
        """A shared folder's "conflicted copy" becomes the batch again, or no erasure would reach it."""
        name, path = copy[: batches.NAME_LENGTH], f"{batches.FOLDER}/{copy}"
        try:
            batches.decode(name, data := self._storage.read(path) or b"", self._key)
        except InvalidInput:
            self.warnings = (
                *self.warnings,
                f"{self._storage.url}/{path} is not one of Lorebook's batches, so erasing cannot remove text from "
                "it. Delete it.",
            )
            return []
        if name not in names:
            self._storage.write(f"{batches.FOLDER}/{name}", data)
        self._storage.delete(path)
        return [] if name in names else [name]

    def close(self) -> None:
        pass
