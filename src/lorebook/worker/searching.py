"""Searching through the worker, whose model is already loaded."""

from dataclasses import asdict
from datetime import datetime

from lorebook.home import Home
from lorebook.model.search import Filters, Hit, SearchResult
from lorebook.model.views import View
from lorebook.worker import client

_PATIENCE = 20.0


def search(home: Home, view: View, text: str, filters: Filters, limit: int, explain: bool) -> SearchResult | None:
    """None if no worker answers."""
    arguments = {"text": text, "limit": limit, "explain": explain}
    request = {"do": "search", "view": asdict(view), "filters": asdict(filters), "with": arguments}
    if (answer := client.ask_or_start(home, request, _PATIENCE)) is None:
        return None
    hits = [
        Hit(**hit | {"time": datetime.fromisoformat(hit["time"]), "files": tuple(hit["files"])})
        for hit in answer["hits"]
    ]
    return SearchResult(answer["mode"], hits, tuple(answer["warnings"]))
