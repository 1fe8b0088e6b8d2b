"""Markdown files as notes: a folder of them, an agent's workspace, or a host's own memory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lorebook import hosts
from lorebook.base import limits, times
from lorebook.base.files import read_text
from lorebook.base.values.items import PERSONA_FILES, PROFILE_FILES
from lorebook.base.values.turns import Tally, Turn
from lorebook.capture.importers.folders import count_unread
from lorebook.capture.importers.job import FileSample, Job
from lorebook.personas import generated_blocks
from lorebook.personas.notes import time_of

SUFFIXES = (".md", ".markdown")

_DAILY_NOTES = "memory/????-??-??*.md"
_RECLAW = re.compile(r"<!-- BEGIN RECLAW ([A-Z ]+) -->(?:(?!<!-- BEGIN RECLAW ).)*?<!-- END RECLAW \1 -->", re.DOTALL)


class Markdown:
    name = "markdown"

    def recognises(self, file: FileSample) -> bool:
        return file.path.suffix.lower() in SUFFIXES and bool(file.head)

    def read(self, path: Path, job: Job) -> Iterator[int]:
        folder, now = _project_of(path), times.now()
        if folder and (skip_reason := job.router.skip_reason(Turn("", "", now, now, folder))):
            job.tally.skip(skip_reason)
        elif (text := text_of(path, job)) is not None:
            name = "/".join(Path(os.path.abspath(path)).parts[-3:])
            job.add_note(str(path.resolve()), name, text, time_of(path), job.place(folder))
        yield 0


def text_of(path: Path, job: Job) -> str | None:
    """What is worth keeping of a Markdown file. None if it is skipped, which is counted."""
    try:
        if path.stat().st_size <= limits.NOTE_BYTES:
            # What a tool generated between its markers is derived, and goes stale.
            return _RECLAW.sub("", generated_blocks.user_text(read_text(path, lenient=True)))
        warning = f"{path} is over {limits.NOTE_BYTES // 10**6} MB. Split it, and import the parts."
        job.tally.skip("oversized note", warning)
    except OSError as error:
        job.tally.skip("unreadable file", f"{path} cannot be read: {error.strerror}.")
    return None


def in_workspace(folder: Path, tally: Tally) -> list[Path] | None:
    """The notes of an agent's workspace. None for any other folder."""
    signs = [*((folder / name).is_file() for name in (*PERSONA_FILES, *PROFILE_FILES)), any(folder.glob(_DAILY_NOTES))]
    if not ((folder / "memory").is_dir() and (folder / "SOUL.md").is_file() and sum(signs) > 1):
        return None
    count_unread(folder, ("memory", "domains", *PROFILE_FILES), tally)
    notes = [*folder.glob("memory/**/*.md"), *folder.glob("domains/**/*.md"), folder / "MEMORY.md", folder / "USER.md"]
    generated = {"dreaming", ".dreams", "imports"}
    return sorted(note for note in notes if note.is_file() and generated.isdisjoint(note.relative_to(folder).parts))


def _project_of(path: Path) -> str:
    """Some hosts keep a `memory` folder for each project."""
    folders = (parent for parent in path.absolute().parents if parent.name == "memory")
    projects = (host.history.project_of_memory(folder) for folder in folders for host in hosts.every("history"))
    return next(filter(None, projects), "")
