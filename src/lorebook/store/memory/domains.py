"""Listing and merging domains, and moving items between them. Merges and moves are new events that edit no old one."""

from dataclasses import dataclass

from lorebook.base.errors import NotFound, Refused
from lorebook.base.lazy import lazy_imports
from lorebook.base.values.items import Item, Session
from lorebook.base.values.views import PERSONAL, View
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import DOMAIN_MERGED, RETENTION_SET
from lorebook.store.kinds.items import ITEM_MOVED
from lorebook.store.memory.archiving import archived
from lorebook.store.memory.declarations import declare, declared, known_domains
from lorebook.store.memory.entries import check_is_no_team, check_is_own
from lorebook.store.reader import Reader
from lorebook.store.state import turn_parts
from lorebook.store.state.renames import Names
from lorebook.store.state.rows import ProjectKey
from lorebook.store.store import Store

with lazy_imports():
    from lorebook.store.memory import counts


@dataclass(frozen=True)
class Domain:
    name: str
    messages: int
    entries: int
    archived: bool = False


def domains(store: Store, persona: str) -> list[Domain]:
    found, names = [], sorted(known_domains(store.database, persona))
    idle = archived(store.database, persona, names)
    for name in names:
        kinds = counts.totals(counts.count_items(store.database, persona, [name]), "kind")
        found.append(Domain(name, kinds.get("message", 0), kinds.get("entry", 0), name in idle))
    return found


def existing(store: Store, persona: str, domain: str) -> str:
    """A domain's present name, if it holds anything or is a project that has been seen."""
    domain = Names(store.database).domain(persona, domain)
    is_project = store.table(ProjectKey).first(domain=domain)
    if not (is_project or domain in (PERSONAL, *known_domains(store.database, persona))):
        raise NotFound(f"There is no domain {domain}. `lorebook domains list` lists them.")
    return domain


def kept_days(database: Database, persona: str, domain: str) -> int | None:
    """For how many days a domain keeps its messages. None means for ever."""
    # A domain that is merged into another does not bring its limit along.
    settings = [row for row in declared(database, persona, [domain], RETENTION_SET) if row.domain == domain]
    return int(settings[-1].value) if settings and settings[-1].value else None


def merge(store: Store, persona: str, source: str, into: str) -> str:
    """Merge a domain into another, including items that arrive for it later. Returns the id that undoes this."""
    with store.write() as drafts:
        source, into = existing(store, persona, source), existing(store, persona, into)
        if source in (into, PERSONAL):
            cause = (
                f"Both names stand for {into}"
                if source == into
                else "The personal domain cannot be merged, since every project reads it"
            )
            raise Refused(f"{cause}. To move single items, use `lorebook move`.")
        # Whoever speaks in the source will read all that the other domain reads.
        if len({PERSONAL in View.of(persona, domain).reads for domain in (source, into)}) > 1:
            raise Refused(f"{source} and {into} have different readers. To move single items, use `lorebook move`.")
        _check_retention(store, persona, source, into)
        drafts.append(declare(DOMAIN_MERGED, persona, into, source, into))
    return drafts[0].refs[0]


def move(store: Store, view: View, name: str, to: str) -> list[str]:
    """Move an item or a session, with the entries drawn from it alone. Returns the ids of what moved."""
    check_is_no_team(to)
    with store.write() as drafts:
        found = Reader(store.database, view).get(name)
        items = found.messages if isinstance(found, Session) else (found,)
        for item in items:
            _check_is_movable(view, item)
        copies = store.log.with_copies(ids := [item.id for item in items]).difference(ids)
        rows = store.items.by_id(_with_own_entries(store, [*ids, *sorted(copies)])).values()
        moving = [row for row in rows if row.domain != to and row.domain in view.reads]
        for source in {row.domain for row in moving if row.kind == "message"}:
            _check_retention(store, view.persona, source, to)
        drafts += (ITEM_MOVED.draft([row.id], {"domain": to}) for row in moving)
    return [row.id for row in moving if row.id not in copies]


def _check_is_movable(view: View, item: Item) -> None:
    check_is_own(view, item)
    if item.origin == "file":
        raise Refused(
            f"{item.ref} is one of the persona's files, which always stay in the personal domain. "
            "Save its text with `lorebook remember` instead."
        )
    if item.kind in turn_parts.KINDS:
        raise Refused(
            f"[{item.id}] cannot be moved without its turn. Move a message of that turn, or session:{item.session}."
        )
    if item.kind == "note":
        raise Refused(f"{item.ref} is a note, which cannot move. Undo its import, and repeat that with --domain.")


def _with_own_entries(store: Store, ids: list[str]) -> list[str]:
    """Add the entries derived only from `ids`. An entry with other sources stays, as it would leak their words."""
    sql = "SELECT other FROM links WHERE target = ? AND relation IN ('quotes', 'draws_on')"
    drawn = {entry: set(store.database.column(sql, entry)) for entry in store.log.drawn_from(ids)}
    parts = turn_parts.of_messages(store.database, ids)
    while following := [entry for entry, sources in drawn.items() if sources - parts <= {*ids} and entry not in ids]:
        ids = [*ids, *following]
    return ids


def _check_retention(store: Store, persona: str, source: str, target: str) -> None:
    target_days, source_days = kept_days(store.database, persona, target), kept_days(store.database, persona, source)
    if target_days and not (source_days and source_days <= target_days):
        raise Refused(
            f"{target} erases its messages after {target_days} days, and {source} keeps them longer. "
            "First give both the same limit with `lorebook retention`."
        )
