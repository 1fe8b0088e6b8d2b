"""Writing observations to the log: redacted, and only where they tell it something new."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from itertools import chain
from typing import Any, cast

from lorebook.base import limits
from lorebook.base.ids import derived_id
from lorebook.base.redaction import storable
from lorebook.base.values.items import ROLES
from lorebook.base.values.turns import PLAN_LABEL, REPORT_LABEL, Observation, Origin, Tally, Turn
from lorebook.capture.routing import Place
from lorebook.store.kinds.items import forgotten
from lorebook.store.kinds.messages import MESSAGE_OBSERVED, READER_VERSION, MessageBody, priority
from lorebook.store.log.events import Draft
from lorebook.store.state.rows import UNDONE
from lorebook.store.store import Store

Writer = Callable[[], AbstractContextManager[list[Draft]]]
_Provisional = dict[str, tuple[str, MessageBody]]
"""The state and the body of provisional messages, by their ids."""

_NEWS = ("origin", "text", "time", "branch", "conclusion_start")
"""An observation that changes none of these is not worth another copy of the text."""
SAME_MOMENT = 10_000
"""The milliseconds by which a host and the hook of another tool may differ on when a prompt was given."""
_CUT = "\n[cut off: the message was too long]"


def message_id(host: str, turn: str, role: str) -> str:
    return derived_id(host, turn, role)


def message_ids(host: str, turn: Turn) -> list[str]:
    """The ids of those of a turn's two messages that it has."""
    said = zip(ROLES, (turn.prompts, turn.replies), strict=True)
    return [message_id(host, turn.id, role) for role, parts in said if parts]


def observe(host: str, turn: Turn, origin: Origin, *, provisional: bool = False) -> Iterator[Observation]:
    """A turn's two messages. Their ids depend on the turn alone, so every sighting agrees on them."""
    for role, parts, time in zip(ROLES, (turn.prompts, turn.replies), (turn.started, turn.ended), strict=True):
        if parts:
            yield Observation(
                id=message_id(host, turn.id, role),
                origin=origin,
                role=role,
                text="\n\n".join(parts),
                time=time,
                session=storable(turn.session),
                ref=None if provisional else storable(turn.id),
                host=host,
                speaker=turn.speaker or None if role == "user" else None,
                branch=turn.branch or None,
                files=tuple(turn.files) if role == "assistant" or not turn.replies else (),
                folder=(turn.project or turn.folder) if role == "user" else "",
                provisional=provisional,
                conclusion=_conclusion(parts) if role == "assistant" else "",
                as_in_hook=as_in_hook(turn, role),
            )


def as_in_hook(turn: Turn, role: str) -> str:
    """A message as a hook reports it: without dialog answers, plans and subagents' reports."""
    if role == "user":
        return "".join(turn.prompts[:1])
    return "".join(part for part in turn.replies if not part.startswith((PLAN_LABEL, REPORT_LABEL)))


def _conclusion(replies: list[str]) -> str:
    return next((part for part in reversed(replies) if not part.startswith(REPORT_LABEL)), "")


