"""Times are stored as milliseconds since the epoch, and shown as aware datetimes."""

import os
import re
import time
from datetime import UTC, date, datetime, timedelta

from lorebook.base.errors import InvalidInput

DAY = 86_400_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
LATEST = 253_402_128_000_000  # Late in the year 9999, with room for any time zone.
_EPOCH_TEXT = re.compile(r"\d{9,}(\.\d+)?")
_AGO = re.compile(r"(\d{1,5})([hdw])")


def now() -> int:
    return time.time_ns() // 1_000_000


def modified(path: "os.PathLike[str]") -> int:
    return os.stat(path).st_mtime_ns // 1_000_000


def to_datetime(milliseconds: int) -> datetime:
    return _EPOCH + milliseconds * _MILLISECOND


def to_milliseconds(moment: datetime) -> int:
    """A datetime with no zone is local time."""
    return ((moment if moment.tzinfo else moment.astimezone()) - _EPOCH) // _MILLISECOND


def parse_time(value: object) -> int:
    """Read ISO 8601 text (UTC if it names no zone), or an epoch number in any unit from seconds down."""
    if isinstance(value, str):
        value = value.strip()
        if not _EPOCH_TEXT.fullmatch(value):
            moment = datetime.fromisoformat(value.upper().removesuffix(" UTC"))
            return _checked(to_milliseconds(moment if moment.tzinfo else moment.replace(tzinfo=UTC)))
        value = float(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e20:
        raise ValueError("not a time")
    milliseconds = value * 1000
    while milliseconds >= 1e14:
        milliseconds /= 1000
    return _checked(round(milliseconds))


def parse_bound(value: str | date, *, end: bool = False) -> int:
    """Read a limit of a search in local time. A day given as the end is included."""
    try:
        if isinstance(value, datetime):
            return to_milliseconds(value)
        text = str(value).strip().lower()
        if ago := _AGO.fullmatch(text):
            return now() - int(ago[1]) * {"h": DAY // 24, "d": DAY, "w": 7 * DAY}[ago[2]]
        if len(text) > len("2026-03-01"):
            return to_milliseconds(datetime.fromisoformat(text.upper()))
        back = {"today": 0, "yesterday": 1}.get(text)
        day = date.fromisoformat(text) if back is None else date.today() - timedelta(back)
        return start_of(day + timedelta(end))
    except (ValueError, OverflowError):
        examples = "2026-03-01, 2026-03-01T14:30, yesterday, 12h, 7d or 2w"
        raise InvalidInput(f"{value!r} is not a time. Write {examples}.") from None


def parse_period(value: str | date) -> tuple[int, int]:
    """Return the first and last moments of a day. For an exact time, both are that time."""
    start, end = parse_bound(value), parse_bound(value, end=True)
    return start, start if end - start < DAY // 2 else end - 1


def parse_moment(value: str | date) -> int:
    """For "as of" and "until", a day stands for its last moment."""
    return parse_period(value)[1]


def start_of(day: date) -> int:
    """When a day begins in local time."""
    return to_milliseconds(datetime(day.year, day.month, day.day))


def _checked(milliseconds: int) -> int:
    if not 0 <= milliseconds < LATEST:
        raise ValueError("out of range")
    return milliseconds
