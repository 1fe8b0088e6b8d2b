"""Working out what an erasure takes, and what it would leave. Nothing here changes anything."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import chain
from typing import NamedTuple

from lorebook.base.errors import NotFound, Refused
from lorebook.base.ids import derived_id, slug
from lorebook.base.times import to_datetime
from lorebook.base.values.formatting import clip
from lorebook.base.values.views import View
from lorebook.replication.erasure.repeats import Echoes, resemble
from lorebook.store.kinds.declarations import DOMAIN_MERGED
from lorebook.store.kinds.entries import ENTRY_WRITTEN
from lorebook.store.kinds.kind import kind_of
from lorebook.store.kinds.messages import MESSAGE_OBSERVED
from lorebook.store.log.events import Event
from lorebook.store.memory import subjects
from lorebook.store.memory.declarations import declared
from lorebook.store.memory.domains import existing
from lorebook.store.memory.projects import resolve_domain
from lorebook.store.memory.provenance import first_text
from lorebook.store.reader import possible_ids
from lorebook.store.state.rows import ItemRow, Link
from lorebook.store.store import Store
from lorebook.store.table import Wanted


@dataclass(frozen=True)
class Mention:
    """An item in a preview. Its text is cut short, and is empty if it was forgotten."""

    id: str
    kind: str
    persona: str
    domain: str
    time: datetime
    text: str
    session: str | None
    host: str | None
    ref: str | None
    is_file: bool

    def is_in(self, view: View) -> bool:
        return self.persona == view.persona and self.domain in view.reads


@dataclass
class Plan:
    """`events` are single events to strip, such as the old revisions of a note. `repeats` would stay."""

    echoes: Echoes
    items: list[Mention] = field(default_factory=list)
    repeats: list[Mention] = field(default_factory=list)
    events: set[str] = field(default_factory=set)
    sessions: set[str] = field(default_factory=set)
    hidden: Counter[str] = field(default_factory=Counter)
    revisions: dict[str, list[str]] = field(default_factory=dict)
    """For each note that repeats the text, its revisions that do so."""


class _Chosen(NamedTuple):
    items: list[str]
    events: list[str]
    names: list[str]


def plan(store: Store, view: View, name: str, *, with_repeats: bool) -> Plan:
    """`name` is an id, a note's path, `session:ID`, `subject:NAME` or `domain:NAME`."""
    chosen = _chosen(store, view, name)
    brief = [*chosen.names, *(_texts(store, chosen.items) if len(chosen.items) == 1 else ())]
    found = _around(store, chosen.items, brief)
    if repeating := [one.id for one in found.repeats if with_repeats and not one.is_file and one.is_in(view)]:
        # These say more than they repeat, and the rest of their words has to be looked for too.
        found = _around(store, [*chosen.items, *repeating], brief)
    found.events.update(chosen.events)
    if name.startswith(("session:", "domain:")):
        found.sessions = {one.session for one in _mentions(store, chosen.items) if one.session}
    return found


def _around(store: Store, items: list[str], brief: list[str]) -> Plan:
    ids = _with_derived(store, items)
    # A summary or a digest also speaks of other things, which are no business of this erasure.
    mixed = set(store.items.ids(id=ids, type=("session_summary", "digest"))) - set(items)
    found = Plan(Echoes(_texts(store, ids - mixed), brief, ids))

    reworded = _rewordings(store, ids - mixed)
    repeats = reworded | {link.other for link in store.table(Link).find(target=[*items, *reworded], relation="quotes")}
    ids.update(store.items.ids(id=reworded, text=""))
    for event in _echoing(store, found.echoes, ids):
        row = store.items.first(id=(target := event.refs[0]))
        kind, state, text = ("file" if row.origin == "file" else row.kind, row.state, row.text) if row else ("", "", "")
        if kind == "file" and state != "superseded" and found.echoes.are_in(_texts(store, [target])[-1]):
            repeats.add(target)
            found.revisions.setdefault(target, []).append(event.id)
        elif kind in ("", "file"):
            found.events.add(event.id)
            found.hidden[
                "old revision of a note" if kind else "record of a rejected proposal, a failure or an edit"
            ] += 1
        elif text and (kind == "entry" or state == "active"):
            repeats.add(target)
        else:
            ids.add(target)  # Nobody can see it any more, so nobody could choose to erase it.
    ids = _with_derived(store, ids)
    found.items, found.repeats = _mentions(store, ids), _mentions(store, repeats - ids)
    return found


