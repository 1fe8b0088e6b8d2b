"""The files that a patch changes, each with the lines that it adds."""

import re

from lorebook.base import paths
from lorebook.base.jsonl import Row
from lorebook.hosts.activity.added_lines import added_by_diff, added_by_patch

Changes = dict[str, list[str]]

_THROUGH_SHELL = re.compile(r"\s*(?:cd (\S+) && )?apply_?patch\b[^\n]*?\s*['\"]?\*\*\* Begin Patch")


def in_command(command: str) -> Changes:
    """A model may call `apply_patch` as if it were a program. Empty for any other command."""
    if not (call := _THROUGH_SHELL.match(command)):
        return {}
    folder = call[1].strip("'\"") + "/" if call[1] else ""
    return {
        path if paths.is_absolute(path) else folder + path: added for path, added in added_by_patch(command).items()
    }


def in_event(event: Row) -> Changes:
    """From Codex's own account of a patch."""
    changes: Changes = {}
    for path, change in event["changes"].items():
        changes[path] = change["content"].split("\n") if change.get("type") == "add" else []
        if diff := change.get("unified_diff"):
            changes[change.get("move_path") or path] = added_by_diff(diff)
    return changes
