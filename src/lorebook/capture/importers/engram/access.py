"""The commands that would give Engram's domains the access and the archiving that they had there.

An agent can write the registry, so nothing in it takes effect until the owner runs one of them.
"""

from collections.abc import Iterator
from contextlib import suppress

from lorebook.base.jsonl import WRONG_SHAPE
from lorebook.base.values.formatting import clip
from lorebook.base.values.views import PERSONAL
from lorebook.capture.importers.engram.workspace import Domain, Workspace
from lorebook.capture.importers.job import Job
from lorebook.store.memory import access, archiving
from lorebook.store.memory.declarations import known_domains

_IDLE_DAYS = 60
_TOPICS, _GROUPS = "topic:*", "group:*"


def suggest(workspace: Workspace, job: Job) -> None:
    suggestions = list(_archiving(workspace, job))
    for domain in workspace.domains.values():
        if domain.chat and (domain.entry.get("metaDomain") is True or domain.entry.get("type") == "meta-domain"):
            suggestions += _grants(domain, workspace, job)
    for purpose, arguments in suggestions:
        job.tally.warn(f"{purpose}, run `lorebook domains {arguments} --persona {workspace.persona}`.")


def _archiving(workspace: Workspace, job: Job) -> Iterator[tuple[str, str]]:
    """Engram archives only plain topics, each after its own number of days."""
    wanted = {}
    for domain in workspace.domains.values():
        if (name := workspace.place_of_domain(domain.name).domain).startswith("topic:"):
            wanted[name] = str(_idle_days(domain)) if domain.entry.get("type") == "topic-thread" else "off"
    chosen = archiving.limits(job.store.database, workspace.persona)
    if set(wanted.values()) - {"off"}:
        if _TOPICS not in chosen:
            yield "To archive idle topics as Engram does", f'archive "{_TOPICS}" {_IDLE_DAYS}'
        for name, days in wanted.items():
            if days != str(_IDLE_DAYS) and name not in chosen:
                yield "To keep one topic's own limit", f"archive {name} {days}"


def _idle_days(domain: Domain) -> int:
    with suppress(*WRONG_SHAPE):
        if (days := int(float(domain.entry["staleAfterDays"]))) > 0:
            return min(days, archiving.MOST_DAYS)
    return _IDLE_DAYS


def _grants(meta: Domain, workspace: Workspace, job: Job) -> Iterator[tuple[str, str]]:
    # A grant belongs to the chat itself, also when that is bound to a project.
    own = workspace.place_of_domain(meta.name).domain
    reader = meta.chat.domain if meta.chat and own != PERSONAL else own
    granted = access.grants(job.store.database, workspace.persona, reader)
    listed = meta.entry.get("qmdCollections")
    collections = list(map(str, listed)) if isinstance(listed, list) else []
    # A domain's collection is called `domain-NAME`, and `domains` has them all.
    sources = {f"domain-{name}": workspace.place_of_domain(name).domain for name in workspace.domains}
    read = {domain for collection, domain in sources.items() if {collection, "domains"}.intersection(collections)}
    if not job.dry_run:  # A domain that holds nothing cannot be granted.
        read.intersection_update(known_domains(job.store.database, workspace.persona))
    if wanted := sorted(read - {own, PERSONAL, *granted}):
        options = " ".join(f"--grant {domain}" for domain in wanted)
        yield f"To let {meta.name!r} read the domains that it reads in Engram", f"add {reader} {options}"
    if patterns := [pattern for pattern in (_TOPICS, _GROUPS) if pattern not in granted]:
        options = " ".join(f'--grant "{pattern}"' for pattern in patterns)
        yield f"To let {meta.name!r} read every topic and group, present and future", f"add {reader} {options}"
    if others := sorted(set(collections) - {"domains", *sources}):
        job.tally.left_out["collection that is not one of the workspace's domains"] += len(others)
        job.tally.warn(
            f"{meta.name!r} also searches {clip(', '.join(others), 300)!r}, which Lorebook cannot give it access to."
        )
