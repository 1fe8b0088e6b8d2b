"""What the declaration of an event kind consists of, and the types of the fields of a body."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cached_property
from typing import Annotated, Any, Generic, Self, TypedDict, TypeVar, cast, get_args, get_type_hints, is_typeddict

from lorebook.base.redaction import clean
from lorebook.base.times import LATEST
from lorebook.base.values.items import StoredKind
from lorebook.store.log.events import Body, Draft, Event
from lorebook.store.state.rows import Row

B = TypeVar("B", bound=Body)
Fold = Callable[[str, list[Event]], Iterable[Row]]
"""Computes a target's rows of state from its events, in order. It reads no clock and no settings."""

KINDS: dict[str, "EventKind[Any]"] = {}


class Constraint:
    """A limit on a field, in pydantic's terms. Only validation loads pydantic, which is slow to import."""

    def __init__(self, **limits: object) -> None:
        self._limits = limits

    def __get_pydantic_core_schema__(self, source: object, schema_of: Callable[[object], Any]) -> Any:
        return schema_of(source) | self._limits


class _Holds(Enum):
    TEXT = "text"
    LABEL = "label"


Text = Annotated[str, _Holds.TEXT]
"""Somebody's words. They are redacted when written, and an erasure searches them for repeats."""
Label = Annotated[str, _Holds.LABEL]
"""A name from outside, such as a branch or a path. It is redacted when written, but does not count as a repeat."""
Id = Annotated[str, Constraint(pattern=r"^[0-9a-z]{12}$")]
Moment = Annotated[int, Constraint(ge=-LATEST // 8, lt=LATEST)]
Count = Annotated[int, Constraint(ge=0, lt=2**31)]


class Empty(TypedDict):
    """The body of an event whose envelope carries all of its meaning."""


class CommonFields(TypedDict, total=False):
    """These mean the same in a body of any kind and any version, even one that a later Lorebook adds."""

    persona: str
    domain: str
    text: Text
    origin: str
    job: str


class EventKind(str, Generic[B]):
    """A kind of event, equal to its name. Creating one registers it.

    A kind with a `fold` brings its target into being, and that fold then reads all of the target's events. A kind
    without one only amends something. `item` is the kind of item that the target is, if it is one. `syncs` says
    whether an event goes to other machines. `check` names a fault that the body's type cannot express.
    With `outlives_expiry`, a body stays when its sources expire.
    """

    def __new__(cls, name: str, body: type[B], **options: object) -> Self:
        return super().__new__(cls, name)

    def __init__(
        self,
        name: str,
        body: type[B],
        *,
        fold: Fold | None = None,
        item: StoredKind | None = None,
        syncs: bool | Callable[[B], bool] = True,
        check: Callable[[B], str | None] = lambda body: None,
        outlives_expiry: bool = False,
    ) -> None:
        self.body_type, self.fold, self.item = body, fold, item
        self._syncs, self.check, self.outlives_expiry = syncs, check, outlives_expiry
        KINDS[name] = self

    def draft(self, refs: Iterable[str], body: B, sources: Iterable[str] = ()) -> Draft:
        """A new event of this kind, with its text redacted."""
        return Draft(self, tuple(refs), self.redacted(body), tuple(sources))

    def redacted(self, body: B) -> B:
        for path, _ in self._redacted_fields:
            body = _redacted(body, path) if path[0] in body else body
        return body

    def syncs(self, body: B) -> bool:
        return self._syncs if isinstance(self._syncs, bool) else self._syncs(body)

    def texts(self, body: Body) -> Iterator[str]:
        """The values of a body's `Text` fields."""
        paths = (path for path, holds in self._redacted_fields if holds is _Holds.TEXT and path[0] in body)
        return (text for path in paths for text in _values(body, path))

    def declared_fields(self, body: Body | None) -> dict[str, Any]:
        """A body without the fields that a later version may have added, which have not been validated."""
        return {name: value for name, value in (body or {}).items() if name in self.body_type.__annotations__}

    def events(self, history: Iterable[Event], target: str | None = None) -> list[tuple[Event, B]]:
        """The events of this kind whose bodies are not erased; with a `target`, only those that are about it."""
        return [
            (event, cast("B", event.body))
            for event in history
            if event.kind == self and event.body is not None and target in (None, event.refs[0])
        ]

    def bodies(self, history: Iterable[Event], target: str | None = None) -> list[B]:
        return [body for _, body in self.events(history, target)]

    @cached_property
    def _redacted_fields(self) -> list[tuple[tuple[str, ...], _Holds]]:
        return list(_marked_fields(self.body_type))


UNKNOWN = EventKind("", CommonFields)


def kind_of(event: Event) -> EventKind[Any]:
    """An event of a kind that a later Lorebook added is stored and synced, and only its common fields are read."""
    return KINDS.get(event.kind, UNKNOWN)


def text_of(event: Event) -> str:
    """All of somebody's words that an event holds."""
    return "\n".join(kind_of(event).texts(event.body)) if event.body else ""


def _marked_fields(hint: object, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], _Holds]]:
    """The path of keys to each `Text` and `Label` in a type, through lists, unions and nested bodies."""
    if isinstance(hint, _Holds):
        yield path, hint
    for name, field in get_type_hints(hint, include_extras=True).items() if is_typeddict(hint) else ():
        yield from _marked_fields(field, (*path, name))
    for part in get_args(hint):
        yield from _marked_fields(part, path)


def _values(value: object, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, list):
        yield from (text for element in value for text in _values(element, path))
    elif path and isinstance(value, dict):
        yield from _values(value.get(path[0]), path[1:])
    elif value and isinstance(value, str):
        yield value


def _redacted(value: Any, path: tuple[str, ...]) -> Any:
    if isinstance(value, list):
        return [_redacted(element, path) for element in value]
    if path:
        return value | {path[0]: _redacted(value[path[0]], path[1:])} if path[0] in value else value
    return value and clean(value)
