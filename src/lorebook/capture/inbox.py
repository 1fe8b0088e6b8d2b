"""The inbox: one durable file for each thing that a hook saw, until it is in the log."""

import json
import os
import time

from lorebook.base.files import write_atomically
from lorebook.base.home import Home
from lorebook.base.redaction import clean
from lorebook.hosts.hook_event import HookEvent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence


def post(
    home: Home, host: str, event: HookEvent, persona: str | None, actions: "Sequence[Mapping[str, object]]" = ()
) -> None:
    now = time.time_ns()
    record: dict[str, object] = {
        "version": 1,
        "time": now // 1_000_000,
        "host": host,
        "persona": persona,
        "session": event.session,
        "folder": event.folder,
        "transcript": event.transcript,
        "turn": event.turn,
        "prompt": clean(event.prompt),
        "reply": clean(event.reply),
        "settled": event.settled,
        "chat": event.chat,
    }
    if actions:
        # A worker of the previous version may still be running, and rejects a record with a field that is new to it.
        record["actions"] = actions
    path = os.path.join(home.folder("inbox"), f"{now:020}-{os.getpid()}.json")
    write_atomically(path, json.dumps(record).encode())


def waiting(home: Home) -> list[str]:
    """The paths of the records, oldest first."""
    return _with_suffix(home, ".json")


def rejected(home: Home) -> list[str]:
    """The paths of the records that could not be read."""
    return _with_suffix(home, ".rejected")


def _with_suffix(home: Home, suffix: str) -> list[str]:
    try:
        return [os.path.join(home.inbox, name) for name in sorted(os.listdir(home.inbox)) if name.endswith(suffix)]
    except FileNotFoundError:
        return []
