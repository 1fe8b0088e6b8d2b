"""A batch is a list of events, compressed and encrypted. Its name is derived from their ids and reveals nothing."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from pydantic_core import from_json

from lorebook.base import compressed, limits
from lorebook.base.errors import InvalidInput
from lorebook.base.ids import derived_id
from lorebook.replication.sync import keys
from lorebook.store.log.events import Event
from lorebook.store.log.validation import events_of

FOLDER = "batches"
NAME = re.compile(r"[0-9a-z]{12}-[0-9a-z]{12}")
NAME_LENGTH = 25
_FORMAT = 1


def name_of(replica: str, events: Sequence[Event]) -> str:
    """The name is deterministic, so a repeated push, or two replicas cleaning one batch, leaves a single file."""
    return f"{replica}-{derived_id(*(event.id + '-' * (event.body is None) for event in events))}"


def encode(events: Sequence[Event], key: str | None) -> bytes:
    data = json.dumps({"format": _FORMAT, "events": events}, ensure_ascii=False, separators=(",", ":")).encode()
    return keys.encrypt(compressed.pack(data), key)


def decode(name: str, data: bytes, key: str | None) -> list[Event]:
    with suppress(ValueError, LookupError, TypeError, EOFError):
        batch = from_json(_decompress(name, keys.decrypt(data, key)), allow_inf_nan=False)
        if batch["format"] > _FORMAT:
            raise InvalidInput(f"The batch {name} is from a newer Lorebook. Upgrade Lorebook, and sync again.")
        events = events_of(batch["events"])
        if name == name_of(name.partition("-")[0], events):
            return events
    raise InvalidInput(
        f"The batch {name} is cut off or was altered. If it is still being copied, sync again later. Otherwise delete "
        "it, and sync on the machine that wrote it."
    )


def _decompress(name: str, data: bytes) -> bytes:
    if (contents := compressed.unpack(data, limits.BATCH_BYTES)) is None:
        most = limits.BATCH_BYTES // limits.MIB
        raise InvalidInput(
            f"The batch {name} would unpack to over {most} MiB, which no batch from Lorebook does. Delete it."
        )
    return contents
