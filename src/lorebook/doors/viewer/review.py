"""The page of all that waits for a person's verdict."""

from fastapi import APIRouter, Response

from lorebook.doors.viewer.page_request import Page, PageNumber, Visiting

router = APIRouter()


@router.get("/review")
def review(visit: Visiting, queue: str = "", page: PageNumber = 1) -> Response:
    book = visit.book
    waiting, conflicts = book.candidates(all=visit.all), book.conflicts(all=visit.all)
    # A team is reached from the owner's own view, whichever domain is looked at.
    owner = visit.books.get(visit.persona, "personal")
    teams = [team.name for team in owner.teams() if visit.all or team.domain in book.view.reads]
    records = [(team, one) for team in teams for one in owner.team_records(team) if one.state == "candidate"]
    queues: dict[str, list[object]] = {
        "candidates": [one for one in waiting if one.type != "rule" and not one.needs_check],
        "rules": [one for one in waiting if one.type == "rule" and not one.needs_check],
        "anchors": [one for one in waiting if one.needs_check],
        "team": [*records],
        "conflicts": [*conflicts.entries, *conflicts.files],
    }
    if queue not in queues:
        queue = next((name for name, items in queues.items() if items), "candidates")
    rules = [one for one in book.rules(all=visit.all) if one.state == "active"] if queue == "rules" else []
    counts = {name: len(items) for name, items in queues.items()}
    return visit.render("review", counts=counts, queue=queue, page=Page.of(queues[queue], page), rules=rules)
