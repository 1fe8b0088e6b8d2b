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
    core.settle_everything()
    log = core.store.log
    return Head(last := log.head(), log.id_at(last), log.id_at(position))


def check(core: Core, position: int, event: str | None) -> None:
    """That this is still the log that the caller knows."""
    if core.store.log.id_at(position) != event:
        raise Diverged("The server was wiped or restored meanwhile. Sync again.")


def give(core: Core, after: int, through: int) -> list[Event]:
    return scope.outgoing(core.store, scope.Scope(), core.store.log.between(after, through), through)


def take(core: Core, events: Sequence[Event]) -> Stored:
    log, before = core.store.log, core.store.log.head()
    projects = _projects(core.store)
    wanted = log.unknown(scope.incoming(scope.Scope(), events, ()))
    held = [] if core.home.is_hosted else list(filter(persona_files.concerns_files, wanted))
    later = {event.id for event in held}
    persona_files.receive(core, [event for event in wanted if event.id not in later])
    if held and persona_files.take(core, held, warnings := list[str](), is_limited=True):
        raise Unavailable(next(iter(warnings), "A change to a persona's file came without its past. Pull, then push."))
    if core.home.is_hosted:
        _join_early_writes(core.store, _projects(core.store) - projects)
    else:
        persona_files.give_folders(core, persona_files.personas_of(wanted))
        withdraw_promotions(core)
    scrub(core)
    last, pushed = log.head(), {event.id for event in events}
    is_ours = all(event.id in pushed for event in log.between(before, last))
    return Stored(before if is_ours else last, last, log.id_at(last))


def _projects(store: Store) -> set[str]:
    return {key.domain for key in store.table(ProjectKey).find()}


def _join_early_writes(store: Store, new_projects: set[str]) -> None:
    """What agents wrote under a project's name, before the tenant had such a project, was meant for it."""
    if not new_projects:
        return
    # Only the tenant's own machines see folders. One that writes under the bare name means a domain apart.
    machines = {event.replica for event in store.log.of_kind(PROJECT_SEEN)}
    for persona, name in store.domains():
        with suppress(InvalidInput, Refused):
            project = next(iter(project_called(store, name)), "")
            if project in new_projects and machines.isdisjoint(store.log.writers_in(name)):
                merge(store, persona, name, project)
