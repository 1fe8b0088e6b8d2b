"""Writing a turn's actions and its session's details to the log, once its messages are there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lorebook.base import limits
from lorebook.base.ids import derived_id
from lorebook.base.redaction import clean, storable
from lorebook.base.settings import ActionCapture
from lorebook.base.values.items import ROLES, DetailType
from lorebook.base.values.turns import REPORT_LABEL, Action, Tally, Turn
from lorebook.capture.recording import Writer, message_id
from lorebook.store.kinds.actions import ACTION_OBSERVED, SESSION_DESCRIBED, progress
from lorebook.store.log.events import Draft
from lorebook.store.state.rows import UNDONE, Link
from lorebook.store.store import Store

_NEWS = ("text", "status", "exit", "error")
_MOST_SOURCES = 200


class HostTurn(NamedTuple):
    host: str
    turn: Turn
    so_far: Sequence[str] = ()
    """The ids of the transcript's messages up to the end of this turn, whether or not they were stored."""


def looks_back(turn: Turn) -> bool:
    """Whether recording the turn's parts takes `HostTurn.so_far`."""
    return bool(turn.details) or any(map(_is_bare_update, turn.actions.values()))


def within_setting(turn: Turn, capture: ActionCapture, tally: Tally) -> Turn:
    """A turn with only what the setting `capture-actions` allows. A subagent's report is a tool's output too."""
    if capture == "full":
        return turn
    replies = [part for part in turn.replies if not part.startswith(REPORT_LABEL)]
    actions = {key: replace(action, error="") for key, action in turn.actions.items() if capture == "commands"}
    count = len(turn.replies) - len(replies) + len(turn.actions) - len(actions)
    tally.left_out[f"action or subagent's report, since capture-actions is {capture}"] += count
    return replace(turn, replies=replies, actions=actions)


def record_actions(store: Store, turns: Sequence[HostTurn], tally: Tally, write: Writer | None = None) -> None:
    """Store a batch in one transaction. Repeating it changes nothing, and a turn that is not kept keeps no parts."""
    if not (turns := [pair for pair in turns if pair.turn.actions or pair.turn.details]):
        return
    with (write or store.write)() as drafts:
        drafted: set[str] = set()
        observed = [draft for turn in turns for draft in _parts(store, *turn, tally, drafted)]
        rows = store.items.by_id([draft.refs[0] for draft in observed])
        known = {id: row._asdict() for id, row in rows.items() if row.origin != UNDONE}
        latest: dict[str, Draft] = {}
        for draft in observed:
            if (old := known.get(id := draft.refs[0])) and not draft.body["text"]:
                draft = _with_earlier_text(store, draft, old["text"], latest.get(id))
            if draft.body["text"] and (old is None or _is_news(draft.body, old)):
                drafts.append(draft)
                known[id], latest[id] = {**draft.body, "state": "active"}, draft
                tally.actions += old is None and draft.kind == ACTION_OBSERVED


def count_new_actions(store: Store, turns: Sequence[HostTurn]) -> int:
    """For a dry run, in which the messages are not stored."""
    ids = {
        _action_id(host, turn.session, turn.id, action) for host, turn, _ in turns for action in turn.actions.values()
    }
    return len(ids) - sum(row.origin != UNDONE for row in store.items.find(id=ids))


def _action_id(host: str, session: str, turn: str, action: Action) -> str:
    # A host's call ids need not be unique beyond their turn. A task lasts through its session.
    return action.id or derived_id("action", host, session if action.type == "task" else turn, action.key)


def _is_bare_update(action: Action) -> bool:
    return action.type == "task" and not action.text


def _inherited_task(store: Store, host: str, so_far: Sequence[str], update: Action, drafted: set[str]) -> str | None:
    """A fork may update a task that was made in a turn which it repeats, and so in another session."""
    messages = store.items.by_id(so_far)
    sessions = dict.fromkeys(messages[id].session for id in reversed(so_far) if id in messages)
    ids = (_action_id(host, session, "", update) for session in sessions if session)
    return next((id for id in ids if id in drafted or store.items.first(id=id)), None)


