"""OpenClaw's stored sessions: the SQLite store, its archives, and the JSON Lines of older versions."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from lorebook.base import compressed, limits
from lorebook.base.errors import InvalidInput
from lorebook.base.files import read_text
from lorebook.base.jsonl import ZSTANDARD, JsonLines, Row
from lorebook.base.settings import Config
from lorebook.base.times import parse_time
from lorebook.base.values.chats import Chat
from lorebook.base.values.turns import Action, Tally, Turn
from lorebook.hosts import history
from lorebook.hosts.history import ImportContext, TurnGroup
from lorebook.hosts.openclaw import messages
from lorebook.hosts.openclaw.client import OpenClaw
from lorebook.hosts.openclaw.tool_calls import ToolCalls
from lorebook.store.database import foreign_columns, foreign_database

STORE = "openclaw-agent.sqlite"
_TABLES = ("transcript_events", "session_windows", "session_transcript_archives", "session_transcript_cold_archives")
"""The store holds credentials too, in other tables."""


class _Session(NamedTuple):
    """`key` is empty where it was not kept. `channel` is a guess, for messages that do not name theirs."""

    id: str
    key: str
    agent: str
    channel: str = ""


class History(history.History):
    description = "OpenClaw's own sessions, and whatever was synced to its workspace"

    def folder(self, config: Config) -> Path:
        return OpenClaw(config).folder

    def files_in(self, folder: Path) -> list[Path] | None:
        stores, logs = list(folder.glob(f"agents/*/agent/{STORE}")), list(folder.glob("agents/*/sessions/*.jsonl*"))
        # Any project may keep `agents/NAME/sessions/`, so that alone does not make a folder OpenClaw's.
        is_own = stores or folder.name.startswith(self.hidden_folder) or (folder / "openclaw.json").is_file()
        return sorted([*stores, *logs]) or None if is_own or any(map(self._is_session, logs)) else None

    def _is_session(self, file: Path) -> bool:
        with suppress(OSError, InvalidInput), file.open("rb") as opened:
            head = opened.read(len(ZSTANDARD))
            return self.recognises(file, head, []) or self.recognises(file, head, list(islice(JsonLines(file), 1)))
        return False

    def recognises(self, path: Path, head: bytes, rows: Sequence[Row]) -> bool:
        if head.startswith(b"SQLite format 3\0"):
            with suppress(UnicodeDecodeError):
                return is_store(path)
        is_archive = head.startswith(ZSTANDARD) and ".jsonl." in path.name
        return is_archive or any(row.get("type") == "session" and {"id", "cwd"} <= row.keys() for row in rows[:1])

    def read(self, path: Path, context: ImportContext) -> Iterator[TurnGroup]:
        """What people said and were answered. Heartbeats, cron jobs and subagents are counted and left out."""
        tally = context.tally
        for session, events in _sessions_in_store(path, tally) if is_store(path) else [_session_in_file(path, tally)]:
            for prompt, run in _runs(events):
                try:
                    if found := _turn(session, prompt, run):
                        chat, turn = found
                        # A hook gets a queued message without its key, so the turn may be stored under another id.
                        keyless = messages.turn_id(session.agent, session.id, {}, run)
                        turn.id = keyless if context.is_captured(keyless) else turn.id
                        turn.actions = _actions(run, tally)
                        yield TurnGroup([turn], chat)
                    else:
                        tally.skip("said by OpenClaw itself, a cron job or a subagent")
                except (AttributeError, LookupError, TypeError, ValueError):
                    tally.skip("torn or unknown line")


def is_store(path: Path) -> bool:
    with suppress(InvalidInput):
        return {"transcript_events", "session_windows"} <= foreign_columns(path, _TABLES).keys()
    return False


def session_keys(folder: Path, agent: str) -> list[str]:
    keys = list(_index(folder / "agents" / agent / "sessions"))
    if is_store(store := folder / "agents" / agent / "agent" / STORE):
        with foreign_database(store, _TABLES) as database:
            keys += (key for (key,) in database.execute("SELECT DISTINCT session_key FROM session_windows"))
    return keys


def _sessions_in_store(path: Path, tally: Tally) -> Iterator[tuple[_Session, Iterable[Row]]]:
    columns = foreign_columns(path, _TABLES)
    packed = "event_zstd" if "event_zstd" in columns["transcript_events"] else "NULL"
    with foreign_database(path, _TABLES) as database:
        rows: Iterable[Any] = database.execute(
            f"SELECT session_id, session_key, event_json, {packed} FROM transcript_events "
            "JOIN session_windows USING (session_id) ORDER BY session_id, seq"
        )
        for (session, key), events in groupby(rows, lambda row: row[:2]):
            yield (
                _session(session, key, path),
                (event for *_, text, data in events for event in _events(text or data, tally)),
            )
        if "session_transcript_archives" in columns:
            rows = database.execute("SELECT session_id, session_key, archive_blob FROM session_transcript_archives")
            yield from ((_session(session, key, path), _events(data, tally)) for session, key, data in rows)
        if _TABLES[-1] in columns and database.execute(f"SELECT count(*) FROM {_TABLES[-1]}").get:
            tally.warn("OpenClaw has moved some sessions to cold storage, which is not read. Restore them there first.")


def _session_in_file(path: Path, tally: Tally) -> tuple[_Session, Iterable[Row]]:
    lines = JsonLines(path)
    events = list(_events(path.read_bytes(), tally) if path.suffix == ".zst" else lines)
    if lines.broken:
        tally.skip("torn or unknown line", count=len(lines.broken))
    id, index = str(events[0].get("id")) if events else "", _index(path.parent)
    key = next((key for key, entry in index.items() if entry.get("sessionId") == id), "")
    # A session that was reset is no longer listed, but its group may be.
    places = (messages.older_place(messages.unwrapped(_text(event))[1]) for event in events if not key)
    place = next(filter(None, places), None)
    key = key or next((key for key in index if key.endswith(f":group:{place}")), "")
    surfaces = {(entry.get("origin") or {}).get("surface") for name, entry in index.items() if not key or name == key}
    channel = str(next(iter(surfaces))) if len(surfaces := surfaces - {None, messages.WEB}) == 1 else ""
    return _session(id, key, path)._replace(channel=channel), events


def _runs(events: Iterable[Row]) -> Iterator[tuple[Row, list[Row]]]:
    """Each user's event, with the messages of the run that answered it."""
    prompt: Row | None = None
    run: list[Row] = []
    for event in events:
        if isinstance(message := event.get("message"), dict):
            if message.get("role") == "user":
                if prompt:
                    yield prompt, run
                prompt, run = event, []
            elif not str((message.get("__openclaw") or {}).get("runId")).startswith("announce:"):
                run.append(message)
    if prompt:
        yield prompt, run


