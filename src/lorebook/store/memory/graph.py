"""Assertions, which are the knowledge graph. Each is an entry that holds from its time until it ends."""

import json
import re
from dataclasses import dataclass

from lorebook.base import limits, times
from lorebook.base.errors import InvalidInput, Refused
from lorebook.base.ids import derived_id, new_id, slug
from lorebook.base.redaction import clean
from lorebook.base.times import to_milliseconds
from lorebook.base.values.items import Item, Remembered
from lorebook.base.values.views import View
from lorebook.store.memory import predicates, subjects
from lorebook.store.memory.entries import (
    Author,
    carried_over,
    check_correction,
    current_entry,
    entry_body,
    judged,
    written,
)
from lorebook.store.memory.rival_assertions import has_value, holding_beside
from lorebook.store.memory.subjects import Subject
from lorebook.store.reader import Reader
from lorebook.store.state.renames import Names
from lorebook.store.store import Store

Period = tuple[int, int]
Claim = tuple[str, str, str]
"""A subject, a predicate and a value."""

_LONGEST_TURN = times.DAY // 4
_ASSUMED_TURN = 60_000
"""The assumed length of a turn, in milliseconds, where no hook has reported one."""


@dataclass(frozen=True, kw_only=True)
class Assertion(Item):
    """`links_to` is the subject that the value names, if it names one."""

    links_to: str | None


@dataclass(frozen=True)
class Graph:
    subjects: list[Subject]
    assertions: list[Assertion]


def save(
    store: Store, view: View, claim: Claim, *, since: Period | None, until: int | None, turn: str | None, origin: Author
) -> Remembered:
    """Assert a subject's predicate and value. If that already holds, return the assertion that says so."""
    start, value = since[0] if since else times.now(), _checked(claim[2])
    if start > times.now():
        raise InvalidInput("An assertion cannot begin in the future. Remember the plan as an event or a task.")
    if until is not None and until <= start:
        raise InvalidInput("The assertion would end before it begins. Check both dates.")
    reader = Reader(store.database, view)
    with store.write() as drafts:
        subject = subjects.known(store.database, view, claim[0])
        predicate = predicates.known(store.database, view, claim[1])
        history = reader.entries("subject = ? AND predicate = ?", subject.name, predicate.name, include_past=True)
        rivals = [old for old in history if predicate.one_valued or has_value(old, value)]
        # A change that is dated only by its day comes after the changes already recorded on that day.
        start = max([start, *(time for old in rivals if since and (time := to_milliseconds(old.time)) <= since[1])])
        held = [old for old in rivals if to_milliseconds(old.time) <= start < _end(old)]
        same = [old for old in held if has_value(old, value) and (until is None or until == _end(old))]
        if same and same == held:
            entry = same[0].id
        else:
            # A new value belongs with the one that it replaces, or the two would both hold.
            domain = held[0].domain if held and view.may_write(held[0].domain) else view.domain
            text = _text_of(subject, predicate.name, value)
            body = entry_body(view.persona, domain, text, "fact", subject.name, origin, start)
            body |= {"predicate": predicate.name, "value": value, "until": until}
            if later := next((old for old in rivals if to_milliseconds(old.time) > start), None):
                body["followed_by"] = {"id": later.id, "time": to_milliseconds(later.time)}
            body["replaces"] = [old.id for old in held if old.domain == domain]
            prompt = _claim_turn(store, view, text) if origin == "agent" else turn and _message_id(reader, turn)
            drafts.append(written(entry := new_id(), body, [prompt] if prompt else []))
    return Remembered(**vars(reader.entry(entry)), created=bool(drafts))


def correct(store: Store, view: View, name: str, value: str) -> Item:
    """Replace a value that was wrong. Unlike with `save`, the new one holds from the time when the old one began."""
    with store.write() as drafts:
        old = current_entry(store, view, name)
        if not old.predicate:
            raise InvalidInput(f"[{old.id}] is not an assertion. Use `lorebook correct` on it.")
        check_correction(value)
        if (value := _checked(value)) == old.value:
            return old
        until = to_milliseconds(old.until) if old.until else None
        if same := [other for other in holding_beside(store, view, old, until=until) if has_value(other, value)]:
            raise Refused(f"“{same[0].text}” holds now already. Retract this assertion instead of correcting it.")
        text = _text_of(subjects.known(store.database, view, str(old.subject)), old.predicate, value)
        body = entry_body(view.persona, old.domain, text, "fact", old.subject, "user", to_milliseconds(old.time))
        body |= {"predicate": old.predicate, "value": value, "until": until, "replaces": [old.id]}
        drafts.append(written(entry := new_id(), body))
        drafts += carried_over(store, old.id, entry)
    return Reader(store.database, view).entry(entry)


