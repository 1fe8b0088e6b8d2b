"""A batch: some events, compressed and sealed, under a name that follows from them and tells nothing."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence

import zstandard

from lorebook.log.events import Event
from lorebook.model.errors import InvalidInput
from lorebook.model.ids import derived_id
from lorebook.sync import keys

FOLDER = "batches"
NAME = re.compile(r"[0-9a-z]{12}-[0-9a-z]{12}")
_FORMAT = 1
_CHARACTERS = 8_000_000


def name_of(replica: str, events: Sequence[Event]) -> str:
    """A push that is repeated after a crash, or two replicas' cleaning of one batch, thus leaves a single file."""
    return f"{replica}-{derived_id(*(event.id + '-' * (event.body is None) for event in events))}"


def cut(events: Iterable[Event]) -> Iterator[list[Event]]:
    batch: list[Event] = []
    size = 0
    for event in events:
        batch.append(event)
        if (size := size + len((event.body or {}).get("text", ""))) > _CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def encode(events: Sequence[Event], key: str | None) -> bytes:
    data = json.dumps({"format": _FORMAT, "events": events}, ensure_ascii=False, separators=(",", ":")).encode()
    return keys.sealed(zstandard.ZstdCompressor(write_checksum=True).compress(data), key)


def decode(name: str, data: bytes, key: str | None) -> list[Event]:
    try:
        batch = json.loads(zstandard.decompress(keys.opened(data, key)))
        if batch["format"] > _FORMAT:
            raise InvalidInput(f"The batch {name} is from a newer Lorebook. Upgrade Lorebook, and sync again.")
        events = [Event(*row[:5], tuple(row[5]), row[6], tuple(row[7])) for row in batch["events"]]  # type: ignore[call-arg]
        if name == name_of(name.partition("-")[0], events):
            return events
    except (ValueError, LookupError, TypeError, zstandard.ZstdError):
        pass
    raise InvalidInput(
        f"The batch {name} is cut off or was altered. If it is still being copied, sync again later. Otherwise delete "
        "it, and on the machine that wrote it remove the remote, add it again and push."
    )
