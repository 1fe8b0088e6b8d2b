"""What each of a host's three modules provides."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from lorebook.home import Home
from lorebook.hosts.events import HookEvent
from lorebook.model.health import Finding
from lorebook.model.turns import Turn

Row = dict[str, Any]


class HookReader(Protocol):
    BRIEFING_LIMIT: int
    """The most bytes of briefing that the host takes whole from a hook."""

    def read(self, payload: Mapping[str, object], environ: Mapping[str, str]) -> HookEvent: ...


class TranscriptReader(Protocol):
    def folder(self) -> Path:
        """Where the host keeps its transcripts."""

    def recognises(self, row: Row) -> bool:
        """Whether only this host writes such a row."""

    def turns(self, rows: Iterable[tuple[int, Row]], path: Path, unknown: list[int]) -> Iterator[Turn]:
        """Assemble turns from rows and their byte offsets, noting the offsets of unknown rows."""


@dataclass(frozen=True)
class Change:
    """One of a host's files, as it should become. No content means that the file goes."""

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
    """Plans only: nothing here writes a file."""

    LAUNCH_LIMIT: int
    """The most bytes of briefing that a launch passes to the host."""

    def launch(
        self, home: Home, persona: str, domain: str, briefing: str, arguments: Sequence[str]
    ) -> Launch: ...

    def install(self, home: Home) -> list[Change]: ...

    def uninstall(self, home: Home) -> list[Change]: ...

    def check(self, home: Home) -> list[Finding]: ...
