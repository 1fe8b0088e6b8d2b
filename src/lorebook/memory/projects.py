"""Which domain a folder or a name stands for."""

import json

from lorebook.log.events import Draft, EventKind
from lorebook.memory.folders import Keys, keys_of
from lorebook.memory.store import Store
from lorebook.model.errors import InvalidInput
from lorebook.model.ids import derived_id, slug
from lorebook.model.views import PERSONAL, check_domain

_SUFFIX = 6


def domains_of_folder(store: Store, folder: str, override: str | None = None) -> list[str]:
    """The domain that a folder writes to, followed by any others that are the same project.

    There are others when two known projects turn out to be one, as when a folder gains the remote of a clone.
    """
    keys = keys_of(folder) if folder else None
    if override:
        named = check_domain(f"project:{override}")
        return [named, *(domain for domain in (_match(store, keys) if keys else []) if domain != named)]
    if keys is None:
        return [PERSONAL]
    if _unrecorded(store, keys):
        with store.write() as drafts:
            drafts += _unrecorded(store, keys)
    return _match(store, keys)


def resolve_domain(store: Store, name: str) -> list[str]:
    """Like `domains_of_folder`, for a domain that was asked for. A project's name will do for its id."""
    check_domain(name)
    rows = store.database.column("SELECT DISTINCT domain FROM project_keys ORDER BY sequence")
    in_use = store.database.column("SELECT DISTINCT domain FROM domains")
    if name in rows or name in in_use:
        return _with_aliases(store, name)
    namesakes = [domain for domain in rows if domain[: -_SUFFIX - 1] == f"project:{slug(name[8:])}"]
    if not (name.startswith("project:") and namesakes):
        return [name]
    namesakes = [domain for domain in namesakes if domain in in_use] or namesakes
    domains = _with_aliases(store, namesakes[0])
    if not set(namesakes) <= set(domains):
        raise InvalidInput(f"Several projects are called {name}. Choose from: {', '.join(namesakes)}.")
    return domains


def _with_aliases(store: Store, domain: str) -> list[str]:
    aliases = store.database.column(
        "SELECT DISTINCT other.domain FROM project_keys AS own JOIN project_keys AS other USING (key) "
        "WHERE own.domain = ? AND other.domain != own.domain AND key NOT GLOB 'path:*' AND key NOT GLOB 'git:*'",
        domain,
    )
    return [domain, *aliases]


def _match(store: Store, keys: Keys) -> list[str]:
    proven = _holders(store, keys.proofs)
    # A place counts only for its latest holder, and not once a different repository has moved in.
    for place in keys.places:
        for domain in _holders(store, (place,))[-1:]:
            if domain not in proven and not (_remotes(keys.proofs) and _remotes(_keys(store, domain))):
                proven.append(domain)
    return proven


def _unrecorded(store: Store, keys: Keys) -> list[Draft]:
    """Events that give each matching project, or a new one, all the keys that the folder has now."""
    current = [*keys.proofs, *keys.places]
    founded = f"project:{slug(keys.name)[:40] or 'project'}-{derived_id(current[0])[:_SUFFIX]}"
    return [
        Draft(EventKind.PROJECT_SEEN, (derived_id(domain),), {"domain": domain, "keys": missing})
        for domain in _match(store, keys) or [founded]
        if (missing := sorted(set(current) - set(_keys(store, domain)), key=current.index))
    ]


def _holders(store: Store, keys: tuple[str, ...]) -> list[str]:
    return store.database.column(
        "SELECT domain FROM project_keys WHERE key IN (SELECT value FROM json_each(?)) "
        "GROUP BY domain ORDER BY min(sequence)",
        json.dumps(keys),
    )


def _keys(store: Store, domain: str) -> tuple[str, ...]:
    return tuple(store.database.column("SELECT key FROM project_keys WHERE domain = ?", domain))


def _remotes(keys: tuple[str, ...]) -> bool:
    return any(key.startswith(("remote:", "origin:")) for key in keys)
