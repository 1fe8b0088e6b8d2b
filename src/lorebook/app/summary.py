"""Where things stand in one project, and a search that is worth trying there."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from lorebook.app.health.capture import Capture, capture_state, connected_hosts, host_faults
from lorebook.base import paths
from lorebook.base.settings import Config
from lorebook.base.times import to_datetime
from lorebook.base.values.findings import Finding
from lorebook.base.values.search import Filters, Request, SearchResult
from lorebook.base.values.sessions import Conversation
from lorebook.base.values.views import View
from lorebook.core import Core
from lorebook.search.analysis import content_terms
from lorebook.search.query import ROUTINE_TERMS
from lorebook.search.sessions import listing
from lorebook.store.database import Database
from lorebook.store.memory.counts import Group, count_items, totals
from lorebook.store.memory.projects import known_folders
from lorebook.store.session_reader import SessionReader

_RECENT_SESSIONS = 8
_MOST_TRIALS = 4
_QUERY_WORDS = 3
_NO_TOPIC = ROUTINE_TERMS | content_terms("first last latest new today yesterday")
_PLAIN_WORD = re.compile(r"\w[\w-]{1,29}")
"""Such a word means nothing to a shell, so a query of them can be pasted between double quotes."""


@dataclass(frozen=True)
class ProjectActivity:
    """A domain that has sessions. `folder` is where it was last seen, if that still exists."""

    domain: str
    folder: str | None
    sessions: int
    last: datetime


@dataclass(frozen=True)
class Summary:
    """`sessions` and `entries` count what holds in this `domain`, and `candidates` the proposed rules in any.

    `capture` is `opted_out` where a project's own file turns it off. `hosts` are those that Lorebook is installed in.
    `last_session` is the latest here, or else the latest anywhere. `query` has been tried, and has hits in the domain
    of `last_session`. Of the `projects`, the latest comes first.
    """

    persona: str
    domain: str
    sessions: int
    entries: int
    candidates: int
    capture: Capture
    hosts: tuple[str, ...]
    host_faults: tuple[Finding, ...]
    projects: tuple[ProjectActivity, ...]
    last_session: Conversation | None
    is_last_session_here: bool
    query: str | None


def summarise(core: Core, config: Config, view: View, search: Callable[[View, Request], SearchResult]) -> Summary:
    database = core.store.database
    groups = count_items(database, view.persona, core.domains(view.persona))
    here = [group for group in groups if group.domain in view.own]
    projects = sorted(_projects(database, groups), key=lambda project: project.last, reverse=True)

    sessions_here = len(totals(here, "session"))
    source = view if sessions_here or not projects else View.only(view.persona, projects[0].domain)
    reader = SessionReader(database, source)
    recent = listing.of(reader, reader.latest_sessions(Filters(), own=True), _RECENT_SESSIONS)
    trials = _queries(recent)[:_MOST_TRIALS]
    return Summary(
        persona=view.persona,
        domain=view.domain,
        sessions=sessions_here,
        entries=len(core.store.items.ids(persona=view.persona, domain=view.own, kind="entry", state="active")),
        candidates=core.reader(core.with_all_domains(view)).proposed_instructions()[0],
        capture=capture_state(core, config.folder)[0],
        hosts=(connected := tuple(connected_hosts(core.home))),
        host_faults=tuple(host_faults(core.home, connected)),
        projects=tuple(projects),
        last_session=recent[0] if recent else None,
        is_last_session_here=bool(sessions_here),
        query=next((query for query in trials if _is_answered(search(source, Request(query)))), None),
    )


def _projects(database: Database, groups: Iterable[Group]) -> Iterator[ProjectActivity]:
    by_domain = defaultdict[str, list[Group]](list)
    for group in groups:
        if group.session:
            by_domain[group.domain].append(group)
    for domain, own in by_domain.items():
        folder = next(filter(paths.is_folder, known_folders(database, domain)), None)
        yield ProjectActivity(
            domain, folder, len(totals(own, "session")), to_datetime(max(group.last for group in own))
        )


def _queries(sessions: Sequence[Conversation]) -> list[str]:
    """Phrases from the sessions' titles. The longer come first, and among equals the more recent."""
    phrases = (
        list(words)[:_QUERY_WORDS]
        for session in sessions
        for is_topic, words in groupby(session.title.rstrip(".?!").split(), _names_a_topic)
        if is_topic
    )
    return list(dict.fromkeys(" ".join(words) for words in sorted(phrases, key=len, reverse=True)))


def _names_a_topic(word: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(word) and not word.isdigit() and content_terms(word) - _NO_TOPIC)


def _is_answered(result: SearchResult) -> bool:
    return any(not hit.weak for hit in result.shown_hits)
