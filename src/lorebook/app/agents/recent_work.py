"""The briefing's account of the work: this session's own, the last sessions', and the project's commands."""

from itertools import islice

from lorebook.app.agents.handover import handover
from lorebook.base.values.formatting import escape_markers, shorten
from lorebook.base.values.search import Filters
from lorebook.base.values.sessions import Conversation, cite_session
from lorebook.personas.briefing_sections import Section, last_session_section
from lorebook.search.sessions import listing
from lorebook.search.sessions.project_commands import working_commands
from lorebook.store.session_reader import SessionReader

_EXAMINED = 40
_OF_THIS_BRANCH, _OF_OTHERS = 3, 2
_LONG_RECAP, _SHORT_RECAP = 700, 260
"""The first session's work is the likeliest to go on."""
_LATEST_COMMANDS = 400


def own_work(reader: SessionReader, session: str | None, limit: int) -> Section:
    """A session that is briefed although it has messages has lost them, as in a compaction."""
    has_begun = session and (reader.last_reply(session) or reader.has_commands(session))
    lines = [handover(reader, session, limit)] if session and has_begun else []
    return Section("## This session so far\n\n", lines)


def sections(reader: SessionReader, current: str | None, branch: str, *, is_under_way: bool) -> list[Section]:
    """Only sessions that did something count as work. The last one is there even if it was only a word or two."""
    here = _working_sessions(reader, branch, {current}, _OF_THIS_BRANCH) if branch else []
    work = here + _working_sessions(reader, None, {current, *here}, max(_OF_THIS_BRANCH - len(here), _OF_OTHERS))
    listed = [listing.describe(reader, session) for session in work[: _OF_OTHERS if is_under_way else None]]
    lines = [
        _cited(session, _SHORT_RECAP) if is_under_way or place else _cited(session, _LONG_RECAP) + _files(session)
        for place, session in enumerate(listed)
    ]
    found = [Section("## Recent work\n\n", lines, fenced=True)]
    if reader.last_session(other_than=current) not in work and not (is_under_way and work):
        found.append(last_session_section(reader, current, is_short=bool(work)))
    commands = working_commands(reader.latest_commands(_LATEST_COMMANDS))
    lines = [escape_markers(f"- {purpose}: `{command}`\n") for purpose, command in commands.items()]
    return [*found, Section("## Commands that worked here\n\n", lines, fenced=True)]


def _working_sessions(reader: SessionReader, branch: str | None, without: set[str | None], most: int) -> list[str]:
    """A session that began on a branch and then left it is the other branch's."""
    latest = islice(reader.latest_sessions(Filters(branch=branch), own=True), _EXAMINED)
    here = (it for it in latest if it not in without and (not branch or reader.span(it).branch == branch))
    return list(islice((session for session in here if listing.did_something(reader, session)), most))


def _cited(session: Conversation, length: int) -> str:
    return f"{cite_session(session, length)}\n"


def _files(session: Conversation) -> str:
    files = ", ".join(shorten(path, 80) for path in session.files[:6])
    return files and escape_markers(f"  Files: {files}\n")
