"""Access between domains: grants, which let one domain read another, and bindings, which redirect its writes."""

from dataclasses import dataclass, replace
from functools import partial

from lorebook.base.errors import NotFound, Refused
from lorebook.base.values.views import PERSONAL, View, is_pattern, matches
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import DOMAIN_ADDED, DOMAIN_BOUND, DOMAIN_GRANTED, TEAM_JOINED
from lorebook.store.kinds.items import forgotten
from lorebook.store.memory.archiving import archived
from lorebook.store.memory.declarations import declare, declared, known_domains
from lorebook.store.memory.domains import Domain, domains, existing
from lorebook.store.state.renames import Names
from lorebook.store.store import Store

_PATTERN = "pattern"
"""The value of a grant whose name is a pattern. A chat's own id may end in a star too."""


@dataclass(frozen=True)
class Access:
    """`writes` differs from `name` if the domain is bound to another. `messages` and `entries` are its own.

    `patterns` are those that it was granted. It does not read the `archived` domains that its grants cover.
    """

    name: str
    writes: str
    reads: tuple[str, ...]
    granted: tuple[str, ...]
    messages: int
    entries: int
    patterns: tuple[str, ...] = ()
    archived: tuple[str, ...] = ()


def describe(store: Store, persona: str, name: str) -> Access:
    view = current(store.database, View.of(persona, name := Names(store.database).domain(persona, name)))
    own = next((domain for domain in domains(store, persona) if domain.name == name), Domain(name, 0, 0))
    has_memory = not name.startswith("cron:") or is_registered(store.database, persona, name)
    granted = grants(store.database, persona, name)
    patterns = tuple(name for name, covers_many in granted.items() if covers_many)
    idle = archived(store.database, persona, [it for it in _covered(store.database, persona, granted) if it != name])
    reads = view.reads * has_memory
    return Access(name, view.domain, reads, view.granted, own.messages, own.entries, patterns, tuple(idle))


def current(database: Database, view: View) -> View:
    """Apply the current merges, binding, grants and team memberships to a view."""
    renamed = partial(Names(database).domain, view.persona)
    view = view.renamed(renamed)
    bindings = [renamed(row.name) for row in declared(database, view.persona, [view.domain], DOMAIN_BOUND)]
    covered = _covered(database, view.persona, grants(database, view.persona, view.domain))
    # A grant on a project that was later merged into `personal` must not give access to `personal`.
    closed = {*archived(database, view.persona, covered), *{PERSONAL}.difference(view.reads)}
    opened = [name for name in covered if name not in closed]
    if bound := [name for name in bindings if name != PERSONAL or PERSONAL in view.reads][-1:]:
        # A job that reports to a group must not know more than the group does.
        shared = view.reads if PERSONAL not in view.reads or PERSONAL in View.of(view.persona, bound[0]).reads else ()
        view = replace(view, domain=bound[0], own=(bound[0],), reads=tuple(dict.fromkeys((*bound, *shared))))
    if PERSONAL in view.reads:
        sql = "SELECT domain FROM declarations WHERE persona = ? AND kind = ? ORDER BY sequence"
        opened += database.column(sql, view.persona, TEAM_JOINED)
    view = view.also_reading(opened)
    # The records of a team that was left are kept in case it is joined again, and are nobody's to read meanwhile.
    if teams := [domain for domain in view.reads if domain.startswith("team:")]:
        left = set(teams).difference(known_domains(database, view.persona))
        view = replace(view, reads=tuple(domain for domain in view.reads if domain not in left))
    return view


def grants(database: Database, persona: str, reader: str) -> dict[str, bool]:
    """The names that were granted to a domain, each with whether it is a pattern."""
    names = Names(database)
    rows = declared(database, persona, [names.domain(persona, reader)], DOMAIN_GRANTED)
    return {names.domain(persona, row.name): row.value == _PATTERN for row in rows}


def _covered(database: Database, persona: str, granted: dict[str, bool]) -> list[str]:
    """The domains that some grants stand for at present."""
    patterns = [name for name, covers_many in granted.items() if covers_many and is_pattern(name)]
    known = sorted(known_domains(database, persona)) if patterns else []
    matched = (domain for domain in known if any(matches(pattern, domain) for pattern in patterns))
    return list(dict.fromkeys((*(name for name in granted if name not in patterns), *matched)))


def is_registered(database: Database, persona: str, domain: str) -> bool:
    return bool(declared(database, persona, [domain], DOMAIN_ADDED, DOMAIN_BOUND))


def add(store: Store, persona: str, domain: str) -> None:
    with store.write() as drafts:
        if not declared(store.database, persona, [domain], DOMAIN_ADDED):
            drafts.append(declare(DOMAIN_ADDED, persona, domain, domain))


def grant(store: Store, persona: str, reader: str, domain: str) -> None:
    """Let `reader` read a domain, or every present and future one that a pattern matches."""
    with store.write() as drafts:
        if (domain := domain if is_pattern(domain) else existing(store, persona, domain)) == PERSONAL:
            raise Refused(
                "Only the owner may read the personal domain. "
                "Add yourself to the `owners` setting, or move single entries."
            )
        view, granted = current(store.database, View.of(persona, reader)), grants(store.database, persona, reader)
        # One that only a pattern opens is granted by name too, so that it stays when the pattern is revoked.
        if domain not in granted and (domain not in view.reads or domain in _covered(store.database, persona, granted)):
            drafts.append(declare(DOMAIN_GRANTED, persona, reader, domain, _PATTERN * is_pattern(domain)))


def bind(store: Store, persona: str, chat: str, domain: str) -> None:
    with store.write() as drafts:
        if not chat.startswith(("dm:", "group:", "topic:", "cron:")):
            raise Refused(f"{chat} is not a chat or a cron job. To join two projects, use `lorebook domains merge`.")
        if (domain := existing(store, persona, domain)) == PERSONAL and not chat.startswith("cron:"):
            raise Refused("Only the owner may read the personal domain. Bind the chat to a project.")
        if current(store.database, View.of(persona, chat)).domain != domain:
            drafts.append(declare(DOMAIN_BOUND, persona, chat, domain))


def revoke(store: Store, persona: str, reader: str, domain: str) -> None:
    """Take back a grant or a binding. A cron job that loses its binding, or `personal`, is left with no memory."""
    with store.write() as drafts:
        renamed = partial(Names(store.database).domain, persona)
        rows = declared(store.database, persona, [reader], DOMAIN_GRANTED, DOMAIN_BOUND)
        target = renamed(domain)
        is_bound = current(store.database, View.of(persona, reader)).domain == target != reader
        # Earlier bindings are revoked too, or one of them would take effect again.
        revoked = [row for row in rows if renamed(row.name) == target or (is_bound and row.kind == DOMAIN_BOUND)]
        if reader.startswith("cron:") and (is_bound or domain == PERSONAL):
            # A job that stayed registered without a binding would read personal memory.
            revoked += declared(store.database, persona, [reader], DOMAIN_ADDED)
        patterns = [row.name for row in rows if row.value == _PATTERN and matches(row.name, target)]
        if patterns and not (is_bound or is_pattern(domain)):
            raise Refused(f'{reader} would still read {domain} through "{patterns[0]}". Revoke that pattern first.')
        if not revoked:
            raise NotFound(f"{domain} was not opened to {reader}. `lorebook domains show {reader}` lists what was.")
        drafts += (forgotten(row.target) for row in revoked)
