"""Changing memory. Each change can be undone from the page that reports it, or is confirmed first."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from lorebook.base.errors import NotFound
from lorebook.base.values.items import Item, Session
from lorebook.doors.viewer.page_request import Visit, Visiting

router = APIRouter()

_CHANGE_LOCK = threading.Lock()
"""A double click is two requests, and the second has to see what the first did."""

Confirmed = Literal["forget", "erase", "accept", "reject", "retire", "roll_back", "keep", "activate", "turn_down"]


@router.get("/confirm/{action}")
def confirm(visit: Visiting, action: Confirmed, id: str) -> Response:
    """Previewing an erasure reads the whole log, so that page loads first and then fetches the preview."""
    item = None if action == "erase" else visit.book.get(id, around=0, all=visit.all, counts=False)
    drawn = _drawn_from(visit, id, len(item.messages) if isinstance(item, Session) else 1) if action == "forget" else []
    return visit.render("confirm", action=action, item=item, drawn=drawn, erasure=None, fields=_fields(visit))


@router.get("/erasure")
def erasure(visit: Visiting, id: str) -> Response:
    fields = _fields(visit)
    with visit.separate_book() as book:
        found = book.erase(id, repeats=bool(fields["repeats"]), dry_run=True, all=visit.all)
    preview = fields | {"at_most": len(found.items)}
    return visit.render("confirm", action="erase", item=None, erasure=found, fields=preview)


@router.post("/do/{action}")
def do(visit: Visiting, action: str) -> Response:
    form: dict[str, str] = visit.request.state.form
    if action == "edit" and _is_unchanged(visit, form):
        # That would be a plain acceptance, which has no undo.
        return RedirectResponse(visit.url("/confirm/accept", id=form.get("id"), back=form.get("back")), 303)
    with _CHANGE_LOCK:
        changed = _change(visit, action, form.get("id", ""), form)
    back = urlsplit(_local(form.get("back", "")) or visit.url("/"))
    path, query = back.path, dict(parse_qsl(back.query))
    if path == "/item" and action in ("correct", "edit", "undo") and changed:
        query["id"] = changed
    if path in ("/item", "/session", "/subject") and not _still_exists(visit, path, query):
        path, query = "/", dict(parse_qsl(urlsplit(visit.url("/")).query))
    return RedirectResponse(f"{path}?{urlencode(query | {'did': action, 'to': changed})}", 303)


def _drawn_from(visit: Visit, id: str, own: int) -> list[Item]:
    """The entries in view that would be forgotten along with the `own` items that an id names."""
    entries = []
    for other in visit.book.forget(id, all=visit.all, dry_run=True)[own:]:
        with suppress(NotFound):
            entries.append(visit.book.get(other, all=visit.all, counts=False))
    return [entry for entry in entries if isinstance(entry, Item)]


def _is_unchanged(visit: Visit, form: dict[str, str]) -> bool:
    entry = visit.book.get(form.get("id", ""), around=0, all=visit.all, counts=False)
    return entry.text.split() == form.get("text", "").split()


def _fields(visit: Visit) -> dict[str, str]:
    fields = {name: visit.asked.get(name, "") for name in ("id", "team", "repeats", "back")}
    return fields | {"back": _local(fields["back"]) or visit.url("/")}


def _change(visit: Visit, action: str, id: str, form: dict[str, str]) -> str:
    """Returns the id of the entry that results, if there is one."""
    book, all, owner = visit.book, visit.all, visit.books.get(visit.persona, "personal")
    text, team = form.get("text", "").replace("\r\n", "\n"), form.get("team")
    at_most = int(count) if (count := form.get("at_most", "")).isdecimal() else 0
    if action == "restore" and book.why(id, all=all).entry.state not in ("retracted", "stale"):
        return ""
    with_result: dict[str, Callable[[], str]] = {
        "correct": lambda: book.correct(id, text, all=all).id,
        "close": lambda: book.done(id, all=all).id,
        "undo": lambda: next(iter(book.undo(id, all=all)), ""),
        "accept": lambda: book.review(id, "accept", all=all).id,
        "edit": lambda: book.review(id, "edit", text, all=all).id,
    }
    others: dict[str, Callable[[], object]] = {
        "pin": lambda: book.pin(id, all=all),
        "unpin": lambda: book.pin(id, pinned=False, all=all),
        "reject": lambda: book.review(id, "reject", all=all),
        "roll_back": lambda: book.roll_back(id, all=all),
        "retire": lambda: book.review(id, "retire", all=all),
        "restore": lambda: book.undo(id, all=all),
        "keep": lambda: book.resolve_conflict(id, all=all),
        "activate": lambda: owner.activate(id, team=team),
        "turn_down": lambda: owner.reject(id, team=team),
        "forget": lambda: book.forget(id, all=all),
        "erase": lambda: book.erase(id, repeats=bool(form.get("repeats")), at_most=at_most, all=all),
    }
    if action in with_result:
        # With the text as it was there is no new entry, and undoing would take back the old one.
        return "" if (result := with_result[action]()) == id else result
    if action not in others:
        raise NotFound("There is no such action. Go back, and reload the page.")
    others[action]()
    # The name of an erased subject must not stay in the browser's history.
    return "" if action == "erase" else id


def _still_exists(visit: Visit, path: str, query: dict[str, str]) -> bool:
    with suppress(NotFound):
        if path == "/subject":
            visit.book.trace(subject=query.get("name"), all=visit.all)
        else:
            visit.book.get("session:" * (path == "/session") + query.get("id", ""), all=visit.all, counts=False)
        return True
    return False


def _local(address: str) -> str | None:
    """The address, if it is one of the viewer's own."""
    return address if address.isprintable() and address[:1] == "/" and address[1:2] not in ("/", "\\") else None
