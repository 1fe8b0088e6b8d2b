"""The `history` capability: a host's own record of its conversations, in whatever form it keeps them."""

from collections.abc import Callable, Iterator, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from lorebook.base.jsonl import Row
from lorebook.base.settings import Config
from lorebook.base.values.chats import Chat
from lorebook.base.values.turns import Tally, Turn
from lorebook.hosts.host import Host


class ImportContext(NamedTuple):
    """What a reader may ask of an import. `is_captured` says whether the turn with an id is in the log already."""

    tally: Tally
    known_folders: Sequence[str]
    is_captured: Callable[[str], bool]


class TurnGroup(NamedTuple):
    """The turns of one session, or some turns of one chat."""

    turns: Sequence[Turn]
    chat: Chat | None = None


class History:
    """An empty history. A host overrides what it has, or builds on `TranscriptHistory`."""

    holds_many_sessions = False
    """Whether one file has every session, as a database does."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.hidden_folder = f".{host.name}"
        """The usual name of the host's own folder, which an import enters although it is hidden."""

    @property
    def description(self) -> str:
        """How an erasure names the host's copy, if `copies_of` finds no file."""
        return f"{self.host.title}'s transcript, if it has one"

    def folder(self, config: Config) -> Path | None:
        """Where the history is on this machine."""
        return None

    def files_in(self, folder: Path) -> list[Path] | None:
        """The conversations and the Markdown memory in the host's folder or a copy of it. None for another folder.

        The rest of that folder has settings and credentials, and must not be read.
        """
        return None

    def recognises(self, path: Path, head: bytes, rows: Sequence[Row]) -> bool:
        """Whether this host wrote a file, given its first bytes and, if it is JSON, its first objects."""
        return False

    def read(self, path: Path, context: ImportContext) -> Iterator[TurnGroup]:
        """Everything in a file that it recognises, for an import."""
        return iter(())

    def read_from(self, transcript: Path, offset: int) -> list[Turn]:
        """The turns from one's `offset` on, in the file that a hook has named."""
        return []

    def read_session(self, transcript: Path, session: str, offset: int) -> list[Turn]:
        """The same, for a host that `holds_many_sessions` in one file. Raises `OSError` if it cannot be read."""
        return self.read_from(transcript, offset)

    def project_of(self, folder: str, transcript: Path) -> str:
        """The folder that decides the domain of a session now working in `folder`."""
        return folder

    def project_of_memory(self, folder: Path) -> str | None:
        """The project that a folder of Markdown is about, if it is this host's own memory."""
        return None

    def copies_of(self, sessions: Set[str]) -> list[Path]:
        """The files in which the host still has these sessions."""
        return []
