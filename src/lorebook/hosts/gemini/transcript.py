"""Gemini CLI's sessions. The file is an edit log; its removals are ignored, because they drop real turns."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from lorebook.base.files import read_text
from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.hosts.gemini.hook import typed
from lorebook.hosts.transcripts import TranscriptHistory, TurnReader, UnknownRow


class Transcript(TurnReader):
    has_header = True

    def __init__(self, path: Path, known_folders: Sequence[str] = ()) -> None:
        super().__init__(path, known_folders)
        self._session = path.stem
        self._folder = ""
        self._is_subagent = False
        self._is_replaying = False
        self._taken: set[str] = set()

    @staticmethod
    def recognises(row: Row) -> bool:
        return ("sessionId" in row and "projectHash" in row) or "$set" in row

    def take(self, row: Row) -> None:
        match row:
            case {"sessionId": session}:
                self._session, self._is_subagent = session, row.get("kind") == "subagent"
                self._folder = _project_root(self.path.parent.parent, row.get("projectHash"), self.known_folders)
                # Older versions saved a session as one document.
                for message in row.get("messages", ()):
                    self.take(message)
            case {"$patch": _} | {"$set": {"messages": _}}:
                self._is_replaying = False
            case _ if self._is_subagent or self._is_replaying:
                pass
            case {"type": "user"}:
                self._take_user(row)
            case {"type": "gemini"}:
                self._take_reply(row)
            case {"$set": _} | {"$rewindTo": _} | {"type": "info" | "warning" | "error"}:
                pass
            case _:
                raise UnknownRow

    def _take_user(self, row: Row) -> None:
        text = typed(_text(row.get("displayContent") or row["content"]))
        if text.startswith("<state_snapshot>"):
            # Compression writes recent turns again under new ids, up to the next patch.
            self._is_replaying = True
        elif text and row["id"] not in self._taken:
            self._taken.add(row["id"])
            self.begin(row["id"], row, self._session, self._folder)
            self.prompt(text, row)

    def _take_reply(self, row: Row) -> None:
        # A message is written again each time that one of its tool calls makes progress.
        text = _text(row["content"])
        if text.strip() and row["id"] not in self._taken:
            self._taken.add(row["id"])
            self.reply(text, row)
        for call in row.get("toolCalls", ()):
            self.touch(call["args"].get("file_path") or call["args"].get("absolute_path"))


class History(TranscriptHistory):
    reader = Transcript
    subfolder = "tmp"

    def project_of_memory(self, folder: Path) -> str | None:
        root = folder.parent / ".project_root"
        return read_text(root, lenient=True).strip() if root.is_file() else None


def _text(content: str | list[Row]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if "text" in part and not part.get("thought"))


def _project_root(store: Path, project_hash: object, known_folders: Sequence[str]) -> str:
    """A session names its project only by a hash. The path is beside it, or else has to be guessed."""
    with suppress(OSError):
        return os.fsdecode((store / ".project_root").read_bytes()).strip()
    folders = list(known_folders)
    with suppress(OSError, *WRONG_SHAPE):
        folders += json.loads((store.parent.parent / "projects.json").read_bytes())["projects"]
    return next((folder for folder in folders if sha256(os.fsencode(folder)).hexdigest() == project_hash), "")
