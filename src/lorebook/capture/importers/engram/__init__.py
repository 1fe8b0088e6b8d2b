"""A workspace of Engram, the memory skill for OpenClaw: its notes, its knowledge graph and its domains."""

from collections.abc import Iterator
from pathlib import Path

from lorebook.capture.importers.engram import access, graph, notes, rules
from lorebook.capture.importers.engram.workspace import Workspace, is_workspace
from lorebook.capture.importers.folders import count_unread
from lorebook.capture.importers.job import FileSample, Job


class Engram:
    name = "engram"

    def recognises(self, file: FileSample) -> bool:
        return is_workspace(file.path)

    def read(self, path: Path, job: Job) -> Iterator[int]:
        workspace, read = Workspace(path, job), set[Path]()
        for reader in (graph.read, rules.read):
            read.update(reader(workspace, job))
            yield 0
        notes.read(workspace, job, without=read)
        job.flush()
        count_unread(path, ("engram.json", *notes.PLACES), job.tally)
        job.personas.add(workspace.persona)
        if (job.tally.notes or job.tally.entries) and (advice := workspace.persona_advice()):
            job.tally.warn(advice)
        if not job.domain:
            access.suggest(workspace, job)
