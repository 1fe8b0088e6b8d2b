"""Reading a host's settings, and planning edits that keep the way each file is written."""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from lorebook.base.errors import InvalidInput
from lorebook.base.files import encoding_of, read_text
from lorebook.hosts.contracts import Change

Settings = dict[str, Any]
Edit = Callable[[Settings], None]

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def read(path: Path, *, comments: bool = False) -> Settings:
    """Parse TOML or JSON, the latter with `comments` if the host allows them. No file is no settings."""
    text = _text(path)
    if comments:
        text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        settings = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text.rstrip() or "{}")
    except ValueError as error:
        raise _unusable(path, str(error)) from None
    if not isinstance(settings, dict):
        raise _unusable(path, "it is not an object")
    return settings


def lookup(settings: object, *keys: str) -> Any:
    """The value under a path of keys, or None."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def effective(layers: Sequence[Settings], *keys: str) -> Any:
    """A setting's value in the last layer that has it."""
    return next((value for layer in reversed(layers) if (value := lookup(layer, *keys)) is not None), None)


def edit(path: Path, summary: str, apply: Edit) -> Change:
    """Plan what `apply` does to a file's settings. If their meaning stays, so do their bytes."""
    old = path.read_bytes() if path.exists() else None
    before = read(path)
    rewrite = _rewrite_toml if path.suffix == ".toml" else _rewrite_json
    try:
        after, text = rewrite(_text(path), apply)
    except (AttributeError, TypeError, ValueError, TOMLKitError):
        raise _unusable(path, f"the settings for {summary} have an unexpected form") from None
    return Change(path, old if after == before else _encoded_like(old or b"", text), summary)


def discard(settings: Settings, table: str, key: str) -> None:
    """Remove a key, and its table if it was the last."""
    if lookup(settings, table, key) is not None:
        del settings[table][key]
        if not settings[table]:
            del settings[table]


def to_json(settings: Settings) -> bytes:
    """Serialise a settings file that only Lorebook writes."""
    return _encoded_like(b"", _json_like("", settings))


def _text(path: Path) -> str:
    return read_text(path) if path.exists() else ""


def _rewrite_toml(old: str, apply: Edit) -> tuple[Settings, str]:
    # tomlkit would run an added key into a last line that has no end.
    document = tomlkit.parse(old and old.removesuffix("\n") + "\n")
    apply(document)
    if tomllib.loads(document.as_string()) != document.unwrap():
        raise ValueError("written out, the edit would alter other settings")
    return document.unwrap(), _with_comments(old, document.as_string())


def _with_comments(old: str, new: str) -> str:
    """Put back deleted comments. tomlkit attaches a comment above a table to the previous table, and drops both."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    lines = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        lines += after[new_start:new_end]
        lines += (line for line in before[start:end] if tag == "delete" and line.lstrip().startswith("#"))
    return "".join(lines)


def _rewrite_json(old: str, apply: Edit) -> tuple[Settings, str]:
    settings = json.loads(old.rstrip() or "{}")
    apply(settings)
    return settings, _json_like(old, settings)


def _json_like(old: str, settings: Settings) -> str:
    indent = re.search(r"^[ \t]+(?=\")", old, re.MULTILINE)
    ending = old[len(old.rstrip()) :] if old.strip() else "\n"
    return json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + ending


def _encoded_like(old: bytes, text: str) -> bytes:
    encoding = encoding_of(old)
    if "\r\n" in old.decode(encoding):
        text = text.replace("\n", "\r\n")
    # JavaScript can save half of a surrogate pair, which has to go back as the escape that it was.
    return text.encode(encoding, "backslashreplace")


def _unusable(path: Path, reason: str) -> InvalidInput:
    return InvalidInput(f"Cannot use {path}: {reason}. It was left as it is; correct it and try again.")
