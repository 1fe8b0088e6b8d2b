"""Pages for finding and reading: search, sessions, and any item by its id."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse

from lorebook.app.api.search_filters import CHOICES
from lorebook.base import limits
from lorebook.base.values.citations import Range
from lorebook.base.values.items import Session
from lorebook.base.values.search import FILTERS
from lorebook.doors.viewer.page_request import PAGE, Page, PageNumber, Visiting

router = APIRouter()

# The form starts with the type and the other menus, and ends with the dates. It has no field for these.
_FIELDS = sorted(
    (name for name in FILTERS if name not in ("session", "as_of", "file", "branch")),
    key=lambda name: (name != "type", not CHOICES[name], FILTERS[name].is_time),
)


@router.get("/")
def search(visit: Visiting, q: str = "", limit: Annotated[int, Query(ge=1, le=limits.HITS)] = 20) -> Response:
    book, filters = visit.book, {name: value for name in _FIELDS if (value := visit.asked.get(name))}
    form: dict[str, object] = {"q": q, "filters": filters, "fields": _FIELDS, "specs": FILTERS, "choices": CHOICES}
    if not (q.strip() or filters):
        entries = book.search(type="entry", limit=8, all=visit.all, counts=False).hits
        return visit.render("start", **form, entries=entries, sessions=book.sessions(limit=8, all=visit.all))
    result = book.search(q, limit=limit, all=visit.all, typing=True, counts=False, **filters)  # type: ignore[arg-type]
    more = min(2 * limit, limits.HITS) if limit == len(result.shown_hits) < limits.HITS else None
    return visit.render("found", **form, result=result, more=more)


@router.get("/sessions")
def sessions(visit: Visiting, page: PageNumber = 1) -> Response:
    found = Page.fetched(lambda offset, limit: visit.book.sessions(limit=limit, offset=offset, all=visit.all), page)
    return visit.render("sessions", page=found)


@router.get("/session")
def session(visit: Visiting, id: Annotated[str, Query(min_length=1)], page: PageNumber = 1, at: str = "") -> Response:
    messages = visit.book.timeline(session=id, limit=0, all=visit.all)
    page = next((1 + place // PAGE for place, message in enumerate(messages) if message.id == at), page)
    entries = visit.book.search(type="entry", session=id, limit=PAGE, all=visit.all, counts=False).hits
    return visit.render("session", messages=messages, page=Page.of(messages, page), entries=entries[::-1], at=at)


@router.get("/item")
def item(visit: Visiting, id: str) -> Response:
    found = visit.book.get(id, around=0, all=visit.all, counts=False)
    if isinstance(found, Range):
        return visit.render("lines", lines=found)
    if isinstance(found, Session):
        return RedirectResponse(visit.url("/session", id=found.id.removeprefix("session:")), 303)
    if found.kind == "entry":
        why, steps = visit.book.why(found.id, all=visit.all), visit.book.trace(found.id, all=visit.all)
        return visit.render("entry", why=why, steps=steps[::-1])
    if found.kind == "message" and found.session:
        return RedirectResponse(f"{visit.url('/session', id=found.session, at=found.id)}#{found.id}", 303)
    return visit.render("note" if found.kind == "note" else "action", item=found)