def record(
    store: Store, observations: Sequence[tuple[Observation, Place]], tally: Tally, write: Writer | None = None
) -> None:
    """Store a batch in one transaction. Repeating it changes nothing."""
    bodies = [(observation, _body(observation, place, tally)) for observation, place in observations]
    with (write or store.write)() as drafts:
        stored = store.items.by_id([observation.id for observation, _ in bodies])
        known = {id: row._asdict() for id, row in stored.items() if row.origin != UNDONE}
        provisional_in = cache(partial(_provisional_in, store))
        for observation, body in bodies:
            old = known.get(observation.id)
            new: dict[str, Any] = {**body, "state": "active"}
            if not new["text"]:
                tally.skip("empty or wholly private")
            elif old is None:
                waiting = provisional_in(observation.session) if observation.origin == "transcript" else {}
                replacing = _replace_provisional(waiting, observation, body)
                drafts += replacing or [Draft(MESSAGE_OBSERVED, (observation.id,), body)]
                known[observation.id] = new
                tally.added += not replacing
                tally.already_there += bool(replacing)
            elif old["state"] != "active":
                tally.skip("forgotten")
            elif new["origin"] == "import" and new["text"] != old["text"] and not observation.may_grow:
                tally.skip(
                    "clashes with a stored message",
                    f"Message {observation.ref!r} of session {observation.session!r} is already stored with "
                    f"other text, as [{observation.id}]. Give it another id to keep both.",
                )
            elif priority(new) > priority(old) and any(new.get(name) != old.get(name) for name in _NEWS):
                drafts.append(Draft(MESSAGE_OBSERVED, (observation.id,), body))
                known[observation.id] = new
                tally.updated += new["text"] != old["text"]
                tally.already_there += new["text"] == old["text"]
            else:
                tally.already_there += 1
                if new["persona"] != old["persona"] or (new["domain"] != old["domain"] and new["origin"] == "import"):
                    tally.warn(
                        f"Some messages stay where they were stored before: in {old['persona']}'s {old['domain']}."
                    )


def same_words(text: str, other: str) -> bool:
    """Hooks and transcripts join the parts of a reply with different white space."""
    return "".join(text.split()) == "".join(other.split())


def _body(observation: Observation, place: Place, tally: Tally) -> MessageBody:
    """The event body of an observation, redacted and without its empty fields."""
    fields = vars(observation) | place._asdict() | {"files": list(observation.files[: limits.FILES_OF_A_TURN])}
    given = {name: value for name, value in fields.items() if value or name in MessageBody.__required_keys__}
    body = MESSAGE_OBSERVED.redacted(cast("MessageBody", MESSAGE_OBSERVED.declared_fields(given)))
    # Cut after redacting, since half of a secret might not be recognised.
    if len(body["text"]) > limits.MESSAGE_CHARACTERS:
        tally.warn(f"Only the first {limits.MESSAGE_CHARACTERS:,} characters of a message are kept.")
        body["text"] = body["text"][: limits.MESSAGE_CHARACTERS - len(_CUT)] + _CUT
    if observation.origin == "transcript":
        body["reader_version"] = READER_VERSION
    if observation.conclusion and (start := body["text"].rfind(observation.conclusion)) > 0:
        body["conclusion_start"] = start
    return body


def _provisional_in(store: Store, session: str) -> _Provisional:
    """A session's provisional messages that are still waiting for a transcript to replace them."""
    states = {row.id: row.state for row in store.items.find(session=session, provisional=True)}
    # State keeps no text of a forgotten message, but the log does.
    histories = store.log.about(states, store.log.head())
    return {
        item: (state, body)
        for item, state in states.items()
        if all(event.refs[0] == item for event in histories[item])
        for body in MESSAGE_OBSERVED.bodies([min(histories[item])])
    }


def _replace_provisional(waiting: _Provisional, observation: Observation, body: MessageBody) -> list[Draft]:
    """The events that replace a matching provisional message, if any. If that was forgotten, so is the new one."""
    id, texts = observation.id, (body["text"], observation.as_in_hook, observation.conclusion)
    olds = {item: old for item, (_, old) in waiting.items() if old["role"] == body["role"]}
    same = (item for item, old in olds.items() if any(same_words(old["text"], text) for text in texts))
    # Only what another tool recorded has a `ref`. That tool may have cut the text, and knew no folder.
    copies = {item: abs(old["time"] - body["time"]) for item, old in olds.items() if old.get("ref")}
    simultaneous = (item for item in sorted(copies, key=copies.__getitem__) if copies[item] <= SAME_MOMENT)
    if (item := next(chain(same, simultaneous), None)) is None:
        return []
    state, old = waiting.pop(item)
    placed = {} if item in copies else {"persona": old["persona"], "domain": old["domain"], "live": old.get("live")}
    draft = Draft(MESSAGE_OBSERVED, (id, item), {**body, **placed})
    return [draft, forgotten(id)] if state == "retracted" else [draft]
