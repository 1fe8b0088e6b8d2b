"""What is still to be distilled, in bounded batches. There is no cursor: a message waits until a receipt names it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from lorebook.base import limits, times
from lorebook.base.ids import derived_id
from lorebook.base.values.items import Item
from lorebook.base.values.views import View
from lorebook.store.reader import Reader
from lorebook.store.store import Store

IDLE = 10 * 60_000
"""After this long without a word, a session counts as over."""
_MOST_CHARACTERS = 16_000
_MOST_MESSAGES = 30


class Waiting(NamedTuple):
    id: str
    session: str
    role: str
    time: int
    size: int
    is_captured_here: bool


@dataclass(frozen=True)
class Batch:
    """Consecutive waiting messages of one session."""

    persona: str
    domain: str
    session: str
    ids: tuple[str, ...]

    @property
    def name(self) -> str:
        """What an agent hands back. It still means the same messages after the session has gone on."""
        return f"{self.ids[0]}-{self.ids[-1]}"

    @property
    def id(self) -> str:
        return id_of(self.name)

    def reader(self, store: Store) -> Reader:
        return Reader(store.database, View.only(self.persona, self.domain))

    def messages(self, store: Store) -> list[Item]:
        found = self.reader(store).by_id(self.ids)
        return [found[id] for id in self.ids if id in found]

    def is_waiting(self, store: Store) -> bool:
        sql = "SELECT 1 FROM handled WHERE message IN (SELECT value FROM json_each(?)) AND disposition != 'set_aside'"
        return not store.database.value(sql, json.dumps(self.ids))


def id_of(name: str) -> str:
    return derived_id("batch", name)


def waiting(store: Store, persona: str, domain: str, since: int = 0, *, set_aside_too: bool = False) -> list[Waiting]:
    """The messages that no batch has taken, by session and then in order."""
    rows = store.database.rows(
        "SELECT id, session, role, time, min(length(text), ?), replica IS ? AND origin != 'import' FROM items "
        "WHERE persona = ? AND domain = ? AND kind = 'message' AND time >= ? AND state = 'active' AND NOT EXISTS "
        "(SELECT 1 FROM handled WHERE message = items.id AND NOT (? AND disposition = 'set_aside')) "
        "ORDER BY min(time) OVER (PARTITION BY session), session, time, sequence",
        *(limits.DISTILLED_MESSAGE_CHARACTERS, store.log.replica(), persona, domain, since, set_aside_too),
    )
    return list(map(Waiting._make, rows))


def in_batches(persona: str, domain: str, messages: Sequence[Waiting]) -> Iterator[Batch]:
    for session, group in groupby(messages, attrgetter("session")):
        batch: list[Waiting] = []
        for turn in _finished_turns(list(group)):
            both = batch + turn
            if batch and (len(both) > _MOST_MESSAGES or sum(message.size for message in both) > _MOST_CHARACTERS):
                yield Batch(persona, domain, session, tuple(message.id for message in batch))
                both = turn
            batch = both
        if batch:
            yield Batch(persona, domain, session, tuple(message.id for message in batch))


def _finished_turns(messages: list[Waiting]) -> Iterator[list[Waiting]]:
    """A prompt stays with its reply. The last one is left while its reply may still come."""
    turns: list[list[Waiting]] = []
    for message in messages:
        if message.role == "assistant" and turns and [one.role for one in turns[-1]] == ["user"]:
            turns[-1].append(message)
        else:
            turns.append([message])
    is_open = messages[-1].role == "user" and times.now() - messages[-1].time < IDLE
    return iter(turns[:-1] if is_open else turns)
