"""Reading a shell command: whether it does anything, and what is stored of it."""

import re

from lorebook.base import limits
from lorebook.base.redaction import clean


def only_looks(command: str) -> bool:
    return re.fullmatch(r"\s*(ls|cat|grep|git status)\b[^;&|>]*", command) is not None


def as_stored(command: str) -> str:
    return clean(command)[: limits.COMMAND_CHARACTERS]
