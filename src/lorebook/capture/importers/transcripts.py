"""Back-fill from the hosts' own transcripts."""

from collections.abc import Iterator
from pathlib import Path

from lorebook import hosts
from lorebook.capture.importers.job import Job, Sniffed
from lorebook.capture.recording import observe


class Transcripts:
    def __init__(self, host: str) -> None:
        self.name = host
        self._reader = hosts.transcript_reader(host).Transcript

    def recognises(self, file: Sniffed) -> bool:
        return any(map(self._reader.recognises, file.rows))

    def read(self, path: Path, job: Job) -> Iterator[int]:
        reader = self._reader(path, job.placer.known_folders())
        turns = reader.read()
        count = sum(bool(turn.prompts) + bool(turn.replies) for turn in turns)
        for turn in turns if job.is_long_enough(count) else ():
            observations = list(observe(self.name, turn, "transcript"))
            if objection := job.placer.objection(turn):
                job.tally.skip(objection, count=len(observations))
                continue
            if not (turn.folder or job.domain):
                job.tally.warn(f"Some {self.name} transcripts name no known folder, and went to the personal domain.")
            place = job.place(turn.project or turn.folder)
            for observation in observations:
                job.add(observation, place)
            yield turn.offset
        if reader.skipped:
            job.tally.skip("torn or unknown line", count=reader.skipped)
