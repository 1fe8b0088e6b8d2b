"""Questions that a list of sessions answers better than any one turn: about a time, or about unfinished work."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from lorebook.base.values.search import Filters, Request
from lorebook.base.values.sessions import Conversation
from lorebook.search.analysis import analyse
from lorebook.search.query import Query
from lorebook.search.sessions import listing
from lorebook.store.session_reader import SessionReader

_FEW, _EXAMINED = 4, 40
_STILL_OPEN = r"\b(?:unfinished|open|remaining|pending|outstanding|left(?! off))\b"
_UNFINISHED = re.compile(
    r"\b(?:le(?:ave|ft) off|where .{0,12}le(?:ave|ft) (?:things|it)"
    r"|where (?:did|have|had) (?:i|we|you) (?:stop|got|get)"
    r"|where (?:was i|were we)\b|unfinished|open tasks|(?:last|previous) session"
    r"|what(?:'s| is| was| work is) (?:still )?(?:left|open|next|unfinished|remaining|pending|outstanding)"
    r"|(?:was i|were we|have (?:i|we) been) (?:last )?(?:working|doing))",
    re.IGNORECASE,
)
_ABOUT_NO_TOPIC = frozenset(
    analyse(
        "leave off get stop unfinished remaining pending outstanding task session last previous recent recently lately "
        "finish accomplish ship summary summarize summarise recap list tell give remind project repo "
        "anything everything left"
    )
)


def answering(reader: SessionReader, query: Query, request: Request) -> tuple[list[Conversation], tuple[str, ...]]:
    """The sessions that a question asks about, and any warning. Most questions are about something else."""
    if request.filters.type or not (filters := _asked_period(query, request.filters)):
        return [], ()
    if found := _most_wanted(reader, query, reader.latest_sessions(filters), request.limit):
        return found, ()
    if not (query.is_about_the_past or is_about_unfinished_work(query) or (not query.topic and not query.is_question)):
        return [], ()  # Such as what is planned for that day.
    earlier = reader.latest_sessions(replace(filters, since=request.filters.since))
    found = _most_wanted(reader, query, earlier, min(request.limit, _FEW))
    return found, ("There was no session in that time. These are the last before it.",) * bool(found)


def for_a_prompt(reader: SessionReader, prompt: str, current: str) -> list[Conversation]:
    """In a session that is under way, "what is left?" is about that session itself."""
    if not (((query := Query(prompt)).is_question and query.is_about_the_past) or is_about_unfinished_work(query)):
        return []
    if not (filters := _asked_period(query, Filters())) or (not query.periods and reader.last_reply(current)):
        return []
    others = (session for session in reader.latest_sessions(filters, own=True) if session != current)
    return _most_wanted(reader, query, others, _FEW)


def _most_wanted(reader: SessionReader, query: Query, sessions: Iterable[str], limit: int) -> list[Conversation]:
    """Those that did something precede the rest, and those with open tasks do if these are asked for."""
    asks_for_tasks = bool(re.search(_STILL_OPEN, query.text, re.IGNORECASE))

    def precedence(session: str) -> tuple[bool, bool]:
        return asks_for_tasks and bool(listing.open_tasks(reader.notes_on(session))), listing.did_something(
            reader, session
        )

    return listing.of(reader, sorted(islice(sessions, max(_EXAMINED, limit)), key=precedence, reverse=True), limit)


def _asked_period(query: Query, filters: Filters) -> Filters | None:
    is_about_a_time = query.periods and (query.is_question or not query.topic) and not query.speaker
    if set(query.topic) - _ABOUT_NO_TOPIC or not (is_about_a_time or is_about_unfinished_work(query)):
        return None
    since, until = query.periods[0] if query.periods else (filters.since, filters.until)
    if since is None or until is None:
        return filters
    return replace(filters, since=max(since, filters.since or since), until=min(until, filters.until or until))


def is_about_unfinished_work(query: Query) -> bool:
    return bool(_UNFINISHED.search(query.text.replace("’", "'")))
