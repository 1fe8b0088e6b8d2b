"""The viewer's application."""

import mimetypes
import threading
from functools import partial
from pathlib import Path

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from lorebook.base.errors import LorebookError
from lorebook.doors.viewer import actions, browsing, files, health, knowledge, personas, problems, review
from lorebook.doors.viewer.guard import Keys, guard
from lorebook.doors.viewer.page_request import Books


def create_app(books: Books, keys: Keys, *, read_only: bool) -> FastAPI:
    # The model and the state load while the browser starts.
    threading.Thread(target=books.warm_up, daemon=True).start()
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.books, app.state.keys, app.state.read_only = books, keys, read_only
    for pages in (browsing, files, knowledge, review, personas, health):
        app.include_router(pages.router)
    if not read_only:
        app.include_router(actions.router)
    # On Windows these come from the registry, where other programs leave types that a browser would refuse.
    for suffix, media_type in {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (LorebookError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, problems.explain)
    app.middleware("http")(partial(guard, keys))
    return app
