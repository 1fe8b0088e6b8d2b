"""The routes for a tenant's owner: erasing, syncing, and wiping a mirror."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from lorebook.doors.http.answers import answer
from lorebook.doors.http.callers import Caller, Chooser, Name
from lorebook.doors.http.rest import Label, Named, Strict
from lorebook.erasure.erasing import Erasure
from lorebook.log.shapes import Row, events_of
from lorebook.model import limits
from lorebook.model.errors import InvalidInput, Refused
from lorebook.sync import serving

router = APIRouter(prefix="/v1")

Position = Annotated[int, Query(ge=0, lt=2**62)]


class Erase(Named):
    repeats: bool = Field(False, description="Also whatever else says the same.")
    dry_run: bool = False
    at_most: int | None = Field(None, description="How many items the dry run showed.")


class Events(Strict):
    events: list[Row] = Field(max_length=limits.EVENTS_IN_A_BATCH)


@dataclass(frozen=True)
class Page:
    """Each event is an array, as in a push."""

    events: list[list[Any]]


class Wipe(Strict):
    last_event: Label | None = Field(None, description="Nothing is wiped if a later one has come.")


class Destroy(Wipe):
    regardless: bool = False


@dataclass(frozen=True)
class Wiped:
    wiped: bool = True


@router.post("/erase", response_model=Erasure)
def erase(caller: Chooser, asked: Erase) -> Response:
    """Remove an id, session:ID, subject:NAME or domain:NAME for good, from every replica."""
    if caller.token.access == "mirror":
        raise Refused("What is erased on a mirror would come back. Erase it at home, and push.")
    with caller.guest("owner") as book:
        return answer(book.erase(asked.id, repeats=asked.repeats, dry_run=asked.dry_run, at_most=asked.at_most))


@router.get("/sync/head", response_model=serving.Head)
def sync_head(caller: Caller, position: Position = 0) -> Response:
    """Where the log ends, and which event it has at a position."""
    with caller.whole_tenant() as core:
        return answer(serving.head(core, position))


@router.get("/sync/events", response_model=Page)
def pull(caller: Caller, after: Position, through: Position, position: Position = 0, event: Name = None) -> Response:
    """The events between two positions, provided that the log still has `event` at `position`."""
    if through - after > limits.EVENTS_IN_A_BATCH:
        raise InvalidInput(f"A page holds at most {limits.EVENTS_IN_A_BATCH:,} events. Ask for fewer.")
    with caller.whole_tenant() as core:
        serving.check(core, position, event)
        return answer({"events": serving.give(core, after, through)})


@router.post("/sync/events", response_model=serving.Stored)
def push(caller: Caller, asked: Events, position: Position = 0, event: Name = None) -> Response:
    """Add events, on the same condition. Those that are there already change nothing."""
    with caller.whole_tenant() as core:
        serving.check(core, position, event)
        return answer(serving.take(core, events_of(asked.events)))


@router.post("/mirror/wipe", response_model=Wiped)
def wipe_mirror(caller: Caller, asked: Wipe) -> Response:
    """Delete all that the mirror holds."""
    caller.token.require("mirror")
    caller.service.tenants.wipe(caller.token.tenant, asked.last_event)
    return answer(Wiped())


@router.post("/mirror/destroy", response_model=Wiped)
def destroy_mirror(caller: Caller, asked: Destroy) -> Response:
    """Delete all that the mirror holds, and revoke every one of its tokens."""
    caller.token.require("mirror")
    caller.service.destroy(caller.token, asked.last_event, regardless=asked.regardless)
    return answer(Wiped())
