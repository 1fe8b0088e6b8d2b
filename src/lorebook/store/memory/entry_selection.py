"""Which entries deserve a place in a briefing, and why. The same memory at the same time gives the same answer."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from lorebook.base import times
from lorebook.base.values.formatting import counted
from lorebook.base.values.views import View
from lorebook.store.database import Database
from lorebook.store.memory.usage import TIERS, USES, WARM, Tier, tier
from lorebook.store.reader import UNEXPIRED

RULES, PINNED, PREFERENCES, OPEN, DECISIONS, USED, RECENT, STALE, OLDER = SECTIONS = (
    *("Rules", "Pinned", "Preferences", "Open tasks and questions", "Recent decisions"),
    *("Much used", "Recently remembered", "Stale threads", "Older"),
)

_BRIEFABLE = (
    f"kind = 'entry' AND state = 'active' AND type != 'session_summary' AND status IS NOT 'done' AND {UNEXPIRED}"
)
_SCOPE = f"persona = ?1 AND domain = ?2 AND {_BRIEFABLE}"
_MOST_LINES = 150
"""More lines than a briefing of the usual size has."""
_THREAD_SIZE = 3
_MOST_THREADS = 3
_DROPPED_AFTER = 21 * times.DAY


class Pick(NamedTuple):
    id: str
    reason: str


class _Entry(NamedTuple):
    id: str
    domain: str
    origin: str
    type: str
    subject: str | None
    status: str | None
    time: int
    sequence: int
    session: str | None
    uses: int
    last_used: int
    pinned: bool

    @property
    def touched(self) -> int:
        return max(self.time, self.last_used)


class Snapshot:
    """`sections` has each section's entries, the most deserving first. `total` counts all that could be briefed."""

    def __init__(self, database: Database, view: View) -> None:
        self._database, self._view, self._now = database, view, times.now()
        # Beside `max`, SQLite takes a bare column from the same row: `number` is that of the latest entry.
        sql = f"SELECT number, count(*), max(time), subject FROM items WHERE {_SCOPE} GROUP BY subject"
        self._threads = [row for domain in view.reads for row in database.rows(sql, view.persona, domain)]
        self.total = sum(count for _, count, _, _ in self._threads)
        entries = self._candidates()
        sql = "SELECT max(time) FROM items WHERE persona = ? AND domain = ? AND kind = 'message' AND time <= ?"
        self._last_said = {it: database.value(sql, view.persona, it, self._now) or 0 for it in view.reads}
        self._ratings: dict[str, int] = dict(database.rows("SELECT * FROM ratings"))
        stale = self._stale_threads(entries)
        placed: dict[str, list[_Entry]] = {section: [] for section in SECTIONS}
        for entry in entries:
            if entry.type == "rule" and entry.origin != "user" and entry.domain not in view.own:
                self.total -= 1
            elif not self._is_passed_over(entry, entries):
                placed[STALE if entry.id in stale else self._section(entry)].append(entry)
        self.sections = {
            section: [Pick(entry.id, stale.get(entry.id) or self._reason(entry)) for entry in self._interleave(entries)]
            for section, entries in placed.items()
        }

    def _candidates(self) -> list[_Entry]:
        """Load only the entries that could be selected, so that the time does not grow with the size of memory."""
        used = {id: rest for id, *rest in self._database.rows(USES)}
        kinds = (
            *("", "AND type = 'rule'", "AND type = 'preference'", "AND type = 'decision'"),
            *("AND type = 'task' AND status = 'open'", "AND type = 'question' AND status = 'open'"),
        )
        numbers = [number for number, *_ in sorted(self._threads, key=lambda row: -row[2])[: 2 * _MOST_LINES]]
        for domain in self._view.reads:
            for kind in kinds:
                index = "entries_by_type" if kind else "items_by_domain"
                sql = f"SELECT number FROM items INDEXED BY {index} WHERE {_SCOPE} {kind} ORDER BY time DESC LIMIT ?3"
                numbers += self._database.column(sql, self._view.persona, domain, _MOST_LINES)
        pinned_or_warm = [id for id, (_, last, pinned) in used.items() if pinned or self._now - last <= WARM]
        rows = self._database.rows(
            "SELECT id, domain, origin, type, subject, status, time, sequence, session FROM items WHERE number IN "
            "(SELECT value FROM json_each(?) UNION "
            "SELECT number FROM json_each(?) AS wanted JOIN items ON items.id = wanted.value) "
            f"AND +persona = ? AND +domain IN (SELECT value FROM json_each(?)) AND +{_BRIEFABLE}",
            *(json.dumps(numbers), json.dumps(pinned_or_warm), self._view.persona, json.dumps(self._view.reads)),
        )
        return [_Entry._make((*row, *used.get(row[0], (0, 0, False)))) for row in rows]

    def _is_passed_over(self, task: _Entry, entries: list[_Entry]) -> bool:
        """Whether later work has probably finished or dropped a task that a model found, without closing it.

        History is distilled newest first, so the turn that finished a task may be done before the task is known.
        """
        if (task.status, task.origin) != ("open", "distilled") or task.pinned:
            return False
        return self._last_said[task.domain] - task.touched > _DROPPED_AFTER or any(
            (it.domain, it.subject) == (task.domain, task.subject or "")
            and it.time > task.touched
            and it.sequence < task.sequence
            and it.session != task.session
            and it.type in ("decision", "event", "solution")
            for it in entries
        )

    def _tier(self, entry: _Entry) -> Tier:
        return tier(entry.touched, self._now, lasting=entry.pinned or entry.status == "open")

    def _section(self, entry: _Entry) -> str:
        if entry.type == "rule":
            return RULES
        if entry.pinned or entry.status == "open":
            return PINNED if entry.pinned else OPEN
        if entry.type == "preference":
            return PREFERENCES  # One that is followed is seldom cited, so its age says little.
        if self._tier(entry) == "cold":
            return OLDER
        if entry.type == "decision" and self._now - entry.time <= WARM:
            return DECISIONS
        return USED if entry.uses else RECENT

    def _stale_threads(self, entries: list[_Entry]) -> dict[str, str]:
        """The latest entry of a few subjects that had several entries and then went quiet, with the reason."""
        sizes = Counter[str]()
        for _, count, _, subject in self._threads:
            sizes[subject] += count
        alive = {entry.subject for entry in entries if self._section(entry) != OLDER}
        last = {entry.subject: entry for entry in sorted(entries, key=lambda entry: (entry.time, entry.sequence))}
        quiet = [entry for name, entry in last.items() if name and name not in alive and sizes[name] >= _THREAD_SIZE]
        reason = "the last of {} entries on a subject quiet for {}"
        latest = sorted(quiet, key=lambda entry: (entry.time, entry.id), reverse=True)[:_MOST_THREADS]
        return {entry.id: reason.format(sizes[entry.subject or ""], self._days(entry.time)) for entry in latest}

    def _interleave(self, entries: list[_Entry]) -> Iterator[_Entry]:
        """Order by tier, and within a tier take one entry from each subject before a second from any."""
        seen = Counter[str]()
        turns: list[tuple[int, int, int, _Entry]] = []
        score = {entry.id: entry.uses + self._ratings.get(entry.id, 0) for entry in entries}
        for entry in sorted(entries, key=lambda entry: (score[entry.id], entry.touched, entry.sequence), reverse=True):
            level = TIERS.index(self._tier(entry))
            seen[key := f"{level} {entry.subject or entry.id}"] += 1
            turns.append((level, seen[key], len(turns), entry))
        return (entry for *_, entry in sorted(turns)[: 2 * _MOST_LINES])

    def _reason(self, entry: _Entry) -> str:
        if entry.type == "rule":
            return "an active rule"
        if entry.pinned or entry.status == "open":
            return "pinned, so it does not fade" if entry.pinned else "still open, so it does not fade"
        use = f", used {counted(entry.uses, 'time')}, last {self._days(entry.last_used)} ago" if entry.uses else ""
        return f"{self._tier(entry)}: said {self._days(entry.time)} ago{use}"

    def _days(self, time: int) -> str:
        return counted(max(0, self._now - time) // times.DAY, "day")
