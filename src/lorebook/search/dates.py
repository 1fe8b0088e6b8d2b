"""The stretches of time that a query names: "in March", "on 8 May 2023", "last week", "yesterday"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta

from lorebook.base.times import start_of

Period = tuple[int, int]
_Days = tuple[date, date]

_YEARS_BACK = 12
_MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = "zero one two three four five six seven eight nine ten".split()

_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS)
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_CALENDAR = rf"\b(?:(in|during|last|early|late|of) )?(?:{_DAY} (?:of )?)?({_MONTH})\b(?: {_DAY}\b)?(?:,? ?(20\d\d))?"
_ISO = r"\b(20\d\d)-(\d\d)(?:-(\d\d))?\b"
_YEAR = r"(?<![\w./:#-])(20\d\d)\b(?![./-]\d)"
_RELATIVE = (
    r"\b(?:(today|this morning|tonight)|(yesterday|last night)"
    rf"|(?:last|on) ({'|'.join(_WEEKDAYS)})\b|(this|last|past) (week|month|year)"
    rf"|(\d{{1,3}}|a|{'|'.join(_NUMBERS)}) (day|week|month|year)s? ago)\b"
)


def periods(text: str, now: datetime) -> list[Period]:
    """Each as a start and an exclusive end. A date with no year stands for that date in each year, latest first."""
    found = [*_relative(text.lower(), now.date()), *_absolute(text, now.date())]
    return [(start_of(first), start_of(end)) for first, end in found[:100] if first.year > 1970]


def without_times(text: str) -> str:
    return re.sub("|".join((_RELATIVE, _ISO, _CALENDAR, _YEAR)), " ", text.lower())


def _relative(text: str, today: date) -> Iterator[_Days]:
    for is_today, is_yesterday, weekday, which, unit, count, counted in re.findall(_RELATIVE, text):
        if weekday:
            yield _back(today, "day", (today.weekday() - _WEEKDAYS.index(weekday) - 1) % 7 + 1)
        elif which == "past":
            yield today - timedelta({"week": 7, "month": 31, "year": 366}[unit]), today + timedelta(1)
        elif which:
            yield _back(today, unit, which == "last")
        elif count:
            yield _back(today, counted, int(count) if count.isdecimal() else _NUMBERS.index(count.replace("a", "one")))
        elif is_today or is_yesterday:
            yield _back(today, "day", bool(is_yesterday))


def _back(today: date, unit: str, count: int) -> _Days:
    """The calendar day, week, month or year that lies `count` before the present one."""
    match unit:
        case "day":
            return today - timedelta(count), today - timedelta(count - 1)
        case "week":
            monday = today - timedelta(today.weekday() + 7 * count)
            return monday, monday + timedelta(7)
        case "month":
            year, month = divmod(today.year * 12 + today.month - 1 - count, 12)
            return _days(year, month + 1)
    return _days(today.year - count)


def _absolute(text: str, today: date) -> Iterator[_Days]:
    named: list[tuple[str, int, str]] = [(year, int(month), day) for year, month, day in re.findall(_ISO, text)]
    for match in re.finditer(_CALENDAR, text, re.IGNORECASE | re.ASCII):
        preposition, day_before, name, day_after, year = match.groups("")
        # "may" and "march" are verbs too, and "Jan" is a name.
        is_plain = name.istitle() and name.lower() in _MONTHS and match.start() > 0
        if is_plain or preposition or day_before or day_after or year:
            month = next(number for number, month in enumerate(_MONTHS, 1) if month.startswith(name.lower()))
            named.append((year, month, day_before or day_after))
    dated = {year for year, _, _ in named}
    named += [(year, 0, "") for year in re.findall(_YEAR, text) if year not in dated]
    for year, month, day in named:
        for candidate in [int(year)] if year else range(today.year, today.year - _YEARS_BACK, -1):
            with suppress(ValueError):
                days = _days(candidate, month, int(day or 0))
                if year or days[0] <= today:
                    yield days


def _days(year: int, month: int = 0, day: int = 0) -> _Days:
    if day:
        return date(year, month, day), date(year, month, day) + timedelta(1)
    if month:
        return date(year, month, 1), date(year + month // 12, month % 12 + 1, 1)
    return date(year, 1, 1), date(year + 1, 1, 1)
