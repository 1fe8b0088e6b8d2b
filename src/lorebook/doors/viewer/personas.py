"""Pages for what a host is told: the persona's files, and the briefing."""

from fastapi import APIRouter, Response

from lorebook import hosts
from lorebook.base.values.views import PERSONAL
from lorebook.doors.viewer.page_request import Visiting

router = APIRouter()

_DAILY_NOTES = 7


@router.get("/persona")
def persona(visit: Visiting) -> Response:
    book = visit.books.get(visit.persona, PERSONAL)
    files = book.persona_files(daily_notes=_DAILY_NOTES)
    return visit.render("persona", persona=book.personas.describe(visit.persona), files=files)


@router.get("/briefing")
def briefing(visit: Visiting, host: str = "claude", launched: bool = False, place: str = "") -> Response:
    """Where the viewer shows every domain, `place` chooses one for this page alone."""
    launched &= host in hosts.HOSTS
    limit = hosts.wiring(host).LAUNCH_LIMIT if launched else hosts.hook_reader(host).BRIEFING_LIMIT
    found = (visit.books.get(visit.persona, place) if place and visit.all else visit.book).brief(limit=limit)
    return visit.render("briefing", briefing=found, limit=limit, host=host, hosts=hosts.EVERY_HOST, launched=launched)
