"""What a host's module provides for each capability. For `history` it is a class, which `history.py` describes."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from lorebook.base.home import Home
from lorebook.base.settings import Config
from lorebook.base.values.answers import Answer
from lorebook.base.values.findings import Finding
from lorebook.hosts.hook_event import HookEvent


@dataclass(frozen=True)
class Change:
    """A file as it should become. No content means that the file goes."""

    path: Path
    content: bytes | None
    summary: str


@dataclass(frozen=True)
class Launch:
    """How to start a host: files to write first, then a command and its extra environment."""

    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    changes: Sequence[Change] = ()
    notices: Sequence[str] = ()


class Hooks(Protocol):
    """The host, or a plugin in it, runs `lorebook hook NAME` with a JSON object on standard input.

    A host that also runs another's hooks, as `hosts.sender` tells, has `is_installed(environ)` too.
    """

    def read(self, payload: Mapping[str, object], environ: Mapping[str, str]) -> HookEvent: ...


class Wiring(Protocol):
    """Installation into the host's files. It only plans, and may name files that are already as they should be.

    A host that reads the skill from `~/.agents` sets `SHARES_SKILL`.
    """

    def folder(self) -> Path:
        """Where the host keeps its settings."""

    def install(self, home: Home) -> list[Change]: ...

    def uninstall(self, home: Home) -> list[Change]: ...

    def installed_hook(self) -> str | None:
        """The command that an installation, of this Lorebook or another, has the host run."""

    def obstacles(self, home: Home) -> list[Finding]:
        """What keeps an installation from working, and is the user's to change."""


class Launcher(Protocol):
    """`lorebook NAME`, which gives one run of the host memory. A host that has this also needs `Wiring`."""

    LAUNCH_LIMIT: int
    """The most bytes of briefing that a launch passes to the host."""

    UTILITIES: Set[str]
    """The host's subcommands that hold no conversation, and so need no memory."""

    def plan_launch(self, home: Home, name: str, briefing: str, arguments: Sequence[str]) -> Launch:
        """`name` is the same for all launches that may share a briefing, and is safe as a file name."""

    def briefings(self, home: Home) -> list[Path]:
        """The files in which launches have left their briefings."""


class Headless(Protocol):
    """The host's command as the model that distills. It reads the episode from standard input."""

    SESSION_VARIABLES: Set[str]
    """The variables that make the host take itself for a child of a running session."""

    SMALL_MODEL: str
    """The model that `init` offers, by a name that the host will go on knowing. If empty, the host's default."""

    def request(self, folder: Path, model: str, instructions: str, schema: str) -> Launch:
        """The command runs in `folder`, where it may keep files. An empty `model` means the host's default."""

    def answer(self, output: str) -> Answer:
        """Output of the wrong shape may simply raise."""


class Chats(Protocol):
    """The host serves chats, where others may speak, and not folders. Its events and its history name a `Chat`."""

    def settings_file(self, config: Config) -> Path: ...

    def installed_agents(self, home: Home) -> list[str]:
        """The host's agents that were given memory."""

    def examine(self, home: Home, config: Config) -> Iterable[Finding]:
        """What `doctor` says about the plugin."""
