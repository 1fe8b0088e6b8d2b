"""The files that a patch changes, each with the lines that it adds."""

import re

from lorebook.base.jsonl import Row

Changes = dict[str, list[str]]

_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)")
_THROUGH_SHELL = re.compile(r"\s*(?:cd (\S+) && )?apply_?patch\b[^\n]*?\s*['\"]?\*\*\* Begin Patch")


def in_patch(patch: str) -> Changes:
    """From the text that the model gave to `apply_patch`. A moved file's lines go to its new path."""
    changes: Changes = {}
    added: list[str] = []
    for line in patch.split("\n"):
        if line.startswith("+"):
            added.append(line[1:])
        elif file := _FILE.match(line):
            added = changes.setdefault(file[1].strip(), [])
    return changes


def in_command(command: str) -> Changes:
    """A model may call `apply_patch` as if it were a program. Empty for any other command."""
    if not (call := _THROUGH_SHELL.match(command)):
        return {}
    folder = call[1].strip("'\"") + "/" if call[1] else ""
    return {path if path.startswith("/") else folder + path: added for path, added in in_patch(command).items()}


def in_event(event: Row) -> Changes:
    """From Codex's own account of a patch."""
    changes: Changes = {}
    for path, change in event["changes"].items():
        changes[path] = change["content"].split("\n") if change.get("type") == "add" else []
        if diff := change.get("unified_diff"):
            hunks = diff[diff.find("@@") :].split("\n")
            changes[change.get("move_path") or path] = [line[1:] for line in hunks if line.startswith("+")]
    return changes
