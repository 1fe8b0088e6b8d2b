"""Carrying out planned changes, with a receipt by which an installation can be undone byte for byte."""

import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from lorebook.base import system
from lorebook.base.errors import Unavailable
from lorebook.base.files import write_atomically
from lorebook.base.home import Home
from lorebook.hosts import settings_files
from lorebook.hosts.contracts import Change


def pending(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if change.content != _content(change.path)]


def require_writable(changes: Iterable[Change]) -> None:
    """Fail before the first write rather than between two."""
    for change in changes:
        folder = next(parent for parent in change.path.resolve().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise Unavailable(f"Cannot write {change.path}. Make {folder} a writable folder and try again.")


def back_up(home: Home, host: str, changes: Iterable[Change]) -> Path | None:
    """Copy the files that exist into a new folder, if there are any."""
    existing = [change.path for change in changes if change.path.exists()]
    if not existing:
        return None
    folder = Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y%m%d-%H%M%S}-", dir=home.folder("backups", host)))
    for path in existing:
        write_atomically(folder / path.name, path.read_bytes())
    return folder


def apply(changes: Iterable[Change]) -> None:
    for change in changes:
        # A symlink is the user's own, so it stays and its target changes.
        path = change.path.resolve()
        if change.content is None:
            system.remove(path)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, change.content)


class Receipt:
    """The folders that were made for a host, and for each file what we wrote and where its original lies."""

    def __init__(self, home: Home, host: str) -> None:
        self._home = home
        self._path = Path(home.path("backups", host, "receipt.json"))
        saved = settings_files.read(self._path)
        self._files: dict[str, dict[str, str | None]] = saved.get("files", {})
        self._folders: set[str] = set(saved.get("folders", ()))

    def note_folders(self, changes: Iterable[Change]) -> None:
        self._folders |= {str(parent) for change in changes for parent in change.path.parents if not parent.exists()}

    def note_files(self, changes: Iterable[Change], backup: Path | None, wired: Sequence[Path]) -> None:
        """`wired` names the files that already hold entries of ours, and so are no originals."""
        for change in changes:
            path = change.path
            if path not in wired:
                original = str(backup / path.name) if backup and path.exists() else None
            elif self._is_as_written(path):
                original = self._files[str(path)]["original"]
            else:
                self._files.pop(str(path), None)
                continue
            self._files[str(path)] = {"original": original, "written": _digest(change.content)}

    def restoring(self, removal: Change) -> Change:
        """Go back to the original if the file is as we left it; otherwise remove only our entries."""
        if not self._is_as_written(removal.path):
            return removal
        original = self._files[str(removal.path)]["original"]
        if original is None:
            return replace(removal, content=None)
        content = _content(Path(original))
        return removal if content is None else replace(removal, content=content)

    def save(self) -> None:
        content = json.dumps({"files": self._files, "folders": sorted(self._folders)}, indent=2)
        self._home.folder("backups")
        apply(pending([Change(self._path, content.encode(), "the receipt")]))

    def close(self) -> None:
        """Remove the folders that we made, unless they have gained other files, and then the receipt."""
        for folder in sorted(self._folders, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)
        system.remove(self._path)

    def _is_as_written(self, path: Path) -> bool:
        return str(path) in self._files and self._files[str(path)]["written"] == _digest(_content(path))


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _digest(content: bytes | None) -> str:
    return sha256(content or b"").hexdigest()
