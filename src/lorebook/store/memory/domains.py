"""Mending where things belong: merging two domains, and moving items. Both are events, and change no other."""

import json
from dataclasses import dataclass

from lorebook.base.errors import NotFound, Refused
from lorebook.base.lazy import lazy_imports
from lorebook.base.values.items import Session
from lorebook.base.values.views import PERSONAL, View
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import DOMAIN_MERGED, RETENTION_SET
from lorebook.store.kinds.items import ITEM_MOVED
from lorebook.store.memory.declarations import declare, declared, known_domains
from lorebook.store.memory.entries import check_is_own
from lorebook.store.reader import Reader
from lorebook.store.state.renames import Names
from lorebook.store.store import Store

with lazy_imports():
    from lorebook.store.memory import counts


@dataclass(frozen=True)
class Domain:
    name: str
    messages: int
    entries: int


def domains(store: Store, persona: str) -> list[Domain]:
    found = []
    for name in sorted(known_domains(store.database, persona)):
        kinds = counts.totals(counts.census(store.database, persona, [name]), "kind")
        found.append(Domain(name, kinds.get("message", 0), kinds.get("entry", 0)))
    return found


def existing(store: Store, persona: str, domain: str) -> str:
    """A domain's present name, if it holds anything or is a project that has been seen."""
    domain = Names(store.database).domain(persona, domain)
    is_project = store.database.value("SELECT 1 FROM project_keys WHERE domain = ?", domain)
    if not (is_project or domain in (PERSONAL, *known_domains(store.database, persona))):
        raise NotFound(f"There is no domain {domain}. `lorebook domains list` shows those that there are.")
    return domain


def kept_days(database: Database, persona: str, domain: str) -> int | None:
    """How long messages are kept. None is for ever."""
    # A domain that is merged into another does not bring its limit along.
    said = [one for one in declared(database, persona, [domain], RETENTION_SET) if one.domain == domain]
    return int(said[-1].value) if said and said[-1].value else None


def merge(store: Store, persona: str, source: str, into: str) -> str:
    """From now on one domain is part of another, with what still arrives for it. Returns the id that undoes it."""
    with store.write() as drafts:
        source, into = existing(store, persona, source), existing(store, persona, into)
        if source in (into, PERSONAL):
            cause = f"Both names stand for {into}" if source == into else "Every project reads personal"
            raise Refused(f"{cause}. To carry single items over, use `lorebook move`.")
        # Whoever speaks in the source will read all that the other domain reads.
        if len({PERSONAL in View.of(persona, domain).reads for domain in (source, into)}) > 1:
            raise Refused(f"{source} and {into} have different readers. To carry items over, use `lorebook move`.")
        _check_retention(store, persona, source, into)
        drafts.append(declare(DOMAIN_MERGED, persona, into, source, into))
    return drafts[0].refs[0]


def move(store: Store, view: View, name: str, to: str) -> list[str]:
    """Move an item or a session, with the entries drawn from it alone. Returns the ids of what moved."""
    with store.write() as drafts:
        found = Reader(store.database, view).get(name)
        for item in found.messages if isinstance(found, Session) else [found]:
            check_is_own(view, item)
            if item.origin == "file":
                raise Refused(
                    f"{item.ref} is one of the persona's files, which belong to personal. Remember it instead."
                )
            if item.kind == "note":
                raise Refused(
                    f"{item.ref} is a note, which cannot move. Undo its import, and repeat that with --domain."
                )
        ids = [item.id for item in found.messages] if isinstance(found, Session) else [found.id]
        moving = store.database.rows(
            "SELECT id, domain, kind FROM items WHERE id IN (SELECT value FROM json_each(?)) AND domain != ? "
            "AND domain IN (SELECT value FROM json_each(?))",
            *(json.dumps(_with_own_entries(store, ids)), to, json.dumps(view.reads)),
        )
        for source in {domain for _, domain, kind in moving if kind == "message"}:
            _check_retention(store, view.persona, source, to)
        drafts += (ITEM_MOVED.draft([id], {"domain": to}) for id, _, _ in moving)
    return [id for id, _, _ in moving]


def _with_own_entries(store: Store, ids: list[str]) -> list[str]:
    """An entry that also draws on other items would carry their words along, and so stays."""
    sql = "SELECT other FROM links WHERE target = ? AND relation IN ('quotes', 'draws_on')"
    drawn = {entry: set(store.database.column(sql, entry)) for entry in store.log.drawn_from(ids)}
    while following := [entry for entry, sources in drawn.items() if sources <= {*ids} and entry not in ids]:
        ids = [*ids, *following]
    return ids


def _check_retention(store: Store, persona: str, source: str, target: str) -> None:
    there, here = kept_days(store.database, persona, target), kept_days(store.database, persona, source)
    if there and not (here and here <= there):
        raise Refused(
            f"{target} erases its messages after {there} days, and {source} keeps them longer. "
            "First give both the same limit with `lorebook retention`."
        )
