"""What is still to be distilled, in bounded batches. There is no cursor: a message waits until a receipt names it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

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
_MOST_BYTES = 27_000
"""With the instructions and the known entries, this stays below what hosts let a tool return."""
_MOST_MESSAGES = 80

Message = TypeVar("Message", Item, Waiting)


@dataclass(frozen=True)
class Batch:
    """Consecutive waiting messages of one session. `time` is that of the last."""

    persona: str
    domain: str
    session: str
    ids: tuple[str, ...]
    time: int
    turns: int = 0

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

    def actions(self, store: Store) -> dict[str, list[Item]]:
        """The actions of each turn, under its last message."""
        reader, found = self.reader(store), {id: list[Item]() for id in self.ids}
        return found | {turn[-1].id: list(reader.actions_of(turn[-1].id)) for turn in turns_of(self.messages(store))}

    def is_waiting(self, store: Store) -> bool:
        return all(row.disposition == "set_aside" for row in store.table(Handled).find(message=self.ids))


def id_of(name: str) -> str:
    return derived_id("batch", name)


def newest_first(batches: Iterable[Batch]) -> list[Batch]:
    """The latest session first. The batches of one session stay in order, since each builds on the one before."""
    found = list(batches)
    ended = {batch.session: batch.time for batch in sorted(found, key=attrgetter("time"))}
    return sorted(found, key=lambda batch: -ended[batch.session])


def in_batches(
    persona: str, domain: str, messages: Sequence[Waiting], most_turns: int | None = None
) -> Iterator[Batch]:
    for session, group in groupby(messages, attrgetter("session")):
        parts: list[list[Waiting]] = [[]]
        for turn in _finished_turns(list(group)):
            both = parts[-1] + turn
            is_too_large = len(both) > _MOST_MESSAGES or sum(message.size for message in both) > _MOST_BYTES
            if parts[-1] and (is_too_large or (most_turns and len(turns_of(both)) > most_turns)):
                parts.append([])
            parts[-1] += turn
        for part in filter(None, parts):
            ids = tuple(message.id for message in part)
            yield Batch(persona, domain, session, ids, part[-1].time, len(turns_of(part)))


def turns_of(messages: Sequence[Message]) -> list[list[Message]]:
    """Group each prompt with its reply."""
    turns: list[list[Message]] = []
    for message in messages:
        if message.role == "assistant" and turns and [earlier.role for earlier in turns[-1]] == ["user"]:
            turns[-1].append(message)
        else:
            turns.append([message])
    return turns


def _finished_turns(messages: list[Waiting]) -> list[list[Waiting]]:
    """The last prompt is left out while its reply may still come."""
    is_open = messages[-1].role == "user" and times.now() - messages[-1].time < IDLE
    return turns_of(messages)[: -1 if is_open else None]
