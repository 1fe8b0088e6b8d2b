"""Events: a permanent envelope that holds no text, and a removable body that holds all of it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

Body = Mapping[str, Any]
"""The body of an event of any kind. `store/kinds/` gives each kind's own type."""

VERSION = 1
"""The version of the bodies written today. The fold passes over later versions, and unknown kinds."""


class Draft(NamedTuple):
    """An event before the log gives it an id, a time and a replica."""

    kind: str
    refs: tuple[str, ...]
    body: Body
    sources: tuple[str, ...] = ()


class Event(NamedTuple):
    """The fields are in this order so that events sort by (logical time, id), the order of replay.

    The first id in `refs` is the event's target: the thing that it is about.
    """

    time: int
    id: str
    kind: str
    version: int
    replica: str
    refs: tuple[str, ...]
    body: Body | None
    sources: tuple[str, ...] = ()
    """The items whose words the body may repeat. Erasing any of them removes it."""

    @property
    def wall_time(self) -> int:
        return self.time >> 16


def own_events(target: str, events: Iterable[Event]) -> list[Event]:
    """The events that have this target and a version that can be read, in the order of replay."""
    return sorted(event for event in events if event.refs[0] == target and event.version <= VERSION)


def next_time(latest: int, wall_clock: int) -> int:
    """A hybrid logical time: milliseconds above a 16-bit counter. It never goes back, whatever the clock."""
    return max(latest + 1, wall_clock << 16)
