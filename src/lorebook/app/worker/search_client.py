"""Searching through the worker, whose model is already loaded."""

from dataclasses import asdict

from lorebook.app.worker import client
from lorebook.base.home import Home
from lorebook.base.json_codec import decode
from lorebook.base.values.search import Request, SearchResult
from lorebook.base.values.views import View


def search(home: Home, view: View, request: Request) -> SearchResult | None:
    """Return None if no worker gives a usable answer, in which case the caller searches by itself."""
    message = {"do": "search", "view": asdict(view), "request": asdict(request), "zone": client.time_zone()}
    try:
        return decode(SearchResult, client.ask_or_start(home, message, client.SEARCH_TIMEOUT))
    except ValueError:
        return None
