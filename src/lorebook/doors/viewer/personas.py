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
def briefing(
    visit: Visiting, host: str = hosts.NAMES[0], launched: bool = False, place: str = "", as_chosen: bool = False
) -> Response:
    """Where the viewer shows every domain, `place` chooses one for this page alone.

    A project's own persona is shown, as a host would get it, unless the user has asked for the one in the menu.
    """
    chosen = hosts.get(host)
    launched &= chosen.has("launch")
    limit = chosen.launch.LAUNCH_LIMIT if launched else chosen.briefing_limit
    domain = (visit.books.get(visit.persona, place) if place and visit.all else visit.book).view.domain
    personas = {project.domain: project.persona for project in visit.book.projects()}
    usual = personas.get(domain, visit.persona)
    persona = visit.persona if as_chosen or visit.persona != visit.books.persona else usual
    is_own_view = persona == visit.persona and domain == visit.book.view.domain
    found = (visit.book if is_own_view else visit.books.get(persona, domain)).brief(limit=limit)
    titles = {other.name: other.title for other in hosts.every("hooks")}
    form = {"host": host, "hosts": titles, "launched": launched, "projects": list(personas)}
    values = {"limit": limit, "in_chat": chosen.has("chats"), "persona": persona, "usual": usual}
    return visit.render("briefing", briefing=found, **values, **form)
