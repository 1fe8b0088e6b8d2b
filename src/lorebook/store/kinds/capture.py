"""The records of capture: which project a folder is, when capture was paused, and import jobs."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NotRequired, TypedDict

from lorebook.store.kinds.kind import Count, Empty, EventKind, Moment
from lorebook.store.log.events import Event
from lorebook.store.state.rows import Import, Pause, ProjectKey, Row


class ProjectSeen(TypedDict):
    domain: str
    keys: list[str]


class PauseBody(TypedDict):
    """`scope` is a folder, or `session:<id>` for turns that no back-fill may bring in."""

    scope: str
    time: Moment


class ImportStart(TypedDict):
    time: Moment
    request: dict[str, Any]


class ImportCounts(TypedDict):
    added: Count
    notes: Count
    entries: Count
    updated: Count
    already_there: Count
    actions: NotRequired[Count]


def _fold_project(target: str, history: list[Event]) -> Iterable[Row]:
    seen = PROJECT_SEEN.events(history)
    latest = {key: ProjectKey(target, key, body["domain"], event.time) for event, body in seen for key in body["keys"]}
    return latest.values()


def _fold_pauses(target: str, history: list[Event]) -> Iterable[Row]:
    pauses: list[Pause] = []
    for event in history:
        is_paused = bool(pauses) and pauses[-1].until is None
        if event.body and event.kind == CAPTURE_PAUSED and not is_paused:
            pauses.append(Pause(target, event.body["scope"], event.body["time"], None))
        elif event.body and event.kind == CAPTURE_RESUMED and is_paused:
            pauses[-1] = pauses[-1]._replace(until=event.body["time"])
    return pauses


def _fold_import(target: str, history: list[Event]) -> Iterator[Row]:
    start, ends = IMPORT_STARTED.bodies(history)[0], IMPORT_ENDED.bodies(history)
    job = Import(target, start["time"], "started", json.dumps(start["request"]), json.dumps(ends[-1]) if ends else None)
    yield job._replace(stage="undone" if IMPORT_UNDONE.events(history) else "done" if ends else "started")


def _is_session_scope(body: PauseBody) -> bool:
    """A pause in a folder means nothing on another machine."""
    return body.get("scope", "").startswith("session:")


PROJECT_SEEN = EventKind("project.seen", ProjectSeen, fold=_fold_project)
CAPTURE_PAUSED = EventKind("capture.paused", PauseBody, fold=_fold_pauses, syncs=_is_session_scope)
CAPTURE_RESUMED = EventKind("capture.resumed", PauseBody, syncs=_is_session_scope)
IMPORT_STARTED = EventKind("import.started", ImportStart, fold=_fold_import, syncs=False)
IMPORT_ENDED = EventKind("import.ended", ImportCounts, syncs=False)
IMPORT_UNDONE = EventKind("import.undone", Empty)
"""It refers to the job, and then to the items that it touched. That job's events no longer count for them."""