def _is_news(new: Any, old: dict[str, Any]) -> bool:
    is_changed = any(new.get(name) != old.get(name) for name in _NEWS)
    # An export has no offsets, and does not take them away.
    is_changed |= new.get("reply_offset") not in (None, old.get("reply_offset"))
    return is_changed and old["state"] == "active" and progress(new) >= progress(old)


def _with_earlier_text(store: Store, update: Draft, text: str, earlier: Draft | None) -> Draft:
    """An update of a task may give only its status. The text then comes from the earlier turn, and goes with that."""
    links = store.table(Link).find(target=update.refs[0], relation="part_of")
    sources = earlier.sources if earlier else [link.other for link in links]
    return update._replace(
        body={**update.body, "text": text}, sources=tuple(dict.fromkeys((*sources, *update.sources)))
    )


def _parts(
    store: Store, host: str, turn: Turn, so_far: Sequence[str], tally: Tally, drafted: set[str]
) -> Iterator[Draft]:
    """`drafted` collects the ids of the batch's actions, which the store does not have yet."""
    sources = [message_id(host, turn.id, role) for role in ROLES]
    messages = store.items.find(id=sources)
    if not messages or any(message.state != "active" for message in messages):
        return
    # A fork repeats the turns of another session, in which they stay.
    first, session = messages[0], messages[0].session or turn.session
    common: Any = {"persona": first.persona, "domain": first.domain, "session": first.session}
    common |= {"origin": first.origin, "host": host, "ref": storable(turn.id)}
    reply = "".join(message.text for message in messages if message.role == "assistant")
    met_an_error = any(action.error for action in turn.actions.values())
    for action in turn.actions.values():
        fields = vars(action) | {"line_hashes": " ".join(action.line_hashes)}
        fields["reply_offset"] = _reply_offset(action, turn.replies, reply) if met_an_error else None
        body: Any = {name: value for name, value in fields.items() if name == "text" or value not in (None, "")}
        body = common | ACTION_OBSERVED.declared_fields(body)
        id = _action_id(host, session, turn.id, action)
        if _is_bare_update(action) and id not in drafted and not store.items.first(id=id):
            id = _inherited_task(store, host, so_far, action, drafted) or id
        drafted.add(id)
        yield ACTION_OBSERVED.draft([id], body, sources)
    for detail in {(detail.type, detail.key): detail for detail in turn.details}.values():
        text = clean(detail.text)[: limits.DETAIL_CHARACTERS]
        drawn_from = sources if detail.type == "link" else _repeatable(store, so_far, detail.type, turn.session)
        if not drawn_from:
            tally.left_out["title or recap of turns that are not all kept"] += 1
            continue
        # A fork copies the recaps and links of the turns that it repeats, but has a title of its own.
        owner = session if detail.type in ("recap", "link") else storable(turn.session)
        body = common | {"session": owner, "type": detail.type, "text": text, "time": detail.time}
        yield SESSION_DESCRIBED.draft([derived_id("detail", host, owner, detail.type, detail.key)], body, drawn_from)


def _reply_offset(action: Action, parts: Sequence[str], reply: str) -> int | None:
    """Where the first words after a command stand in the stored reply. This ties an error to its explanation."""
    if action.replies_before is None or action.replies_before >= len(parts):
        return None
    offset = reply.find(parts[action.replies_before], sum(map(len, parts[: action.replies_before])))
    return None if offset < 0 else offset


def _repeatable(store: Store, so_far: Sequence[str], type: DetailType, session: str) -> Sequence[str]:
    """The messages whose words a detail may repeat: a title is drawn from the first turn, and a recap from any.

    A fork has two first turns: the one that it repeats, and its own.
    Returns nothing if one of them was forgotten, erased or never stored, since the detail would bring it back.
    """
    ids = so_far
    if type != "recap":
        own = set(store.items.ids(id=so_far, session=storable(session)))
        ids = list(dict.fromkeys([*so_far[: len(ROLES)], *[id for id in so_far if id in own][: len(ROLES)]]))
    are_kept = len(store.items.ids(id=ids, state="active")) == len(set(ids))
    return ids[-_MOST_SOURCES:] if are_kept else ()
