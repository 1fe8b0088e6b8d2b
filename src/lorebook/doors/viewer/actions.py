"""Changing memory. A change can be taken back from its entry's page, except for forgetting and erasing."""

import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Literal, cast
from urllib.parse import parse_qsl, urlencode, urlsplit

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.values.items import Item, Session
from lorebook.doors.viewer.page_request import Visit, Visiting, local_address
from lorebook.replication.erasure.planning import Mention
from lorebook.store.memory.reversals import ChangeKind

router = APIRouter()

_CHANGE_LOCK = threading.Lock()
"""A double click is two requests, and the second has to see what the first did."""

Confirmed = Literal["forget", "erase", "accept", "keep", "take_back", "activate", "turn_down", "dispute"]

_FIRST_SHOWN = 20


@router.get("/confirm/{action}")
def confirm(visit: Visiting, action: Confirmed, id: str) -> Response:
    """Previewing an erasure reads the whole log, so that page loads first and then fetches the preview."""
    item = None if action == "erase" else visit.book.get(id, around=0, all=visit.all, counts=False)
    drawn = _drawn_from(visit, id, len(item.messages) if isinstance(item, Session) else 1) if action == "forget" else []
    return visit.render("confirm", action=action, item=item, drawn=drawn, erasure=None, fields=_fields(visit))


@router.get("/erasure")
def erasure(visit: Visiting, id: str, whole: bool = False) -> Response:
    fields, most = _fields(visit), None if whole else _FIRST_SHOWN
    with visit.separate_book() as book:
        found = book.erase(id, repeats=bool(fields["repeats"]), dry_run=True, all=visit.all)
        lists = {"goes": sorted(found.items, key=_reading_order), "stays": sorted(found.repeats, key=_reading_order)}
        shown = {name: mentions[:most] for name, mentions in lists.items()}
        items = book.items([mention.id for mentions in shown.values() for mention in mentions], all=True)
    preview = fields | {"at_most": len(found.items)}
    return visit.render("confirm", action="erase", item=None, erasure=found, fields=preview, items=items, **shown)


@router.post("/do/{action}")
def do(visit: Visiting, action: str) -> Response:
    form: dict[str, str] = visit.request.state.form
    if action == "edit" and _is_unchanged(visit, form):
        # That is a plain acceptance, which is confirmed first.
        return RedirectResponse(visit.url("/confirm/accept", id=form.get("id"), back=form.get("back")), 303)
    with _CHANGE_LOCK:
        changed = _change(visit, action, form.get("id", ""), form)
    if action == "reopen" and changed == form.get("id"):
        action = "undo_closing"  # No new entry was written, so Undo has to close the task again.
    back = urlsplit(local_address(form.get("back", "")) or visit.url("/"))
    path, query = back.path, dict(parse_qsl(back.query))
    if path == "/item" and changed and action not in ("close", "forget", "undo"):
        query["id"] = changed
    if path in ("/item", "/session", "/subject") and not _still_exists(visit, path, query):
        path, query = "/", dict(parse_qsl(urlsplit(visit.url("/")).query))
    return RedirectResponse(f"{path}?{urlencode(query | {'did': action, 'to': changed})}", 303)


def _drawn_from(visit: Visit, id: str, own: int) -> list[Item]:
    """The entries in view that would be forgotten along with the `own` items that an id names."""
    others = visit.book.forget(id, all=visit.all, dry_run=True)[own:]
    return list(visit.book.items(others, all=visit.all).values())


def _reading_order(mention: Mention) -> tuple[bool, bool, datetime]:
    """Entries come first, since the user is least likely to expect them, and the many actions last."""
    return mention.kind != "entry", mention.kind not in ("message", "note"), mention.time


def _is_unchanged(visit: Visit, form: dict[str, str]) -> bool:
    entry = visit.book.get(form.get("id", ""), around=0, all=visit.all, counts=False)
    return entry.text.split() == form.get("text", "").split()


def _fields(visit: Visit) -> dict[str, str]:
    fields = {name: visit.asked.get(name, "") for name in ("id", "team", "kind", "repeats", "back")}
    return fields | {"back": local_address(fields["back"]) or visit.url("/")}


def _change(visit: Visit, action: str, id: str, form: dict[str, str]) -> str:
    """Returns the id of the entry that results, if there is one."""
    book, all, owner = visit.book, visit.all, visit.books.get(visit.persona, "personal")
    text, team = form.get("text", "").replace("\r\n", "\n"), form.get("team")
    at_most = int(count) if (count := form.get("at_most", "")).isdecimal() else 0
    with_result: dict[str, Callable[[], Item]] = {
        "correct": lambda: book.correct(id, text, all=all),
        "correct_assertion": lambda: book.correct_assertion(id, text, all=all),
        "close": lambda: book.done(id, all=all),
        "accept_work": lambda: book.done(id, all=all),
        "refuse_work": lambda: book.refuse(id, all=all),
        "reopen": lambda: book.reopen(id, all=all),
        "edit": lambda: book.review(id, "edit", text, all=all),
        "take_back": lambda: book.take_back(id, cast("ChangeKind", form.get("kind")), all=all),
    }
    others: dict[str, Callable[[], object]] = {
        "pin": lambda: book.pin(id, all=all),
        "unpin": lambda: book.pin(id, pinned=False, all=all),
        "accept": lambda: book.review(id, "accept", all=all),
        "still_true": lambda: book.review(id, "confirm", all=all),
        "reject": lambda: book.review(id, "reject", all=all),
        "retire": lambda: book.review(id, "retire", all=all),
        "retract": lambda: book.retract(id, all=all),
        "roll_back": lambda: book.roll_back(id, all=all),
        "undo": lambda: book.undo(id, all=all),
        "keep": lambda: book.resolve_conflict(id, all=all),
        "dispute": lambda: owner.feedback(id, "wrong", team=team),
        "activate": lambda: owner.activate(id, team=team),
        "turn_down": lambda: owner.reject(id, team=team),
        "forget": lambda: book.forget(id, all=all),
        "erase": lambda: book.erase(id, repeats=bool(form.get("repeats")), at_most=at_most, all=all),
    }
    if action in with_result:
        result = with_result[action]().id
        # With the text as it was there is no new entry, and so nothing to take back.
        return "" if result == id and action.startswith("correct") else result
    if action not in others:
        raise InvalidInput("There is no such action. Go back, and reload the page.")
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
