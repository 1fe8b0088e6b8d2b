"""The server's side of a sync."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from lorebook.base.errors import InvalidInput, Refused, Unavailable
from lorebook.core import Core
from lorebook.replication.erasure.erasing import withdraw_promotions
from lorebook.replication.erasure.scrubbing import scrub
from lorebook.replication.sync import persona_files, scope
from lorebook.store.kinds.capture import PROJECT_SEEN
from lorebook.store.log.events import Event
from lorebook.store.log.sqlite import Diverged
from lorebook.store.memory.domains import merge
from lorebook.store.memory.projects import project_called
from lorebook.store.state.rows import ProjectKey
from lorebook.store.store import Store


@dataclass(frozen=True)
class Head:
    """The last position and its event; and the `event` at the position that was asked about."""

    head: int
    last_event: str | None
    event: str | None


@dataclass(frozen=True)
class Stored:
    """All from `after` to `head` is of the push, and need not be pulled."""

    after: int
    head: int
    last_event: str | None


def head(core: Core, position: int) -> Head:
    core.ingest_all_pending()
    log = core.store.log
    return Head(last := log.head(), log.id_at(last), log.id_at(position))


def check_not_diverged(core: Core, position: int, event: str | None) -> None:
    """Raise `Diverged` unless this is still the log that the client last saw."""
    if core.store.log.id_at(position) != event:
        raise Diverged("The server was wiped or restored meanwhile. Sync again.")


def events_between(core: Core, after: int, through: int) -> list[Event]:
    return scope.outgoing(core.store, scope.Scope(), core.store.log.between(after, through), through)


def receive(core: Core, events: Sequence[Event]) -> Stored:
    log, before = core.store.log, core.store.log.head()
    projects = _projects(core.store)
    wanted = log.unknown(scope.incoming(scope.Scope(), events, ()))
    file_events = [] if core.home.is_hosted else list(filter(persona_files.concerns_files, wanted))
    deferred = {event.id for event in file_events}
    persona_files.receive(core, [event for event in wanted if event.id not in deferred])
    if file_events and persona_files.apply(core, file_events, warnings := list[str](), is_limited=True):
        raise Unavailable(
            next(
                iter(warnings),
                "A change to a persona's file arrived without the earlier changes that it builds on. Pull, then push.",
            )
        )
    if core.home.is_hosted:
        _merge_early_writes(core.store, _projects(core.store) - projects)
    else:
        persona_files.ensure_folders(core, persona_files.personas_of(wanted))
        withdraw_promotions(core)
    scrub(core)
    last, pushed = log.head(), {event.id for event in events}
    is_ours = all(event.id in pushed for event in log.between(before, last))
    return Stored(before if is_ours else last, last, log.id_at(last))


def _projects(store: Store) -> set[str]:
    return {key.domain for key in store.table(ProjectKey).find()}


def _merge_early_writes(store: Store, new_projects: set[str]) -> None:
    """Merge into each new project what agents wrote under its name before the tenant had that project."""
    for persona, name in store.domains() if new_projects else ():
        with suppress(InvalidInput, Refused):
            if name.startswith("project:") and (project := next(iter(project_called(store, name)), "")) in new_projects:
                # Only the tenant's own machines see folders. If one wrote under the bare name, it meant another domain.
                machines = {event.replica for event in store.log.of_kind(PROJECT_SEEN)}
                if machines.isdisjoint(store.log.writers_in(name)):
                    merge(store, persona, name, project)
