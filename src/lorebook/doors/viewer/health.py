"""The health and doctor pages."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from fastapi import APIRouter, Response

from lorebook.doors.viewer.page_request import Visiting
from lorebook.doors.viewer.templating import host_name

router = APIRouter()

_DAYS = 30


@dataclass(frozen=True)
class Plot:
    """A bar chart, with each series' amount for each day. `top` is the largest value on its scale."""

    series: list[str]
    days: dict[date, Counter[str]]
    top: int

    @classmethod
    def of(cls, amounts: Iterable[tuple[str, str, int]], first: date, at_least: int = 1) -> "Plot":
        days = {first + timedelta(number): Counter[str]() for number in range(_DAYS)}
        for day, series, amount in amounts:
            days.get(date.fromisoformat(day), Counter())[series] += amount
        top = max(at_least, *(counts.total() for counts in days.values()))
        return cls(sorted({series for counts in days.values() for series in counts}), days, top)


@router.get("/health")
def health(visit: Visiting) -> Response:
    book, first = visit.book, date.today() - timedelta(_DAYS - 1)
    cap = book.config.distill_daily_tokens
    activity = ((row.day, host_name(row.host), row.messages) for row in book.activity(first, all=True))
    tokens = ((row.day, row.model, row.input_tokens + row.output_tokens) for row in book.usage())
    plots = {"activity": Plot.of(activity, first), "tokens": Plot.of(tokens, first, max(1, cap))}
    return visit.render("health", health=book.health(thorough=False), status=book.status(), cap=cap, **plots)


@router.get("/doctor")
def doctor(visit: Visiting) -> Response:
    with visit.separate_book() as book:
        return visit.render("doctor", health=book.health())
