"""What a home holds, counted from the stores themselves."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from lorebook.app.health.capture import connected_hosts, host_faults, obstacles
from lorebook.app.worker import control
from lorebook.base.errors import Unavailable
from lorebook.base.settings import DEFAULT_EMBEDDER, Config
from lorebook.base.times import to_datetime
from lorebook.base.values.findings import Finding
from lorebook.base.values.views import View
from lorebook.capture import inbox, pause_check
from lorebook.capture.pauses import paused_folders
from lorebook.core import Core
from lorebook.distill.backlog import Backlog, backlog
from lorebook.distill.models import distiller
from lorebook.distill.token_budget import spent_today
from lorebook.search.analysis import ANY_LANGUAGE
from lorebook.search.passages import shelves_of
from lorebook.store.memory.counts import count_items, retrieved_and_cited, totals
from lorebook.store.memory.projects import Site


@dataclass(frozen=True)
class IndexStatus:
    """Counts of passages in the whole home. `embedded` is None, with a `warning`, if there is no embedder."""

    passages: int
    indexed: int
    embedded: int | None
    embedder: str
    url: str | None
    warning: str | None
    suggests_multilingual: bool = False
    """Whether a fifth of the passages or more are in languages that the model does not know."""


@dataclass(frozen=True)
class PassageCounts:
    """One persona's share of an `IndexStatus`."""

    total: int
    indexed: int
    embedded: int | None


@dataclass(frozen=True)
class Status:
    """Counts are of one persona, in all of its domains. `waiting` counts hook payloads not yet in the log.

    `retrieved` counts items that a search or recall has returned, and `used` those that a reply has cited.
    """

    home: str
    persona: str
    domain: str
    messages: int
    sessions: int
    entries: int
    notes: int
    domains: dict[str, int]
    hosts: dict[str, int]
    last_message: datetime | None
    waiting: int
    retrieved: int
    used: int
    backlog: Backlog
    distiller: str
    tokens_today: int
    paused: bool
    excluded: list[str]
    index: IndexStatus
    worker: control.WorkerStatus
    passages: PassageCounts = field(default_factory=lambda: PassageCounts(0, 0, None))
    candidates: int = 0
    """The rules and preferences that wait for review here."""
    connected: Sequence[str] = ()
    """The hosts that have Lorebook's hooks."""
    obstacles: Sequence[Finding] = ()
    """What keeps new sessions in this domain from being captured, in any host or in one of them."""


def status(core: Core, site: Site, view: View) -> Status:
    config = site.config
    retrieved, used = retrieved_and_cited(core.store.database, view.persona)
    groups = count_items(core.store.database, view.persona, core.domains(view.persona))
    paused = paused_folders(core.store)
    kinds, message_times = totals(groups, "kind"), [group.last for group in groups if group.kind == "message"]
    excluded = [folder for folder in paused if folder != pause_check.EVERYWHERE]
    if opt_out_file := pause_check.opted_out(config.folder):
        excluded.append(os.path.dirname(opt_out_file))
    return Status(
        home=core.home.root,
        persona=view.persona,
        domain=view.domain,
        messages=kinds.get("message", 0),
        sessions=len(totals(groups, "session")),
        entries=kinds.get("entry", 0),
        notes=kinds.get("note", 0),
        domains=totals(groups, "domain"),
        hosts=totals(groups, "host"),
        last_message=to_datetime(max(message_times)) if message_times else None,
        waiting=len(inbox.waiting(core.home)),
        retrieved=retrieved,
        used=used,
        candidates=core.reader(view).proposed_instructions()[0],
        backlog=backlog(core.store, view.persona, core.domains(view.persona)),
        distiller=distiller(config),
        tokens_today=spent_today(core.store),
        paused=pause_check.EVERYWHERE in paused,
        excluded=excluded,
        index=(index := index_status(core, config)),
        passages=_passages_of(core, config, view.persona, index),
        worker=control.status(core.home),
        connected=(connected := connected_hosts(core.home)),
        obstacles=[*obstacles(core, site, view.domain, connected), *host_faults(core.home, connected)],
    )


def index_status(core: Core, config: Config) -> IndexStatus:
    index = core.index
    index.passages.catch_up()
    index.keywords.refresh()
    total = index.passages.count()
    embedded = url = warning = None
    try:
        if vectors := index.vectors(config):
            embedded, url = total - vectors.pending(), vectors.embedder.url
    except Unavailable as error:
        warning = str(error)
    indexed = total - index.passages.count_after(index.keywords.through)
    suggests = config.embedder == DEFAULT_EMBEDDER and 5 * index.keywords.count(ANY_LANGUAGE) >= max(total, 25)
    return IndexStatus(total, indexed, embedded, config.embedder, url, warning, suggests)


def _passages_of(core: Core, config: Config, persona: str, home: IndexStatus) -> PassageCounts:
    passages = core.index.passages
    shelves = shelves_of(persona, (domain for owner, domain in core.store.domains() if owner == persona))
    total = passages.count_on(shelves)
    indexed = total - passages.count_on(shelves, after=core.index.keywords.through)
    if home.embedded is None or home.embedded == home.passages:
        return PassageCounts(total, indexed, home.embedded and total)
    vectors = core.index.vectors(config)
    return PassageCounts(total, indexed, len(vectors.among(passages.ids_on(shelves))) if vectors else None)
