"""Searching through the worker, whose model is already loaded."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from lorebook.app.worker import client
from lorebook.base.home import Home
from lorebook.base.values.citations import Candidate, Citation, Findings
from lorebook.base.values.search import Hit, Request, SearchResult
from lorebook.base.values.views import View

_PATIENCE = 20.0


def search(home: Home, view: View, request: Request) -> SearchResult | None:
    """None if no worker answers."""
    message = {"do": "search", "view": asdict(view), "request": asdict(request)}
    if (answer := client.ask_or_start(home, message, _PATIENCE)) is None:
        return None
    return SearchResult(
        answer["mode"],
        list(map(_hit, answer["hits"])),
        tuple(answer["warnings"]),
        answer["repository"] and _findings(answer["repository"]),
    )


def _hit(fields: dict[str, Any]) -> Hit:
    times = {name: datetime.fromisoformat(fields[name]) for name in ("time", "until") if fields[name]}
    fields.update(times, files=tuple(fields["files"]))
    return Hit(**fields)


def _findings(fields: dict[str, Any]) -> Findings:
    answerable, verified = ([Citation(**one) for one in fields[name]] for name in ("answerable", "verified"))
    return Findings(fields["abstain"], answerable, verified, [Candidate(**one) for one in fields["candidates"]])
