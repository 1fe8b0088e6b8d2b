"""What is still to be distilled, in bounded batches. There is no cursor: a message waits until a receipt names it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from lorebook.base import times
from lorebook.base.ids import derived_id
from lorebook.base.values.items import Item
from lorebook.base.values.views import View
from lorebook.store.distill_queries import Waiting
from lorebook.store.reader import Reader
from lorebook.store.state.rows import Handled
from lorebook.store.store import Store

IDLE = 10 * 60_000
"""After this long without a word, a session counts as over."""
_MOST_CHARACTERS = 16_000
_MOST_MESSAGES = 30


@dataclass(frozen=True)
class Batch:
    """Consecutive waiting messages of one session."""

    persona: str
    domain: str
    session: str
    ids: tuple[str, ...]

    @property
    def name(self) -> str:
        """The name by which an agent refers to the batch. It stays valid after the session has gone on."""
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
        return all(row.disposition == "set_aside" for row in store.table(Handled).find(message=self.ids))


def id_of(name: str) -> str:
    return derived_id("batch", name)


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
    """Group each prompt with its reply. The last prompt is left out while its reply may still come."""
    turns: list[list[Waiting]] = []
    for message in messages:
        if message.role == "assistant" and turns and [earlier.role for earlier in turns[-1]] == ["user"]:
            turns[-1].append(message)
        else:
            turns.append([message])
    is_open = messages[-1].role == "user" and times.now() - messages[-1].time < IDLE
    return iter(turns[:-1] if is_open else turns)