def _rewordings(store: Store, ids: set[str]) -> set[str]:
    """The earlier and later wordings of some entries. One changed word in the middle hides those from `Echoes`.

    A replacement that says something else is none, and neither is an assertion's next value.
    """
    found, new = set(ids), ids
    while new:
        histories = store.log.about(new, store.log.head())
        pairs = {
            (event.refs[0], replaced)
            for id, history in histories.items()
            for event in history
            if event.kind == ENTRY_WRITTEN and event.body and not event.body.get("predicate")
            for replaced in event.body.get("replaces", ())
            if id in (event.refs[0], replaced)
        }
        new = {id for pair in pairs if resemble(*(first_text(store, id) for id in pair)) for id in pair} - found
        found |= new
    return found - ids


def _chosen(store: Store, view: View, name: str) -> _Chosen:
    def in_view(**wanted: Wanted) -> list[ItemRow]:
        return [row for row in store.items.find(**wanted) if row.persona == view.persona and row.domain in view.reads]

    kind, _, rest = name.partition(":")
    if kind == "domain":
        domain = resolve_domain(store, rest)[0]
        # A team that was left is in no list of domains, and its records are still here.
        if not (domain.startswith("team:") and store.items.first(persona=view.persona, domain=domain)):
            domain = existing(store, view.persona, domain)
        said = [one.target for one in declared(store.database, view.persona, [domain]) if one.kind != DOMAIN_MERGED]
        within = partial(store.items.ids, persona=view.persona, domain=domain)
        return _Chosen(list(set(within()) - set(within(origin="file"))), [*said, *_sightings(store, view, domain)], [])
    if kind == "subject":
        subject = subjects.present_name(store.database, view, rest)
        known = subjects.subjects(store.database, view).get(subject)
        names = [subject, *known.aliases, known.display or subject] if known else [subject]
        linking = [id for id, value in store.items.assertion_values().items() if slug(value) in map(slug, names)]
        if not (items := list({row.id for row in (*in_view(subject=subject), *in_view(id=linking))})):
            subjects.known(store.database, view, rest)
        said = [one.target for one in declared(store.database, view.persona, view.reads) if one.name in names]
        return _Chosen(items, said, [one.replace("-", " ") for one in names])
    ids = possible_ids(store.database, view, name)
    if not (rows := in_view(session=rest) if kind == "session" else in_view(id=ids)):
        raise NotFound(
            f"Nothing called {name!r} is in view from {view.domain}; it may be erased already. "
            "Check the id, or add --all to look in every domain."
        )
    if any(row.origin == "file" and "/" not in (row.ref or "") for row in rows):
        raise Refused(f"{name} is part of the persona. Erase the entry or message that it repeats, with --repeats.")
    return _Chosen([row.id for row in rows], [], [])


def _sightings(store: Store, view: View, domain: str) -> list[str]:
    """The events that say where a project lies, unless another persona still needs them."""
    if any(name == domain and persona != view.persona for persona, name in store.domains()):
        return []
    return [event.id for event in store.log.about([derived_id(domain)], store.log.head())[derived_id(domain)]]


def _with_derived(store: Store, items: Collection[str]) -> set[str]:
    """Some items, the stand-ins that they replaced, and all that was drawn from either."""
    events = (event for history in store.log.about(items, store.log.head()).values() for event in history)
    ids = {*items, *(id for event in events if event.kind == MESSAGE_OBSERVED for id in event.refs)}
    return ids | set(store.log.drawn_from(ids))


def _texts(store: Store, items: Collection[str]) -> list[str]:
    """Every wording that some items have had. State has only the latest, and none of what is forgotten."""
    histories = store.log.about(items, store.log.head())
    own = (event for id, history in histories.items() for event in sorted(history) if event.refs[0] == id)
    return [event.body["text"] for event in own if event.body and "text" in event.body]


def _echoing(store: Store, echoes: Echoes, erased: set[str]) -> Iterator[Event]:
    for event in chain.from_iterable(store.log.pages()):
        if event.body and event.refs[0] not in erased and echoes.are_in("\n".join(kind_of(event).texts(event.body))):
            yield event


def _mentions(store: Store, ids: Collection[str]) -> list[Mention]:
    return [
        Mention(
            *(row.id, row.kind, row.persona, row.domain, to_datetime(row.time), clip(row.text, 120)),
            *(row.session, row.host, row.ref, row.origin == "file"),
        )
        for row in store.items.find(id=ids)
        if row.persona
    ]
