"""Pages for finding and reading: search, sessions, and any item by its id."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse

from lorebook.app.api.search_filters import CHOICES
from lorebook.base import limits
from lorebook.base.errors import NotFound
from lorebook.base.values.citations import Range
from lorebook.base.values.items import Session
from lorebook.base.values.search import FILTERS
from lorebook.doors.viewer import timelines, turns
from lorebook.doors.viewer.page_request import PAGE, Page, PageNumber, Visit, Visiting

router = APIRouter()

# The form starts with the type and the other menus, and ends with the dates. It has no field for these.
_FIELDS = sorted(
    (name for name in FILTERS if name not in ("session", "as_of")),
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
    """The page is the one that has the message or the action with the id `at`."""
    book, found = visit.book, visit.book.session(id, all=visit.all)
    messages = book.timeline(session=found.id, limit=0, all=visit.all)
    shown = turns.arrange(messages, book.actions(session=found.id, limit=0, all=visit.all))
    places = (place for place, one in enumerate(shown) if at in (one.message.id, *(it.id for it in one.actions)))
    page = next((1 + place // PAGE for place in places), page)
    entries = book.search(type="entry", session=found.id, limit=PAGE, all=visit.all, counts=False).hits
    values = {"entries": entries[::-1], "at": at, "q": _words_to_mark(visit, at)}
    return visit.render("session", session=found, page=Page.of(shown, page), **values)


@router.get("/item")
def item(visit: Visiting, id: str, q: str = "", quoted_by: str = "") -> Response:
    """An item opens at the words of the query `q`, or at those that an entry quotes."""
    book = visit.book
    found = book.get(id, around=0, all=visit.all, counts=False)
    if isinstance(found, Range):
        return visit.render("lines", lines=found)
    if isinstance(found, Session):
        return RedirectResponse(visit.url("/session", id=found.id.removeprefix("session:")), 303)
    if found.kind == "entry":
        why, changes = book.why(found.id, all=visit.all), book.changes(found.id, all=visit.all)
        history = timelines.by_entry(book.trace(found.id, all=visit.all))
        return visit.render("entry", why=why, changes=changes, history=history, q=q)
    if found.kind != "note" and found.session and (found.kind == "message" or q):
        address = visit.url("/session", id=found.session, at=found.id, q=q, quoted_by=quoted_by)
        return RedirectResponse(f"{address}#{'match' if q or quoted_by else found.id}", 303)
    return visit.render("note" if found.kind == "note" else "action", item=found, q=q)


def _words_to_mark(visit: Visit, message: str) -> str:
    """A quotation is named by its entry, because a browser's history keeps addresses, and no erasure reaches it."""
    if entry := visit.asked.get("quoted_by"):
        with suppress(NotFound):
            quotations = visit.book.why(entry, all=visit.all).quotations
            return " ".join(quotation.text for quotation in quotations if quotation.message.id == message)
    return visit.asked.get("q", "")
