"""What the owner has opened to a domain beyond itself: others that it may read, or one that it is bound to."""

from dataclasses import dataclass, replace
from functools import partial

from lorebook.base.errors import NotFound, Refused
from lorebook.base.values.views import PERSONAL, View
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import DOMAIN_ADDED, DOMAIN_BOUND, DOMAIN_GRANTED, TEAM_JOINED
from lorebook.store.kinds.items import forgotten
from lorebook.store.memory.declarations import declare, declared
from lorebook.store.memory.domains import Domain, domains, existing
from lorebook.store.state.renames import Names
from lorebook.store.store import Store


@dataclass(frozen=True)
class Access:
    """`writes` differs from `name` if the domain is bound to another. `messages` and `entries` are its own."""

    name: str
    writes: str
    reads: tuple[str, ...]
    granted: tuple[str, ...]
    messages: int
    entries: int


def describe(store: Store, persona: str, name: str) -> Access:
    view = current(store.database, View.of(persona, name := Names(store.database).domain(persona, name)))
    own = next((one for one in domains(store, persona) if one.name == name), Domain(name, 0, 0))
    has_memory = not name.startswith("cron:") or is_registered(store.database, persona, name)
    return Access(name, view.domain, view.reads * has_memory, view.granted, own.messages, own.entries)


def current(database: Database, view: View) -> View:
    """A view as merges, a binding, grants and teams make it now."""
    present = partial(Names(database).domain, view.persona)
    view = view.renamed(present)
    said = declared(database, view.persona, [view.domain], DOMAIN_BOUND, DOMAIN_GRANTED)
    targets = [(one.kind, present(one.name)) for one in said]
    # A project that was merged into `personal` is no way into it.
    targets = [(kind, name) for kind, name in targets if name != PERSONAL or PERSONAL in view.reads]
    if bound := [name for kind, name in targets if kind == DOMAIN_BOUND][-1:]:
        # A job that reports to a group must not know more than the group does.
        shared = view.reads if PERSONAL not in view.reads or PERSONAL in View.of(view.persona, bound[0]).reads else ()
        view = replace(view, domain=bound[0], own=(bound[0],), reads=tuple(dict.fromkeys((*bound, *shared))))
    opened = [name for kind, name in targets if kind == DOMAIN_GRANTED]
    if PERSONAL in view.reads:
        sql = "SELECT domain FROM declarations WHERE persona = ? AND kind = ? ORDER BY sequence"
        opened += database.column(sql, view.persona, TEAM_JOINED)
    granted = tuple(dict.fromkeys(name for name in opened if name not in view.reads))
    return replace(view, reads=(*view.reads, *granted), granted=granted)


def is_registered(database: Database, persona: str, domain: str) -> bool:
    return bool(declared(database, persona, [domain], DOMAIN_ADDED, DOMAIN_BOUND))


def add(store: Store, persona: str, domain: str) -> None:
    with store.write() as drafts:
        if not declared(store.database, persona, [domain], DOMAIN_ADDED):
            drafts.append(declare(DOMAIN_ADDED, persona, domain, domain))


def grant(store: Store, persona: str, reader: str, domain: str) -> None:
    with store.write() as drafts:
        if (domain := existing(store, persona, domain)) == PERSONAL:
            raise Refused(
                "Only the owner reads personal. Add yourself to the `owners` setting, or move single entries."
            )
        if domain not in current(store.database, View.of(persona, reader)).reads:
            drafts.append(declare(DOMAIN_GRANTED, persona, reader, domain))


def bind(store: Store, persona: str, chat: str, domain: str) -> None:
    with store.write() as drafts:
        if not chat.startswith(("dm:", "group:", "topic:", "cron:")):
            raise Refused(f"{chat} is no chat or cron job. To join two projects, use `lorebook domains merge`.")
        if (domain := existing(store, persona, domain)) == PERSONAL and not chat.startswith("cron:"):
            raise Refused("Only the owner reads personal. Bind the chat to a project.")
        if current(store.database, View.of(persona, chat)).domain != domain:
            drafts.append(declare(DOMAIN_BOUND, persona, chat, domain))


def revoke(store: Store, persona: str, reader: str, domain: str) -> None:
    """Take back a grant or a binding. A cron job that loses its binding, or `personal`, is left with no memory."""
    with store.write() as drafts:
        present = partial(Names(store.database).domain, persona)
        said = declared(store.database, persona, [reader], DOMAIN_GRANTED, DOMAIN_BOUND)
        is_bound = current(store.database, View.of(persona, reader)).domain == present(domain) != reader
        # Earlier bindings go too, or one of them would hold again.
        going = [one for one in said if present(one.name) == present(domain) or (is_bound and one.kind == DOMAIN_BOUND)]
        if reader.startswith("cron:") and (is_bound or domain == PERSONAL):
            # Left as merely added, the job would read personal memory.
            going += declared(store.database, persona, [reader], DOMAIN_ADDED)
        if not going:
            raise NotFound(f"{domain} was not opened to {reader}. `lorebook domains show {reader}` lists what was.")
        drafts += (forgotten(one.target) for one in going)
