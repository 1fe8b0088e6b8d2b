"""Writing observations to the log: redacted, and only where they tell it something new."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from lorebook.base import limits
from lorebook.base.ids import derived_id
from lorebook.base.redaction import clean, storable
from lorebook.base.values.items import ROLES
from lorebook.base.values.turns import Observation, Origin, Tally, Turn
from lorebook.capture.routing import Place
from lorebook.store.log.events import Body, Draft, EventKind
from lorebook.store.state.fold import UNDONE, merit
from lorebook.store.store import Store

Writer = Callable[[], AbstractContextManager[list[Draft]]]

_CUT = "\n[cut off: the message was too long]"


class _Known(NamedTuple):
    state: str
    origin: str
    text: str
    persona: str
    domain: str


def message_id(host: str, turn: str, role: str) -> str:
    return derived_id(host, turn, role)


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
                speaker=clean(turn.speaker) or None if role == "user" else None,
                branch=turn.branch or None,
                files=tuple(turn.files) if role == "assistant" or not turn.replies else (),
                provisional=provisional,
            )


def record(
    store: Store, observations: Sequence[tuple[Observation, Place]], tally: Tally, write: Writer | None = None
) -> None:
    """Store a batch in one transaction. Repeating it changes nothing."""
    bodies = [(observation, _body(observation, place, tally)) for observation, place in observations]
    with (write or store.write)() as drafts:
        known = _known(store, [observation.id for observation, _ in bodies])
        stand_ins = _StandIns(store)
        for observation, body in bodies:
            old = known.get(observation.id)
            new = _Known("active", body["origin"], body["text"], body["persona"], body["domain"])
            if not new.text:
                tally.skip("empty or wholly private")
            elif old is None:
                replacing = stand_ins.replace(observation, body)
                drafts += replacing or [Draft(EventKind.MESSAGE_OBSERVED, (observation.id,), body)]
                known[observation.id] = new
                tally.added += not replacing
                tally.already_there += bool(replacing)
            elif old.state != "active":
                tally.skip("forgotten")
            elif new.origin == "import" and new.text != old.text and not observation.may_grow:
                tally.skip(
                    "clashes with a stored message",
                    f"Message {observation.ref!r} of session {observation.session!r} is already stored with "
                    f"other text, as [{observation.id}]. Give it another id to keep both.",
                )
            elif merit(new.origin, new.text) > merit(old.origin, old.text):
                drafts.append(Draft(EventKind.MESSAGE_OBSERVED, (observation.id,), body))
                known[observation.id] = new
                tally.updated += new.text != old.text
                tally.already_there += new.text == old.text
            else:
                tally.already_there += 1
                if new.persona != old.persona or (new.domain != old.domain and new.origin == "import"):
                    tally.warn(f"Some messages stay where they were stored before: in {old.persona}'s {old.domain}.")


def same_words(one: str, other: str) -> bool:
    """Hooks and transcripts join the parts of a reply with different white space."""
    return "".join(one.split()) == "".join(other.split())


def _body(observation: Observation, place: Place, tally: Tally) -> Body:
    # Cut after cleaning, or half of a secret might pass for none.
    if len(text := clean(observation.text)) > limits.MESSAGE_CHARACTERS:
        tally.warn(f"Only the first {limits.MESSAGE_CHARACTERS:,} characters of a message are kept.")
        text = text[: limits.MESSAGE_CHARACTERS - len(_CUT)] + _CUT
    body = {
        "persona": place.persona,
        "domain": place.domain,
        "origin": observation.origin,
        "session": observation.session,
        "role": observation.role,
        "time": observation.time,
        "text": text,
    }
    optional = {
        "live": place.live,
        "provisional": observation.provisional,
        "ref": observation.ref,
        "host": observation.host,
        "speaker": observation.speaker,
        "branch": observation.branch and clean(observation.branch),
        "stated_time": observation.stated_time,
        "time_inferred": observation.time_inferred,
        "title": observation.title and clean(observation.title),
        "files": [clean(path) for path in observation.files[: limits.FILES_OF_A_TURN]],
    }
    return body | {key: value for key, value in optional.items() if value}


def _known(store: Store, ids: list[str]) -> dict[str, _Known]:
    rows = store.database.rows(
        "SELECT id, state, origin, text, persona, domain FROM items WHERE id IN (SELECT value FROM json_each(?)) "
        "AND origin != ?",
        *(json.dumps(ids), UNDONE),
    )
    return {item: _Known(*fields) for item, *fields in rows}


class _StandIns:
    """Provisional messages that are waiting for a transcript to replace them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[str, dict[str, tuple[str, Body]]] = {}

    def replace(self, observation: Observation, body: Body) -> list[Draft]:
        """Events that put a message in the place of its stand-in, if it has one, forgotten if that was."""
        waiting = self._in_session(observation.session) if observation.origin == "transcript" else {}
        for item, (state, old) in waiting.items():
            if old["role"] == body["role"] and same_words(old["text"], body["text"]):
                del waiting[item]
                placed = body | {key: old.get(key) for key in Place._fields}
                drafts = [Draft(EventKind.MESSAGE_OBSERVED, (observation.id, item), placed)]
                if state == "retracted":
                    drafts.append(Draft(EventKind.ITEM_FORGOTTEN, (observation.id,), {}))
                return drafts
        return []

    def _in_session(self, session: str) -> dict[str, tuple[str, Body]]:
        if session not in self._waiting:
            sql = "SELECT id, state FROM items WHERE session = ? AND provisional ORDER BY time"
            states = dict(self._store.database.rows(sql, session))
            # State keeps no text of a forgotten message, but the log does.
            histories = self._store.log.about(states, self._store.log.head())
            self._waiting[session] = {
                item: (state, min(histories[item]).body or {"role": None})
                for item, state in states.items()
                if all(event.refs[0] == item for event in histories[item])
            }
        return self._waiting[session]
