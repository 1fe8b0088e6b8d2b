"""The skill that teaches an agent the tools and the command line."""

from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from lorebook import hosts
from lorebook.base.errors import InvalidInput
from lorebook.hosts.contracts import Change, Wiring

FILE = "SKILL.md"


def add(folder: Path) -> Change:
    return Change(_path(folder), (files("lorebook.hosts") / FILE).read_bytes(), "the skill")


def remove(folder: Path) -> Change:
    return Change(_path(folder), None, "the skill")


def add_shared() -> Change:
    """Several hosts read `~/.agents`."""
    return add(Path.home() / ".agents")


def remove_shared(host: str) -> list[Change]:
    """It stays for as long as another of those hosts is installed."""
    others = (other.wiring for other in hosts.every("wiring") if other.name != host)
    return [] if any(map(_has_shared, others)) else [remove(Path.home() / ".agents")]


def _has_shared(wiring: Wiring) -> bool:
    with suppress(InvalidInput):
        return getattr(wiring, "SHARES_SKILL", False) and wiring.installed_hook() is not None
    return True  # Its settings cannot be read.


def _path(folder: Path) -> Path:
    return folder / "skills" / "lorebook" / FILE
