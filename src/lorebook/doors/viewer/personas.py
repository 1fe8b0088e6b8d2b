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
def briefing(visit: Visiting, host: str = hosts.NAMES[0], launched: bool = False, place: str = "") -> Response:
    """Where the viewer shows every domain, `place` chooses one for this page alone."""
    chosen = hosts.get(host)
    launched &= chosen.has("launch")
    limit = chosen.launch.LAUNCH_LIMIT if launched else chosen.briefing_limit
    found = (visit.books.get(visit.persona, place) if place and visit.all else visit.book).brief(limit=limit)
    titles = {other.name: other.title for other in hosts.every("hooks")}
    form = {"host": host, "hosts": titles, "launched": launched}
    return visit.render("briefing", briefing=found, limit=limit, in_chat=chosen.has("chats"), **form)
