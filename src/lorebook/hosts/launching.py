"""What the hosts' launches share: reading the user's options, and the file that holds a briefing."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lorebook.hosts.contracts import Change

# Hosts read a briefing as they start, so a day is ample.
_KEEP_SECONDS = 24 * 60 * 60


def take_option(arguments: Sequence[str], *names: str) -> tuple[list[str], list[str]]:
    """Split the values of an option, given as `--name X`, `--name=X` or `-nX`, from all other arguments."""
    values: list[str] = []
    others: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        name, equals, value = argument.partition("=")
        if argument == "--":
            others += [argument, *remaining]
        elif name in names and equals:
            values.append(value)
        elif name in names and (following := next(remaining, None)) is not None:
            values.append(following)
        elif len(argument) > 2 and argument[:2] in names:
            values.append(argument[2:])
        else:
            others.append(argument)
    return values, others


def briefing_file(path: Path, text: str) -> list[Change]:
    """Plan to write a briefing, and to clear away the old ones beside it."""
    changes = [Change(path, text.encode(), "the briefing")]
    for other in set(path.parent.glob("*.md")) - {path}:
        with suppress(FileNotFoundError):  # Another launch cleared it first.
            if other.stat().st_mtime < time.time() - _KEEP_SECONDS:
                changes.append(Change(other, None, "an old briefing"))
    return changes
