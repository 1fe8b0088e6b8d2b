"""The review page: candidates, work that was reported done, rules, changed code, team records and conflicts."""

from fastapi import APIRouter, Response

from lorebook.base import limits
from lorebook.doors.viewer.page_request import Page, PageNumber, Visiting

router = APIRouter()


@router.get("/review")
def review(visit: Visiting, queue: str = "", page: PageNumber = 1) -> Response:
    book = visit.book
    waiting, conflicts = book.candidates(all=visit.all), book.conflicts(all=visit.all)
    reported = book.search(type="entry", status="reported_done", limit=limits.HITS, all=visit.all, counts=False).hits
    # A team is reached from the owner's own view, whichever domain is looked at.
    owner = visit.books.get(visit.persona, "personal")
    teams = [team.name for team in owner.teams() if visit.all or team.domain in book.view.reads]
    records = [(team, record) for team in teams for record in owner.team_records(team) if record.state == "candidate"]
    queues: dict[str, list[object]] = {
        "candidates": [entry for entry in waiting if entry.type != "rule" and not entry.needs_check],
        "reported": [entry for entry in reported if entry.state == "active" and entry.origin != "team"],
        "rules": [entry for entry in waiting if entry.type == "rule" and not entry.needs_check],
        "anchors": [entry for entry in waiting if entry.needs_check],
        "team": [*records],
        "conflicts": [*conflicts.entries, *conflicts.files],
    }
    counts = {name: len(items) for name, items in queues.items()} | {"withdrawn": 0}
    if queue == "withdrawn":
        # These wait for nothing. They are listed because no search finds them, and they can be brought back.
        queues[queue] = [*book.withdrawn(all=visit.all)]
    elif queue not in queues:
        queue = next((name for name, items in queues.items() if items), "candidates")
    rules = [rule for rule in book.rules(all=visit.all) if rule.state == "active"] if queue == "rules" else []
    return visit.render("review", counts=counts, queue=queue, page=Page.of(queues[queue], page), rules=rules)
