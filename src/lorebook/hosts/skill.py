"""The skill that teaches an agent the tools and the command line."""

from importlib.resources import files
from pathlib import Path

from lorebook.hosts.contracts import Change

FILE = "SKILL.md"


def add(folder: Path) -> Change:
    return Change(_path(folder), (files("lorebook.hosts") / FILE).read_bytes(), "the skill")


def remove(folder: Path) -> Change:
    return Change(_path(folder), None, "the skill")


def _path(folder: Path) -> Path:
    return folder / "skills" / "lorebook" / FILE
