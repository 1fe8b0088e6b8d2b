"""Back-fill from the hosts' own histories."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lorebook.base.jsonl import WRONG_SHAPE
from lorebook.base.values.chats import Chat
from lorebook.base.values.turns import Turn
from lorebook.capture.action_recording import HostTurn, looks_back, within_setting
from lorebook.capture.importers.job import FileSample, Job
from lorebook.capture.recording import message_id, message_ids, observe
from lorebook.capture.routing import Place
from lorebook.hosts.history import ImportContext
from lorebook.hosts.host import Host


class HostHistory:
    def __init__(self, host: Host) -> None:
        self.name = host.name
        self._history = host.history

    def recognises(self, file: FileSample) -> bool:
        return self._history.recognises(file.path, file.head, file.rows)

    def read(self, path: Path, job: Job) -> Iterator[int]:
        def is_captured(turn: str) -> bool:
            return job.stored(message_id(self.name, turn, "user")) is not None

        context = ImportContext(job.tally, job.router.known_folders(), is_captured)
        try:
            for turns, chat in self._history.read(path, context):
                if chat or job.is_long_enough(sum(bool(turn.prompts) + bool(turn.replies) for turn in turns)):
                    so_far: list[str] = []
                    for turn in turns:
                        so_far += message_ids(self.name, turn)
                        self._add(turn, chat, job, tuple(so_far if looks_back(turn) else ()))
                        yield turn.offset
        except WRONG_SHAPE:
            job.tally.skip("invalid line", f"{path} is damaged, and was read only in part.")

    def _add(self, turn: Turn, chat: Chat | None, job: Job, so_far: Sequence[str]) -> None:
        if reason := job.router.skip_reason(turn):
            job.tally.skip(reason, count=bool(turn.prompts) + bool(turn.replies))
        elif place := self._place(turn, chat, job):
            turn = within_setting(turn, job.router.action_capture(turn.project or turn.folder, turn.remote), job.tally)
            for observation in observe(self.name, turn, "transcript"):
                job.add(observation, place)
            if turn.prompts or turn.replies:
                job.add_actions(HostTurn(self.name, turn, so_far))
            else:
                job.tally.left_out["action of a turn in which nothing was said"] += len(turn.actions)

    def _place(self, turn: Turn, chat: Chat | None, job: Job) -> Place | None:
        if chat:
            place = job.router.place_chat(chat, job.persona)
            return place and place._replace(domain=job.domain or place.domain)
        if not (turn.folder or turn.remote or job.domain):
            job.tally.warn(f"Some {self.name} transcripts name no known folder, and went to the personal domain.")
        return job.place(turn.project or turn.folder, remote=turn.remote)
