"""Deciding which events are sent to a remote and which are accepted from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from lorebook.store.kinds.declarations import DOMAIN_MERGED
from lorebook.store.kinds.distilling import BATCH_APPLIED, BATCH_REFUSED, BATCH_SET_ASIDE
from lorebook.store.kinds.entries import ENTRY_JUDGED, ENTRY_USED, ENTRY_WRITTEN
from lorebook.store.kinds.items import ITEM_FORGOTTEN, ITEM_MOVED
from lorebook.store.kinds.kind import kind_of
from lorebook.store.kinds.messages import MESSAGE_OBSERVED
from lorebook.store.log.events import VERSION, Event
from lorebook.store.memory.declarations import known_domains
from lorebook.store.memory.projects import resolve_domain
from lorebook.store.state import turn_parts
from lorebook.store.state.fold import fold
from lorebook.store.state.renames import Names
from lorebook.store.state.rows import Declaration, ItemRow, Pause, ProjectKey, Row
from lorebook.store.store import Store

_CONVERSATION = ("message", *turn_parts.KINDS)
_RECEIPTS = {BATCH_APPLIED, BATCH_SET_ASIDE}
_AGENT_ORIGINS: dict[str, tuple[str, ...]] = {
    MESSAGE_OBSERVED: ("import",),
    ENTRY_WRITTEN: ("agent", "distilled", "derived"),
}


@dataclass(frozen=True)
class Scope:
    """No `personas` means all of them, and likewise no `domains`."""

    personas: Sequence[str] = ()
    domains: Sequence[str] = ()
    entries_only: bool = False

    @property
    def is_limited(self) -> bool:
        return bool(self.personas or self.domains or self.entries_only)

    def resolved(self, store: Store) -> "Scope":
        """This scope with project names replaced by their ids, where those are known."""
        domains = dict.fromkeys(id for domain in self.domains for id in resolve_domain(store, domain))
        return replace(self, domains=list(domains))

    def with_merged(self, store: Store) -> "Scope":
        """This scope plus the former names of its domains, which older events still carry."""
        names = Names(store.database)
        merges = (merge for merge in names.renamings if merge.kind == DOMAIN_MERGED)
        former = [merge.name for merge in merges if names.domain(merge.persona, merge.name) in self.domains]
        return replace(self, domains=list(dict.fromkeys((*self.domains, *former))))

    def holds(self, persona: str, domain: str, *, is_conversation: bool) -> bool:
        is_placed = persona in (self.personas or [persona]) and domain in (self.domains or [domain])
        return is_placed and not (is_conversation and self.entries_only)


def outgoing(store: Store, scope: Scope, events: Sequence[Event], through: int) -> list[Event]:
    """What to send for some new events. A limited scope gets the whole history of each item that is now in it."""
    if not scope.is_limited:
        return [event for event in events if not _is_local(event)]
    # A project is recorded before anything is stored in it, and so before its persona is known.
    targets = {event.refs[0] for event in events} | {key.target for key in store.table(ProjectKey).find()}
    # The parts of a turn lie where its messages lie, which only the state knows.
    targets |= turn_parts.of_messages(store.database, targets)
    parts = {row.id: row for row in store.items.find(id=targets, kind=turn_parts.KINDS)}
    names = Names(store.database)
    personas = scope.personas or {persona for persona, _ in store.domains()}
    domains = {
        domain
        for persona in personas
        for domain in known_domains(store.database, persona)
        if scope.holds(persona, domain, is_conversation=False)
    }

    def is_inside(row: Row) -> bool:
        if isinstance(row, ItemRow | Declaration):
            domain = names.domain(row.persona, row.domain)
            return scope.holds(row.persona, domain, is_conversation=row.kind in _CONVERSATION)
        return isinstance(row, Pause) or (isinstance(row, ProjectKey) and row.domain in domains)

    selected: list[Event] = []
    for target, history in store.log.about(targets, through).items():
        if part := parts.get(target):
            is_wanted = part.state == "active" and is_inside(part)
        else:
            is_wanted = any(map(is_inside, fold(target, history)))
        own = (event for event in history if event.refs[0] == target and not _is_local(event))
        # An event without text is always safe to send, and an erasure must be sent.
        selected += (event for event in own if is_wanted or not event.body or event.kind in _RECEIPTS)
    return sorted(selected)


def moved_inside(scope: Scope, events: Sequence[Event]) -> set[str]:
    moves = (event for event in events if event.kind == ITEM_MOVED)
    return {event.refs[0] for event in moves if event.body and event.body["domain"] in scope.domains}


def incoming(scope: Scope, events: Sequence[Event], moved: Collection[str]) -> list[Event]:
    """The events to accept. Those outside the scope are skipped, unless their item was `moved` into it."""

    def is_inside(event: Event) -> bool:
        if not {"persona", "domain"} <= (body := event.body or {}).keys():
            return True
        placed_by = event.sources if kind_of(event).item in turn_parts.KINDS else event.refs[:1]
        is_moved = any(id in moved for id in placed_by)
        domain = scope.domains[0] if is_moved else body["domain"]
        return scope.holds(body["persona"], domain, is_conversation=kind_of(event).item in _CONVERSATION)

    return [event for event in events if not _is_local(event) and (not scope.is_limited or is_inside(event))]


def from_agents(store: Store, scope: Scope, events: Sequence[Event]) -> tuple[list[Event], list[Event]]:
    """Split a mirror's events into those to accept, and the new messages and entries that are refused.

    A mirror has no more rights than its agents: it cannot touch an item outside its scope, erase, grant access, change
    a persona's files, speak as the user, or activate or end a rule.
    """
    named = {id for event in events for id in event.refs}
    known = store.log.about(named, store.log.head())
    items = store.items.by_id(named)
    active = (row for row in items.values() if row.state == "active")
    protected = {row.id for row in active if row.type == "rule" or row.origin == "file"}
    names = Names(store.database)

    def holds(persona: str, domain: str) -> bool:
        domains = {names.domain(persona, name) for name in scope.domains}
        return persona in (scope.personas or [persona]) and names.domain(persona, domain) in domains

    def is_allowed(event: Event) -> bool:
        body = event.body or {}
        if event.kind in (BATCH_APPLIED, BATCH_REFUSED):
            return event.refs[0] not in items
        if not all(holds(items[id].persona, items[id].domain) if id in items else id not in known for id in event.refs):
            return False
        if event.kind != ENTRY_USED and not protected.isdisjoint(event.refs):
            return False
        if event.kind == ENTRY_JUDGED:
            return body.get("state") == "retracted"
        if event.kind in (ENTRY_USED, ITEM_FORGOTTEN):
            return True
        is_new = body.get("origin") in _AGENT_ORIGINS.get(event.kind, ()) and event.refs[0] not in known
        is_unreviewed = body.get("type") in ("rule", "digest") and body.get("state") != "candidate"
        return is_new and not is_unreviewed and holds(body["persona"], body["domain"])

    accepted = [event for event in events if event.version <= VERSION and is_allowed(event)]
    accepted_ids = {event.id for event in accepted}
    refused = (event for event in events if event.id not in accepted_ids and event.refs[0] not in known)
    return accepted, [event for event in refused if "text" in (event.body or {})]


def _is_local(event: Event) -> bool:
    return not kind_of(event).syncs(event.body or {})
