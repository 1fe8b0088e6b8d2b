"""Moving the inbox into the log. A hook's payload is always recorded, and its transcript completes it.

A record is deleted only after its turns are committed, and recording is idempotent, so any number of
processes may drain at once, and any of them may die.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lorebook import hosts
from lorebook.base import failure_log, system, times
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.files import read_bytes
from lorebook.base.ids import derived_number
from lorebook.base.values.chats import Chat
from lorebook.base.values.turns import Action, Observation, Origin, Tally, Turn
from lorebook.capture import inbox
from lorebook.capture.action_recording import HostTurn, looks_back, record_actions, within_setting
from lorebook.capture.recording import as_in_hook, message_ids, observe, record, same_words
from lorebook.capture.routing import Place, Router
from lorebook.store import file_cache, session_cache
from lorebook.store.memory.project_keys import branch_of
from lorebook.store.store import Store

_MAX_UNDEFERRED_BYTES = 2_000_000
"""Bytes of transcript that can be read while a host waits."""
_RECENT_MS = 10_000
_TURNS_TO_WAIT = 10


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
    chat: dict[str, Any] | None = None
    actions: Sequence[dict[str, Any]] = ()
    """The fields of each `Action`, from a host that has no transcript to read them from."""


def ingest(store: Store, *, defer_large: bool = False) -> None:
    """In a `defer_large`, a long transcript is left for later, with its records, and only the payloads are logged."""
    waiting: dict[tuple[str, str, str], dict[str, Payload]] = defaultdict(dict)
    for path in inbox.waiting(store.home):
        try:
            payload = Payload(**json.loads(read_bytes(path)))
            waiting[payload.host, payload.transcript, payload.session][path] = payload
        except FileNotFoundError:
            continue
        except (ValueError, TypeError) as error:
            _reject(store, [path], error)
    router = Router(store)
    for payloads in waiting.values():
        try:
            records = list(payloads.values())
            if (
                _record_chat(store, router, records)
                if records[0].chat
                else _Session(store, router, records).record(defer_large)
            ):
                for path in payloads:
                    system.remove(path)
        except InvalidInput as error:
            # One project's settings are wrong. Its turns wait until they are corrected, and the others go on.
            failure_log.record(store.home, "inbox", error)
        except (ValueError, TypeError, NotFound) as error:
            _reject(store, list(payloads), error)


def _reject(store: Store, paths: list[str], error: Exception) -> None:
    """Set aside what can never be read, so that it holds up nothing else."""
    failure_log.record(store.home, "inbox", error)
    for path in paths:
        with suppress(FileNotFoundError):
            system.replace(path, f"{path}.rejected")


def _record_chat(store: Store, router: Router, payloads: list[Payload]) -> bool:
    """A chat's payload holds the whole turn. One session can hold several chats."""
    seen: list[tuple[Observation, Place]] = []
    kept: list[HostTurn] = []
    for payload in payloads:
        chat, turn = Chat.of(payload.chat or {}), _turn_from(payload)
        turn.speaker = chat.speaker or (chat.sender if chat.kind in ("group", "topic") else "")
        if (place := router.place_chat(chat)) and not router.skip_reason(turn, live=True):
            kept.append(HostTurn(payload.host, turn := within_setting(turn, router.action_capture(""), Tally())))
            seen += ((message, place._replace(live=True)) for message in observe(payload.host, turn, "hook"))
    record(store, seen, Tally())
    record_actions(store, kept, Tally())
    return True


