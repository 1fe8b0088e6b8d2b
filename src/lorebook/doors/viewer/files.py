"""The page for a file's history: the turns that changed it, or that wrote some of its lines."""

from fastapi import APIRouter, Response

from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.values.references import Reference
from lorebook.base.values.sessions import Blame
from lorebook.doors.viewer.page_request import Page, PageNumber, Visit, Visiting, project_of
from lorebook.doors.viewer.problems import without_commands

router = APIRouter()

_LATEST_SESSIONS = 20


@router.get("/files")
def files(visit: Visiting, path: str = "", project: str = "", page: PageNumber = 1) -> Response:
    """A path means something only within a project. Where the viewer shows every domain, `project` chooses one."""
    projects = [domain for domain in visit.book.domain_names() if domain.startswith("project:")]
    project = (project or _likely_project(visit, projects)) if visit.all else visit.domain
    path, book = path.strip(), visit.books.get(visit.persona, project)
    form = {"path": path, "project": project, "projects": projects}
    if not path:
        changing = [session for session in book.sessions(limit=_LATEST_SESSIONS) if session.files]
        return visit.render("files", **form, blame=None, sessions=changing, notice="")
    is_here = bool((found := project_of(book)) and found.folder)
    try:
        blame = book.blame(path, by_path=not is_here)
    except NotFound:
        blame = Blame(path, (), (), None)
    except InvalidInput as error:
        return visit.render("files", 422, **form, blame=None, notice=without_commands(str(error)))
    # For a whole file, a history reads best by date. For a line, the likeliest turn comes first.
    is_whole = Reference.parse(path).start is None
    ordered = sorted(blame.turns, key=lambda turn: turn.time, reverse=True) if is_whole else blame.turns
    notice = without_commands(blame.note) if blame.note and is_here and not is_whole else ""
    return visit.render("files", **form, blame=blame, page=Page.of(ordered, page), is_here=is_here, notice=notice)


def _likely_project(visit: Visit, projects: list[str]) -> str:
    """The one in which the viewer was started, or else that of the latest session."""
    if (here := visit.book.view.domain) in projects:
        return here
    return next((session.domain for session in visit.book.sessions(limit=1, all=True)), here)
