"""Dataclasses to JSON, and back. Pydantic could decode, but importing it takes longer than a whole search."""

import dataclasses
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from os import PathLike, fspath
from types import UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")


def to_json(value: object, *, indent: int | None = None, ascii_only: bool = False) -> str:
    return json.dumps(value, default=_plain, indent=indent, ensure_ascii=ascii_only)


def decode(kind: type[T], data: object) -> T:
    """Rebuild a value from its parsed JSON, or raise ValueError. Fields that a newer version added are ignored."""
    try:
        return cast("T", _decode(kind, data))
    except TypeError as error:  # A required field is missing.
        raise ValueError(error) from None


def _decode(kind: Any, data: object) -> Any:
    if type(data) is kind or (kind is float and type(data) is int):
        return data
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for member in arguments:
            with suppress(ValueError):
                return _decode(member, data)
    if origin is Literal and data in arguments:
        return data
    if kind is datetime and isinstance(data, str):
        return datetime.fromisoformat(data)
    if origin in (list, tuple) and isinstance(data, list):
        return origin(_decode(arguments[0], element) for element in data)
    if origin in (dict, Mapping) and isinstance(data, dict):
        return {key: _decode(arguments[1], value) for key, value in data.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        given = ((name, data[name], hint, plain) for name, hint, plain in _fields(kind) if name in data)
        return kind(**{name: it if type(it) in plain else _decode(hint, it) for name, it, hint, plain in given})
    # The data itself stays out of the message, which may reach a log.
    raise ValueError(f"Expected {kind}, and not this {type(data).__name__}")


@cache
def _fields(kind: type) -> list[tuple[str, Any, tuple[Any, ...]]]:
    """Each field's name and type, and the types whose values it takes as they are, which is true of most values."""
    return [
        (name, hint, get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,))
        for name, hint in get_type_hints(kind).items()
    ]


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, datetime):
        precision = "milliseconds" if value.microsecond else "seconds"
        return value.isoformat(timespec=precision).replace("+00:00", "Z")
    if isinstance(value, PathLike):
        return fspath(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")
