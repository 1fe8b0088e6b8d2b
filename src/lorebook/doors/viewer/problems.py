"""The page for an error."""

import re
from contextlib import suppress

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from lorebook.base.errors import LorebookError, NotFound, Unavailable
from lorebook.doors.http.responses import status_of
from lorebook.doors.server.service import log_failure
from lorebook.doors.viewer.page_request import EVERY_DOMAIN, Visit, local_address

_COMMAND_LINE = re.compile(r"`lorebook |\s--[a-z]|\brun this\b")
_GONE = "That is not here. It may have been forgotten or erased, or it may belong to another persona or domain."


def explain(request: Request, error: Exception) -> Response:
    visit, form = Visit(request), getattr(request.state, "form", {})
    is_gone = (
        _keep_existing_view(visit) and isinstance(error, NotFound) and bool(visit.asked.get("id") or form.get("id"))
    )
    if isinstance(error, LorebookError):
        # Only a terminal can repair a home, so that advice stays.
        message = _GONE if is_gone else str(error) if isinstance(error, Unavailable) else without_commands(str(error))
        status = status_of(error)
    elif isinstance(error, HTTPException | RequestValidationError):
        status, message = 404, "There is no such page. Choose one from the menu."
    else:
        log_failure("showing a page", error)
        status, message = 500, "The viewer failed. Its terminal says where; please report that."
    wider = visit.here(domain=EVERY_DOMAIN) if is_gone and not (visit.all or form) else None
    back, typed = local_address(form.get("back", "")), form.get("text", "").strip()
    return visit.render("problem", status, message=message, typed=typed, wider=wider, came_from=back)


def _keep_existing_view(visit: Visit) -> bool:
    """Keep as much of the persona and the domain as exists, for the page's links. Returns whether both do."""
    asked = visit.persona, visit.domain
    for view in (asked, (visit.persona, EVERY_DOMAIN), (visit.books.persona, visit.books.domain)):
        with suppress(LorebookError):
            visit.books.get(*view)
            visit.persona, visit.domain = view
            return view == asked
    return False


def without_commands(message: str) -> str:
    """The core advises commands and flags, for which a page has links."""
    cause, *advice = re.split(r"(?<=\.) (?=[A-Z`])", message)
    return " ".join([cause, *(sentence for sentence in advice if not _COMMAND_LINE.search(sentence))])
