"""Describing sessions in a list."""

import os
import re
import shlex
from collections.abc import Iterable
from itertools import islice

from lorebook import hosts
from lorebook.base import shells, system
from lorebook.base.times import to_datetime
from lorebook.base.values.formatting import shorten
from lorebook.base.values.items import Item
from lorebook.base.values.sessions import Conversation
from lorebook.search.sessions import statements
from lorebook.store.session_reader import SessionReader

_OPENING_MESSAGES = 8
_TITLE_CHARACTERS, _RECAP_CHARACTERS = 120, 1_000
_MOST_FILES = 30
_TURNS_OF_A_TALK = 4
_OPEN = ("pending", "in_progress", "open")


def of(reader: SessionReader, sessions: Iterable[str], limit: int) -> list[Conversation]:
    """The first of some sessions that are in view."""
    visible = (session for session in sessions if reader.opening(session, 1))
    return [describe(reader, session) for session in islice(visible, limit or None)]


def open_tasks(notes: Iterable[Item]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(note.text for note in notes if note.type == "task" and note.status in _OPEN))


def did_something(reader: SessionReader, session: str) -> bool:
    """Whether an agent changed a file, planned or opened something, or was talked to at some length."""
    if reader.files_of(session) or any(reader.of_session(session, type) for type in ("task", "pull_request")):
        return True
    span = reader.span(session)
    return span.turns >= _TURNS_OF_A_TALK and span.folder is not None


def describe(reader: SessionReader, session: str) -> Conversation:
    """The session must have a message in view."""
    span, notes, reply = reader.span(session), reader.notes_on(session), reader.last_reply(session)
    (first,) = reader.opening(session, 1)

    def texts(*types: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note.text for note in notes if note.type in types))

    title = next(iter(texts("name") or texts("title")), None) or first.title or _first_request(reader, first)
    return Conversation(
        id=session,
        session=session,
        title=shorten(title, _TITLE_CHARACTERS),
        domain=(reply or first).domain,
        host=first.host,
        started=to_datetime(span.started),
        ended=to_datetime(span.ended),
        last=to_datetime(span.ended),
        branch=span.branch,
        turns=span.turns,
        messages=span.messages,
        recap=shorten(statements.plain(_recap(notes, reply)), _RECAP_CHARACTERS),
        next_step=statements.next_step(reply) if reply else None,
        open_tasks=open_tasks(notes),
        files=tuple(reader.files_of(session)[:_MOST_FILES]),
        commits=texts("commit"),
        links=texts("pull_request", "link"),
        resume=shell_command(span.folder, command) if (command := resume_command(first.host, session)) else None,
    )


def resume_command(host: str | None, session: str) -> list[str]:
    """Nothing if the host has no such command, or if the id could be taken for an option."""
    found = hosts.get(host) if host in hosts.NAMES and re.fullmatch(r"\w[\w.-]*", session) else None
    return [found.program, found.resume, session] if found and found.resume else []


def shell_command(folder: str | None, command: Iterable[str]) -> str:
    """A host works in the folder where it is started, even when it resumes a session of another."""
    if not system.IS_WINDOWS:
        return (f"cd {shlex.quote(folder)} && " if folder and folder.startswith("/") else "") + shlex.join(command)
    line = shells.powershell_line(command)
    if not (folder and os.path.splitdrive(folder)[0]):
        return line
    # Windows PowerShell has no `&&`.
    return f"{shells.powershell_line(['cd', '-LiteralPath', folder])}; if ($?) {{ {line} }}"


def _first_request(reader: SessionReader, first: Item) -> str:
    """A session that took over another's work has that one's title."""
    if (earlier := statements.continued_session([first])) and (opening := reader.opening(earlier, 1)):
        return describe(reader, earlier).title if opening[0].time < first.time else first.text
    request = statements.request_in(first.text) if first.role == "user" else ""
    return statements.title_of(request) or statements.goal_of(reader.opening(str(first.session), _OPENING_MESSAGES))[0]


def _recap(notes: Iterable[Item], reply: Item | None) -> str:
    recaps = [note for note in notes if note.type in ("recap", "session_summary")]
    if recaps and (reply is None or recaps[-1].time >= reply.time):
        return recaps[-1].text
    return statements.conclusion_of(reply) if reply else ""
