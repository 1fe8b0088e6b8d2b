"""Pages for what is known: subjects, the graph, and what is still open."""

from fastapi import APIRouter, Response

from lorebook.base import limits
from lorebook.base.ids import slug
from lorebook.doors.viewer import timelines
from lorebook.doors.viewer.graph_layout import draw
from lorebook.doors.viewer.page_request import Page, PageNumber, Visiting

router = APIRouter()


@router.get("/subjects")
def subjects(visit: Visiting, page: PageNumber = 1, q: str = "") -> Response:
    found = [
        subject
        for subject in visit.book.subjects(all=visit.all)
        if any(slug(q) in slug(name) for name in (subject.name, subject.display or "", *subject.aliases))
    ]
    found.sort(key=lambda subject: -subject.last.timestamp() if subject.last else 0)
    return visit.render("subjects", page=Page.of(found, page), q=q)


@router.get("/subject")
def subject(visit: Visiting, name: str, page: PageNumber = 1) -> Response:
    steps = visit.book.trace(subject=name or "?", all=visit.all)
    everything = visit.book.subjects(all=visit.all)
    known = next((other for other in everything if slug(name) in (other.name, *other.aliases)), None)
    return visit.render("subject", name=name, subject=known, page=Page.of(timelines.by_entry(steps), page))


@router.get("/graph")
def graph(visit: Visiting, subject: str = "", as_of: str = "", page: PageNumber = 1) -> Response:
    known = visit.book.subjects(all=visit.all)
    is_known = not subject or any(slug(subject) in (other.name, *other.aliases) for other in known)
    graph = visit.book.graph(subject or None, depth=2, as_of=as_of or None, all=visit.all) if is_known else None
    found = graph.assertions if graph else []
    shown, form = Page.of(found, page), {"subject": subject, "as_of": as_of, "subjects": known}
    return visit.render("graph", picture=draw(known, shown.items, slug(subject)), page=shown, total=len(found), **form)


@router.get("/open")
def still_open(visit: Visiting, page: PageNumber = 1) -> Response:
    found = visit.book.search(type="entry", status="open", limit=limits.HITS, all=visit.all, counts=False).hits
    return visit.render("open", page=Page.of(found, page))
