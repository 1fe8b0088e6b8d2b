"""Reading a command's output for the little that is kept of it: error lines, commits and pull requests."""

import re

from lorebook.base import limits
from lorebook.base.redaction import clean


def error_lines(command: str, output: str, *, has_failed: bool) -> list[str]:
    """Redacted. If the command is not known to have failed, there are none unless the output shows that it did."""
    lines = [line for line in output.splitlines() if has_failed or re.search(r"^\w*Error: |^FAIL", line)]
    return [clean(line)[: limits.ERROR_LINE_CHARACTERS] for line in lines[-limits.ERROR_LINES :]]


def commits(command: str, output: str) -> list[tuple[str, str]]:
    """The hash and the subject of each commit that the command made."""
    return re.findall(r"(?m)^\[[^\]\n]+ ([0-9a-f]{7,40})\] (.*)", output) if "git" in command else []


def pull_requests(command: str, output: str) -> list[str]:
    """The address of each pull request that the command opened."""
    return re.findall(r"https://\S+/pull/\d+", output) if "pr create" in command else []
