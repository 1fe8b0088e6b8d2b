"""What each of a host's three modules provides."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from lorebook.base.home import Home
from lorebook.base.values.findings import Finding
from lorebook.hosts.hook_event import HookEvent
from lorebook.hosts.turn_reader import TurnReader


class HookReader(Protocol):
    BRIEFING_LIMIT: int
    """The most bytes of briefing that the host takes whole from a hook."""

    def read(self, payload: Mapping[str, object], environ: Mapping[str, str]) -> HookEvent: ...


class TranscriptReader(Protocol):
    Transcript: type[TurnReader]


@dataclass(frozen=True)
class Change:
    """A file as it should become. No content means that the file goes."""

    path: Path
    content: bytes | None
    summary: str


@dataclass(frozen=True)
class Launch:
    """How to start a host with memory: files to write first, then a command and its extra environment."""

    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    changes: Sequence[Change] = ()
    notices: Sequence[str] = ()


class Wiring(Protocol):
    """Plans only: nothing here writes a file. A plan may name files that are already as they should be."""

    LAUNCH_LIMIT: int
    """The most bytes of briefing that a launch passes to the host."""

    UTILITIES: Set[str]
    """The host's subcommands that hold no conversation, and so need no memory."""

    def folder(self) -> Path:
        """Where the host keeps its settings."""

    def launch(self, home: Home, name: str, briefing: str, arguments: Sequence[str]) -> Launch:
        """`name` is the same for all launches that may share a briefing, and fit for a file."""

    def briefings(self, home: Home) -> list[Path]:
        """The files in which launches have left their briefings."""

    def install(self, home: Home) -> list[Change]: ...

    def uninstall(self, home: Home) -> list[Change]: ...

    def installed_hook(self) -> str | None:
        """The command that an installation, of this Lorebook or another, has the host run."""

    def obstacles(self, home: Home) -> list[Finding]:
        """What keeps an installation from working, and is the user's to change."""