class _Session:
    """The waiting payloads of one session, oldest first."""

    def __init__(self, store: Store, router: Router, payloads: list[Payload]) -> None:
        self._store = store
        self._router = router
        self._payloads = payloads
        self._host = payloads[0].host
        self._history = hosts.get(self._host).history
        self._path = Path(payloads[0].transcript)
        self._kept: list[HostTurn] = []
        self._file = derived_number(str(self._path), *[payloads[0].session] * self._history.holds_many_sessions)

    def record(self, defer_large: bool) -> bool:
        """Log the turns, and say whether the payloads are now done with."""
        turns = self._read_transcript(defer_large)
        seen: list[tuple[Observation, Place]] = []
        reported: dict[str, Payload] = {}
        for payload in self._payloads:
            turn = _turn_of(payload, turns or [])
            # A turn that may lie in a pause is left out, but the hook knows that its own words did not.
            if turn and not (turn.possible_times and self._router.skip_reason(turn)):
                _complete(turn, payload)
                reported[turn.id] = payload
            elif payload.prompt or payload.reply:
                seen += self._observe(_turn_from(payload), payload, "hook", live=True)
        if read := [(turn.offset, id) for turn in turns or [] for id in message_ids(self._host, turn)]:
            file_cache.note_messages(self._store, self._file, read)
        for turn in turns or []:
            seen += self._observe(
                turn, reported.get(turn.id, self._payloads[-1]), "transcript", live=turn.id in reported
            )
        record(self._store, seen, Tally())
        record_actions(self._store, self._kept, Tally())
        for payload in self._payloads:
            if payload.settled and not payload.turn and not payload.reply:
                session_cache.record_end(self._store, payload.session, payload.time)
        if turns:
            # A command that is still running is reported in a later turn, and has to be read again with that.
            running = (turn for turn in turns[-_TURNS_TO_WAIT:] if _has_running_command(turn))
            first_open = next(running, turns[-1])
            file_cache.set_cursor(self._store, self._file, first_open.id, first_open.offset)
        return turns is not None

    def _read_transcript(self, defer_large: bool) -> list[Turn] | None:
        """Read on from the last turn seen: a transcript can grow past 100 MB, and this runs after every turn."""
        cursor = file_cache.cursor(self._store, self._file)
        replies = [payload for payload in self._payloads if payload.reply]
        try:
            if not (any(payload.settled for payload in self._payloads) and self._path.is_file()):
                return []
            for last, offset in (*cursor, (None, 0)):
                if defer_large and self._path.stat().st_size - offset > _MAX_UNDEFERRED_BYTES:
                    return None
                turns = self._history.read_session(self._path, self._payloads[0].session, offset)
                is_in_step = bool(turns) and turns[0].id == last
                if not offset or (is_in_step and all(_turn_of(payload, turns) for payload in replies)):
                    return turns
        except OSError as error:
            failure_log.record(self._store.home, f"{self._host} transcript", error)
        return []

    def _observe(self, turn: Turn, payload: Payload, origin: Origin, *, live: bool) -> list[tuple[Observation, Place]]:
        turn.folder = turn.folder or payload.folder
        turn.project = turn.project or self._history.project_of(turn.folder, self._path)
        if self._router.skip_reason(turn, live=live):
            return []
        if live and turn.folder and (not turn.branch or times.now() - payload.time < _RECENT_MS):
            # Some hosts never record the branch, and some only once for a whole session.
            turn.branch = branch_of(turn.folder) or turn.branch
        persona = payload.persona or session_cache.persona_of(self._store, payload.session)
        place = self._router.place(turn.project, persona, turn.remote)._replace(live=live)
        turn = within_setting(turn, self._router.action_capture(turn.project, turn.remote), Tally())
        so_far = file_cache.messages_through(self._store, self._file, turn.offset) if looks_back(turn) else ()
        self._kept.append(HostTurn(self._host, turn, so_far))
        provisional = origin == "hook" and not payload.turn
        return [(observation, place) for observation in observe(self._host, turn, origin, provisional=provisional)]


def _has_running_command(turn: Turn) -> bool:
    return any(action.status == "unknown" for action in turn.actions.values())


def _turn_of(payload: Payload, turns: list[Turn]) -> Turn | None:
    if payload.turn:
        return next((turn for turn in turns if turn.id == payload.turn), None)
    if not (payload.prompt or payload.reply):
        return None

    # With no turn id, the words have to say which turn is meant. People do repeat themselves.
    def agreement(turn: Turn) -> tuple[bool, bool]:
        prompt, reply = as_in_hook(turn, "user"), as_in_hook(turn, "assistant")
        return same_words(prompt, payload.prompt), same_words(reply, payload.reply)

    earlier = [turn for turn in turns if turn.started <= payload.time]
    if earlier:
        same_prompt, same_reply = agreement(earlier[-1])
        # A custom command reaches the hook expanded, and the transcript as it was typed.
        if same_prompt or (same_reply and payload.time - earlier[-1].ended < _RECENT_MS / 5):
            return earlier[-1]
    # A hook that reports only the prompt runs before the host has written its turn.
    later = (turn for turn in turns if max(turn.possible_times or [turn.started]) > payload.time and not payload.reply)
    reported = next((turn for turn in later if agreement(turn)[0]), None)
    return reported or next((turn for turn in reversed(turns) if all(agreement(turn))), None)


def _complete(turn: Turn, payload: Payload) -> None:
    """A hook can fire before the host has written the end of the turn to its transcript."""
    if payload.prompt and not turn.prompts:
        turn.prompts.append(payload.prompt)
    written, reply = "".join("".join(turn.replies).split()), "".join(payload.reply.split())
    # A payload with a turn id holds the last part of the reply, and one without holds all of it.
    if reply not in written and (payload.turn or reply.startswith(written)):
        turn.replies = [*turn.replies, payload.reply] if payload.turn else [payload.reply]
        turn.ended = max(turn.ended, payload.time)


def _turn_from(payload: Payload) -> Turn:
    return Turn(
        payload.turn or f"{payload.session}@{payload.time}",
        payload.session,
        payload.time,
        payload.time,
        prompts=[payload.prompt] if payload.prompt else [],
        replies=[payload.reply] if payload.reply else [],
        actions={fields["key"]: Action(**fields) for fields in payload.actions},
    )
