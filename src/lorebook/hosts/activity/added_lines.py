"""The lines that an edit added, from each of the forms in which hosts record one."""

import re

from lorebook.base.redaction.private_spans import without_private_text

_PATCH_HEADER = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)")


def has_private_text(before: str) -> bool:
    """If so, an edit may lie inside the span, which its added lines alone would not show. None of them is given."""
    return without_private_text(before) != before


def added_by_diff(diff: str) -> list[str]:
    """For the unified diff of one file. Only before the first hunk is `+++` a header."""
    hunks = f"\n{diff}".partition("\n@@")[2]
    return [line[1:] for line in hunks.split("\n") if line.startswith("+")]


def added_by_replacement(old: str, new: str) -> list[str]:
    """A replacement repeats the lines around its change, and did not add those."""
    kept = set(old.split("\n"))
    return [] if has_private_text(old) else [line for line in new.split("\n") if line not in kept]


def added_by_patch(patch: str) -> dict[str, list[str]]:
    """For the `*** Begin Patch` format: each path that it changes, with its new lines."""
    files: dict[str, list[str]] = {}
    added: list[str] = []
    for line in patch.split("\n"):
        if header := _PATCH_HEADER.match(line):
            added = files.setdefault(header[1].strip(), [])
        elif line.startswith("+"):
            added.append(line[1:])
    return files