def _turn(session: _Session, event: Row, run: list[Row]) -> tuple[Chat, Turn] | None:
    message = event["message"]
    words, facts = messages.unwrapped(messages.text_of(message))
    about = message.get("__openclaw") or {}
    if transport := about.get("transport"):
        channel, sender, speaker = transport["channel"], str(about.get("senderId") or ""), about.get("senderName")
        place = sender if _is_direct(about) else transport.get("conversationRef") or "unknown"
    else:
        sender, speaker, place = str(facts.get("sender_id") or ""), facts.get("sender"), messages.older_place(facts)
        # A stranger whose channel is unknown must not pass for the owner at the command line.
        channel = (
            session.channel or "unknown" if facts or (about.get("senderId") and not about.get("senderIsOwner")) else ""
        )
        place = place or "unknown"
    chat = messages.chat_of(session.key or f"agent:{session.agent}:main", session.agent, channel, sender, place)
    if not chat or chat["kind"] in ("cron", "subagent") or not messages.is_from_a_person(message, words):
        return None
    if words.startswith("Read HEARTBEAT.md") and not (about or facts):
        return None  # Older versions mark a heartbeat by nothing else.
    started = parse_time(event.get("timestamp") or message["timestamp"])
    ended = max([started, *(parse_time(said["timestamp"]) for said in run if said.get("timestamp"))])
    turn = Turn(
        messages.turn_id(session.agent, session.id, message, run),
        session.id,
        started,
        ended,
        speaker=str(speaker or ""),
    )
    turn.prompts, turn.replies = list(filter(None, [words])), list(filter(None, [messages.reply_in(run)]))
    return Chat.of(chat), turn


def _actions(run: list[Row], tally: Tally) -> dict[str, Action]:
    calls = ToolCalls(run, tally.left_out)
    actions = calls.read()
    if calls.skipped:
        tally.skip("torn or unknown line", count=calls.skipped)
    return actions


def _is_direct(about: Row) -> bool:
    """The store names a chat only by a hash, which for a DM can be worked out from its sender."""
    transport, account = about["transport"], (about.get("senderIdentity") or {}).get("accountId", "default")
    parts = [transport["channel"], account, "direct", about.get("senderId"), "", transport.get("threadId", "")]
    digest = sha256(json.dumps(parts, separators=(",", ":"), ensure_ascii=False).encode()).hexdigest()
    return bool(transport.get("conversationRef") == f"conv_{digest[:32]}")


def _session(id: str, key: str, path: Path) -> _Session:
    folder = path.absolute().parent.parent
    in_path = folder.name if folder.parent.name == "agents" else "main"
    return _Session(id, key, key.split(":")[1] if key.startswith("agent:") else in_path)


def _events(data: str | bytes | None, tally: Tally) -> Iterator[Row]:
    if isinstance(data, bytes) and data.startswith(ZSTANDARD):
        try:
            data = compressed.unpack(data, limits.JSON_FILE_BYTES)
        except EOFError:
            data = b"torn"
        if data is None:
            most = limits.JSON_FILE_BYTES // limits.MIB
            tally.skip("oversized session", f"A session unpacks to over {most} MiB. Unpack it, and import that.")
    for line in filter(None, (data.encode() if isinstance(data, str) else data or b"").split(b"\n")):
        try:
            yield dict(json.loads(line))
        except (ValueError, TypeError, RecursionError):
            tally.skip("torn or unknown line")


def _text(event: Row) -> str:
    with suppress(AttributeError, LookupError, TypeError):
        return messages.text_of(event["message"])
    return ""


def _index(folder: Path) -> dict[str, Row]:
    with suppress(OSError, ValueError, AttributeError, InvalidInput):
        return {
            key: entry
            for key, entry in json.loads(read_text(folder / "sessions.json")).items()
            if isinstance(entry, dict)
        }
    return {}
