"""A persona and an agent's workspace, and the record of what was done to their files."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from lorebook.base import system
from lorebook.base.files import write_text
from lorebook.base.home import Home
from lorebook.personas.edits import overwrite


@dataclass
class Pair:
    """`changed` and `deleted` are files on either side; in a dry run, those that would be."""

    persona: str
    agent: str
    folder: Path
    workspace: Path
    dry_run: bool
    changed: list[Path] = field(default_factory=list)
    deleted: list[Path] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def write(self, file: Path, text: str) -> None:
        """A file that exists keeps its encoding and its line ends."""
        self.changed.append(file)
        if not self.dry_run:
            (overwrite if file.exists() else write_text)(file, text)

    def keep_copy(self, home: Home, file: Path) -> None:
        if not self.dry_run and file.is_file():
            shutil.copy(file, home.in_trash(file.name))

    def delete(self, home: Home, file: Path, *, keeps_copy: bool = True) -> None:
        self.deleted.append(file)
        if keeps_copy:
            self.keep_copy(home, file)
        if not self.dry_run:
            system.remove(file)