def retract(store: Store, view: View, name: str, *, at: Period | None, origin: Author) -> Item:
    """End an assertion. It stays in the history, as having held until then."""
    with store.write() as drafts:
        entry = current_entry(store, view, name)
        if not entry.predicate:
            raise InvalidInput(f"[{entry.id}] is not an assertion. Use `lorebook correct` or `lorebook forget` on it.")
        if at and (at[1] < to_milliseconds(entry.time) or at[0] > times.now()):
            raise InvalidInput(f"[{entry.id}] began on {entry.time.astimezone():%F}. Give a time between then and now.")
        if origin == "agent":
            _claim_turn(store, view, entry.text)
        drafts.append(judged(entry.id, "retracted", at and max(at[0], to_milliseconds(entry.time))))
    return Reader(store.database, view).entry(entry.id)


def show(store: Store, view: View, subject: str | None, *, depth: int, as_of: int | None, history: bool) -> Graph:
    """The assertions about a subject and those that point at it, and so on for `depth` links; or all of them."""
    known, names = subjects.subjects(store.database, view), Names(store.database)
    found = []
    for entry in Reader(store.database, view, as_of).entries("predicate IS NOT NULL", include_past=history):
        named = names.present(view, slug(entry.value or ""))
        found.append(Assertion(**vars(entry), links_to=named if named in known else None))
    if subject:
        reached = {subjects.known(store.database, view, subject).name}
        for _ in range(min(depth, len(known))):
            reached |= {node for edge in found if reached & _nodes(edge) for node in _nodes(edge)}
        found = [edge for edge in found if edge.subject in reached or edge.links_to in reached]
    shown = {node for edge in found for node in _nodes(edge)}
    found.sort(key=lambda edge: (edge.subject, edge.predicate))
    return Graph([details for name, details in known.items() if name in shown], found)


def _claim_turn(store: Store, view: View, text: str) -> str | None:
    """Allow an agent one change in each turn, and return the prompt of that turn, if it was captured.

    A tool call does not say which session made it. The turn is a prompt here that has no reply yet; among several,
    the one that shares most words with the change.
    """
    waiting = store.database.rows(
        "SELECT id, text FROM items WHERE persona = ? AND domain IN (SELECT value FROM json_each(?)) "
        "AND kind = 'message' AND time > ? AND state = 'active' AND role = 'user' AND origin != 'import' "
        "AND NOT EXISTS (SELECT 1 FROM items AS later WHERE later.session = items.session AND +later.kind = 'message' "
        "AND (later.time, later.sequence) > (items.time, items.sequence)) ORDER BY time DESC",
        *(view.persona, json.dumps(view.own), times.now() - _LONGEST_TURN),
    )
    prompt = max(waiting, key=lambda row: len(_words(row[1]) & _words(text)), default=[None])[0]
    latest = Reader(store.database, view).newest("message", 1)
    turn = prompt or f"{view.persona} {view.domain} {latest and latest[0].id}"
    spent = store.database.value("SELECT time FROM spent_turns WHERE turn = ?", derived_id(turn))
    if spent and (prompt or times.now() - spent < _ASSUMED_TURN):
        raise Refused("The graph was changed in this turn already, and takes one change a turn. Use memory_remember.")
    store.database.run("DELETE FROM spent_turns WHERE time < ?", times.now() - _LONGEST_TURN)
    store.database.run("REPLACE INTO spent_turns VALUES (?, ?)", derived_id(turn), times.now())
    return prompt


def _checked(value: str) -> str:
    if not 0 < len(value := " ".join(clean(value).split())) <= limits.VALUE_CHARACTERS:
        advice = "Remember anything longer as an entry."
        raise InvalidInput(f"A value has 1 to {limits.VALUE_CHARACTERS} characters. {advice}")
    return value


def _text_of(subject: Subject, predicate: str, value: str) -> str:
    return f"{subject.display or subject.name} {predicate.replace('_', ' ')}: {value}"


def _message_id(reader: Reader, name: str) -> str:
    found = reader.get(name)
    if not isinstance(found, Item) or found.kind != "message":
        raise InvalidInput(f"{name} is not a message. `lorebook timeline` lists the messages.")
    return found.id


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.casefold()))


def _end(assertion: Item) -> float:
    return to_milliseconds(assertion.until) if assertion.until else float("inf")


def _nodes(assertion: Assertion) -> set[str]:
    return set(filter(None, (assertion.subject, assertion.links_to)))
