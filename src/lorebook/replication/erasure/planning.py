"""Working out what an erasure would remove and what it would leave. Nothing here writes."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from typing import NamedTuple

from lorebook.base.errors import NotFound, Refused
from lorebook.base.ids import derived_id, slug
from lorebook.base.times import to_datetime
from lorebook.base.values.formatting import clip
from lorebook.base.values.views import View
from lorebook.capture.importers.claude_mem import without_boilerplate
from lorebook.personas import missing_files
from lorebook.replication.erasure.repeat_search import repeating_events
from lorebook.replication.erasure.repeats import RepeatMatcher, resemble
from lorebook.store.kinds.declarations import DOMAIN_MERGED, FOLDER_ADDED
from lorebook.store.kinds.entries import ENTRY_WRITTEN
from lorebook.store.kinds.kind import text_of
from lorebook.store.kinds.notes import FROM_FOLDER, NOTE_EXTENDED
from lorebook.store.log.events import Event
from lorebook.store.memory import subjects
from lorebook.store.memory.declarations import declared
from lorebook.store.memory.domains import existing
from lorebook.store.memory.projects import resolve_domain
from lorebook.store.memory.provenance import first_text
from lorebook.store.reader import possible_ids
from lorebook.store.state import turn_parts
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

    matcher: RepeatMatcher
    items: list[Mention] = field(default_factory=list)
    repeats: list[Mention] = field(default_factory=list)
    events: set[str] = field(default_factory=set)
    sessions: set[str] = field(default_factory=set)
    hidden: Counter[str] = field(default_factory=Counter)
    revisions: dict[str, list[str]] = field(default_factory=dict)
    """For each note that repeats the text, its revisions that do so."""


class _Selection(NamedTuple):
    items: list[str]
    events: list[str]
    names: list[str]


def plan(store: Store, view: View, name: str, *, with_repeats: bool) -> Plan:
    """`name` is an id, a note's path, `session:ID`, `subject:NAME` or `domain:NAME`."""
    selection = _select(store, view, name)
    alone = selection.items if len(selection.items) == 1 else []
    # An action's description or error may be one common word, such as "Vet", so those are matched as any text is.
    short_texts = [*selection.names, *all_wordings(store, alone, fields=("text",))]
    result = _plan_for(store, selection.items, short_texts, alone)
    if repeating := [item.id for item in result.repeats if with_repeats and not item.is_file and item.is_in(view)]:
        # These items contain more than the repeated text, so their other words must be searched for too.
        result = _plan_for(store, [*selection.items, *repeating], short_texts, alone)
    result.events.update(selection.events)
    if name.startswith(("session:", "domain:")):
        result.sessions = {item.session for item in _mentions(store, selection.items) if item.session}
    return result


def _plan_for(store: Store, items: list[str], short_texts: list[str], alone: list[str]) -> Plan:
    ids = _with_derived(store, items)
    # A summary, a digest or a note about a turn also covers other topics, whose repeats must not be erased. The same
    # commands are run in every session, so an action's repeats count only where it was erased by itself.
    summaries = store.items.ids(id=ids, type=("session_summary", "digest"))
    mixed = {*summaries, *store.items.ids(id=ids, kind="note")} - set(items)
    mixed |= set(store.items.ids(id=ids, kind=turn_parts.KINDS)) - set(alone)
    result = Plan(RepeatMatcher(all_wordings(store, ids - mixed), short_texts, ids))

    reworded = _rewordings(store, ids - mixed)
    repeats = reworded | {link.other for link in store.table(Link).find(target=[*items, *reworded], relation="quotes")}
    ids.update(store.items.ids(id=reworded, text=""))
    is_still_in = cache(lambda note: result.matcher.matches(all_wordings(store, [note])[-1]))
    for event, row in _repeats(store, result.matcher, ids):
        target = event.refs[0]
        kind, state, text = ("file" if row.origin == "file" else row.kind, row.state, row.text) if row else ("", "", "")
        # Erasing a folder's note would keep its file out for good, though that no longer has the text.
        is_outdated = row and row.origin == FROM_FOLDER and state == "active" and not is_still_in(target)
        if kind == "file" and (state != "superseded" or _is_missing(store, target)) and is_still_in(target):
            repeats.add(target)
            result.revisions.setdefault(target, []).append(event.id)
        elif kind in ("", "file") or is_outdated:
            result.events.add(event.id)
            label = "old revision of a note" if kind else "record of a rejected proposal, a failure or an edit"
            result.hidden[label] += 1
        elif text and (kind == "entry" or state == "active"):
            repeats.add(target)
        else:
            ids.add(target)  # It is hidden already, so the user could not choose to erase it.
    ids = _with_derived(store, ids)
    result.items, result.repeats = _mentions(store, ids), _mentions(store, repeats - ids)
    return result


