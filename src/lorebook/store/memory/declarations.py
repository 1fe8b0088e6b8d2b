"""Writing and reading declarations about subjects, predicates and domains. Each can be undone by its id."""

from collections.abc import Sequence

from lorebook.base import times
from lorebook.base.ids import new_id
from lorebook.base.values.views import View
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import DeclarationBody
from lorebook.store.kinds.items import forgotten
from lorebook.store.kinds.kind import KINDS, EventKind
from lorebook.store.log.events import Draft
from lorebook.store.state.renames import Names
from lorebook.store.state.rows import Declaration
from lorebook.store.store import Store
from lorebook.store.table import Table


def declare(
    kind: EventKind[DeclarationBody], persona: str, domain: str, name: str, value: str = "", detail: str = ""
) -> Draft:
    body = DeclarationBody(persona=persona, domain=domain, name=name, value=value, detail=detail, time=times.now())
    return kind.draft([new_id()], body)


def declared(database: Database, persona: str, domains: Sequence[str], *kinds: str) -> list[Declaration]:
    """The declarations that hold in some domains, oldest first."""
    names = Names(database)
    rows = Table(database, Declaration).find(persona=persona, kind=kinds or KINDS)
    rows.sort(key=lambda row: (row.sequence, row.target))
    return [row for row in rows if names.domain(persona, row.domain) in domains]


def known_domains(database: Database, persona: str) -> list[str]:
    """A persona's domains. A team that it has left is omitted, although its records are kept in case it rejoins."""
    sql = """
        SELECT domain FROM domains WHERE persona = ?1 AND (domain NOT GLOB 'team:*' OR EXISTS (
            SELECT 1 FROM items WHERE persona = ?1 AND domain = domains.domain AND origin != 'team'
        )) UNION SELECT domain FROM declarations WHERE persona = ?1
    """
    names = Names(database)
    return list(dict.fromkeys(names.domain(persona, domain) for domain in database.column(sql, persona)))


def undo(store: Store, view: View, id: str) -> str | None:
    """Take back a declaration and return the name that it was about, or None if there is no such declaration."""
    with store.write() as drafts:
        for declaration in declared(store.database, view.persona, view.reads):
            if declaration.target == id:
                drafts.append(forgotten(id))
                return declaration.name
    return None
