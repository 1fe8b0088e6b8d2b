"""The viewer's application."""

import mimetypes
import threading
from functools import partial
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from lorebook.base.errors import LorebookError
from lorebook.doors.http.responses import status_of
from lorebook.doors.server.service import log_failure
from lorebook.doors.viewer import actions, browsing, health, knowledge, personas, review
from lorebook.doors.viewer.guard import Keys, guard
from lorebook.doors.viewer.page_request import Books, Visit


def create_app(books: Books, keys: Keys, *, read_only: bool) -> FastAPI:
    # The model and the state load while the browser starts.
    threading.Thread(target=books.warm_up, daemon=True).start()
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.books, app.state.keys, app.state.read_only = books, keys, read_only
    for pages in (browsing, knowledge, review, personas, health):
        app.include_router(pages.router)
    if not read_only:
        app.include_router(actions.router)
    # On Windows these come from the registry, where other programs leave types that a browser would refuse.
    for suffix, media_type in {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (LorebookError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _explain)
    app.middleware("http")(partial(guard, keys))
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, LorebookError):
        status, message = status_of(error), str(error)
    elif isinstance(error, HTTPException | RequestValidationError):
        status, message = 404, "There is no such page. Choose one from the menu."
    else:
        log_failure("showing a page", error)
        status, message = 500, "The viewer failed. Its terminal says where; please report that."
    typed = getattr(request.state, "form", {}).get("text")
    return Visit(request).render("problem", status, message=message, typed=typed)