def _repeats(store: Store, matcher: RepeatMatcher, erased: set[str]) -> list[tuple[Event, ItemRow | None]]:
    """The events that repeat the text, each with its item. This narrows the `matcher` to what is distinctive here."""
    found = [(event, store.items.first(id=event.refs[0])) for event in repeating_events(store, matcher, erased)]
    # What the user has forgotten is no sign that a name is harmless, and nobody could find those copies afterwards.
    matcher.ignore_common_names(
        (row.session, text_of(event)) for event, row in found if row and row.session and row.text
    )
    return [(event, row) for event, row in found if matcher.matches(text_of(event))]


def _is_missing(store: Store, note: str) -> bool:
    return missing_files.is_awaited(store.log.history(note))


def _rewordings(store: Store, ids: set[str]) -> set[str]:
    """The earlier and later wordings of some entries, which `RepeatMatcher` misses if a middle word has changed.

    A replacement that says something else is not a rewording, and neither is an assertion's next value.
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


def _select(store: Store, view: View, name: str) -> _Selection:
    def in_view(**wanted: Wanted) -> list[ItemRow]:
        return [row for row in store.items.find(**wanted) if row.persona == view.persona and row.domain in view.reads]

    kind, _, rest = name.partition(":")
    if kind == "domain":
        domain = resolve_domain(store, rest)[0]
        # A team that was left is in no list of domains, and its records are still here.
        if not (domain.startswith("team:") and store.items.first(persona=view.persona, domain=domain)):
            domain = existing(store, view.persona, domain)
        events = [row.target for row in declared(store.database, view.persona, [domain]) if row.kind != DOMAIN_MERGED]
        within = partial(store.items.ids, persona=view.persona, domain=domain)
        items = list(set(within()) - set(within(origin="file")))
        return _Selection(items, events + _location_events(store, view, domain), [])
    if kind == "subject":
        subject = subjects.present_name(store.database, view, rest)
        known = subjects.subjects(store.database, view).get(subject)
        names = [subject, *known.aliases, known.display or subject] if known else [subject]
        linking = [id for id, value in store.items.assertion_values().items() if slug(value) in map(slug, names)]
        if not (items := list({row.id for row in (*in_view(subject=subject), *in_view(id=linking))})):
            subjects.known(store.database, view, rest)
        named = (row for row in declared(store.database, view.persona, view.reads) if row.name in names)
        # A folder of that name stays a source, or its notes would stay with nothing to follow or remove them.
        events = [row.target for row in named if row.kind != FOLDER_ADDED]
        return _Selection(items, events, [alias.replace("-", " ") for alias in names])
    if kind == "session":
        rows = in_view(session=rest)
    else:
        rows = in_view(id=possible_ids(store.database, view, name, with_hidden=True))
    if not rows:
        raise NotFound(
            f"Nothing called {name!r} was found from {view.domain}. It may be erased already. "
            "Check the id, or add --all to look in every domain."
        )
    if any(row.origin == "file" and "/" not in (row.ref or "") for row in rows):
        raise Refused(f"{name} is part of the persona. Erase the entry or message that it repeats, with --repeats.")
    return _Selection([row.id for row in rows], [], [])


def _location_events(store: Store, view: View, domain: str) -> list[str]:
    """The events that record a project's location, unless another persona still needs them."""
    if any(name == domain and persona != view.persona for persona, name in store.domains()):
        return []
    return [event.id for event in store.log.about([derived_id(domain)], store.log.head())[derived_id(domain)]]


def _with_derived(store: Store, items: Collection[str]) -> set[str]:
    """The items, the provisional messages that they replaced, and everything derived from either."""
    ids = store.log.with_copies(items)
    return ids | set(store.log.drawn_from(ids)) | turn_parts.of_messages(store.database, ids)


def all_wordings(
    store: Store, items: Collection[str], fields: Sequence[str] = ("description", "error", "text")
) -> list[str]:
    """Every wording that the items have had. The state has only the latest, and nothing of forgotten items."""
    histories = store.log.about(items, store.log.head())
    own = (event for id, history in histories.items() for event in sorted(history) if event.refs[0] == id)
    bodies = (event.body or {} for event in own if event.kind != NOTE_EXTENDED)
    return [without_boilerplate(body[name]) for body in bodies for name in fields if name in body]


def _mentions(store: Store, ids: Collection[str]) -> list[Mention]:
    return [
        Mention(
            *(row.id, row.kind, row.persona, row.domain, to_datetime(row.time), _preview(row)),
            *(row.session, row.host, row.ref, row.origin == "file"),
        )
        for row in store.items.find(id=ids)
        if row.persona
    ]


def _preview(row: ItemRow) -> str:
    """A chat's title is stored with its first message, and may be what repeats the erased text."""
    return clip(f"{row.title}: {row.text}" if row.title and row.text else row.text, 120)
