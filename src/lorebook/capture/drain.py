"""Moving the inbox into the log. A payload is the guarantee; its transcript completes it.

A record is deleted only after its turns are committed, and recording is idempotent, so any number of
processes may drain at once, and any of them may die.
"""

import json
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lorebook import hosts, trace
from lorebook.capture import inbox
from lorebook.capture.pauses import Policy
from lorebook.capture.recording import Place, observe, record, same_words
from lorebook.config import Config
from lorebook.memory.folders import branch_of
from lorebook.memory.projects import domains_of_folder
from lorebook.memory.store import Store
from lorebook.model.errors import NotFound
from lorebook.model.ids import derived_number
from lorebook.model.turns import Observation, Origin, Tally, Turn
from lorebook.redaction import clean


@dataclass(frozen=True)
class Payload:
    """An inbox record."""

    version: int
    time: int
    host: str
    persona: str | None
    session: str
    folder: str
    transcript: str
    turn: str
    prompt: str
    reply: str
    settled: bool


def drain(store: Store) -> None:
    sessions: dict[tuple[str, str], dict[str, Payload]] = defaultdict(dict)
    for path in inbox.waiting(store.home):
        try:
            payload = Payload(**json.loads(Path(path).read_bytes()))
            sessions[payload.host, payload.transcript or payload.session][path] = payload
        except FileNotFoundError:
            continue
        except (ValueError, TypeError) as error:
            _reject(store, [path], error)
    for payloads in sessions.values():
        try:
            _Session(store, list(payloads.values())).record()
        except (ValueError, TypeError, NotFound) as error:
            _reject(store, list(payloads), error)
            continue
        for path in payloads:
            Path(path).unlink(missing_ok=True)


def _reject(store: Store, paths: list[str], error: Exception) -> None:
    """Set aside what can never be read, so that it holds up nothing else."""
    trace.leave(store.home, "inbox", error)
    for path in paths:
        with suppress(FileNotFoundError):
            os.rename(path, f"{path}.rejected")


class _Session:
    """The waiting payloads of one session, oldest first."""

    def __init__(self, store: Store, payloads: list[Payload]) -> None:
        self._store = store
        self._payloads = payloads
        self._host = payloads[0].host
        self._reader = hosts.transcript_reader(self._host).Transcript
        self._path = Path(payloads[0].transcript)
        self._file = derived_number(str(self._path))
        self._policy = Policy(store)
        self._places: dict[tuple[str, str | None], Place] = {}

    def record(self) -> None:
        turns = self._read_transcript() if any(payload.settled for payload in self._payloads) else []
        seen: list[tuple[Observation, Place]] = []
        told: dict[str, Payload] = {}
        for payload in self._payloads:
            if turn := _turn_of(payload, turns):
                _complete(turn, payload)
                told[turn.id] = payload
            elif payload.prompt or payload.reply:
                seen += self._observe(_turn_from(payload), payload, from_hook=True)
        for turn in turns:
            seen += self._observe(turn, told.get(turn.id, self._payloads[-1]), from_hook=False)
        record(self._store, seen, Tally())
        if turns:
            self._store.database.run(
                "REPLACE INTO cursors VALUES (?, ?, ?)", self._file, turns[-1].id, turns[-1].offset
            )

    def _read_transcript(self) -> list[Turn]:
        """Read on from the last turn seen: a transcript can grow past 100 MB, and this runs after every turn."""
        if not self._path.is_file():
            return []
        try:
            for last, offset in self._store.database.rows(
                "SELECT turn, offset FROM cursors WHERE file = ?", self._file
            ):
                turns = self._reader(self._path).read(offset)
                replies = [payload for payload in self._payloads if payload.reply]
                if turns and turns[0].id == last and all(_turn_of(payload, turns) for payload in replies):
                    return turns
            return self._reader(self._path).read()
        except OSError as error:
            trace.leave(self._store.home, f"{self._host} transcript", error)
            return []

    def _observe(self, turn: Turn, payload: Payload, *, from_hook: bool) -> list[tuple[Observation, Place]]:
        turn.folder = turn.folder or payload.folder
        if self._policy.objection(turn.folder, turn.started, turn.ended):
            return []
        is_current = from_hook or turn.id == payload.turn or same_words("".join(turn.replies), payload.reply)
        if is_current and turn.folder:
            # Some hosts never record the branch, and some only once for a whole session.
            turn.branch = branch_of(turn.folder) or turn.branch
        place = self._place(self._reader.project_of(turn.folder, self._path), payload.persona)
        origin: Origin = "hook" if from_hook else "transcript"
        observations = observe(self._host, turn, origin, provisional=from_hook and not payload.turn)
        return [(observation, place._replace(live=is_current)) for observation in observations]

    def _place(self, folder: str, persona: str | None) -> Place:
        if (folder, persona) not in self._places:
            config = Config(self._store.home, folder)
            domain = domains_of_folder(self._store, folder, config["project"])[0]
            self._places[folder, persona] = Place(persona or config["default-persona"], domain)
        return self._places[folder, persona]


def _turn_of(payload: Payload, turns: list[Turn]) -> Turn | None:
    if payload.turn:
        return next((turn for turn in turns if turn.id == payload.turn), None)
    # With no turn id, the words have to say which turn is meant.
    for turn in reversed(turns):
        if payload.reply and same_words(clean("".join(turn.replies)), payload.reply):
            return turn
    latest = next((turn for turn in reversed(turns) if turn.started <= payload.time), None)
    if latest and payload.prompt and same_words(clean("".join(latest.prompts)), payload.prompt):
        return latest
    return None


def _complete(turn: Turn, payload: Payload) -> None:
    """A hook can fire before the host has written the end of the turn to its transcript."""
    if payload.prompt and not turn.prompts:
        turn.prompts.append(payload.prompt)
    written, told = "".join(clean("\n\n".join(turn.replies)).split()), "".join(payload.reply.split())
    if told not in written:
        turn.replies = [payload.reply] if told.startswith(written) else [*turn.replies, payload.reply]
        turn.ended = max(turn.ended, payload.time)


def _turn_from(payload: Payload) -> Turn:
    return Turn(
        payload.turn or f"{payload.session}@{payload.time}",
        payload.session,
        payload.time,
        payload.time,
        prompts=[payload.prompt] if payload.prompt else [],
        replies=[payload.reply] if payload.reply else [],
    )
