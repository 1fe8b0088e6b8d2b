"""Messages. One may be observed several times: by a hook, in its transcript, and in a copy of that."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NotRequired

from lorebook.base.ids import CITED
from lorebook.base.values.items import Role, State
from lorebook.store.kinds.items import ItemBody, amended, is_forgotten, item_row
from lorebook.store.kinds.kind import Count, EventKind, Label, Moment, Text
from lorebook.store.log.events import Event
from lorebook.store.state.rows import ChangedFile, Link, Row

READER_VERSION = 1
"""Raise this when transcripts are read better, so that importing them again corrects what is stored."""
# A hook's payload holds only the last part of a reply, and the transcript holds all of it.
_AUTHORITY = {"hook": 0, "import": 1, "transcript": 1}


class MessageBody(ItemBody):
    """A prompt's `folder` is the one in which its session was started."""

    session: str
    role: Role
    ref: NotRequired[str | None]
    host: NotRequired[str | None]
    speaker: NotRequired[Label | None]
    branch: NotRequired[Label | None]
    title: NotRequired[Text | None]
    files: NotRequired[list[Label]]
    folder: NotRequired[Label]
    live: NotRequired[bool | None]
    provisional: NotRequired[bool]
    stated_time: NotRequired[Moment | None]
    time_inferred: NotRequired[bool]
    conclusion_start: NotRequired[Count]
    reader_version: NotRequired[Count]


def priority(fields: Mapping[str, Any]) -> tuple[int, ...]:
    """Of two observations of one message, the one with the higher priority stands.

    The longer text wins. But a better reader may shorten a prompt, by leaving out what the host had joined to it.
    """
    version = fields.get("reader_version", 0)
    return _AUTHORITY.get(fields["origin"], 0), version * (fields["role"] == "user"), len(fields["text"]), version


def _fold(target: str, history: list[Event]) -> Iterator[Row]:
    observed = MESSAGE_OBSERVED.events(history, target)
    bodies = [body for _, body in observed]
    best = max(reversed(bodies), key=lambda body: priority(body))
    # A turn stays where it was captured, whatever a back-fill or a fork says later.
    placed = next((body for body in bodies if body.get("live")), bodies[0])
    fields = MESSAGE_OBSERVED.declared_fields(best)
    fields.update(persona=placed["persona"], domain=placed["domain"], session=placed["session"])
    # As the turn ended, the branch was read from Git. A transcript may know only the one that the session began on.
    fields["branch"] = next((body.get("branch") for body in reversed(bodies) if body.get("live")), None) or best.get(
        "branch"
    )
    fields["folder"] = next(filter(None, (body.get("folder") for body in (best, *bodies))), None)
    fields["files"] = json.dumps(best["files"]) if best.get("files") else None
    replacements = sorted({event.refs[0] for event in history if event.kind == MESSAGE_OBSERVED} - {target})
    state: State = "retracted" if is_forgotten(history) else "superseded" if replacements else "active"
    yield item_row(target, "message", state, observed[0][0], amended(fields, history))
    yield from (Link(target, "draws_on", replacement) for replacement in replacements)
    for path in best.get("files", ()) if state == "active" else ():
        yield ChangedFile(target, path.rpartition("/")[2], path)
    if state == "active" and best["role"] == "assistant":
        yield from (Link(target, "cites", cited) for cited in dict.fromkeys(CITED.findall(best["text"])))


MESSAGE_OBSERVED = EventKind("message.observed", MessageBody, fold=_fold, item="message")
"""It refers to the message, and then to any provisional one that it replaces."""
