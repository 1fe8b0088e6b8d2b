"""Markdown files as notes: a folder of them, an agent's workspace, or a host's own memory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lorebook import hosts
from lorebook.base import limits, times
from lorebook.base.files import read_text
from lorebook.base.values.turns import Turn
from lorebook.capture.importers.job import FileSample, Job
from lorebook.personas import generated_blocks
from lorebook.personas.notes import time_of

_RECLAW = re.compile(r"<!-- BEGIN RECLAW ([A-Z ]+) -->(?:(?!<!-- BEGIN RECLAW ).)*?<!-- END RECLAW \1 -->", re.DOTALL)


class Markdown:
    name = "markdown"

    def recognises(self, file: FileSample) -> bool:
        return file.path.suffix.lower() in (".md", ".markdown") and bool(file.head)

    def read(self, path: Path, job: Job) -> Iterator[int]:
        folder, now = _project_of(path), times.now()
        if path.stat().st_size > limits.NOTE_BYTES:
            warning = f"{path} is over {limits.NOTE_BYTES // 10**6} MB. Split it, and import the parts."
            job.tally.skip("oversized note", warning)
        elif folder and (skip_reason := job.router.skip_reason(Turn("", "", now, now, folder))):
            job.tally.skip(skip_reason)
        else:
            # What a tool generated between its markers is derived, and goes stale.
            text = _RECLAW.sub("", generated_blocks.user_text(read_text(path, lenient=True)))
            name = "/".join(Path(os.path.abspath(path)).parts[-3:])
            job.add_note(str(path.resolve()), name, text, time_of(path), job.place(folder))
        yield 0


def in_workspace(folder: Path) -> list[Path] | None:
    """The notes of an agent's workspace, Engram's domains among them. None for any other folder."""
    if not ((folder / "memory").is_dir() and (folder / "SOUL.md").is_file()):
        return None
    notes = [*folder.glob("memory/**/*.md"), *folder.glob("domains/**/*.md"), folder / "MEMORY.md", folder / "USER.md"]
    generated = {"dreaming", ".dreams", "imports"}
    return sorted(note for note in notes if note.is_file() and generated.isdisjoint(note.relative_to(folder).parts))


def _project_of(path: Path) -> str:
    """Some hosts keep a `memory` folder for each project."""
    folders = (parent for parent in path.absolute().parents if parent.name == "memory")
    projects = (host.history.project_of_memory(folder) for folder in folders for host in hosts.every("history"))
    return next(filter(None, projects), "")
