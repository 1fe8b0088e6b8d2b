"""Values as plain JSON data."""

import dataclasses
import json
from datetime import datetime
from os import PathLike, fspath


def to_json(value: object, *, indent: int | None = None, ascii_only: bool = False) -> str:
    return json.dumps(value, default=_plain, indent=indent, ensure_ascii=ascii_only)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, datetime):
        precision = "milliseconds" if value.microsecond else "seconds"
        return value.isoformat(timespec=precision).replace("+00:00", "Z")
    if isinstance(value, PathLike):
        return fspath(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")
