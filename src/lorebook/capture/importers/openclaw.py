"""Back-fill from OpenClaw's stored sessions, each turn into the domain of its chat."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lorebook.base.jsonl import WRONG_SHAPE
from lorebook.capture.importers.job import SQLITE, ZSTANDARD, Job, Sniffed
from lorebook.capture.recording import message_id, observe
from lorebook.hosts import OPENCLAW
from lorebook.hosts.openclaw import history


class OpenClaw:
    name = OPENCLAW

    def recognises(self, file: Sniffed) -> bool:
        if file.head.startswith(SQLITE):
            with suppress(UnicodeDecodeError):
                return history.is_store(file.path)
        is_archive = file.head.startswith(ZSTANDARD) and ".jsonl." in file.path.name
        return is_archive or any(row.get("type") == "session" and {"id", "cwd"} <= row.keys() for row in file.rows[:1])

    def read(self, path: Path, job: Job) -> Iterator[int]:
        try:
            yield from self._read(path, job)
        except WRONG_SHAPE:
            job.tally.skip("invalid line", f"{path} is damaged, and was read only in part.")

    def _read(self, path: Path, job: Job) -> Iterator[int]:
        def is_captured(turn: str) -> bool:
            return job.stored_text(message_id(self.name, turn, "user")) is not None

        for chat, turn in history.turns(path, job.tally, is_captured):
            observations = list(observe(self.name, turn, "transcript"))
            if objection := job.placer.objection(turn):
                job.tally.skip(objection, count=len(observations))
            elif place := job.placer.place_chat(chat, job.persona):
                for observation in observations:
                    job.add(observation, place._replace(domain=job.domain or place.domain))
            yield 0
