"""Messages that a program hands over itself, with no host and no file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lorebook.base import times
from lorebook.base.errors import InvalidInput
from lorebook.base.ids import derived_id
from lorebook.base.redaction import clean
from lorebook.base.values.items import ROLES
from lorebook.base.values.turns import Observation, Tally
from lorebook.base.values.views import View
from lorebook.capture.recording import record
from lorebook.capture.routing import Place
from lorebook.store.store import Store


@dataclass(frozen=True)
class Added:
    """`ids` has one for each message that was given. `skipped` counts by reason."""

    ids: list[str]
    added: int
    already_there: int
    skipped: dict[str, int]
    warnings: list[str]


def post(store: Store, view: View, session: str, messages: Sequence[Mapping[str, object]]) -> Added:
    """An id includes the persona and the domain, so no caller can touch, or test for, a message beyond its view."""
    if not (session := clean(session).removeprefix("session:")):
        raise InvalidInput("Messages belong to a session. Give it any name that stays the same.")
    # Messages without ids get them from a hash of the whole call, so that repeating the call adds nothing.
    call, now = derived_id(json.dumps(list(map(dict, messages)), default=str, sort_keys=True)), times.now()
    observations = []
    for number, message in enumerate(messages, 1):
        role, text, time = message.get("role"), message.get("text"), message.get("time")
        ref, speaker = (
            None if value is None else clean(str(value)) or None for value in map(message.get, ("id", "speaker"))
        )
        if role not in ROLES or not isinstance(text, str):
            raise InvalidInput(f'Message {number} lacks its text or role. Give "text", and "user" or "assistant".')
        try:
            moment = now if time is None else times.parse_time(time if isinstance(time, int | float) else str(time))
        except (ValueError, OverflowError):
            raise InvalidInput(f"Message {number} has no valid time. Write it like 2026-03-01T09:30:00Z.") from None
        id = derived_id("posted", view.persona, view.domain, session, str(role), ref or f"{call} {number}")
        observations.append(
            Observation(
                id=id, origin="import", role=role, text=text, time=moment, session=session, ref=ref, speaker=speaker
            )
        )
    place, tally = Place(view.persona, view.domain), Tally()
    record(store, [(observation, place) for observation in observations], tally)
    ids = [observation.id for observation in observations]
    return Added(ids, tally.added, tally.already_there, dict(tally.skipped), tally.warnings)
