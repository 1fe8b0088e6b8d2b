"""Which domain a folder or a name stands for.

A project can inherit from another: it then reads that one's memory, but not the other way round. That is how
a repository keeps its past when its remote changes, while two that began from one template stay apart.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import apsw

from lorebook.base import paths
from lorebook.base.errors import InvalidInput
from lorebook.base.ids import derived_id, slug
from lorebook.base.settings import Config
from lorebook.base.values.views import PERSONAL, check_domain
from lorebook.store.database import Database
from lorebook.store.kinds.capture import PROJECT_SEEN
from lorebook.store.log.events import Draft
from lorebook.store.memory.project_keys import ProjectKeys, keys_of, keys_of_remote
from lorebook.store.store import Store

_SUFFIX = 6


class Site(NamedTuple):
    """A folder's domain, followed by those that it inherits, and the settings that apply there."""

    domains: list[str]
    config: Config


@dataclass(frozen=True)
class Project:
    """A project has no `folder` if it is not on this machine. A host that is started in it gets its `persona`."""

    domain: str
    folder: str | None
    persona: str


def locate(store: Store, config: Config, folder: str, remote: str = "") -> Site:
    """`remote` stands in for a folder that is gone. Its path is then not recorded: anything may be put there next."""
    keys = keys_of_remote(remote) if remote and not paths.is_folder(folder) else None
    keys = keys or (keys_of(folder) if folder else None)
    if keys is None:
        return Site([PERSONAL], config.at(folder, []))
    domains, updates = _identify(store, keys)
    if updates:
        # Reading has to work while the log is locked. The next lookup of this folder records the same keys.
        with suppress(apsw.BusyError, apsw.ReadOnlyError), store.impatient(), store.write() as drafts:
            domains, updates = _identify(store, keys)
            drafts += updates
    config = config.at(folder, domains)
    return Site([f"project:{name}", *domains] if (name := config.project) else domains, config)


def resolve_domain(store: Store, name: str) -> list[str]:
    """A domain that was asked for, and those that it inherits. A project's name will do for its id."""
    check_domain(name)
    sql = "SELECT 1 FROM project_keys WHERE domain = ?1 UNION ALL SELECT 1 FROM domains WHERE domain = ?1 LIMIT 1"
    return ([] if store.database.value(sql, name) else project_called(store, name)) or _lineage(store, [name])


def project_called(store: Store, name: str) -> list[str]:
    """The project whose id begins with `project:NAME`, if there is one, and those that it inherits."""
    wanted = f"project:{slug(name.removeprefix('project:'))}" if name.startswith("project:") else None
    projects = store.database.column("SELECT domain FROM project_keys GROUP BY domain ORDER BY min(sequence)")
    in_use = store.database.column("SELECT DISTINCT domain FROM domains")
    namesakes = [domain for domain in projects if domain[: -_SUFFIX - 1] == wanted]
    namesakes = [domain for domain in namesakes if domain in in_use] or namesakes
    domains = _lineage(store, namesakes[-1:])
    if not set(namesakes) <= set(domains):
        raise InvalidInput(f"Several projects are called {name}. Choose from: {', '.join(namesakes)}.")
    return domains


def settings_of(store: Store, config: Config, domain: str) -> Config:
    """The settings that apply in the folder of this machine where a project was last seen."""
    return config.of_domain(domain, _present_folder(store, domain))


def describe_all(store: Store, config: Config, here: Site) -> list[Project]:
    """Of a project's several working trees, the one that the caller is in comes before the latest."""
    found = []
    for domain in sorted({domain for _, domain in store.domains() if domain.startswith("project:")}):
        settings = here.config if domain == here.domains[0] else settings_of(store, config, domain)
        found.append(Project(domain, settings.folder or None, settings.default_persona))
    return found


def _present_folder(store: Store, domain: str) -> str:
    seen = [] if store.home.is_hosted else known_folders(store.database, domain)
    return next(filter(paths.is_folder, seen), "")


def known_folders(database: Database, domain: str | None = None) -> list[str]:
    """Where one project has been seen, or any project. The latest comes first."""
    sql = "SELECT substr(key, 6) FROM project_keys WHERE domain = ifnull(?, domain) AND key GLOB 'path:*'"
    return database.column(f"{sql} ORDER BY sequence DESC", domain)


def _identify(store: Store, keys: ProjectKeys) -> tuple[list[str], list[Draft]]:
    """A folder's domains, and the event that records any of its keys that are new."""
    by_remote, former = _project_with(store, keys.remotes), _project_with(store, keys.fingerprints)
    if former is None and (occupant := _project_with(store, keys.places)):
        # A matching path does not count once another repository has been put there.
        former = None if keys.remotes and _keys(store, occupant, "repository", "remote", "origin") else occupant

    all_keys = [*keys.remotes, *keys.fingerprints, *keys.places]
    if by_remote:
        domain = by_remote
    elif former and not (keys.remotes and _keys(store, former, "remote", "origin")):
        domain = former
    else:
        domain = f"project:{slug(keys.name)[:40] or 'project'}-{derived_id(all_keys[0])[:_SUFFIX]}"

    new = [key for key in all_keys if _project_with(store, (key,)) != domain]
    inherited = [former] if former and former != domain else []
    new += (f"inherits:{other}" for other in inherited)
    updates = [PROJECT_SEEN.draft([derived_id(domain)], {"domain": domain, "keys": new})] if new else []
    return _lineage(store, [domain, *inherited]), updates


def _lineage(store: Store, domains: list[str]) -> list[str]:
    for domain in domains:
        inherited = (key.removeprefix("inherits:") for key in _keys(store, domain, "inherits"))
        domains += [other for other in inherited if other not in domains]
    return domains


def _project_with(store: Store, keys: tuple[str, ...]) -> str | None:
    """The project that was last seen with the strongest of `keys` that is known."""
    domain: str | None = store.database.value(
        "SELECT domain FROM json_each(?) AS wanted JOIN project_keys AS held ON held.key = wanted.value "
        "ORDER BY wanted.key, sequence DESC LIMIT 1",
        json.dumps(keys),
    )
    return domain


def _keys(store: Store, domain: str, *kinds: str) -> list[str]:
    keys = store.database.column("SELECT key FROM project_keys WHERE domain = ? ORDER BY sequence", domain)
    return [key for key in keys if key.partition(":")[0] in kinds]
