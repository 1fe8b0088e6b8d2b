"""The routes for a tenant's owner: erasing, syncing, and wiping a mirror."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from lorebook.base import limits
from lorebook.base.errors import InvalidInput, Refused
from lorebook.doors.http.auth import Caller, CallerWithView, Name
from lorebook.doors.http.responses import answer
from lorebook.doors.http.rest import Label, Named, StrictModel
from lorebook.replication.erasure.erasing import Erasure
from lorebook.replication.sync import server_side
from lorebook.store.log.validation import Row, events_of

router = APIRouter(prefix="/v1")

Position = Annotated[int, Query(ge=0, lt=2**62)]


class Erase(Named):
    repeats: bool = Field(False, description="Also whatever else says the same.")
    dry_run: bool = False
    at_most: int | None = Field(None, description="How many items the dry run showed.")


class Events(StrictModel):
    events: list[Row] = Field(max_length=limits.EVENTS_IN_A_BATCH)


@dataclass(frozen=True)
class Page:
    """Each event is an array, as in a push."""

    events: list[list[Any]]


class Wipe(StrictModel):
    last_event: Label | None = Field(None, description="Nothing is wiped if a later one has come.")


class Destroy(Wipe):
    regardless: bool = False


@dataclass(frozen=True)
class Wiped:
    wiped: bool = True


@router.post("/erase", response_model=Erasure)
def erase(caller: CallerWithView, body: Erase) -> Response:
    """Remove an id, session:ID, subject:NAME or domain:NAME for good, from every replica."""
    if caller.token.access == "mirror":
        raise Refused("What is erased on a mirror would come back. Erase it at home, and push.")
    with caller.guest("owner") as book:
        return answer(book.erase(body.id, repeats=body.repeats, dry_run=body.dry_run, at_most=body.at_most))


@router.get("/sync/head", response_model=server_side.Head)
def sync_head(caller: Caller, position: Position = 0) -> Response:
    """Where the log ends, and which event it has at a position."""
    with caller.whole_tenant() as core:
        return answer(server_side.head(core, position))


@router.get("/sync/events", response_model=Page)
def pull(caller: Caller, after: Position, through: Position, position: Position = 0, event: Name = None) -> Response:
    """The events between two positions, provided that the log still has `event` at `position`."""
    if through - after > limits.EVENTS_IN_A_BATCH:
        raise InvalidInput(f"A page holds at most {limits.EVENTS_IN_A_BATCH:,} events. Ask for fewer.")
    with caller.whole_tenant() as core:
        server_side.check_not_diverged(core, position, event)
        return answer({"events": server_side.events_between(core, after, through)})


@router.post("/sync/events", response_model=server_side.Stored)
def push(caller: Caller, body: Events, position: Position = 0, event: Name = None) -> Response:
    """Add events, on the same condition. Those that are there already change nothing."""
    with caller.whole_tenant() as core:
        server_side.check_not_diverged(core, position, event)
        return answer(caller.service.receive(caller.token, core, events_of(body.events)))


@router.post("/mirror/wipe", response_model=Wiped)
def wipe_mirror(caller: Caller, body: Wipe) -> Response:
    """Delete all that the mirror holds."""
    caller.token.require("mirror")
    caller.service.tenants.wipe(caller.token.tenant, body.last_event)
    return answer(Wiped())


@router.post("/mirror/destroy", response_model=Wiped)
def destroy_mirror(caller: Caller, body: Destroy) -> Response:
    """Delete all that the mirror holds, and revoke every one of its tokens."""
    caller.token.require("mirror")
    caller.service.destroy(caller.token, body.last_event, regardless=body.regardless)
    return answer(Wiped())
