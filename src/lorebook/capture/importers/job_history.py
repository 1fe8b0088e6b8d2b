"""Imports as jobs that can be listed, continued and taken back.

Recording is idempotent, so to continue a job is to run it again under its own id.
"""

import json
from dataclasses import dataclass
from datetime import datetime
from itertools import dropwhile
from typing import Literal

from lorebook.base.errors import NotFound, Refused
from lorebook.base.locks import Lock
from lorebook.base.prefixes import expand
from lorebook.base.times import to_datetime
from lorebook.capture.importers.job import Request
from lorebook.store.kinds.capture import IMPORT_UNDONE
from lorebook.store.kinds.items import MOST_REFS, forgotten
from lorebook.store.state.rows import Import
from lorebook.store.store import Store

_State = Literal["running", "interrupted", "done", "undone"]


@dataclass(frozen=True)
class JobStatus:
    """`result` counts what its last run added. An import that added nothing leaves no job."""

    id: str
    time: datetime
    state: _State
    request: Request
    result: dict[str, int] | None


@dataclass(frozen=True)
class Undone:
    items: int
    warnings: list[str]


def jobs(store: Store, *, is_running: bool = False) -> list[JobStatus]:
    """Oldest first."""
    rows = sorted(store.table(Import).find(), key=lambda job: (job.time, job.target))
    started = [row for row in rows if row.stage == "started"]
    running = started[-1] if started and is_running else None
    found = []
    for row in rows:
        state: _State = row.stage if row.stage != "started" else "running" if row is running else "interrupted"
        request, result = Request(**json.loads(row.request)), json.loads(row.result or "null")
        found.append(JobStatus(row.target, to_datetime(row.time), state, request, result))
    return found


def interrupted(store: Store, id: str | None) -> JobStatus:
    id = id and expand(id, (job.id for job in jobs(store)))
    if not (found := [job for job in jobs(store) if job.state == "interrupted" and id in (None, job.id)]):
        raise NotFound(f"No import{f' {id}' if id else ''} was interrupted. `lorebook import status` lists them.")
    return found[-1]


def undo(store: Store, id: str) -> Undone:
    """Take back what a job added, and forget what was drawn from that. It can be imported again."""
    if Lock(store.home, "import").is_held():
        raise Refused("An import is running. Try again when it is done.")
    with store.write() as drafts:
        id = expand(id, (job.id for job in jobs(store)))
        if not any(job.id == id and job.state != "undone" for job in jobs(store)):
            raise NotFound(f"There is no import {id!r} to undo. `lorebook import status` lists them.")
        touched = store.log.touched_by(id)
        for at in range(0, len(touched) or 1, MOST_REFS):
            drafts.append(IMPORT_UNDONE.draft((id, *touched[at : at + MOST_REFS]), {}))
    with store.write() as drafts:
        gone = store.items.ids(id=touched, text="")
        drawn = [row.id for row in store.items.find(id=store.log.drawn_from(gone), kind="entry") if row.text]
        drafts += (forgotten(entry) for entry in drawn)
    revised = [row for row in store.items.find(id=touched, kind="note") if row.text]
    later = [job for job in dropwhile(lambda job: job.id != id, jobs(store)) if job.state != "undone"]
    paths = ", ".join(dict.fromkeys(path for job in later for path in job.request.paths))
    warning = (
        "Later imports contained some of the same items, and those are gone too. "
        f"To get them back, import these again: {paths}."
    )
    return Undone(len(gone) + len(drawn) + len(revised), [warning] if later else [])
